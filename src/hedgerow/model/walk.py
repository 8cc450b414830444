"""Predict by walking: each row follows its own path. This suits deep trees and few rows."""

from typing import Annotated, Any

import numpy as np

from hedgerow.model.trees import LEAVES, LEVELS, NODES, Trees
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.lanes import where
from hedgerow.runtime.maths import as_int, bits_of, from_bits
from hedgerow.runtime.search import count_below
from hedgerow.runtime.views import Array, Floats, Floats2, Ints, Ints2, Longs, View, flat_from, on_stack, prefetch
from hedgerow.table.table import Table, read_values

STEP = np.dtype([("test", "i8"), ("column", "i4"), ("child", "i4")])
"""A node in 16 bytes. `column` holds a place in the block of values, times 4, plus one of the kinds below.
`test` is a threshold's bits, a mask of the bins that go right, or where a long set of levels is.
A leaf is its own child, and its test is a NaN, which sends no row right, with the leaf's number in the low bits."""
MISSING_LEFT, MISSING_RIGHT, MASK, LONG_SET = range(4)
BLOCK_BYTES, BATCH, BATCH_BITS = 2**19, 512, 9
TREES_AT_ONCE = 16
NAN_BITS = 0x7FF8 << 48


class Walker(Bundle):
    trees: Trees
    steps: Annotated[Array, View(STEP)]
    used: Longs  # The columns that the trees read.

    def __init__(self, trees: Trees, level_counts: Array) -> None:
        in_use = np.zeros(len(level_counts) + 1, bool)
        in_use[trees.nodes["column"]] = True
        super().__init__(trees=trees, steps=np.empty(len(trees.nodes), STEP), used=np.flatnonzero(in_use[:-1]))
        _lay_out(self, in_use.cumsum() - 1, level_counts)

    def _walk(self, table: Table, rows: tuple[int, int], trees: range, out: Array, leaves: Array) -> None:
        block = np.empty(
            (len(self.used) or 1, min(rows[1] - rows[0], max(BATCH, BLOCK_BYTES // (8 * len(self.used) + 8))))
        )
        _walk_rows(self, _Job(table=table, block=block, out=out, leaves=leaves), *rows, trees.start, trees.stop)

    def add(self, table: Table, rows: tuple[int, int], trees: range, out: Array) -> None:
        """Add the leaves of `trees` to a span of the rows of `out`."""
        self._walk(table, rows, trees, out, np.empty((0, 0), np.int32))

    def find_leaves(self, table: Table, rows: tuple[int, int], trees: range, out: Array) -> None:
        """Write each row's leaf node in each of `trees` to `out`, which is (trees, rows)."""
        self._walk(table, rows, trees, np.empty((0, 0)), out)


class _Job(Bundle):
    table: Table
    block: Floats2
    out: Floats2
    leaves: Ints2


@kernel
def _lay_out(walker: Walker, places: Array, level_counts: Array) -> None:
    trees = walker.trees
    for tree in range(len(trees.roles)):
        levels = trees.levels[trees.starts[tree, LEVELS] :]
        for at in range(trees.starts[tree, NODES], trees.starts[tree + 1, NODES]):
            node, step = trees.nodes[at], walker.steps[at]
            kind, test = MISSING_RIGHT - node.missing_left, bits_of(node.threshold)
            if node.level_set >= 0 and level_counts[node.column] < 64:
                kind, test = MASK, -1 - node.missing_left
                for i in range(levels[node.level_set]):
                    test &= ~(2 << levels[node.level_set + 1 + i])
            elif node.level_set >= 0:
                kind, test = LONG_SET, 2 * (trees.starts[tree, LEVELS] + node.level_set) + node.missing_left
            step.test, step.child, step.column = test, node.child, 4 * places[max(node.column, 0)] + kind
            if node.column < 0:
                step.test, step.child, step.column = NAN_BITS + node.child, at - trees.starts[tree, NODES], MISSING_LEFT


@helper
def in_level_set(levels: Ints, level_set: int, level: Any) -> bool:
    members = levels[level_set + 1 : level_set + 1 + levels[level_set]]
    at = count_below(members, level)
    return bool(at < len(members) and members[at] == level)


@inline
def _goes_right(step: Any, value: float, levels: Ints, by_sets: bool) -> bool:
    kind, missing = step.column & 3, value != value
    by_number = (value > from_bits(step.test)) | (missing & (kind == MISSING_RIGHT))
    if not by_sets:
        return bool(by_number)
    level = as_int(where(abs(value) < 2.0**31, value, -1.0))
    if kind == LONG_SET:
        return not (step.test & 1 != 0 if missing else in_level_set(levels, step.test >> 1, level))
    return bool(where(kind == MASK, (step.test >> ((level + 1) & 63)) & 1 != 0, by_number))


@inline
def _descend(walker: Walker, tree: int, values: Floats, pitch: int, at: Ints, by_sets: bool) -> None:
    """All rows take one step before any takes the next, so that their memory reads overlap."""
    steps, levels = walker.steps[walker.trees.starts[tree, NODES] :], walker.trees.levels
    moving, moved, count = on_stack(np.int64, BATCH), on_stack(np.int64, BATCH), len(at)
    for row in range(count):
        moving[row] = row
    while count:
        still = 0
        for i in range(count):
            row, node = moving[i] & (BATCH - 1), moving[i] >> BATCH_BITS
            step = steps[node]
            onward = step.child + _goes_right(step, values[(step.column >> 2) * pitch + row], levels, by_sets)
            prefetch(steps, onward)
            moved[i] = ((onward << BATCH_BITS) + row) * 2 + (onward != node)
        for i in range(count):
            at[(moved[i] >> 1) & (BATCH - 1)], moving[still] = moved[i] >> (BATCH_BITS + 1), moved[i] >> 1
            still += moved[i] & 1
        count = still


@kernel
def _walk_rows(walker: Walker, job: _Job, first_row: int, last_row: int, first_tree: int, last_tree: int) -> None:
    trees, pitch, room = walker.trees, job.block.shape[1], on_stack(np.int32, BATCH)
    for block_start in range(first_row, last_row, max(1, pitch)):
        size = min(pitch, last_row - block_start)
        for place in range(len(walker.used)):
            read_values(job.table, walker.used[place], block_start, job.block[place][:size])
        for tree in range(first_tree, last_tree):
            steps, first_leaf = walker.steps[trees.starts[tree, NODES] :], trees.starts[tree, LEAVES]
            for offset in range(0, size, BATCH):
                at, start = room[: size - offset], block_start + offset
                if len(trees.levels):
                    _descend(walker, tree, flat_from(job.block, 0)[offset:], pitch, at, True)
                else:
                    _descend(walker, tree, flat_from(job.block, 0)[offset:], pitch, at, False)
                for i in range(len(at) if len(job.leaves) else 0):
                    job.leaves[tree - first_tree, start + i] = at[i]
                for i in range(len(at) if len(job.out) else 0):
                    out, leaf = (
                        job.out[start + i][trees.roles[tree].output :],
                        trees.values[first_leaf + steps[at[i]].test - NAN_BITS],
                    )
                    for k in range(len(leaf)):
                        out[k] += leaf[k]


@kernel
def walk_one_row(walker: Walker, values: Array, out: Array) -> None:
    """With a single row it is the trees that step together."""
    trees, at = walker.trees, on_stack(np.int64, TREES_AT_ONCE)
    for first in range(0, len(trees.roles), TREES_AT_ONCE):
        count, moving = min(TREES_AT_ONCE, len(trees.roles) - first), len(walker.used) > 0
        for i in range(count):
            at[i] = trees.starts[first + i, NODES]
        while moving:
            moving = False
            for i in range(count):
                step = walker.steps[at[i]]
                right = _goes_right(step, values[walker.used[step.column >> 2]], trees.levels, len(trees.levels) > 0)
                onward = trees.starts[first + i, NODES] + step.child + right
                at[i], moving = onward, moving | (onward != at[i])
        for i in range(count):
            leaf = trees.values[trees.starts[first + i, LEAVES] + walker.steps[at[i]].test - NAN_BITS]
            for k in range(len(leaf)):
                out[0, trees.roles[first + i].output + k] += leaf[k]
