"""Turn each row's gradient and hessian into integers, whose sums do not depend on their order.

A cell is a few 64-bit channels. Narrow cells hold an output's gradient above its hessian in one
channel, so that a histogram update is a single add. Wide cells give each its own channel; they are
used when too many rows would round to almost nothing. A last channel counts rows where that is needed.
"""

import math

import numpy as np

from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import inline, kernel
from hedgerow.runtime.lanes import where
from hedgerow.runtime.maths import nearest, small_integer
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Floats, Floats2, Longs, Longs2, round_up

LIMIT = 2**31 - 1  # The most that the magnitudes of a narrow field may sum to.
FINE = 2.0**30  # Units of a wide cell, or of a leaf's sum, to one narrow unit.
LOW_HALF = 2**32 - 1
COARSE_SHARE = 0.1
G_SUM, H_SUM, COARSE_ROWS = range(3)
G_SCALE, H_SCALE = range(2)
NO_WEIGHTS = np.empty(0)


class Gradients(Bundle):
    """What a tree is fitted to."""

    gradient: Floats2  # (outputs, rows), before weighting
    hessian: Floats2  # The same shape, or one row for all outputs.
    weight: Floats = NO_WEIGHTS  # Empty if every row weighs 1. A row of weight 0 is left out.
    repeats: bool = True  # Whole-number weights multiply after rounding, as repeating the row would.
    least_units: float = 4.0  # Cells go wide when many rows get fewer units than this,
    settled: float = 0.0  # not counting rows whose derivatives are this small.


class Cells(Bundle):
    gradients: Gradients
    first_output: int
    outputs: int
    wide: bool
    counted: bool
    channels: int
    stride: int  # Words from one cell to the next: the channels, padded for vector adds.
    bounds: Longs  # Where each share's block of rows begins.
    scales: Floats  # Narrow units to a gradient, and to a hessian, of 1.
    words: Longs
    measures: Longs2  # For each share.

    def lay_out(self, wide: bool) -> None:
        self.wide = wide
        self.channels = self.outputs * (1 + wide) + self.counted
        self.stride = self.channels if self.channels < 3 else round_up(self.channels, 4)


@inline
def weight_parts(gradients: Gradients, row: int, weighted: bool) -> tuple[float, float]:
    """A row's weight as a factor before rounding and a factor after it."""
    weight = gradients.weight[row] if weighted else 1.0
    return where(gradients.repeats, 1.0, weight), where(gradients.repeats, weight, 1.0)


@inline
def fine_units(value: float, copies: float) -> int:
    return np.int64(nearest(value * FINE)) * np.int64(copies)  # type: ignore[return-value]


@inline
def output_rows(cells: Cells, output: int) -> tuple[Floats, Floats]:
    gradients, at = cells.gradients, cells.first_output + output
    return gradients.gradient[at], gradients.hessian[min(at, len(gradients.hessian) - 1)]


@inline
def channel_parts(cells: Cells, plane: int) -> tuple[int, int, int]:
    """The shift that gives a channel's gradient, and the offset and mask that give its hessian."""
    return where(cells.wide, 0, 32), where(cells.wide, cells.outputs * plane, 0), where(cells.wide, -1, LOW_HALF)


@inline
def _capped(units: float) -> float:
    """A bad scale or a NaN must read as too large, not overflow."""
    return float(where(units < 2.0**32, units, 2.0**32))


@inline
def _pack_output(cells: Cells, share: int, output: int, stride: int, wide: bool, weighted: bool) -> None:
    gradients, words = cells.gradients, cells.words[output:]
    gradient, hessian = output_rows(cells, output)
    g_scale, h_scale, settled = cells.scales[G_SCALE], cells.scales[H_SCALE], gradients.settled
    least, g_sum, h_sum, coarse = gradients.least_units, 0, 0, 0
    for row in range(cells.bounds[share], cells.bounds[share + 1]):
        factor, copies = weight_parts(gradients, row, weighted)
        g, h = gradient[row] * factor * g_scale, hessian[row] * factor * h_scale
        g_units, h_units = (nearest(g) * copies, nearest(h) * copies) if weighted else (g, h)
        h_whole = small_integer(_capped(h_units))
        g_sum, h_sum = g_sum + small_integer(_capped(abs(g_units))), h_sum + h_whole
        g_lost, h_lost = (abs(g) < least) & (abs(gradient[row]) > settled), h < least
        coarse += where((g_lost | (h_lost & (hessian[row] > settled))) & (factor > 0.0), small_integer(copies), 0)
        if wide:
            words[row * stride], words[row * stride + cells.outputs] = fine_units(g, copies), fine_units(h, copies)
        else:
            words[row * stride] = (small_integer(g_units) << 32) + h_whole
    measures = cells.measures[share]
    measures[G_SUM] = g_sum + (measures[G_SUM] if output else 0)
    measures[H_SUM] = h_sum + (measures[H_SUM] if output else 0)
    measures[COARSE_ROWS] = coarse + (measures[COARSE_ROWS] if output else 0)


@kernel
def _pack_plain(cells: Cells, share: int) -> None:
    _pack_output(cells, share, 0, 1, False, False)


@kernel
def _pack_weighted(cells: Cells, share: int) -> None:
    _pack_output(cells, share, 0, 1, False, True)


@kernel
def _pack_any(cells: Cells, share: int) -> None:
    for output in range(cells.outputs):
        _pack_output(cells, share, output, cells.stride, cells.wide, len(cells.gradients.weight) > 0)
    for word in range(cells.channels - cells.counted, cells.stride):
        for row in range(cells.bounds[share], cells.bounds[share + 1]):
            cells.words[row * cells.stride + word] = word < cells.channels  # The count, then padding.


def _rescaled(scale: float, total: int, roundings: float, too_high: set[float]) -> float:
    """A step towards the largest power of two at which the rounded magnitudes sum to at most the limit."""
    if total > LIMIT:
        if scale < 1e-290:
            raise ValueError("the loss gave a gradient or hessian that is not finite; check y, the weights and the loss")
        too_high.add(scale)
        return scale / (2.0 if total < 2**32 else 2.0**12)
    if 2 * total - roundings > LIMIT or 2 * scale in too_high or scale > 1e290:
        return scale
    return scale * 2.0 ** max(1, math.floor(math.log2(LIMIT / (total + roundings))))


def pack(cells: Cells, team: Team, n_rows: float) -> None:
    """Fill `cells.words`. The scales that it starts from are only a guess, usually right from the last tree."""
    roundings, too_high = n_rows * cells.outputs, (set[float](), set[float]())
    while True:
        single = _pack_weighted if len(cells.gradients.weight) else _pack_plain
        team.run(single if cells.stride == 1 else _pack_any, cells)
        *totals, coarse = map(sum, zip(*cells.measures[:, :3].tolist(), strict=True))
        tried = cells.scales.tolist()
        scales = [_rescaled(tried[field], totals[field], roundings, too_high[field]) for field in (G_SCALE, H_SCALE)]
        wide = coarse > COARSE_SHARE * roundings
        if scales != tried:
            cells.scales[:] = scales
        elif wide != cells.wide:
            cells.lay_out(wide)
        else:
            return
