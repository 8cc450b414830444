"""Send rows down a small tree by labels: each row has one byte, the number of its node.

A split reads the labels of all rows, but 64 at a time, so up to about a hundred leaves this beats the lists of
`partition.py`, whose steps it mirrors. A node's rows are listed only if they are to be summed. It needs AVX-512.
"""

from typing import Any

import numpy as np

from hedgerow.grow.partition import START, STOP, Partition, list_sides
from hedgerow.grow.sapling import N_BATCH, N_NODES, N_WANTED
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.lanes import (
    compress,
    convert,
    count_bits,
    lane_numbers,
    load,
    pick,
    repeat,
    store,
    to_bits,
    to_mask,
    where,
)
from hedgerow.runtime.views import Bytes, Ints, on_stack, prefetch

MOST_LEAVES, LABELS = 128, 256
ALL_TABLES = MOST_LEAVES * LABELS  # For each split, the new label by bin.
STRETCH = 8192  # Rows. Their labels, and a column that several nodes split on, stay in the cache.


@inline
def _table(table: Bytes) -> Any:
    return load(table, 0, 64), load(table, 64, 64), load(table, 128, 64), load(table, 192, 64)


@inline
def _look_up(table: Any, places: Any) -> Any:
    return where(places > 127, pick(table[2], table[3], places), pick(table[0], table[1], places))


@kernel
def gather_root(partition: Partition, block: int) -> None:
    start, stop, weight, count = partition.bounds[block], partition.bounds[block + 1], partition.weight, 0
    for at in range(start, stop, 64):
        kept = to_bits(lane_numbers(np.uint8, 64) < min(stop - at, 64))
        if len(weight) and at + 64 <= stop:
            kept = to_bits(load(weight, at, 64) > 0.0)
        for row in range(at, stop if len(weight) and at + 64 > stop else at):
            kept ^= (weight[row] <= 0.0) << (row - at)  # The last few weights cannot be read as a whole vector.
        store(partition.labels, at, repeat(0, np.uint8, 64))
        partition.kept[at >> 6], count = kept, count + count_bits(kept)
    partition.segments[block, 0, START], partition.segments[block, 0, STOP] = 0, count


@helper
def _split(partition: Partition, block: int, nodes: Ints) -> None:
    """Relabel the rows of `nodes`, parents first, and count those of their children."""
    buds, segments, labels = partition.sapling.buds, partition.segments[block], partition.labels
    tables, stop = on_stack(np.uint8, ALL_TABLES), partition.bounds[block + 1]
    for i in range(len(nodes)):
        bud, own = buds[nodes[i]], segments[nodes[i]]
        sides = list_sides(partition, block, bud.split)
        for at in range(0, LABELS, 64):
            store(tables, i * LABELS + at, bud.left + 1 - load(sides, at, 64))
        segments[bud.left, START] = segments[bud.left, STOP] = segments[bud.left + 1, START] = 0
        segments[bud.left + 1, STOP] = own[STOP] - own[START]
    for start in range(partition.bounds[block], stop, STRETCH):
        for i in range(len(nodes)):
            node, table, count = nodes[i], _table(tables[i * LABELS :]), 0
            column, left = partition.bins.narrow[buds[node].split.column], buds[node].left
            for at in range(start, min(start + STRETCH, stop), 64):
                prefetch(column, at + STRETCH)
                old = load(labels, at, 64)
                new = where(old == node, _look_up(table, load(column, at, 64)), old)
                store(labels, at, new)
                count += count_bits(to_bits(new == left) & partition.kept[at >> 6])
            segments[left, STOP] += count
            segments[left + 1, STOP] -= count


@kernel
def split_batch(partition: Partition, block: int) -> None:
    _split(partition, block, partition.sapling.batch[: partition.sapling.counts[N_BATCH]])


@inline
def _list(partition: Partition, block: int, node: int, out: Ints, usual: int) -> None:
    """`usual` places are written for any 64 rows, so that the branch on their count can be predicted."""
    found, filled = on_stack(np.uint8, 64), 0
    for at in range(partition.bounds[block], partition.bounds[block + 1], 64):
        own = to_bits(load(partition.labels, at, 64) == node) & partition.kept[at >> 6]
        store(found, 0, compress(lane_numbers(np.uint8, 64), to_mask(own)))
        for part in range(0, 64, 16):
            if part >= usual and part >= count_bits(own):
                break
            store(out, filled + part, convert(load(found, part, 16), np.int32) + at)
        filled += count_bits(own)


@kernel
def list_rows(partition: Partition, block: int) -> None:
    """Make `rows_of` work for the sapling's `wanted` nodes, until the next call."""
    sapling, size = partition.sapling, partition.bounds[block + 1] - partition.bounds[block]
    start = partition.bounds[block] + 64 * block  # A list is written up to 64 places beyond its end.
    for i in range(sapling.counts[N_WANTED]):
        node = sapling.wanted[i]
        segment, out = partition.segments[block, node], partition.order[sapling.buds[node].depth & 1][start:]
        count = segment[STOP] - segment[START]
        if 6 * count < size:
            _list(partition, block, node, out, 16)
        else:
            _list(partition, block, node, out, 32 if 5 * count < 2 * size else 64)
        segment[START], segment[STOP], start = start, start + count, start + count


@helper
def _finish(partition: Partition, block: int, every_split: bool) -> None:
    buds, nodes, leaves, count = partition.sapling.buds, on_stack(np.int32, LABELS), on_stack(np.uint8, LABELS), 0
    for node in range(partition.sapling.counts[N_NODES]):
        nodes[count], leaves[node] = node, buds[node].leaf
        count += buds[node].left != 0 and (every_split or buds[node].holds_rows != 0)
    _split(partition, block, nodes[:count])
    table = _table(leaves)
    for at in range(partition.bounds[block], partition.bounds[block + 1], 64):
        store(partition.leaf_of, at, convert(_look_up(table, load(partition.labels, at, 64)), np.int32))


@kernel
def mark_leaves(partition: Partition, block: int) -> None:
    """Also of the rows that were left out."""
    _finish(partition, block, False)


route_left_out = None  # They have had labels all along.


@kernel
def route_all(partition: Partition, block: int) -> None:
    for at in range(partition.bounds[block], partition.bounds[block + 1], 64):
        store(partition.labels, at, repeat(0, np.uint8, 64))
    _finish(partition, block, True)
