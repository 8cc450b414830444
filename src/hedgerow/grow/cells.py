"""Turn each row's gradient and hessian into integers, whose sums do not depend on their order.

A cell is a few 64-bit channels. Narrow cells hold an output's gradient above its hessian in one
channel, so that a histogram update is a single add. Wide cells give each its own channel; they are
used when too many rows would round to almost nothing. A last channel counts rows where that is needed.
"""

import math

import numpy as np

from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.lanes import where
from hedgerow.runtime.maths import nearest, small_integer
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Floats, Floats2, Longs, Longs2, round_up

LIMIT = 2**31 - 1  # The most that the magnitudes of a narrow field may sum to.
FINE = 2.0**30  # Units of a wide cell, or of a leaf's sum, to one narrow unit.
LOW_HALF = 2**32 - 1
COARSE_UNITS, COARSE_SHARE = 4.0, 0.1
G_SUM, G_DOUBLED, H_SUM, H_DOUBLED, COARSE_ROWS = range(5)
G_SCALE, H_SCALE = range(2)


class Gradients(Bundle):
    """What a tree is fitted to."""

    gradient: Floats2  # (outputs, rows), before weighting
    hessian: Floats2  # The same shape, or one row for all outputs.
    weight: Floats  # Empty if every row weighs 1. A row of weight 0 is left out.
    repeats: bool  # The weights are whole numbers: multiply after rounding, as repeating the row would.
    settled: float  # Derivatives this small may round to nothing.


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
    measures: Longs2  # For each share, then for all together.

    def lay_out(self, wide: bool) -> None:
        self.wide = wide
        self.channels = self.outputs * (1 + wide) + self.counted
        self.stride = self.channels if self.channels < 3 else round_up(self.channels, 4)


@inline
def weight_parts(gradients: Gradients, row: int) -> tuple[float, float]:
    """A row's weight as a factor before rounding and a factor after it."""
    weight = gradients.weight[row] if len(gradients.weight) else 1.0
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
def _magnitude(units: float) -> int:
    """Capped, so that a bad scale or a NaN reads as too large instead of overflowing."""
    return small_integer(where(abs(units) < 2.0**32, abs(units), 2.0**32))


@inline
def _pack_output(cells: Cells, share: int, output: int, stride: int, wide: bool) -> None:
    gradients, words = cells.gradients, cells.words[output:]
    gradient, hessian = output_rows(cells, output)
    g_scale, h_scale, settled = cells.scales[G_SCALE], cells.scales[H_SCALE], gradients.settled
    g_sum = g_doubled = h_sum = h_doubled = coarse = 0
    for row in range(cells.bounds[share], cells.bounds[share + 1]):
        factor, copies = weight_parts(gradients, row)
        g, h = gradient[row] * factor * g_scale, hessian[row] * factor * h_scale
        g_units, h_units = nearest(g) * copies, nearest(h) * copies
        g_sum, g_doubled = g_sum + _magnitude(g_units), g_doubled + _magnitude(nearest(g + g) * copies)
        h_sum, h_doubled = h_sum + _magnitude(h_units), h_doubled + _magnitude(nearest(h + h) * copies)
        lost = ((abs(g) < COARSE_UNITS) & (abs(gradient[row]) > settled)) | (
            (h < COARSE_UNITS) & (hessian[row] > settled)
        )
        coarse += where(lost & (factor > 0.0), small_integer(copies), 0)
        if wide:
            words[row * stride], words[row * stride + cells.outputs] = fine_units(g, copies), fine_units(h, copies)
        else:
            words[row * stride] = (small_integer(g_units) << 32) + small_integer(h_units)
    measures = cells.measures[share]
    measures[G_SUM] += g_sum
    measures[G_DOUBLED] += g_doubled
    measures[H_SUM] += h_sum
    measures[H_DOUBLED] += h_doubled
    measures[COARSE_ROWS] += coarse


@helper
def _clear(measures: Longs) -> None:
    for measure in range(len(measures)):
        measures[measure] = 0


@kernel
def _pack_single(cells: Cells, share: int) -> None:
    _clear(cells.measures[share])
    _pack_output(cells, share, 0, 1, False)


@kernel
def _pack_any(cells: Cells, share: int) -> None:
    _clear(cells.measures[share])
    for output in range(cells.outputs):
        _pack_output(cells, share, output, cells.stride, cells.wide)
    for word in range(cells.channels - cells.counted, cells.stride):
        for row in range(cells.bounds[share], cells.bounds[share + 1]):
            cells.words[row * cells.stride + word] = word < cells.channels  # The count, then padding.


def _rescaled(scale: float, total: int, doubled: int) -> float:
    """A step towards the largest power of two at which the rounded magnitudes stay within the limit."""
    if total <= LIMIT < doubled or (total <= LIMIT and scale > 1e290):
        return scale
    if scale < 1e-290:
        raise ValueError("the loss gave a gradient or hessian that is not finite; check y, the weights and the loss")
    if total > LIMIT:
        return scale / 2.0 ** math.ceil(math.log2(total / LIMIT) + 8 * (total >= 2**32))
    return scale * 2.0 ** max(1, math.floor(math.log2(LIMIT / max(total, 1))))


def pack(cells: Cells, team: Team, n_rows: float, always_wide: bool) -> None:
    """Fill `cells.words`. The scales that it starts from are only a guess, usually right from the last tree."""
    while True:
        team.run(_pack_single if cells.stride == 1 else _pack_any, cells)
        g_sum, g_doubled, h_sum, h_doubled, coarse, *_ = map(sum, zip(*cells.measures.tolist(), strict=True))
        tried = cells.scales.tolist()
        scales = [_rescaled(tried[G_SCALE], g_sum, g_doubled), _rescaled(tried[H_SCALE], h_sum, h_doubled)]
        wide = always_wide or coarse > COARSE_SHARE * n_rows * cells.outputs
        if scales != tried:
            cells.scales[:] = scales
        elif wide != cells.wide:
            cells.lay_out(wide)
        else:
            return
