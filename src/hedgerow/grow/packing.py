"""Round the derivatives to cells, under the largest scale at which no sum can overflow."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hedgerow.grow.cells import G_SCALE, H_SCALE, LIMIT, Cells, fine_units, output_rows, weight_parts
from hedgerow.runtime.kernels import inline, kernel
from hedgerow.runtime.lanes import where
from hedgerow.runtime.maths import nearest, small_integer
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import on_stack

COARSE_SHARE = 0.1  # Of the rows; if more get too few units, the cells go wide.
CHUNK, STRETCH = 128, 1024
G_SUM, H_SUM, COARSE_ROWS = range(3)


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


def _rescaled(scale: float, total: int, roundings: float, too_high: list[float]) -> float:
    """A step towards the largest power of two at which the rounded magnitudes sum to at most the limit."""
    if total > LIMIT:
        if scale < 1e-290:
            raise ValueError(
                "the loss gave a gradient or hessian that is not finite; check y, the weights and the loss"
            )
        too_high.append(scale)
        return scale / (2.0 if total < 2**32 else 2.0**12)
    if 2 * total - roundings > LIMIT or 2 * scale in too_high or scale > 1e290:
        return scale
    return scale * 2.0 ** max(1, math.floor(math.log2(LIMIT / (total + roundings))))


def fill_cells(cells: Cells, team: Team) -> list[int]:
    """Fill `cells.words` under the present scales. The measures that it returns add up over blocks of rows."""
    if cells.row_stride == 1:
        team.run(_pack_weighted if len(cells.gradients.weight) else _pack_plain, cells)
    else:
        team.run(_pack_any, cells)
    return list(map(sum, zip(*cells.measures[:, :3].tolist(), strict=True)))


def pack(cells: Cells, fill: Callable[[], list[int]], n_rows: float) -> None:
    """Call `fill` until the scales and the layout are right. It starts from those of the last tree."""
    roundings = n_rows * cells.row_outputs
    too_high: tuple[list[float], list[float]] = [], []
    while True:
        *totals, coarse = fill()
        tried = cells.scales.tolist()
        scales = [_rescaled(tried[field], totals[field], roundings, too_high[field]) for field in (G_SCALE, H_SCALE)]
        wide = coarse > COARSE_SHARE * roundings or len(cells.gradients.labels) > 0
        if scales != tried:
            cells.scales[:] = scales
        elif wide != cells.wide:
            cells.lay_out(wide)
        else:
            return
