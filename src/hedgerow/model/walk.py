"""Predict by walking: each row follows its own path. This suits deep trees and few rows."""

from typing import Annotated, Any

import numpy as np

from hedgerow.model.trees import LEAVES, LEVELS, NODES, Trees
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.lanes import where
from hedgerow.runtime.maths import as_int, bits_of, from_bits
from hedgerow.runtime.search import count_below
from hedgerow.runtime.views import Array, Floats, Floats2, Ints, Ints2, Longs, View, on_stack, prefetch
from hedgerow.table.table import Table, read_values

STEP = np.dtype([("test", "i8"), ("column", "i4"), ("child", "i4")])
"""A node in 16 bytes. `column` holds a place in the block of values, times 4, plus one of the kinds below.
`test` is a threshold's bits, a mask of the bins that go right, or where a long set of levels is.
A leaf is its own child, and its test is a NaN, which sends no row right, with the leaf's number in the low bits."""
MISSING_LEFT, MISSING_RIGHT, MASK, LONG_SET = range(4)
PLAIN, WITH_GAPS, WITH_SETS = range(3)
BLOCK_BYTES, BATCH = 2**20, 256
TREES_AT_ONCE, STEPS_AT_ONCE = 16, 6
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
        width = BATCH * (len(self.used) or 1)
        block = np.empty((min((rows[1] - rows[0]) // BATCH, BLOCK_BYTES // (8 * width)) + 1, width))
        _walk_rows(self, _Job(table=table, block=block, out=out, leaves=leaves), *rows, trees.start, trees.stop)

    def add(self, table: Table, rows: tuple[int, int], trees: range, out: Array) -> None:
        """Add the leaves of `trees` to a span of the rows of `out`."""
        self._walk(table, rows, trees, out, np.empty((0, 0), np.int32))

    def find_leaves(self, table: Table, rows: tuple[int, int], trees: range, out: Array) -> None:
        """Write each row's leaf node in each of `trees` to `out`, which is (trees, rows)."""
        self._walk(table, rows, trees, np.empty((0, 0)), out)


class _Job(Bundle):
    table: Table
    block: Floats2  # For each batch of rows, their values of one column after the other.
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
def _goes_right(step: Any, value: float, levels: Ints, kinds: int) -> bool:
    if kinds == PLAIN:
        return bool(value > from_bits(step.test))
    kind, missing = step.column & 3, value != value
    by_number = (value > from_bits(step.test)) | (missing & (kind == MISSING_RIGHT))
    if kinds == WITH_GAPS:
        return bool(by_number)
    level = as_int(where(abs(value) < 2.0**31, value, -1.0))
    if kind == LONG_SET:
        return not (step.test & 1 != 0 if missing else in_level_set(levels, step.test >> 1, level))
    return bool(where(kind == MASK, (step.test >> ((level + 1) & 63)) & 1 != 0, by_number))


@inline
def _descend(steps: Any, levels: Ints, values: Floats, at: Ints, kinds: int) -> None:
    """All rows take one step before any takes the next, so that their memory reads overlap."""
    rows, nodes, count = on_stack(np.int32, BATCH), on_stack(np.int32, BATCH), len(at)
    for row in range(count):
        rows[row], nodes[row] = row, 0
    while count:
        for _ in range(STEPS_AT_ONCE):
            for i in range(count):
                step = steps[nodes[i]]
                value = values[(step.column & -4) * (BATCH // 4) + rows[i]]
                nodes[i] = onward = step.child + _goes_right(step, value, levels, kinds)
                prefetch(steps, onward)
        still = 0
        for i in range(count):
            row, node = rows[i], nodes[i]
            at[row], rows[still], nodes[still] = node, row, node
            still += steps[node].child != node
        count = still


@inline
def _read_block(walker: Walker, job: _Job, start: int, size: int) -> int:
    """Fill the block, and say which kinds of test its rows need."""
    gaps = 0
    for offset in range(0, size, BATCH):
        for place in range(len(walker.used)):
            values = job.block[offset // BATCH][place * BATCH :][: min(BATCH, size - offset)]
            read_values(job.table, walker.used[place], start + offset, values)
            for i in range(len(values)):
                gaps += values[i] != values[i]
    return WITH_SETS if len(walker.trees.levels) else WITH_GAPS if gaps else PLAIN


@kernel
def _walk_rows(walker: Walker, job: _Job, first_row: int, last_row: int, first_tree: int, last_tree: int) -> None:
    trees, room = walker.trees, on_stack(np.int32, BATCH)
    for block_start in range(first_row, last_row, len(job.block) * BATCH):
        size = min(len(job.block) * BATCH, last_row - block_start)
        kinds = _read_block(walker, job, block_start, size)
        for tree in range(first_tree, last_tree):
            steps, first_leaf = walker.steps[trees.starts[tree, NODES] :], trees.starts[tree, LEAVES]
            for offset in range(0, size, BATCH):
                values, at, start = job.block[offset // BATCH], room[: size - offset], block_start + offset
                if kinds == PLAIN:
                    _descend(steps, trees.levels, values, at, PLAIN)
                elif kinds == WITH_GAPS:
                    _descend(steps, trees.levels, values, at, WITH_GAPS)
                else:
                    _descend(steps, trees.levels, values, at, WITH_SETS)
                for i in range(len(at) if len(job.leaves) else 0):
                    job.leaves[tree - first_tree, start + i] = at[i]
                for k in range(trees.values.shape[1] if len(job.out) else 0):
                    output = trees.roles[tree].output + k
                    for i in range(len(at)):
                        job.out[start + i, output] += trees.values[first_leaf + steps[at[i]].test - NAN_BITS, k]


@kernel
def walk_one_row(walker: Walker, values: Array, out: Array) -> None:
    """With a single row it is the trees that step together."""
    trees, at = walker.trees, on_stack(np.int64, TREES_AT_ONCE)
    kinds = WITH_SETS if len(trees.levels) else WITH_GAPS
    for first in range(0, len(trees.roles), TREES_AT_ONCE):
        count, moving = min(TREES_AT_ONCE, len(trees.roles) - first), len(walker.used) > 0
        for i in range(count):
            at[i] = trees.starts[first + i, NODES]
        while moving:
            moving = False
            for i in range(count):
                step = walker.steps[at[i]]
                right = _goes_right(step, values[walker.used[step.column >> 2]], trees.levels, kinds)
                onward = trees.starts[first + i, NODES] + step.child + right
                at[i], moving = onward, moving | (onward != at[i])
        for i in range(count):
            leaf = trees.values[trees.starts[first + i, LEAVES] + walker.steps[at[i]].test - NAN_BITS]
            for k in range(len(leaf)):
                out[0, trees.roles[first + i].output + k] += leaf[k]
