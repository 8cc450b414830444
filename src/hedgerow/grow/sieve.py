"""Bound the gain of many columns of a histogram, so that only those that can win are searched.

Without the place of the best cut to keep, and with no branch on the outcome, a column takes much less time.
The bound is the very gain that `scan_single` would find, unless that is held back by a least number of rows.
"""

import numpy as np

from hedgerow.grow.cells import LOW_HALF
from hedgerow.grow.column_draws import NOT_DRAWN
from hedgerow.grow.histograms import Histograms
from hedgerow.grow.scan import GAIN_UNIT, L2_UNITS, MIN_UNITS, NO_GAIN, Scanner, narrow_score, single_gain
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.lanes import halves, lane_numbers, largest, load, repeat, where
from hedgerow.runtime.maths import as_int
from hedgerow.runtime.views import Floats, Ints, Longs


@kernel
def bound_gains(histograms: Histograms, scanner: Scanner, sums: Longs, ranks: Ints, gains: Floats, first: int) -> None:
    """Fill `gains` from column `first` to its end. A category, whose bins are not yet in order, gets infinity."""
    places, columns = histograms.places, histograms.partition.bins.binning.columns
    l2, least, unit = scanner.units[L2_UNITS], as_int(scanner.units[MIN_UNITS]), scanner.units[GAIN_UNIT]
    total = sums[places[first].start + places[first].size - 1]
    h_total = total & LOW_HALF
    mean = (total >> 32) / (h_total + 2 * l2)
    for column in range(first, len(gains)):
        if ranks[column] == NOT_DRAWN or columns[column].is_category:
            gains[column] = NO_GAIN if ranks[column] == NOT_DRAWN else np.inf
            continue
        own, size, best = sums[places[column].start :], places[column].size, repeat(-1, np.float32, 16)
        missing = own[0] & LOW_HALF
        for side in range(2 if missing else 1):
            skipped, lowest = own[0] * (1 - side), max(least, missing * side + 1)
            at, start = lane_numbers(np.int32, 16), 0
            while start < size:
                g_left, h_left = halves(load(own, start, 16) - skipped)
                score = narrow_score(g_left, h_left, h_total, mean, l2)
                score = where((h_left >= lowest) & (h_left <= h_total - least) & (at < size), score, -1.0)
                best, at, start = where(score > best, score, best), at + 16, start + 16
        gains[column] = where(largest(best) >= 0.0, single_gain(largest(best), total, l2, unit), NO_GAIN)
