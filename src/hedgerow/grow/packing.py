"""Round the derivatives to cells, under the largest scale at which no sum can overflow."""

from typing import Any

import numpy as np

from hedgerow.grow.cells import G_SCALE, H_SCALE, LIMIT, Cells, fine_units, output_rows, weight_parts
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.lanes import where
from hedgerow.runtime.maths import bits_of, from_bits, nearest, small_integer
from hedgerow.runtime.views import on_stack

COARSE_SHARE = 0.1  # Of the rows; if more get too few units, the cells go wide.
CHUNK, STRETCH = 128, 1024
G_SUM, H_SUM, COARSE_ROWS = range(3)
SETTLED, RESCALED, OTHER_LAYOUT, NOT_FINITE = range(4)
EXPONENT = 2047 << 52


@inline
def _capped(units: float) -> float:
    """A bad scale or a NaN must read as too large, not overflow."""
    return float(where(units < 2.0**32, units, 2.0**32))


@inline
def _pack_rows(cells: Cells, share: int, output: int, start: int, outs: Any, wide: bool, weighted: bool) -> None:
    """Fill the first of `outs` from row `start` on, and the second with wide hessians."""
    out, hessians = outs
    gradients, (gradient, hessian) = cells.gradients, output_rows(cells, output, start)
    g_scale, h_scale, settled = cells.scales[G_SCALE], cells.scales[H_SCALE], gradients.settled
    least, g_sum, h_sum, coarse, part = gradients.least_units, 0, 0, 0, 1 / cells.row_outputs
    for row in range(len(out)):
        factor, copies = weight_parts(gradients, start + row, weighted)
        g, h = gradient[row] * factor * g_scale, hessian[row] * factor * h_scale
        g_units, h_units = (nearest(g) * copies, nearest(h) * copies) if weighted else (g, h)
        h_whole = small_integer(_capped(h_units))
        g_sum, h_sum = g_sum + small_integer(_capped(abs(g_units))), h_sum + h_whole
        g_lost, h_lost = (abs(g) < least) & (abs(gradient[row]) > settled), (h < least) & (hessian[row] > settled)
        coarse += where((g_lost | h_lost) & (factor > 0.0), small_integer(copies), 0)
        if wide:
            out[row], hessians[row] = fine_units(g, copies), fine_units(h * part, copies)
        else:
            out[row] = (small_integer(g_units) << 32) + h_whole
    measures, started = cells.measures[share], output > 0 or start > cells.bounds[share]
    measures[G_SUM] = g_sum + measures[G_SUM] * started
    measures[H_SUM] = h_sum + measures[H_SUM] * started
    measures[COARSE_ROWS] = coarse + measures[COARSE_ROWS] * started


@inline
def _pack_words(cells: Cells, share: int, weighted: bool) -> None:
    for start in range(cells.bounds[share], cells.bounds[share + 1], STRETCH):
        out = cells.words[start : min(start + STRETCH, cells.bounds[share + 1])]
        _pack_rows(cells, share, 0, start, (out, out), False, weighted)


@kernel
def _pack_plain(cells: Cells, share: int) -> None:
    _pack_words(cells, share, False)


@kernel
def _pack_weighted(cells: Cells, share: int) -> None:
    _pack_words(cells, share, True)


@kernel
def _pack_any(cells: Cells, share: int) -> None:
    """Each channel is worked out side by side for a chunk of rows, where it vectorises, and then spread."""
    stride, outputs, weighted = cells.row_stride, cells.row_outputs, len(cells.gradients.weight) > 0
    room, hessians, last = on_stack(np.int64, CHUNK), on_stack(np.int64, CHUNK), cells.bounds[share + 1]
    for start in range(cells.bounds[share], last, CHUNK):
        found, words = room[: min(CHUNK, last - start)], cells.words[start * stride :]
        for output in range(outputs):
            if cells.wide:
                _pack_rows(cells, share, output, start, (found, hessians), True, weighted)
                for i in range(len(found)):
                    words[i * stride + outputs] = hessians[i] + (words[i * stride + outputs] if output else 0)
            elif weighted:
                _pack_rows(cells, share, output, start, (found, hessians), False, True)
            else:
                _pack_rows(cells, share, output, start, (found, hessians), False, False)
            for i in range(len(found)):
                words[i * stride + output] = found[i]
        for word in range(outputs + cells.wide, stride):
            for i in range(len(found)):
                words[i * stride + word] = cells.counted and word == outputs + cells.wide


def filler(cells: Cells) -> Any:
    """The step that fills `cells.words` under the present scales. Its `measures` add up over blocks of rows."""
    return _pack_any if cells.row_stride > 1 else _pack_weighted if len(cells.gradients.weight) else _pack_plain


@inline
def _measure(cells: Cells, which: int) -> int:
    total = 0
    for share in range(len(cells.measures)):
        total += cells.measures[share, which]
    return total


@helper
def adjust_scales(cells: Cells, n_rows: float) -> int:
    """After a filling, step towards the largest powers of two at which the rounded magnitudes sum within the limit."""
    roundings, outcome = n_rows * cells.row_outputs, SETTLED
    for field in range(2):
        scale, total = cells.scales[field], _measure(cells, field)
        if total > LIMIT and scale < 1e-290:
            return NOT_FINITE
        if total > LIMIT:
            cells.too_high[field], cells.scales[field] = scale, scale / (2.0 if total < 2**32 else 2.0**12)
        elif 2 * total - roundings <= LIMIT and 2 * scale != cells.too_high[field] and scale <= 1e290:
            cells.scales[field] = scale * max(2.0, from_bits(bits_of(LIMIT / (total + roundings)) & EXPONENT))
        outcome = RESCALED if cells.scales[field] != scale else outcome
    if outcome == RESCALED:
        return RESCALED
    cells.too_high[G_SCALE] = cells.too_high[H_SCALE] = 0.0
    wide = _measure(cells, COARSE_ROWS) > COARSE_SHARE * roundings or len(cells.gradients.labels) > 0
    return SETTLED if wide == cells.wide else OTHER_LAYOUT
