"""Find the best of many columns for a node of a few rows, without any histogram.

Each lane is a column. Every row in turn serves as the cut, and the rows at or below it are summed, so the
work is quadratic in the rows but covers 16 columns at once. Most nodes of a deep tree are this small.
"""

import numpy as np

from hedgerow.grow.cells import LOW_HALF
from hedgerow.grow.column_draws import NOT_DRAWN
from hedgerow.grow.histograms import Histograms
from hedgerow.grow.partition import rows_of
from hedgerow.grow.scan import L2_UNITS, MIN_UNITS, Scanner, narrow_score
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.lanes import convert, count_true, lane_numbers, largest, load, repeat, smallest, store, where
from hedgerow.runtime.maths import as_int
from hedgerow.runtime.views import Floats, Ints, on_stack, view_at

MOST_ROWS, COLUMNS, ROOM = 48, 16, 48 * 16
NODE, FIRST, LAST, SCORE, RANK, COLUMN = range(6)
LAST_BIN = 256


@kernel
def screen_columns(histograms: Histograms, scanner: Scanner, ranks: Ints, is_numeric: Ints, slate: Floats) -> None:
    """Of the columns FIRST to LAST of one tile, note any that beats the slate's SCORE and RANK as COLUMN.

    For narrow cells of one output and no constraints; the scores are exactly those of `scan_narrow`.
    """
    partition, cells, first, last = histograms.partition, scanner.cells, as_int(slate[FIRST]), as_int(slate[LAST])
    tile, bins = partition.bins.tiles[histograms.places[first].tile], on_stack(np.int32, ROOM)
    gradients, hessians, starts = (
        on_stack(np.int32, MOST_ROWS),
        on_stack(np.int32, MOST_ROWS),
        on_stack(np.int64, MOST_ROWS),
    )
    by_row, count, total = view_at(tile.address - tile.first, np.uint8, -1), 0, 0
    for block in range(len(histograms.scratch)):
        rows = rows_of(partition, block, as_int(slate[NODE]))
        for i in range(len(rows)):
            word, starts[count] = cells.words[rows[i] * cells.stride], rows[i] * tile.stride
            gradients[count], hessians[count], total, count = word >> 32, word & LOW_HALF, total + word, count + 1
    l2, least, h_total = scanner.units[L2_UNITS], as_int(scanner.units[MIN_UNITS]), total & LOW_HALF
    mean, min_rows = (total >> 32) / (h_total + 2 * l2), scanner.rules.min_rows
    for start in range(first, last, COLUMNS):
        columns, rank = lane_numbers(np.int32, COLUMNS) + start, load(ranks, start, COLUMNS)
        wanted = (columns < last) & (rank != NOT_DRAWN) & (load(is_numeric, start, COLUMNS) != 0)
        best, missing = repeat(-1, np.float32, COLUMNS), LAST_BIN
        while count_true(wanted):
            gaps = 0
            for j in range(count):
                found = convert(load(by_row, starts[j] + start, COLUMNS), np.int32)
                store(bins, COLUMNS * j, where(found == 0, missing, found))
                gaps |= count_true(wanted & (found == 0))
            for i in range(count):
                cut = load(bins, COLUMNS * i, COLUMNS)
                g_left = h_left = n_left = repeat(0, np.int32, COLUMNS)
                for j in range(count):
                    left = load(bins, COLUMNS * j, COLUMNS) <= cut
                    g_left, h_left = (
                        where(left, g_left + gradients[j], g_left),
                        where(left, h_left + hessians[j], h_left),
                    )
                    n_left = where(left, n_left + 1, n_left)
                score = narrow_score(g_left, h_left, h_total, mean, l2)
                valid = (h_left >= least) & (h_left <= h_total - least) & (n_left >= min_rows) & (cut > 0)
                best = where(wanted & valid & (n_left <= count - min_rows) & (score > best), score, best)
            if not (gaps and missing):
                break
            missing = 0
        top = largest(best)
        lowest = smallest(where(best == top, rank, NOT_DRAWN))
        if top >= 0.0 and (top > slate[SCORE] or (top == slate[SCORE] and lowest < slate[RANK])):
            slate[SCORE], slate[RANK] = top, lowest
            slate[COLUMN] = smallest(where(wanted & (rank == lowest), columns, last))
