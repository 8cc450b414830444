"""Send rows down a tree. Each share of the team keeps its own block of rows throughout."""

from typing import Any

import numpy as np

from hedgerow.grow.sapling import N_BATCH, N_NODES, Sapling
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.lanes import HAS_AVX512, compress, count_true, load, reverse, store, where
from hedgerow.runtime.views import (
    Array,
    Bytes,
    Bytes2,
    Floats,
    Ints,
    Ints2,
    Ints3,
    Longs,
    Longs2,
    Shorts,
    Shorts2,
    aligned_zeros,
    on_stack,
    round_up,
)
from hedgerow.table.bins import Bins

START, STOP = range(2)
RUN, AHEAD = 128, 48


class Partition(Bundle):
    bins: Bins
    sapling: Sapling
    bounds: Longs
    weight: Floats  # Rows of weight 0 stay out of the tree until it is finished. Empty for none.
    order: Ints2  # Row numbers by node: nodes of even depth use the first copy, the others the second.
    segments: Ints3  # (shares, nodes, 2): the part of `order` that holds a node's rows of one block.
    sides: Bytes2  # For each share, 1 for the bins that go left at the node in hand.
    leaf_of: Ints
    labels: Bytes  # For `labels.py`: each row's node,
    kept: Longs  # and a bit for each row with weight.
    unpacked: Shorts2  # For each share, one column of a sparse table,
    unpacked_column: Longs2  # and which it is.

    def __init__(self, bins: Bins, sapling: Sapling, bounds: Array) -> None:
        shares, most_bins = len(bounds) - 1, bins.binning.columns["size"].max(initial=1)
        super().__init__(
            bins=bins,
            sapling=sapling,
            bounds=bounds,
            weight=np.empty(0),
            order=aligned_zeros((2, round_up(bins.n_rows + 64 * shares + AHEAD, 16)), np.int32),
            segments=aligned_zeros((shares, round_up(len(sapling.buds), 8), 2), np.int32),
            sides=aligned_zeros((shares, round_up(most_bins, 256)), np.uint8),
            leaf_of=aligned_zeros(bins.n_rows + 64, np.int32)[: bins.n_rows],
            labels=aligned_zeros(bins.n_rows + 64, np.uint8),
            kept=aligned_zeros(bins.n_rows // 64 + 1, np.int64),
            unpacked=np.zeros((shares, bins.n_rows if len(bins.sparse.absent) > len(bins.narrow) else 0), np.uint16),
            unpacked_column=np.zeros((shares, 16), np.int64),
        )


@inline
def rows_of(partition: Partition, block: int, node: int) -> Ints:
    segment = partition.segments[block, node]
    return partition.order[partition.sapling.buds[node].depth & 1][segment[START] : segment[STOP]]


@inline
def rows_ahead(partition: Partition, block: int, node: int) -> Ints:
    """For each of `rows_of`, a row to prefetch."""
    return partition.order[partition.sapling.buds[node].depth & 1][partition.segments[block, node, START] + AHEAD :]


@inline
def count_rows(partition: Partition, node: int) -> None:
    """Note in its bud how many rows a node has received."""
    rows = 0
    for block in range(len(partition.segments)):
        rows += partition.segments[block, node, STOP] - partition.segments[block, node, START]
    partition.sapling.buds[node].rows = rows


@helper
def wide_column(partition: Partition, share: int, column: int) -> tuple[Shorts, int]:
    """A column beyond the narrow ones, and the number with which to XOR its entries to get their bins."""
    bins, sparse, out = partition.bins, partition.bins.sparse, partition.unpacked[share]
    if not len(sparse.absent):
        return bins.wide[column - len(bins.narrow)], 0
    last, partition.unpacked_column[share, 0] = partition.unpacked_column[share, 0], column
    for at in range(sparse.column_starts[last], sparse.column_starts[last + 1]):
        out[sparse.rows[at]] = 0
    for at in range(sparse.column_starts[column], sparse.column_starts[column + 1]):
        out[sparse.rows[at]] = sparse.bins[at] ^ sparse.absent[column]
    return out, sparse.absent[column]


@kernel
def gather_root(partition: Partition, block: int) -> None:
    """Put the rows with weight at the front of the block, and the others behind them."""
    order, start, stop = partition.order[0], partition.bounds[block], partition.bounds[block + 1]
    front, back = start, stop - 1
    if len(partition.weight):
        for row in range(start, stop):
            order[front] = order[back] = row
            kept = partition.weight[row] > 0.0
            front, back = front + kept, back + kept - 1
    else:
        for row in range(start, stop):
            order[row] = row
        front = stop
    partition.segments[block, 0, START], partition.segments[block, 0, STOP] = start, front


@helper
def list_sides(partition: Partition, block: int, split: Any) -> Bytes:
    sides, sapling = partition.sides[block], partition.sapling
    for at in range(split.bin + 1):
        sides[at] = 1
    for at in range(split.bin + 1, partition.bins.binning.columns[split.column].size):
        sides[at] = 0
    for at in range(split.n_levels):
        sides[sapling.levels[split.level_set + 1 + at] + 1] = 1
    sides[0] = split.missing_left == 1
    return sides


@inline
def _divide(rows: Ints, column: tuple[Array, int], sides: Bytes, out: Ints) -> int:
    """Fill `out` from both ends. No branch depends on the side, which could not be predicted."""
    front, back, flags = 0, len(rows) - 1, on_stack(np.uint8, RUN)
    in_runs = (len(rows) - 16) // RUN * RUN if HAS_AVX512 and len(rows) > 16 else 0
    for start in range(0, in_runs, RUN):
        for i in range(RUN):
            flags[i] = sides[column[0][rows[start + i]] ^ column[1]]
        for i in range(0, RUN, 16):  # Whole vectors are stored; the 16 rows left over keep the two ends apart.
            found, left = load(rows, start + i, 16), load(flags, i, 16) != 0
            store(out, front, compress(found, left))
            store(out, back - 15, reverse(compress(found, load(flags, i, 16) == 0)))
            front, back = front + count_true(left), back + count_true(left) - 16
    for i in range(in_runs, len(rows)):
        row = rows[i]
        goes_left = sides[column[0][row] ^ column[1]]
        out[where(goes_left != 0, front, back)] = row
        front, back = front + goes_left, back + goes_left - 1
    return front


@helper
def _split_node(partition: Partition, block: int, node: int) -> None:
    bud, bins, segments = partition.sapling.buds[node], partition.bins, partition.segments[block]
    rows, sides = rows_of(partition, block, node), list_sides(partition, block, bud.split)
    start, column = segments[node, START], bud.split.column
    out = partition.order[1 - (bud.depth & 1)][start:]
    if column < len(bins.narrow):
        cut = start + _divide(rows, (bins.narrow[column], 0), sides, out)
    else:
        cut = start + _divide(rows, wide_column(partition, block, column), sides, out)
    segments[bud.left, START], segments[bud.left, STOP] = start, cut
    segments[bud.left + 1, START], segments[bud.left + 1, STOP] = cut, start + len(rows)


@kernel
def split_batch(partition: Partition, block: int) -> None:
    for i in range(partition.sapling.counts[N_BATCH]):
        _split_node(partition, block, partition.sapling.batch[i])


@inline
def _mark(rows: Ints, column: tuple[Array, int], sides: Bytes, right_leaf: int, leaf_of: Ints) -> None:
    for i in range(len(rows)):
        row = rows[i]
        leaf_of[row] = right_leaf - sides[column[0][row] ^ column[1]]


list_rows = None  # Every node has its list.


@kernel
def mark_leaves(partition: Partition, block: int) -> None:
    """Note the leaf of each row in the tree."""
    buds, bins, leaf_of = partition.sapling.buds, partition.bins, partition.leaf_of
    for node in range(partition.sapling.counts[N_NODES]):
        bud = buds[node]
        if not bud.holds_rows:
            continue
        rows, column, leaf = rows_of(partition, block, node), bud.split.column, bud.leaf
        if not bud.left:
            for i in range(len(rows)):
                leaf_of[rows[i]] = leaf
            continue
        sides, leaf = list_sides(partition, block, bud.split), buds[bud.left + 1].leaf
        if column < len(bins.narrow):
            _mark(rows, (bins.narrow[column], 0), sides, leaf, leaf_of)
        else:
            _mark(rows, wide_column(partition, block, column), sides, leaf, leaf_of)


@helper
def _replay(partition: Partition, block: int) -> None:
    buds = partition.sapling.buds
    for node in range(partition.sapling.counts[N_NODES]):
        if buds[node].left and not buds[node].holds_rows:
            _split_node(partition, block, node)
    mark_leaves(partition, block)


@kernel
def route_left_out(partition: Partition, block: int) -> None:
    """Find the leaves of the rows that the finished tree was not grown on."""
    root = partition.segments[block, 0]
    root[START], root[STOP] = root[STOP], partition.bounds[block + 1]
    _replay(partition, block)


@kernel
def route_all(partition: Partition, block: int) -> None:
    gather_root(partition, block)
    _replay(partition, block)
