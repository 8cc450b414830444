"""Bins for a sparse table. Only stored entries are kept; every other row of a column is in its absent bin."""

from typing import Any

import numpy as np

from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.search import count_below
from hedgerow.runtime.views import Array, Floats, Ints, Longs, Shorts


class SparseBins(Bundle):
    absent: Longs  # Each column's bin for the rows that store nothing.
    column_starts: Longs
    rows: Ints
    bins: Shorts
    row_starts: Longs
    cells: Ints  # By row: each entry's bin plus the first cell of its column in a histogram, ascending.


NO_LONGS, NO_INTS = np.empty(0, np.int64), np.empty(0, np.int32)
DENSE = SparseBins(
    absent=NO_LONGS,
    column_starts=NO_LONGS,
    rows=NO_INTS,
    bins=np.empty(0, np.uint16),
    row_starts=NO_LONGS,
    cells=NO_INTS,
)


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
        row_starts=NO_LONGS,
        cells=NO_INTS,
    )
    ends = np.append(first_edges, len(edges)).astype(np.int64)
    _find_bins(_Entries(values=matrix.data, edges=edges, first_edges=ends, absent_value=absent), out)
    if first_cells is not None:
        cells = np.repeat(first_cells.astype(np.int32), np.diff(matrix.indptr)) + out.bins
        by_row = type(matrix)((cells, matrix.indices, matrix.indptr), matrix.shape).tocsr()
        out.row_starts, out.cells = by_row.indptr.astype(np.int64), by_row.data
    return out
