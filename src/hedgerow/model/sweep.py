"""Predict by sweeping: settle each node for 512 rows at once, with one bit for each row.

Number a tree's leaves from left to right. Each inner node is the border between two neighbouring leaves, and
its leaves lie between two borders further up. A row ends beyond the node's border if it is beyond the high one
of those, or beyond the low one and goes right here. The number of its leaf is the count of borders that it is
beyond, and bit b of that count is the parity of every 2**b-th border.
"""

from typing import Annotated

import numpy as np

from hedgerow.model.questions import ROWS, WORDS, Questions, answer
from hedgerow.model.trees import LEAVES, NODES, Trees
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.lanes import lane_numbers, load, repeat, store, to_mask, where
from hedgerow.runtime.views import Array, Floats, Floats2, Longs, Shorts, View, aligned_empty, on_stack, round_up
from hedgerow.table.table import Table

MOST_LEAVES, MOST_TABLE_BYTES = 2**16 - 1, 2**26
GROUP, GROUP_LABELS = 8, 8 * ROWS  # So many trees' leaves are added in one pass over the rows.
BORDER = np.dtype([(name, "i4") for name in ("question", "own", "low", "high")])
"""Where in the job's `answers` and `beyond` a node finds its bits."""


def can_sweep(trees: Trees, level_counts: Array) -> bool:
    if np.diff(trees.starts[:, LEAVES]).max() > MOST_LEAVES:
        return False
    return bool(level_counts[trees.nodes["column"][trees.nodes["level_set"] >= 0]].sum() // 8 <= MOST_TABLE_BYTES)


class Sweeper(Bundle):
    trees: Trees
    questions: Questions
    borders: Annotated[Array, View(BORDER)]  # One for each node that is no leaf.
    values: Floats  # Each tree's leaves from left to right, and then one that adds nothing.
    order: Longs  # The trees, output by output.

    def __init__(self, trees: Trees, level_counts: Array) -> None:
        questions, self.most_leaves = Questions(trees, level_counts), np.diff(trees.starts[:, LEAVES]).max()
        super().__init__(
            trees=trees,
            questions=questions,
            borders=np.empty(len(questions.of_node), BORDER),
            values=np.full(trees.values.size + trees.width + 8, -0.0),
            order=np.argsort(trees.roles["output"], kind="stable"),
        )
        _lay_out(self, np.empty((2, 2 * self.most_leaves), np.int32))

    def add(self, table: Table, rows: tuple[int, int], trees: range, out: Array) -> None:
        """Add the leaves of `trees` to a span of the rows of `out`."""
        pitch = out.shape[1] if self.trees.width == 1 else round_up(out.shape[1], 8)
        sizes = len(self.questions.operands) * WORDS, (self.most_leaves + 1) * WORDS, ROWS * pitch + 8
        room = aligned_empty(sum(sizes), np.int64)
        answers, beyond, sums = room[: sizes[0]], room[sizes[0] : -sizes[2]], room[-sizes[2] :].view(np.float64)
        job = _Job(table=table, answers=answers, beyond=beyond, sums=sums, pitch=pitch, out=out)
        _sweep_rows(self, job, *rows, trees.start, trees.stop)


class _Job(Bundle):
    table: Table
    answers: Longs
    beyond: Longs  # For each border of the tree in hand, the rows beyond it.
    sums: Floats  # The block's part of `out`, with rows `pitch` apart.
    pitch: int
    out: Floats2


@kernel
def _lay_out(sweeper: Sweeper, room: Array) -> None:
    trees, sizes, lows, at, width = sweeper.trees, room[0], room[1], 0, sweeper.trees.values.shape[1]
    for tree in range(len(trees.roles)):
        nodes, first_leaf = trees.nodes[trees.starts[tree, NODES] :], trees.starts[tree, LEAVES]
        count, lows[0] = trees.starts[tree + 1, NODES] - trees.starts[tree, NODES], 0
        for node in range(count - 1, -1, -1):
            child = nodes[node].child
            sizes[node] = 1 if nodes[node].column < 0 else sizes[child] + sizes[child + 1]
        for node in range(count):
            child, low = nodes[node].child, lows[node]
            if nodes[node].column < 0:
                for k in range(width):
                    sweeper.values[(first_leaf + low) * width + k] = trees.values[first_leaf + child, k]
                continue
            border, lows[child], lows[child + 1] = sweeper.borders[at], low, low + sizes[child]
            border.question, border.own = WORDS * sweeper.questions.of_node[at], WORDS * lows[child + 1]
            border.low, border.high, at = WORDS * low, WORDS * (low + sizes[node]), at + 1


@inline
def _find_leaves(sweeper: Sweeper, job: _Job, tree: int, labels: Shorts) -> None:
    first, last = sweeper.trees.starts[tree, LEAVES], sweeper.trees.starts[tree + 1, LEAVES]
    beyond, parity, bits = job.beyond, repeat(0, np.int64, WORDS), on_stack(np.int64, 128)
    store(beyond, 0, parity - 1)
    store(beyond, WORDS * (last - first), parity)
    for at in range(first - tree, last - tree - 1):
        border = sweeper.borders[at]
        right = load(job.answers, border.question, WORDS) & load(beyond, border.low, WORDS)
        store(beyond, border.own, right | load(beyond, border.high, WORDS))
    n_bits = 0
    while 1 << n_bits < last - first:
        n_bits += 1
    for bit in range(n_bits - 1, -1, -1):
        at = WORDS << bit
        while at < WORDS * (last - first):
            parity, at = parity ^ load(beyond, at, WORDS), at + (2 * WORDS << bit)
        store(bits, WORDS * bit, parity)
    for word in range(0, WORDS, 4):
        # 256 labels stay in registers while their bits are added up.
        a = b = c = d = repeat(0, np.uint16, 64)
        for bit in range(n_bits):
            found, value = bits[WORDS * bit + word :], 1 << bit
            a, b = where(to_mask(found[0]), a + value, a), where(to_mask(found[1]), b + value, b)
            c, d = where(to_mask(found[2]), c + value, c), where(to_mask(found[3]), d + value, d)
        store(labels, 64 * word, a)
        store(labels, 64 * word + 64, b)
        store(labels, 64 * word + 128, c)
        store(labels, 64 * word + 192, d)


@inline
def _add_group(sweeper: Sweeper, job: _Job, labels: Shorts, firsts: Longs, output: int, count: int) -> None:
    values, width, sums = sweeper.values, sweeper.trees.values.shape[1], job.sums[output:]
    for row in range(count if width == 1 else 0):
        total = sums[row * job.pitch]
        for seat in range(GROUP):
            total += values[firsts[seat] :][labels[seat * ROWS + row]]
        sums[row * job.pitch] = total
    for k in range(0, width if width > 1 else 0, 8):
        for row in range(count):
            before = after = load(sums, row * job.pitch + k, 8)
            for seat in range(GROUP):
                after += load(values[firsts[seat] * width + k :], labels[seat * ROWS + row] * width, 8)
            store(sums, row * job.pitch + k, where(lane_numbers(np.int64, 8) < width - k, after, before))


@helper
def _add_trees(sweeper: Sweeper, job: _Job, first_tree: int, last_tree: int, count: int) -> None:
    labels, firsts, seated = on_stack(np.uint16, GROUP_LABELS), on_stack(np.int64, GROUP), 0
    trees, order = sweeper.trees, sweeper.order
    for at in range(len(order)):
        tree, output = order[at], trees.roles[order[at]].output
        if first_tree <= tree < last_tree:
            _find_leaves(sweeper, job, tree, labels[seated * ROWS :])
            firsts[seated], seated = trees.starts[tree, LEAVES], seated + 1
        if seated == GROUP or (seated and (at + 1 == len(order) or trees.roles[order[at + 1]].output != output)):
            for seat in range(seated, GROUP):
                firsts[seat] = len(trees.values)
                store(labels, seat * ROWS, repeat(0, np.uint16, ROWS))
            _add_group(sweeper, job, labels, firsts, output, count)
            seated = 0


@kernel
def _sweep_rows(sweeper: Sweeper, job: _Job, first_row: int, last_row: int, first_tree: int, last_tree: int) -> None:
    for start in range(first_row, last_row, ROWS):
        count = min(ROWS, last_row - start)
        answer(sweeper.questions, job.table, start, count, job.answers)
        for k in range(job.out.shape[1]):
            for row in range(count):
                job.sums[row * job.pitch + k] = job.out[start + row, k]
        _add_trees(sweeper, job, first_tree, last_tree, count)
        for k in range(job.out.shape[1]):
            for row in range(count):
                job.out[start + row, k] = job.sums[row * job.pitch + k]
