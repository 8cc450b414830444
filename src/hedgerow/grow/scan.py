"""Find the best place to cut one column's running sums.

Each scan takes `count` sums, the missing bin's first, in planes `plane` apart. With `skip` set, missing
values go right. The `slate` brings the node's LOW and HIGH bounds and the column's monotone DIRECTION, and
takes away any better GAIN, the index AT which the left side ends, and MISSING_LEFT.
"""

from typing import Any

import numpy as np

from hedgerow.grow.cells import FINE, G_SCALE, H_SCALE, LIMIT, LOW_HALF, Cells, gradient_of, hessian_of, hessian_sum
from hedgerow.grow.formulas import best_step, step_score
from hedgerow.grow.sapling import UNSEEN
from hedgerow.grow.settings import Rules
from hedgerow.runtime.bundle import Bundle, Routine, call
from hedgerow.runtime.kernels import inline, kernel
from hedgerow.runtime.lanes import convert, lane_numbers, largest, load, repeat, smallest, where
from hedgerow.runtime.maths import as_int
from hedgerow.runtime.views import Floats, Longs

G_UNIT, H_UNIT, GAIN_UNIT, L2, L2_UNITS, MIN_UNITS = range(6)
GAIN, AT, MISSING_LEFT, LOW, HIGH, DIRECTION = range(6)
NO_GAIN = -np.inf


class Scanner(Bundle):
    rules: Rules
    cells: Cells
    units: Floats  # This tree's scales and penalties, as `set_units` leaves them.
    scan: Routine


@inline
def set_units(units: Floats, rules: Rules, cells: Cells) -> None:
    finer = FINE if cells.wide else 1.0
    g_scale, h_scale = cells.scales[G_SCALE] * finer, cells.scales[H_SCALE] * finer
    units[G_UNIT], units[H_UNIT], units[GAIN_UNIT] = 1 / g_scale, 1 / h_scale, h_scale / g_scale / g_scale
    units[L2_UNITS] = max(rules.l2 * h_scale, 1e-9)
    units[L2] = units[L2_UNITS] / h_scale
    units[MIN_UNITS] = min(max(1.0, np.ceil(rules.min_hessian * h_scale * cells.hessians)), LIMIT * finer)


@inline
def scan_both_ways(scanner: Scanner, slate: Floats, sums: Longs, plane: int, count: int) -> None:
    slate[GAIN] = NO_GAIN
    call(scanner.scan, scanner, slate, sums, plane, count, 1)
    if hessian_sum(scanner.cells, sums, plane, 0):
        call(scanner.scan, scanner, slate, sums, plane, count, 0)
    else:
        slate[MISSING_LEFT] = UNSEEN


@inline
def _hessian_range(scanner: Scanner, sums: Longs, plane: int, count: int, skip: int) -> tuple[int, int]:
    """The least and the most that the left may hold. Missing values alone go right, never left."""
    least, missing = as_int(scanner.units[MIN_UNITS]), hessian_sum(scanner.cells, sums, plane, 0)
    return max(least, missing * (1 - skip) + 1), hessian_sum(scanner.cells, sums, plane, count - 1) - least


@inline
def _enough_rows(scanner: Scanner, counts: Longs, count: int, skip: int, left: Any) -> Any:
    left, least = left - counts[0] * skip, scanner.rules.min_rows
    return (left >= least) & (counts[count - 1] - left >= least)


@inline
def _offer(slate: Floats, gain: float, best: Any, best_at: Any, skip: int) -> None:
    if gain > slate[GAIN]:
        slate[GAIN], slate[MISSING_LEFT] = gain, 1 - skip
        slate[AT] = smallest(where(best == largest(best), best_at, 2**30))


@inline
def narrow_score(g_left: Any, h_left: Any, h_total: int, mean: float, l2: float) -> Any:
    """With a and b the children's hessians plus L2, the gain is this times a + b, less a constant.

    `mean` is the node's gradient over a + b. This form takes one division and subtracts no large squares.
    """
    a, b = convert(h_left, np.float32) + l2, convert(h_total - h_left, np.float32) + l2
    excess = convert(g_left, np.float32) - a * mean
    return excess * excess / (a * b)


@inline
def _cost_of_l2(total: int, l2: float) -> float:
    g, h = float(total >> 32), total & LOW_HALF
    return g * g * l2 / ((h + l2) * (h + 2 * l2))


@inline
def single_gain(score: float, total: int, l2: float, unit: float) -> float:
    """The gain from a `narrow_score` and the node's cell."""
    return (score * ((total & LOW_HALF) + 2 * l2) - _cost_of_l2(total, l2)) * unit


@inline
def _scan_narrow(scanner: Scanner, slate: Floats, sums: Longs, plane: int, count: int, skip: int, outputs: int) -> None:
    l2, (least, most) = scanner.units[L2_UNITS], _hessian_range(scanner, sums, plane, count, skip)
    best, best_at, at = repeat(-1, np.float32, 16), repeat(0, np.int32, 16), lane_numbers(np.int32, 16)
    for start in range(0, count, 16):
        score, hessian = repeat(0, np.float32, 16), repeat(0, np.int32, 16)
        for k in range(outputs):
            left, total = load(sums, k * plane + start, 16) - sums[k * plane] * skip, sums[k * plane + count - 1]
            h_left, curvature = convert(left, np.int32), (total & LOW_HALF) + 2 * l2
            part = narrow_score(convert(left >> 32, np.int32), h_left, total & LOW_HALF, (total >> 32) / curvature, l2)
            score, hessian = part if outputs == 1 else score + part * curvature, hessian + h_left
        better = (score > best) & (hessian >= least) & (hessian <= most) & (at < count)
        if scanner.cells.counted:
            counts = sums[outputs * plane :]
            better &= _enough_rows(scanner, counts, count, skip, load(counts, start, 16))
        best, best_at, at = where(better, score, best), where(better, at, best_at), at + 16
    gain = largest(best)
    if gain >= 0.0 and outputs == 1:
        _offer(slate, single_gain(gain, sums[count - 1], l2, scanner.units[GAIN_UNIT]), best, best_at, skip)
    elif gain >= 0.0:
        for k in range(outputs):
            gain -= _cost_of_l2(sums[k * plane + count - 1], l2)
        _offer(slate, gain * scanner.units[GAIN_UNIT], best, best_at, skip)


@kernel
def scan_single(scanner: Scanner, slate: Floats, sums: Longs, plane: int, count: int, skip: int) -> None:
    _scan_narrow(scanner, slate, sums, plane, count, skip, 1)


@kernel
def scan_narrow(scanner: Scanner, slate: Floats, sums: Longs, plane: int, count: int, skip: int) -> None:
    _scan_narrow(scanner, slate, sums, plane, count, skip, scanner.cells.outputs)


@kernel
def scan_wide(scanner: Scanner, slate: Floats, sums: Longs, plane: int, count: int, skip: int) -> None:
    """The form of `narrow_score` in float64, where all outputs share the one division."""
    outputs, l2 = scanner.cells.outputs, scanner.units[L2_UNITS]
    hessians, (least, most) = sums[outputs * plane :], _hessian_range(scanner, sums, plane, count, skip)
    h_total, squares = hessians[count - 1], 0.0
    best, best_at, at = repeat(-1, np.float64, 8), repeat(0, np.int64, 8), lane_numbers(np.int64, 8)
    for start in range(0, count, 8):
        h_left, score, squares = load(hessians, start, 8) - hessians[0] * skip, repeat(0, np.float64, 8), 0.0
        a, b = convert(h_left, np.float64) + l2, convert(h_total - h_left, np.float64) + l2
        share = a * (1.0 / (h_total + 2 * l2))
        for k in range(outputs):
            g_total = float(sums[k * plane + count - 1])
            excess = convert(load(sums, k * plane + start, 8) - sums[k * plane] * skip, np.float64) - share * g_total
            score, squares = score + excess * excess, squares + g_total * g_total
        score = score / (a * b)
        better = (score > best) & (h_left >= least) & (h_left <= most) & (at < count)
        if scanner.cells.counted:
            better &= _enough_rows(scanner, hessians[plane:], count, skip, load(hessians, plane + start, 8))
        best, best_at, at = where(better, score, best), where(better, at, best_at), at + 8
    if largest(best) >= 0.0:
        gain = largest(best) * (h_total + 2 * l2) - squares * l2 / ((h_total + l2) * (h_total + 2 * l2))
        _offer(slate, gain * scanner.units[GAIN_UNIT], best, best_at, skip)


@inline
def step_and_score(scanner: Scanner, slate: Floats, gradient: Any, hessian: Any) -> tuple[Any, Any]:
    """From sums in units, as floats."""
    units, l1 = scanner.units, scanner.rules.l1
    gradient, curvature = gradient * units[G_UNIT], hessian * units[H_UNIT] + units[L2]
    step = best_step(gradient, curvature, l1, slate[LOW], slate[HIGH])
    return step, step_score(gradient, curvature, l1, step)


@kernel
def scan_constrained(scanner: Scanner, slate: Floats, sums: Longs, plane: int, count: int, skip: int) -> None:
    """Any cells, under L1, bounds and a monotone direction."""
    cells, (least, most), parent = scanner.cells, _hessian_range(scanner, sums, plane, count, skip), 0.0
    shift, mask = where(cells.wide, 0, 32), where(cells.wide, -1, LOW_HALF)
    best, best_at, at = repeat(NO_GAIN, np.float64, 8), repeat(0, np.int64, 8), lane_numbers(np.int64, 8)
    for start in range(0, count, 8):
        score, hessian, allowed = repeat(0, np.float64, 8), repeat(0, np.int64, 8), at < count
        for k in range(cells.outputs):
            g, h = sums[k * plane :], sums[where(cells.wide, cells.outputs, k) * plane :]
            g_left, h_left = (load(g, start, 8) - g[0] * skip) >> shift, (load(h, start, 8) - h[0] * skip) & mask
            g_total, h_total = (
                gradient_of(cells, sums, plane, k, count - 1),
                hessian_of(cells, sums, plane, k, count - 1),
            )
            g_right, h_right = convert(g_total - g_left, np.float64), convert(h_total - h_left, np.float64)
            left = step_and_score(scanner, slate, convert(g_left, np.float64), convert(h_left, np.float64))
            right = step_and_score(scanner, slate, g_right, h_right)
            score, hessian = score + left[1] + right[1], h_left if cells.wide else hessian + h_left
            allowed &= (right[0] - left[0]) * slate[DIRECTION] >= 0.0
            parent += 0.0 if start else step_and_score(scanner, slate, float(g_total), float(h_total))[1]
        better = allowed & (score > best) & (hessian >= least) & (hessian <= most)
        if cells.counted:
            counts = sums[(cells.channels - 1) * plane :]
            better &= _enough_rows(scanner, counts, count, skip, load(counts, start, 8))
        best, best_at, at = where(better, score, best), where(better, at, best_at), at + 8
    _offer(slate, largest(best) - parent, best, best_at, skip)
