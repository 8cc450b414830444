"""A table of floats as kernels read it: in place, whatever the layout of its columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import helper, inline
from hedgerow.runtime.views import Array, Floats, Longs, Longs2, view_at

ADDRESS, STEP, ITEM_SIZE = range(3)
ALL_ROWS = np.empty(0, np.int64)


class Table(Bundle):
    """Columns of float32 or float64 with NaN for missing. A category column holds the numbers of its levels."""

    layout: Longs2  # For each column: its address, the items from one row to the next, and an item's bytes.
    rows: Longs  # The rows of the columns that belong to the table; empty for all of them.
    n_rows: int

    def __init__(self, columns: Sequence[Array] | Array, n_rows: int, rows: Array = ALL_ROWS) -> None:
        self.columns: Any = columns
        layout = np.empty((len(columns), 3), np.int64)
        if isinstance(columns, np.ndarray):
            layout[:] = 0, columns.strides[1] // columns.itemsize, columns.itemsize
            layout[:, ADDRESS] = columns.ctypes.data + np.arange(len(columns)) * columns.strides[0]
        elif columns:
            layout[:] = [(each.ctypes.data, each.strides[0] // each.itemsize, each.itemsize) for each in columns]
        super().__init__(layout=layout, rows=rows, n_rows=n_rows)

    @property
    def n_columns(self) -> int:
        return len(self.layout)

    def take(self, rows: Array) -> "Table":
        """Some of the rows, without copying their values."""
        return Table(self.columns, len(rows), np.array(self.rows[rows] if len(self.rows) else rows, np.int64))

    def column(self, index: int) -> Array:
        return np.asarray(self.columns[index][self.rows] if len(self.rows) else self.columns[index])


@inline
def _copy(table: Table, values: Floats, step: int, start: int, out: Floats) -> None:
    if len(table.rows):
        for i in range(len(out)):
            out[i] = values[table.rows[start + i] * step]
    else:
        for i in range(len(out)):
            out[i] = values[(start + i) * step]


@helper
def read_values(table: Table, column: int, start: int, out: Floats) -> None:
    """Fill `out` with one column's values from row `start` on."""
    layout = table.layout[column]
    if layout[ITEM_SIZE] == 4:
        _copy(table, view_at(layout[ADDRESS], np.float32, -1), layout[STEP], start, out)
    else:
        _copy(table, view_at(layout[ADDRESS], np.float64, -1), layout[STEP], start, out)
