"""Sum a node's rows from their stored entries alone."""

import numpy as np

from hedgerow.grow.cells import Cells
from hedgerow.grow.histograms import Histograms, add_cell, stride_of
from hedgerow.grow.partition import rows_of
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.lanes import count_true, lane_numbers, load, repeat, store
from hedgerow.runtime.search import count_below
from hedgerow.runtime.views import Ints, Longs, on_stack, prefetch

LANES, RUN, ROOM, AHEAD = 16, 1024, 1040, 16


@helper
def _add_entries(cells: Cells, scratch: Longs, places: Ints, owners: Ints) -> None:
    stride = stride_of(cells)
    for i in range(len(places) if stride == 1 else 0):
        add_cell(cells, scratch, places[i], owners[i], 1)
    for i in range(len(places) if stride != 1 else 0):
        add_cell(cells, scratch, places[i], owners[i], stride)


@inline
def _add_rows(histograms: Histograms, scratch: Longs, rows: Ints, low: int, high: int) -> None:
    """Add the entries from cell `low` to `high`. They are queued first, as a loop over a row's few would mispredict."""
    sparse, cells, queued = histograms.partition.bins.sparse, histograms.cells, 0
    places, owners, takes_all = (
        on_stack(np.int32, ROOM),
        on_stack(np.int32, ROOM),
        low == 0 and high > histograms.places[len(histograms.places) - 1].start,
    )
    for i in range(len(rows)):
        prefetch(sparse.cells, sparse.row_starts[rows[min(i + AHEAD, len(rows) - 1)]])
        row = rows[i]
        start, stop = sparse.row_starts[row], sparse.row_starts[row + 1]
        if stop - start > LANES and not takes_all:
            stored = sparse.cells[start:stop]
            start, stop = start + count_below(stored, low), start + count_below(stored, high)
        elif not takes_all:
            found, own = load(sparse.cells, start, LANES), lane_numbers(np.int32, LANES) < stop - start
            start, stop = start + count_true(own & (found < low)), start + count_true(own & (found < high))
        taken = LANES
        while taken == LANES:
            taken = min(LANES, stop - start)
            store(places, queued, load(sparse.cells, start, LANES))
            store(owners, queued, repeat(row, np.int32, LANES))
            start, queued = start + taken, queued + taken
            if queued >= RUN:
                _add_entries(cells, scratch, places[:queued], owners)
                queued = 0
    _add_entries(cells, scratch, places[:queued], owners)


@inline
def _column_total(sums: Longs, size: int, stride: int) -> int:
    total = 0
    for at in range(size):
        total += sums[at * stride]
    return total


@kernel
def add_sparse(histograms: Histograms, share: int, block: int, node: int, first: int, last: int) -> None:
    """After the last block, each column's absent bin gets the rest of the node's total."""
    cells, sparse, places = histograms.cells, histograms.partition.bins.sparse, histograms.places
    scratch, rows, stride = histograms.scratch[share], rows_of(histograms.partition, block, node), cells.stride
    low, high, total = places[first].start, places[last - 1].start + places[last - 1].size, histograms.plane - 1
    _add_rows(histograms, scratch, rows, low, high)
    whole = 0
    for i in range(len(rows)):
        if stride == 1:
            whole += cells.words[rows[i]]
        else:
            add_cell(cells, scratch, total, rows[i], stride_of(cells))
    scratch[total * stride] += whole
    for channel in range(cells.channels if block == len(histograms.scratch) - 1 else 0):
        for column in range(first, last):
            sums, size = scratch[places[column].start * stride + channel :], places[column].size
            stored = _column_total(sums, size, 1) if stride == 1 else _column_total(sums, size, stride)
            sums[sparse.absent[column] * stride] += scratch[total * stride + channel] - stored
        scratch[total * stride + channel] = 0
