"""A table as small integers: bin 0 is for missing values, and the others follow in order."""

from collections.abc import Callable
from typing import Annotated

import numpy as np

from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import inline, kernel
from hedgerow.runtime.threads import map_in_threads, spans
from hedgerow.runtime.views import (
    Array,
    Bytes2,
    Floats,
    Shorts2,
    View,
    aligned_zeros,
    on_stack,
    round_up,
    view_at,
)
from hedgerow.table.edges import find_edges
from hedgerow.table.joint import Joints, join_columns
from hedgerow.table.ladder import Ladders, find_bins, level_bin
from hedgerow.table.sparse import DENSE, SparseBins, bin_sparse, fill_columns, from_columns
from hedgerow.table.table import Table, read_values

TILE_BYTES, BLOCK_ROWS, VALUES_PER_JOB = 32, 256, 400_000
CELLS_PER_ENTRY, MOST_CELLS = 200, 2**27
SPARSE_ROW_COST, SPARSE_ENTRY_COST = 12, 4  # In histogram updates from a tile.
LINE = 8  # Histogram cells in a cache line.

COLUMN = np.dtype([(name, "i4") for name in ("source", "size", "first_edge", "is_category", "has_missing")])
TILE = np.dtype([(name, "i8") for name in ("address", "stride", "first", "last")])


class Binning(Bundle):
    """How values become bins. Columns that fit in a byte come first, and constant ones are left out."""

    columns: Annotated[Array, View(COLUMN)]
    n_narrow: int
    edges: Floats  # The upper end of each bin after the missing one; the last of a column is infinite.
    ladders: Ladders


class Bins(Bundle):
    """Bins by column, for partitioning, and by row in tiles of up to 32 bytes, for histograms."""

    binning: Binning
    n_rows: int
    narrow: Bytes2
    wide: Shorts2
    tiles: Annotated[Array, View(TILE)]
    joints: Joints
    sparse: SparseBins = DENSE  # With this there is one tile, without memory, and `narrow` may be empty.
    cluster_rows: int = 0  # On a cluster, the rows of all machines together.


def padded_sizes(binning: Binning) -> Array:
    """The cells that each column takes in a histogram."""
    return np.asarray(round_up(binning.columns["size"].astype(np.int64), LINE))


def plan_bins(table: Table, level_counts: Array, max_bins: int, weight: Array | None, threads: int) -> Binning:
    found = find_edges(table, np.flatnonzero(level_counts < 0), max_bins, weight, threads)
    return binning_from(
        found, level_counts, lambda column: 0 < table.missing_count(column) < table.n_rows, table.sparse is not None
    )


def binning_from(
    numeric_edges: list[Array], level_counts: Array, partly_missing: Callable[[int], bool], is_sparse: bool = False
) -> Binning:
    edges = [np.empty(0)] * len(level_counts)
    sizes = level_counts + 1
    for column, found in zip(np.flatnonzero(level_counts < 0), numeric_edges, strict=True):
        edges[column], sizes[column] = found, len(found) + 2
    useful = sizes > 2
    for constant in np.flatnonzero(sizes == 2).tolist():
        useful[constant] = partly_missing(constant)
    sources = np.concatenate([np.flatnonzero(useful & (sizes <= 256)), np.flatnonzero(sizes > 256)])
    kept, infinity = [edges[source] for source in sources], np.array([np.inf])
    columns = np.zeros(len(sources), COLUMN)
    columns["source"], columns["size"], columns["is_category"] = sources, sizes[sources], level_counts[sources] >= 0
    columns["first_edge"] = np.cumsum([0] + [len(each) + 1 for each in kept])[:-1]
    ends = np.concatenate([np.empty(0), *(part for each in kept for part in (each, infinity))])
    if is_sparse:
        return Binning(columns=columns, n_narrow=0, edges=ends, ladders=Ladders([]))
    return Binning(columns=columns, n_narrow=int((columns["size"] <= 256).sum()), edges=ends, ladders=Ladders(kept))


@inline
def _copy(given: Array, out: Array, stride: int) -> None:
    for i in range(len(given) if stride else 0):
        out[i * stride] = given[i]


@kernel
def _copy_to_tiles(bins: Bins, first_row: int, last_row: int) -> None:
    for start in range(first_row, last_row, BLOCK_ROWS):
        for t in range(len(bins.tiles)):
            tile, stop = bins.tiles[t], min(start + BLOCK_ROWS, last_row)
            for c in range(tile.first, tile.last):
                at = start * tile.stride + c - tile.first
                if c < len(bins.narrow):
                    _copy(bins.narrow[c][start:stop], view_at(tile.address + at, np.uint8, -1), tile.stride)
                else:
                    by_row = view_at(tile.address + 2 * at, np.uint16, -1)
                    _copy(bins.wide[c - len(bins.narrow)][start:stop], by_row, tile.stride)


@kernel
def _fill_columns(bins: Bins, table: Table, first_row: int, last_row: int) -> None:
    binning, room, found = bins.binning, on_stack(np.float64, BLOCK_ROWS), on_stack(np.int32, BLOCK_ROWS)
    for start in range(first_row, last_row, BLOCK_ROWS):
        values = room[: last_row - start]
        for c in range(len(binning.columns)):
            read_values(table, binning.columns[c].source, start, values)
            if binning.columns[c].is_category:
                for i in range(len(values)):
                    found[i] = level_bin(values[i])
            else:
                find_bins(binning.ladders, c, values, found)
            if c < binning.n_narrow:
                _copy(found[: len(values)], bins.narrow[c][start:], 1)
            else:
                _copy(found[: len(values)], bins.wide[c - binning.n_narrow][start:], 1)


def _fill(bins: Bins, table: Table, rows: tuple[int, int]) -> None:
    _fill_columns(bins, table, *rows)
    _copy_to_tiles(bins, *rows)


def _bin_sparse_table(table: Table, binning: Binning, for_training: bool) -> Bins:
    columns, sizes, matrix = binning.columns, padded_sizes(binning), table.sparse[:, binning.columns["source"]]  # type: ignore[index]
    first_cells = sizes.cumsum() - sizes if for_training else None
    sparse = bin_sparse(matrix, table.absent, binning.edges, columns["first_edge"], first_cells)
    if for_training:
        stored_gaps = np.diff(np.searchsorted(np.flatnonzero(sparse.bins == 0), sparse.column_starts)) > 0
        columns["has_missing"] = stored_gaps | ((sparse.absent == 0) & (np.diff(sparse.column_starts) < table.n_rows))
    # Rows find their way down a tree sooner through whole columns, if those are affordable.
    whole = sizes.max(initial=0) <= 256 and table.n_rows * len(columns) <= min(CELLS_PER_ENTRY * matrix.nnz, MOST_CELLS)
    narrow = _empty_narrow(len(columns) * whole, table.n_rows)
    if whole:
        fill_columns(sparse, narrow)
    return _with_sparse_rows(binning, narrow, sparse)


def _with_sparse_rows(binning: Binning, narrow: Array, sparse: SparseBins) -> Bins:
    tiles = np.array([(0, 0, 0, len(binning.columns))] if len(binning.columns) else [], TILE)
    n_rows, wide = narrow.shape[1], np.empty((0, 0), np.uint16)
    return Bins(binning=binning, n_rows=n_rows, narrow=narrow, wide=wide, tiles=tiles, joints=Joints(1), sparse=sparse)


def sparse_if_quicker(bins: Bins) -> Bins:
    """The same bins, but with rows of stored entries in place of tiles if nearly all values are the commonest."""
    if len(bins.wide) or len(bins.sparse.absent) or bins.cluster_rows or not len(bins.narrow):
        return bins
    sizes, joint_bytes = padded_sizes(bins.binning), bins.joints.tiles["bytes"]
    updates = np.where(joint_bytes, joint_bytes, bins.tiles["last"] - bins.tiles["first"]).sum()
    most_stored = (updates - SPARSE_ROW_COST) / SPARSE_ENTRY_COST / len(sizes)
    sparse = most_stored > 0 and from_columns(bins.narrow, sizes.cumsum() - sizes, most_stored)
    return _with_sparse_rows(bins.binning, bins.narrow, sparse) if sparse else bins


def _empty_narrow(n_columns: int, n_rows: int) -> Array:
    return np.empty(n_columns * n_rows + 64, np.uint8)[:-64].reshape(n_columns, n_rows)  # Lanes read ahead.


def _empty_bins(binning: Binning, n_rows: int, for_training: bool) -> Bins:
    n_narrow, n_columns = binning.n_narrow, len(binning.columns)
    tiles, memory = [], []
    for start, stop, item_size in [(0, n_narrow, 1), (n_narrow, n_columns, 2)]:
        for first in range(start, stop, TILE_BYTES // item_size):
            last = min(stop, first + TILE_BYTES // item_size)
            stride = (1 << (last - first - 1).bit_length()) * for_training  # No row straddles two cache lines.
            memory.append(aligned_zeros(n_rows * stride * item_size + TILE_BYTES, np.uint8))  # Lanes read ahead.
            tiles.append((memory[-1].ctypes.data, stride, first, last))
    narrow, wide = _empty_narrow(n_narrow, n_rows), np.empty((n_columns - n_narrow, n_rows), np.uint16)
    bins = Bins(
        binning=binning,
        n_rows=n_rows,
        narrow=narrow,
        wide=wide,
        tiles=np.array(tiles, TILE),
        joints=Joints(len(tiles)),
    )
    bins.tile_memory = memory
    return bins


def bin_table(table: Table, binning: Binning, threads: int, for_training: bool = True) -> Bins:
    """Rows that are only scored need no copy by rows."""
    if table.sparse is not None and not binning.n_narrow:
        return _bin_sparse_table(table, binning, for_training)
    if len(binning.ladders.starts) < len(binning.columns):
        raise ValueError("X_val must be sparse when X is")
    bins, n_rows = _empty_bins(binning, table.n_rows, for_training), table.n_rows
    jobs = spans(n_rows, max(BLOCK_ROWS, VALUES_PER_JOB // max(1, len(binning.columns)), n_rows // 64), threads)
    map_in_threads(lambda span: _fill(bins, table, span), jobs, threads)
    if for_training:
        binning.columns["has_missing"] = np.concatenate([bins.narrow.min(axis=1), bins.wide.min(axis=1)]) == 0
        bins.joints = join_columns(binning.columns, bins.narrow, bins.tiles)
    return bins


def join_bins(binning: Binning, narrow: list[Array], wide: list[Array], for_training: bool) -> Bins:
    """Bins from the `narrow` and `wide` arrays of several blocks of rows."""
    bins = _empty_bins(binning, sum(block.shape[1] for block in narrow), for_training)
    if narrow:
        np.concatenate(narrow, axis=1, out=bins.narrow)
        np.concatenate(wide, axis=1, out=bins.wide)
    if for_training:
        _copy_to_tiles(bins, 0, bins.n_rows)
        bins.joints = join_columns(binning.columns, bins.narrow, bins.tiles)
    return bins
