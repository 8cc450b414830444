"""Bins for a sparse table. Only stored entries are kept; every other row of a column is in its absent bin."""

from typing import Any

import numpy as np

from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.lanes import count_bits, lane_numbers, load, to_bits
from hedgerow.runtime.maths import lowest_set_bit
from hedgerow.runtime.search import count_below
from hedgerow.runtime.views import Array, Bytes2, Floats, Ints, Longs, Shorts

SLACK, BLOCK_ROWS, SAMPLE_ROWS = 16, 4096, 200  # Lanes read up to SLACK entries beyond a row's own.
NO_LONGS, NO_INTS, NO_SHORTS = np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.uint16)


class SparseBins(Bundle):
    absent: Longs = NO_LONGS  # Each column's bin for the rows that store nothing.
    column_starts: Longs = NO_LONGS
    rows: Ints = NO_INTS
    bins: Shorts = NO_SHORTS
    row_starts: Longs = NO_LONGS
    cells: Ints = NO_INTS  # By row: each entry's bin plus the first cell of its column in a histogram, ascending.


DENSE = SparseBins()


class _Entries(Bundle):
    values: Floats
    edges: Floats
    first_edges: Longs
    absent_value: float


@kernel
def _find_bins(entries: _Entries, out: SparseBins) -> None:
    for column in range(len(out.absent)):
        edges = entries.edges[entries.first_edges[column] : entries.first_edges[column + 1]]
        absent = entries.absent_value
        out.absent[column] = 1 + count_below(edges, absent) if absent == absent else 0
        for at in range(out.column_starts[column], out.column_starts[column + 1]):
            value = entries.values[at]
            out.bins[at] = 1 + count_below(edges, value) if value == value else 0


def bin_sparse(matrix: Any, absent: float, edges: Array, first_edges: Array, first_cells: Array | None) -> SparseBins:
    """From a CSC matrix. Without `first_cells` the copy by rows, which only histograms need, is left out."""
    out = SparseBins(
        absent=np.empty(matrix.shape[1], np.int64),
        column_starts=matrix.indptr.astype(np.int64),
        rows=matrix.indices.astype(np.int32, copy=False),
        bins=np.empty(matrix.nnz, np.uint16),
    )
    ends = np.append(first_edges, len(edges)).astype(np.int64)
    _find_bins(_Entries(values=matrix.data, edges=edges, first_edges=ends, absent_value=absent), out)
    if first_cells is not None:
        cells = np.repeat(first_cells.astype(np.int32), np.diff(matrix.indptr)) + out.bins
        by_row = type(matrix)((cells, matrix.indices, matrix.indptr), matrix.shape).tocsr()
        out.row_starts, out.cells = by_row.indptr.astype(np.int64), np.pad(by_row.data, (0, SLACK))
    return out


@kernel
def _spread_out(sparse: SparseBins, narrow: Array) -> None:
    for column in range(len(sparse.absent)):
        for at in range(sparse.column_starts[column], sparse.column_starts[column + 1]):
            narrow[column, sparse.rows[at]] = sparse.bins[at]


def fill_columns(sparse: SparseBins, narrow: Array) -> None:
    narrow[:] = sparse.absent[:, None]
    _spread_out(sparse, narrow)


class _Gathering(Bundle):
    narrow: Bytes2
    first_cells: Longs
    sparse: SparseBins


@kernel
def _gather(job: _Gathering, counting: int) -> None:
    """Count each row's entries two places on in `row_starts`; or write them, with cursors one place on."""
    sparse, n_rows = job.sparse, job.narrow.shape[1]
    for start in range(0, n_rows, BLOCK_ROWS):
        for column in range(len(job.narrow)):
            bins, absent = job.narrow[column], sparse.absent[column]
            for at in range(start, min(start + BLOCK_ROWS, n_rows), 64):
                rare = to_bits((load(bins, at, 64) != absent) & (lane_numbers(np.uint8, 64) < min(64, n_rows - at)))
                sparse.column_starts[column + 1] += count_bits(rare) * counting
                while rare:
                    row, rare = at + lowest_set_bit(rare), rare & (rare - 1)
                    if not counting:
                        sparse.cells[sparse.row_starts[row + 1]] = job.first_cells[column] + bins[row]
                    sparse.row_starts[row + 1 + counting] += 1


def from_columns(narrow: Array, first_cells: Array, most_stored: float) -> SparseBins | None:
    """The copy by rows, with each column's commonest bin as its absent one; None if over a share would be stored."""
    sample = np.sort(narrow[:, :: narrow.shape[1] // SAMPLE_ROWS + 1], axis=1, kind="stable")
    absent = sample[:, sample.shape[1] // 2]  # A bin that holds most rows is the median.
    if np.mean(sample != absent[:, None]) > most_stored:
        return None
    sparse = SparseBins(
        absent=absent.astype(np.int64),
        column_starts=np.zeros(len(narrow) + 1, np.int64),
        row_starts=np.zeros(narrow.shape[1] + 2, np.int64),
    )
    job = _Gathering(narrow=narrow, first_cells=first_cells, sparse=sparse)
    _gather(job, 1)
    sparse.row_starts, sparse.column_starts = sparse.row_starts.cumsum(), sparse.column_starts.cumsum()
    sparse.cells = np.empty(sparse.row_starts[-1] + SLACK, np.int32)
    _gather(job, 0)
    return sparse
