"""A table of floats as kernels read it: in place, whatever the layout of its columns."""

from typing import Any

import numpy as np

from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import helper, inline
from hedgerow.runtime.search import count_below
from hedgerow.runtime.views import CACHE_LINE, Array, Floats, Ints, Longs, Longs2, prefetch, view_at

ADDRESS, STEP, ITEM_SIZE = range(3)
SPARSE = 0
ALL_ROWS = np.empty(0, np.int64)


class Table(Bundle):
    """Columns of float32 or float64 with NaN for missing. A category column holds the numbers of its levels."""

    layout: Longs2  # For each column: its address, the items from one row to the next, and an item's bytes.
    rows: Longs  # The rows of the columns that belong to the table; empty for all of them.
    n_rows: int
    stored_rows: Ints  # A sparse table keeps CSC arrays here, and its layout gives each column's part of them.
    stored_values: Floats
    absent: float

    def __init__(self, columns: Any, n_rows: int, rows: Array = ALL_ROWS, absent: float = 0.0) -> None:
        """`columns` is a list of arrays, or the transpose of a dense or sparse matrix."""
        self.columns, self.sparse, stored = columns, None, (np.empty(0, np.int32), np.empty(0))
        if isinstance(columns, np.ndarray):
            layout = np.tile(np.array([0, columns.strides[1] // columns.itemsize, columns.itemsize]), (len(columns), 1))
            layout[:, ADDRESS] = columns.ctypes.data + np.arange(len(columns)) * columns.strides[0]
        elif isinstance(columns, list):
            layout = np.array([(each.ctypes.data, each.strides[0] // each.itemsize, each.itemsize) for each in columns])
        else:
            self.sparse = matrix = columns.T.tocsc()
            matrix.sort_indices()
            layout = np.column_stack([matrix.indptr[:-1], matrix.indptr[1:], np.full(matrix.shape[1], SPARSE)])
            stored = matrix.indices.astype(np.int32, copy=False), matrix.data
        layout = layout.astype(np.int64).reshape(-1, 3)
        super().__init__(
            layout=layout, rows=rows, n_rows=n_rows, stored_rows=stored[0], stored_values=stored[1], absent=absent
        )

    @property
    def n_columns(self) -> int:
        return len(self.layout)

    def take(self, rows: Array) -> "Table":
        """Some of the rows; of a dense table, without copying their values."""
        if self.sparse is not None:
            return Table(self.sparse[rows].T, len(rows), absent=self.absent)
        return Table(self.columns, len(rows), np.array(self.rows[rows] if len(self.rows) else rows, np.int64))

    def column(self, index: int) -> Array:
        if self.sparse is None:
            return np.asarray(self.columns[index][self.rows] if len(self.rows) else self.columns[index])
        values, part = np.full(self.n_rows, self.absent), slice(*self.layout[index, :2])
        values[self.stored_rows[part]] = self.stored_values[part]
        return values

    def missing_count(self, index: int) -> int:
        if self.sparse is None:
            return int(np.isnan(self.column(index)).sum())
        stored = self.stored_values[slice(*self.layout[index, :2])]
        return int(np.isnan(stored).sum() + np.isnan(self.absent) * (self.n_rows - len(stored)))


@inline
def _copy(table: Table, values: Floats, column: int, start: int, out: Floats) -> None:
    step = table.layout[column, STEP]
    if len(table.rows):
        for i in range(len(out)):
            out[i] = values[table.rows[start + i] * step]
    else:
        # In a matrix laid out by rows, each column fetches its share of the next block of rows.
        ahead = (start + len(out)) * step + column * (len(out) - 1)
        for i in range(0, len(out) if step > 1 else 0, CACHE_LINE // table.layout[column, ITEM_SIZE]):
            prefetch(values, ahead + i)
        for i in range(len(out)):
            out[i] = values[(start + i) * step]


@helper
def read_values(table: Table, column: int, start: int, out: Floats) -> None:
    """Fill `out` with one column's values from row `start` on."""
    layout = table.layout[column]
    if layout[ITEM_SIZE] == SPARSE:
        rows, values = table.stored_rows[layout[0] : layout[1]], table.stored_values[layout[0] :]
        for i in range(len(out)):
            out[i] = table.absent
        for at in range(count_below(rows, start), count_below(rows, start + len(out))):
            out[rows[at] - start] = values[at]
    elif layout[ITEM_SIZE] == 4:
        _copy(table, view_at(layout[ADDRESS], np.float32, -1), column, start, out)
    else:
        _copy(table, view_at(layout[ADDRESS], np.float64, -1), column, start, out)
