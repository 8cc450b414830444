"""Predict by sweeping: compare each node with a block of binned rows at once. This suits small trees.

Every row carries a label, at first 0. A left child keeps its parent's label, and a right child
has a new one, so a node is: where the label is mine and the test holds, relabel. Tests read planes of
bytes. A numeric plane holds the rank among up to 254 thresholds of a column, with missing values at
one end; a category plane holds one bit for each of 8 sets of levels.
"""

from typing import Annotated

import numpy as np

from hedgerow.model.trees import LEAVES, LEVELS, NODES, Trees
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.lanes import convert, load, store, where
from hedgerow.runtime.views import Array, Bytes, Floats, Floats2, View, aligned_zeros, flat_from, on_stack
from hedgerow.table.ladder import Ladders, find_bins, level_bin
from hedgerow.table.table import Table, read_values

ROWS, PAGE, MOST_TABLE_BYTES = 256, 254, 2**26
MOST_LEAVES, MOST_NODES = 2048, 4096  # A sweep's cost grows with the nodes, and a walk's with the depth.
MOST_MEAN_LEAVES = 1200
TEST = np.dtype([("plane", "i4"), ("mask", "u1"), ("above", "u1"), ("label", "u2"), ("new_label", "u2")], align=True)
PLANE = np.dtype([(name, "i8") for name in ("column", "ladder", "start", "missing")])
"""For numbers, `start` is the bin of rank 0. For categories `ladder` is -1 and `start` points into `sets`."""


def can_sweep(trees: Trees, level_counts: Array) -> bool:
    if np.diff(trees.starts[:, LEAVES]).max() > MOST_LEAVES or len(trees.values) > MOST_MEAN_LEAVES * len(trees):
        return False
    return bool(level_counts[trees.nodes["column"][trees.nodes["level_set"] >= 0]].sum() // 8 <= MOST_TABLE_BYTES)


def _numeric_planes(nodes: Array, tests: Array) -> tuple[Array, Ladders]:
    order = np.lexsort((nodes["threshold"], nodes["column"]))
    column, threshold = nodes["column"][order], nodes["threshold"][order]
    new_column = np.diff(column, prepend=-1) != 0
    distinct = new_column | (threshold != np.roll(threshold, 1))
    ladder, number = new_column.cumsum() - 1, distinct.cumsum() - 1
    page, above = np.divmod(number - number[new_column][ladder], PAGE)
    keys = ((ladder << 24) + page) * 2 + nodes["missing_left"][order]
    _, first, plane = np.unique(keys, return_index=True, return_inverse=True)
    tests["plane"][order], tests["above"][order], tests["mask"] = plane, above, 255
    planes = np.zeros(len(first), PLANE)
    planes["column"], planes["ladder"], planes["start"] = column[first], ladder[first], 1 + PAGE * page[first]
    planes["missing"] = np.where(keys[first] & 1, 0, 255)
    return planes, Ladders(np.split(threshold[distinct], number[new_column][1:]))


def _category_planes(nodes: Array, levels: Array, level_counts: Array, tests: Array) -> tuple[Array, Array]:
    """Nodes with the same set share a bit. `level_set` must count from the start of `levels`."""
    planes: list[tuple[int, ...]] = []
    tables, size = [np.empty(0, np.uint8)], 0
    for column in np.unique(nodes["column"]).tolist():
        sets: dict[tuple[bytes, int], int] = {}
        mine = np.flatnonzero(nodes["column"] == column)
        starts, sides = nodes["level_set"][mine], nodes["missing_left"][mine].tolist()
        spans = zip(starts.tolist(), (starts + 1 + levels[starts]).tolist(), sides, strict=True)
        bits = np.array([sets.setdefault((levels[a + 1 : b].tobytes(), side), len(sets)) for a, b, side in spans])
        tests["plane"][mine], tests["mask"][mine] = len(planes) + bits // 8, 1 << bits % 8
        table = np.full((-(-len(sets) // 8), level_counts[column] + 1), 255, np.uint8)
        for bit in range(8):
            chosen = list(sets)[bit::8]
            left = np.frombuffer(b"".join(members for members, _ in chosen), np.int32)
            table[np.repeat(np.arange(len(chosen)), [len(members) // 4 for members, _ in chosen]), left + 1] ^= 1 << bit
            table[np.flatnonzero([side for _, side in chosen]), 0] ^= 1 << bit
        planes += [(column, -1, size + start, 0) for start in range(0, table.size, table.shape[1])]
        tables.append(table.ravel())
        size += table.size
    return np.array(planes, PLANE), np.concatenate(tables)


class Sweeper(Bundle):
    trees: Trees
    tests: Annotated[Array, View(TEST)]  # One for each node that is no leaf.
    planes: Annotated[Array, View(PLANE)]
    ladders: Ladders
    sets: Bytes
    values: Floats2  # Each tree's leaves, by label.

    def __init__(self, trees: Trees, level_counts: Array) -> None:
        inner = trees.nodes["column"] >= 0
        nodes, by_set = trees.nodes[inner], trees.nodes["level_set"][inner] >= 0
        nodes["level_set"] += np.repeat(trees.starts[:-1, LEVELS], np.diff(trees.starts[:, NODES]))[inner]
        tests, of_sets, of_numbers = (np.zeros(count, TEST) for count in (len(nodes), by_set.sum(), (~by_set).sum()))
        numeric, ladders = _numeric_planes(nodes[~by_set], of_numbers)
        categorical, sets = _category_planes(nodes[by_set], trees.levels, level_counts, of_sets)
        of_sets["plane"] += len(numeric)
        tests[by_set], tests[~by_set] = of_sets, of_numbers
        planes, values = np.concatenate([numeric, categorical]), np.empty_like(trees.values)
        super().__init__(trees=trees, tests=tests, planes=planes, ladders=ladders, sets=sets, values=values)
        _label(self)

    def add(self, table: Table, rows: tuple[int, int], trees: range, out: Array) -> None:
        """Add the leaves of `trees` to a span of the rows of `out`."""
        job = _Job(table=table, block=aligned_zeros(len(self.planes) * ROWS, np.uint8), out=out)
        _sweep_rows(self, job, *rows, trees.start, trees.stop)


class _Job(Bundle):
    table: Table
    block: Bytes
    out: Floats2


@kernel
def _label(sweeper: Sweeper) -> None:
    trees, labels, n_tests = sweeper.trees, on_stack(np.int32, MOST_NODES), 0
    for tree in range(len(trees.roles)):
        nodes, first_leaf = (
            trees.nodes[trees.starts[tree, NODES] : trees.starts[tree + 1, NODES]],
            trees.starts[tree, LEAVES],
        )
        labels[0], n_labels = 0, 1
        for at in range(len(nodes)):
            child = nodes[at].child
            if nodes[at].column < 0:
                for k in range(trees.values.shape[1]):
                    sweeper.values[first_leaf + labels[at], k] = trees.values[first_leaf + child, k]
                continue
            labels[child] = sweeper.tests[n_tests].label = labels[at]
            labels[child + 1] = sweeper.tests[n_tests].new_label = n_labels
            n_labels, n_tests = n_labels + 1, n_tests + 1


@helper
def _fill_planes(sweeper: Sweeper, job: _Job, start: int, count: int) -> None:
    values, bins = on_stack(np.float64, ROWS)[:count], on_stack(np.int32, ROWS)
    for p in range(len(sweeper.planes)):
        plane, out = sweeper.planes[p], job.block[p * ROWS :]
        first, missing = plane.start, plane.missing
        if p == 0 or sweeper.planes[p - 1].column != plane.column:
            read_values(job.table, plane.column, start, values)
            if plane.ladder >= 0:
                find_bins(sweeper.ladders, plane.ladder, values, bins)
            for i in range(count if plane.ladder < 0 else 0):
                bins[i] = level_bin(values[i])
        if plane.ladder >= 0:
            for at in range(0, count, 16):
                rank = load(bins, at, 16) - first
                rank = where(load(bins, at, 16) == 0, missing, where(rank < 0, 0, where(rank > PAGE, PAGE, rank)))
                store(out, at, convert(rank, np.uint8))
        else:
            for i in range(count):
                out[i] = sweeper.sets[first + bins[i]]


@inline
def _add_labelled(labels: Array, values: Floats, width: int, out: Floats, outputs: int) -> None:
    for i in range(len(labels)):
        for k in range(width):
            out[i * outputs + k] += values[labels[i] * width + k]


@helper
def _sweep_tree(sweeper: Sweeper, job: _Job, tree: int, start: int, found: Array) -> None:
    """`found` is room for the labels of the rows from `start` on. Its type sets their width."""
    starts, width, outputs = sweeper.trees.starts, sweeper.values.shape[1], job.out.shape[1]
    labels = load(found, 0, ROWS) & 0
    for at in range(starts[tree, LEAVES] - tree, starts[tree + 1, LEAVES] - tree - 1):
        test = sweeper.tests[at]
        holds = (load(job.block, test.plane * ROWS, ROWS) & test.mask) > test.above
        labels = where((labels == test.label) & holds, test.new_label, labels)
    store(found, 0, labels)
    values = flat_from(sweeper.values, starts[tree, LEAVES])
    out = flat_from(job.out, start)[sweeper.trees.roles[tree].output :]
    if outputs == 1:
        _add_labelled(found, values, 1, out, 1)
    elif width == 1:
        _add_labelled(found, values, 1, out, outputs)
    else:
        _add_labelled(found, values, width, out, outputs)


@kernel
def _sweep_rows(sweeper: Sweeper, job: _Job, first_row: int, last_row: int, first_tree: int, last_tree: int) -> None:
    starts, narrow, wide = sweeper.trees.starts, on_stack(np.uint8, ROWS), on_stack(np.uint16, ROWS)
    for start in range(first_row, last_row, ROWS):
        count = min(ROWS, last_row - start)
        _fill_planes(sweeper, job, start, count)
        for tree in range(first_tree, last_tree):
            if starts[tree + 1, LEAVES] - starts[tree, LEAVES] <= 256:
                _sweep_tree(sweeper, job, tree, start, narrow[:count])
            else:
                _sweep_tree(sweeper, job, tree, start, wide[:count])
