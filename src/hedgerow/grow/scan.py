"""Find the best place to cut one column's running sums."""

from typing import Any

import numpy as np

from hedgerow.grow.cells import FINE, G_SCALE, H_SCALE, LIMIT, LOW_HALF, Cells, channel_parts
from hedgerow.grow.formulas import best_step, step_score
from hedgerow.grow.sapling import UNSEEN
from hedgerow.grow.settings import Rules
from hedgerow.runtime.bundle import Bundle, Routine, call
from hedgerow.runtime.kernels import inline, kernel
from hedgerow.runtime.lanes import convert, lane_numbers, largest, load, repeat, smallest, where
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
def scan_both_ways(scanner: Scanner, slate: Floats, sums: Longs, plane: int, count: int) -> None:
    """Scan `count` running sums, the missing bin's first, with missing values on the right and on the left.

    `slate` brings the node's LOW and HIGH bounds and the column's monotone DIRECTION, and takes away the
    best GAIN, the index AT which the left side ends, and MISSING_LEFT.
    """
    slate[GAIN], has_missing = NO_GAIN, False
    for channel in range(scanner.cells.channels):
        has_missing |= sums[channel * plane] != 0
    call(scanner.scan, scanner, slate, sums, plane, count, 1)
    if has_missing:
        call(scanner.scan, scanner, slate, sums, plane, count, 0)
    else:
        slate[MISSING_LEFT] = UNSEEN


@inline
def set_units(units: Floats, rules: Rules, cells: Cells) -> None:
    finer = FINE if cells.wide else 1.0
    g_scale, h_scale = cells.scales[G_SCALE] * finer, cells.scales[H_SCALE] * finer
    units[G_UNIT], units[H_UNIT], units[GAIN_UNIT] = 1 / g_scale, 1 / h_scale, h_scale / g_scale / g_scale
    units[L2], units[L2_UNITS] = max(rules.l2, 1e-30 / h_scale), rules.l2 * h_scale
    units[MIN_UNITS] = min(max(1.0, np.ceil(rules.min_hessian * h_scale * cells.outputs)), LIMIT * finer)


@inline
def _enough_rows(scanner: Scanner, counts: Longs, count: int, skip: int, left: Any) -> Any:
    left, least = left - counts[0] * skip, scanner.rules.min_rows
    return (left >= least) & (counts[count - 1] - left >= least)


@kernel
def scan_single(scanner: Scanner, slate: Floats, sums: Longs, plane: int, count: int, skip: int) -> None:
    """Narrow cells, one output and no constraint, in float32. With `skip`, missing values go right.

    With a and b the children's hessians plus L2, the gain is (g_left - a * G / (a + b))**2 / (a * b) times
    a constant, plus another. That takes one division and subtracts no large squares.
    """
    units, total, skipped = scanner.units, sums[count - 1], sums[0] * skip
    l2, least, g_total, h_total = units[L2_UNITS], np.int64(units[MIN_UNITS]), total >> 32, total & LOW_HALF
    mean, least_left = g_total / (h_total + 2 * l2), max(least, ((sums[0] - skipped) & LOW_HALF) + 1)
    best, best_at, at = repeat(-1, np.float32, 16), repeat(0, np.int32, 16), lane_numbers(np.int32, 16)
    for start in range(0, count, 16):
        left = load(sums, start, 16) - skipped
        h_left = convert(left, np.int32)
        a, b = convert(h_left, np.float32) + l2, convert(h_total - h_left, np.float32) + l2
        excess = convert(convert(left >> 32, np.int32), np.float32) - a * mean
        score = excess * excess / (a * b)
        better = (score > best) & (h_left >= least_left) & (h_left <= h_total - least) & (at < count)
        if scanner.cells.counted:
            better &= _enough_rows(scanner, sums[plane:], count, skip, load(sums, plane + start, 16))
        best, best_at, at = where(better, score, best), where(better, at, best_at), at + 16
    top = largest(best)
    gain = (top * (h_total + 2 * l2) - mean * g_total * l2 / (h_total + l2)) * units[GAIN_UNIT]
    if top >= 0.0 and gain > slate[GAIN]:
        slate[GAIN], slate[AT], slate[MISSING_LEFT] = gain, smallest(where(best == top, best_at, count)), 1 - skip


@inline
def _step_and_score(scanner: Scanner, slate: Floats, gradient: Any, hessian: Any) -> tuple[Any, Any]:
    """From sums in units, as floats."""
    units, l1 = scanner.units, scanner.rules.l1
    gradient, curvature = gradient * units[G_UNIT], hessian * units[H_UNIT] + units[L2]
    step = best_step(gradient, curvature, l1, slate[LOW], slate[HIGH])
    return step, step_score(gradient, curvature, l1, step)


@inline
def step_and_score(scanner: Scanner, slate: Floats, g_word: int, h_word: int) -> tuple[float, float]:
    shift, _, mask = channel_parts(scanner.cells, 0)
    return _step_and_score(scanner, slate, float(g_word >> shift), float(h_word & mask))


@kernel
def scan_any(scanner: Scanner, slate: Floats, sums: Longs, plane: int, count: int, skip: int) -> None:
    """Any cells and constraints, in float64."""
    cells, least = scanner.cells, np.int64(scanner.units[MIN_UNITS])
    shift, h_offset, mask = channel_parts(cells, plane)
    parent, h_total, h_missing = 0.0, 0, 0
    for k in range(cells.outputs):
        g, h = sums[k * plane :], sums[k * plane + h_offset :]
        parent += step_and_score(scanner, slate, g[count - 1], h[count - 1])[1]
        h_total, h_missing = h_total + (h[count - 1] & mask), h_missing + (h[0] & mask) * (1 - skip)
    best, best_at, at = repeat(NO_GAIN, np.float64, 8), repeat(0, np.int64, 8), lane_numbers(np.int64, 8)
    for start in range(0, count, 8):
        score, h_left, allowed = repeat(0, np.float64, 8), repeat(0, np.int64, 8), at < count
        for k in range(cells.outputs):
            g, h = sums[k * plane :], sums[k * plane + h_offset :]
            g_part, h_part = load(g, start, 8) - g[0] * skip, (load(h, start, 8) - h[0] * skip) & mask
            g_rest, h_rest = g[count - 1] - g_part, (h[count - 1] & mask) - h_part
            left = _step_and_score(scanner, slate, convert(g_part >> shift, np.float64), convert(h_part, np.float64))
            right = _step_and_score(scanner, slate, convert(g_rest >> shift, np.float64), convert(h_rest, np.float64))
            score, h_left = score + left[1] + right[1], h_left + h_part
            allowed &= (right[0] - left[0]) * slate[DIRECTION] >= 0.0
        better = allowed & (score > best) & (h_left >= max(least, h_missing + 1)) & (h_left <= h_total - least)
        if cells.counted:
            counts = sums[(cells.channels - 1) * plane :]
            better &= _enough_rows(scanner, counts, count, skip, load(counts, start, 8))
        best, best_at, at = where(better, score, best), where(better, at, best_at), at + 8
    top = largest(best)
    if top - parent > slate[GAIN]:
        slate[GAIN], slate[AT] = top - parent, smallest(where(best == top, best_at, count))
        slate[MISSING_LEFT] = 1 - skip
