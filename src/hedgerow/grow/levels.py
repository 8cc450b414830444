"""Split a category column: order its levels by their mean gradient, then scan them like bins."""

from typing import Any

import numpy as np

from hedgerow.grow.cells import gradient_of, hessian_of, hessian_sum
from hedgerow.grow.scan import AT, G_UNIT, GAIN, H_UNIT, MISSING_LEFT, NO_GAIN, Scanner, scan_both_ways
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.lanes import count_true, load, repeat, store
from hedgerow.runtime.maths import as_int
from hedgerow.runtime.views import Array, Floats, Floats2, Ints, Ints2, Longs, Longs2, aligned_zeros, on_stack

RANKS = 64  # Up to this many levels are ordered exactly; more are grouped by a sample of this size.
PLANE = RANKS + 16
FEW_LEVELS, PRIOR_HESSIAN, LIGHT_HESSIAN = 32, 3.0, 1.0
"""Among more than a few levels, some set always fits the noise. So their steps are shrunk by a prior, light
levels stay together, and the gain is discounted by the square of the share of the spread that is left."""
SIZE, N_FOUND = 6, 7  # On the slate: the bins of the column, later of `ordered`; and the heavy levels.


class LevelSorter(Bundle):
    """Room for each share."""

    scanner: Scanner
    found: Ints2  # Where a node's heavy levels are among its running sums (one more stands for the rest),
    keys: Floats2  # what they are ordered by,
    ranks: Ints2  # and their places in that order, from 1.
    ordered: Longs2

    def __init__(self, scanner: Scanner, shares: int, most_bins: int, most_channels: int) -> None:
        found, ranks = aligned_zeros((2, shares, most_bins), np.int32)
        keys = aligned_zeros((shares, most_bins), np.float64)
        ordered: Array = aligned_zeros((shares, PLANE * most_channels), np.int64)
        super().__init__(scanner=scanner, found=found, keys=keys, ranks=ranks, ordered=ordered)


@inline
def _level_sums(scanner: Scanner, sums: Longs, plane: int, k: int, low: int, high: int) -> tuple[float, float]:
    """The gradient and hessian of output `k` between two running sums."""
    gradient = gradient_of(scanner.cells, sums, plane, k, high) - gradient_of(scanner.cells, sums, plane, k, low)
    hessian = hessian_of(scanner.cells, sums, plane, k, high) - hessian_of(scanner.cells, sums, plane, k, low)
    return gradient * scanner.units[G_UNIT], hessian * scanner.units[H_UNIT]


@helper
def _set_keys(
    scanner: Scanner, keys: Floats, found: Ints, sums: Longs, plane: int, k: int, prior: float
) -> tuple[float, float]:
    """Each level's step less the node's. Returns the spread of those steps, and what it is without the prior."""
    tiny = scanner.units[H_UNIT] * 1e-3
    gradient, hessian = _level_sums(scanner, sums, plane, k, 0, found[len(found) - 1])
    mean, spread, whole = gradient / (hessian + tiny), 0.0, 1e-300
    for i in range(len(found) - 1):
        gradient, hessian = _level_sums(scanner, sums, plane, k, found[i] - 1, found[i])
        excess = gradient - mean * hessian
        keys[i] = excess / (hessian + prior + tiny)
        spread, whole = spread + keys[i] * excess, whole + excess * excess / (hessian + tiny)
    keys[len(found) - 1] = 0.0
    return spread, whole


@inline
def _find_heavy(scanner: Scanner, found: Ints, sums: Longs, plane: int, length: int, least: float) -> int:
    count, before = 0, hessian_sum(scanner.cells, sums, plane, 0)
    least_units = as_int(min(least * scanner.cells.hessians / scanner.units[H_UNIT], 2.0**62))
    for at in range(1, length):
        found[count], so_far = at, hessian_sum(scanner.cells, sums, plane, at)
        count, before = count + (so_far - before > least_units), so_far
    return count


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
    many = slate[SIZE] > FEW_LEVELS
    count = _find_heavy(scanner, found, sums, plane, length, LIGHT_HESSIAN if many else 0.0)
    slate[GAIN], slate[N_FOUND], found[count] = NO_GAIN, count, length - 1
    if not count:
        return
    # With several outputs, the one on which the levels differ most decides the order.
    prior, output, most = PRIOR_HESSIAN if many else 0.0, 0, -1.0
    for k in range(cells.outputs if cells.outputs > 1 else 0):
        spread = _set_keys(scanner, keys, found[: count + 1], sums, plane, k, prior)[0]
        if spread > most:
            output, most = k, spread
    spread, whole = _set_keys(scanner, keys, found[: count + 1], sums, plane, output, prior)
    n_ranks, has_rest = _rank(keys, ranks, count + 1), False
    for channel in range(cells.channels):
        given, out = sums[channel * plane :], ordered[channel * PLANE :]
        for rank in range(n_ranks + 1):
            out[rank] = 0
        out[0], rest = given[0], given[length - 1] - given[0]
        for i in range(count):
            cell = given[found[i]] - given[found[i] - 1]
            out[ranks[i]], rest = out[ranks[i]] + cell, rest - cell
        out[ranks[count]], has_rest = out[ranks[count]] + rest, has_rest or rest != 0
        for rank in range(n_ranks):
            out[rank + 1] += out[rank]
    slate[SIZE], ranks[count] = n_ranks + 1, ranks[count] * has_rest
    scan_both_ways(scanner, slate, ordered, PLANE, n_ranks + 1)
    if many and slate[GAIN] > 0.0:
        slate[GAIN] *= (spread / whole) ** 2


@inline
def list_levels(sorter: LevelSorter, share: int, slate: Floats, split: Any, bins: Ints, out: Ints) -> None:
    """Write one side's level numbers to `out`, and make that side the left.

    Levels that the node lacks go right: with its light levels if it has any, or else with the heavier side.
    """
    found, ranks, count, n_found = sorter.found[share], sorter.ranks[share], 0, as_int(slate[N_FOUND])
    flipped = ranks[n_found] <= slate[AT] if ranks[n_found] else split.left_hessian > split.right_hessian
    for i in range(n_found):
        out[count] = (bins[found[i]] if len(bins) else found[i]) - 1
        count += (ranks[i] <= slate[AT]) != flipped
    split.n_levels, split.bin = count, 0
    if flipped:
        split.left_hessian, split.right_hessian = split.right_hessian, split.left_hessian
        split.missing_left = 1 - slate[MISSING_LEFT] if slate[MISSING_LEFT] >= 0 else slate[MISSING_LEFT]
