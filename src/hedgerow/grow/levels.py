"""Split a category column: order its levels by their mean gradient, then scan them like bins."""

from typing import Any

import numpy as np

from hedgerow.grow.cells import channel_parts
from hedgerow.grow.scan import AT, G_UNIT, GAIN, H_UNIT, MISSING_LEFT, NO_GAIN, Scanner, scan_both_ways
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.lanes import count_true, load, repeat, store
from hedgerow.runtime.views import Array, Floats, Floats2, Ints, Ints2, Longs, Longs2, aligned_zeros, on_stack

RANKS = 64  # Up to this many levels are ordered exactly; more are grouped by a sample of this size.
PLANE = RANKS + 16
FEW_LEVELS = 32  # Columns with more levels are regularised: some set of them always fits the noise.
SIZE, N_FOUND = 6, 7  # On the slate: the bins of the column, later of `ordered`; and the levels that the node has.
TUNE = np.array([10.0, 0.0, 1.0, 10.0])


class LevelSorter(Bundle):
    """Room for each share."""

    scanner: Scanner
    found: Ints2  # Where the levels that a node has are among its running sums,
    keys: Floats2  # what they are ordered by,
    ranks: Ints2  # and their places in that order, from 1.
    ordered: Longs2
    tune: Floats

    def __init__(self, scanner: Scanner, shares: int, most_bins: int, most_channels: int) -> None:
        found, ranks = aligned_zeros((2, shares, most_bins), np.int32)
        keys = aligned_zeros((shares, most_bins), np.float64)
        ordered: Array = aligned_zeros((shares, PLANE * most_channels), np.int64)
        super().__init__(scanner=scanner, found=found, keys=keys, ranks=ranks, ordered=ordered, tune=TUNE)


@inline
def _level_sums(scanner: Scanner, sums: Longs, plane: int, low: int, high: int) -> tuple[float, float]:
    """The gradient and hessian between two running sums."""
    shift, h_offset, mask = channel_parts(scanner.cells, plane)
    gradient, hessian = (sums[high] - sums[low]) >> shift, (sums[h_offset + high] - sums[h_offset + low]) & mask
    return gradient * scanner.units[G_UNIT], hessian * scanner.units[H_UNIT]


@helper
def _set_keys(sorter: LevelSorter, keys: Floats, found: Ints, sums: Longs, plane: int, prior: float) -> float:
    """Each level's step, shrunk towards the node's by `prior`. Returns the share of the spread that is left."""
    scanner, tiny = sorter.scanner, sorter.scanner.units[H_UNIT] * 1e-3
    gradient, hessian = _level_sums(scanner, sums, plane, 0, found[len(found) - 1])
    mean, spread = gradient / (hessian + tiny), 0.0
    for i in range(len(found)):
        gradient, hessian = _level_sums(scanner, sums, plane, found[i] - 1, found[i])
        excess = gradient - mean * hessian
        keys[i] = excess / (hessian + prior + tiny) * (hessian >= prior * sorter.tune[1])
        spread += keys[i] * excess
    return spread


@inline
def _rank(keys: Floats, ranks: Ints, count: int) -> int:
    pivots, n_pivots, top = on_stack(np.float32, RANKS), min(count, RANKS), 0.0
    for at in range(0, RANKS, 16):
        store(pivots, at, repeat(np.inf, np.float32, 16))
    for i in range(count):
        top = max(top, abs(keys[i]))
    scale = 1.0 / (top + 1e-300)
    for i in range(n_pivots):
        pivots[i] = keys[i * count // RANKS if count > RANKS else i] * scale
    for i in range(count):
        ranks[i] = 1 + count_true(load(pivots, 0, RANKS) < keys[i] * scale)
    return n_pivots + 1


@kernel
def scan_levels(sorter: LevelSorter, share: int, slate: Floats, sums: Longs, plane: int, length: int) -> None:
    """Like `scan_both_ways`, for a column of as many bins as the slate's SIZE says; AT is then a rank."""
    scanner, cells = sorter.scanner, sorter.scanner.cells
    found, keys, ranks, ordered = sorter.found[share], sorter.keys[share], sorter.ranks[share], sorter.ordered[share]
    count, size = 0, slate[SIZE]
    for at in range(1, length):
        found[count], differs = at, False
        for channel in range(cells.channels):
            differs |= sums[channel * plane + at] != sums[channel * plane + at - 1]
        count += differs
    slate[GAIN], slate[N_FOUND] = NO_GAIN, count
    if not count:
        return
    # With several outputs, the one on which the levels differ most decides the order.
    prior, output, most = sorter.tune[0] if size > FEW_LEVELS else 0.0, 0, -1.0
    for k in range(cells.outputs if cells.outputs > 1 else 0):
        spread = _set_keys(sorter, keys, found[:count], sums[k * plane :], plane, prior)
        if spread > most:
            output, most = k, spread
    trust = 1.0
    if size > FEW_LEVELS:
        whole = _set_keys(sorter, keys, found[:count], sums[output * plane :], plane, 0.0)
        trust = (_set_keys(sorter, keys, found[:count], sums[output * plane :], plane, sorter.tune[3]) / (whole + 1e-300)) ** sorter.tune[2]
    _set_keys(sorter, keys, found[:count], sums[output * plane :], plane, prior)
    n_ranks = _rank(keys, ranks, count)
    for channel in range(cells.channels):
        given, out = sums[channel * plane :], ordered[channel * PLANE :]
        for rank in range(n_ranks + 1):
            out[rank] = 0
        for i in range(count):
            out[ranks[i]] += given[found[i]] - given[found[i] - 1]
        out[0] = given[0]
        for rank in range(n_ranks):
            out[rank + 1] += out[rank]
    slate[SIZE] = n_ranks + 1
    scan_both_ways(scanner, slate, ordered, PLANE, n_ranks + 1)
    if slate[GAIN] > 0.0:
        slate[GAIN] *= trust


@inline
def list_levels(sorter: LevelSorter, share: int, slate: Floats, split: Any, bins: Ints, out: Ints) -> None:
    """Write the lighter side's level numbers to `out` and make it the left, so that absent levels join the heavier."""
    found, ranks, count = sorter.found[share], sorter.ranks[share], 0
    flipped = split.left_hessian > split.right_hessian
    for i in range(np.int64(slate[N_FOUND])):
        out[count] = (bins[found[i]] if len(bins) else found[i]) - 1
        count += (ranks[i] <= slate[AT]) != flipped
    split.n_levels, split.bin = count, 0
    if flipped:
        split.left_hessian, split.right_hessian = split.right_hessian, split.left_hessian
        split.missing_left = 1 - slate[MISSING_LEFT] if slate[MISSING_LEFT] >= 0 else slate[MISSING_LEFT]
