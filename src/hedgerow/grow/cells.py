"""Each row's gradient and hessian as integers, whose sums do not depend on their order.

A cell is a few 64-bit channels. A narrow cell holds each output's gradient above its hessian in one
channel, so that a histogram update is a single add. A wide cell gives each gradient its own channel, and
one more to the outputs' mean hessian. A last channel counts rows where that is needed.
"""

import numpy as np

from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import inline
from hedgerow.runtime.lanes import where
from hedgerow.runtime.maths import as_int, nearest
from hedgerow.runtime.views import Floats, Floats2, Ints, Longs, Longs2, round_up

LIMIT = 2**31 - 1  # The most that the magnitudes of a narrow field may sum to.
FINE = 2.0**30  # Units of a wide cell, or of a leaf's sum, to one narrow unit.
LOW_HALF = 2**32 - 1
G_SCALE, H_SCALE = range(2)
NO_WEIGHTS, NO_LABELS = np.empty(0), np.empty(0, np.int32)


class Gradients(Bundle):
    """What a tree is fitted to."""

    gradient: Floats2  # (outputs, rows), before weighting.
    hessian: Floats2  # The same shape, or one row for all outputs.
    even: bool = False  # All rows have the same hessian.
    labels: Ints = NO_LABELS  # If given, `gradient` has one row, and each row's is for this output alone.
    weight: Floats = NO_WEIGHTS  # A row of weight 0 is left out.
    repeats: bool = True  # Whole-number weights multiply after rounding, as repeating the row would.
    least_units: float = 4.0  # Cells go wide when many rows get fewer units than this,
    settled: float = 0.0  # not counting rows whose derivatives are this small.


class Cells(Bundle):
    gradients: Gradients
    first_output: int = 0
    outputs: int
    counted: bool
    wide: bool = False
    hessians: int = 0  # The channels that hold one.
    channels: int = 0
    stride: int = 0  # Words from one cell of a histogram to the next: the channels, padded for vector adds.
    row_outputs: int = 0  # The same for the rows' own cells, which are shorter where rows have labels.
    row_stride: int = 0
    bounds: Longs  # Where each share's block of rows begins.
    scales: Floats  # Narrow units to a gradient, and to a hessian, of 1.
    too_high: Floats  # For each scale, the last that was so while looking for this tree's.
    words: Longs
    measures: Longs2  # For each share.

    def lay_out(self, wide: bool) -> None:
        labelled = len(self.gradients.labels) > 0
        self.wide, self.row_outputs = wide or labelled, 1 if labelled else self.outputs
        self.hessians, self.channels = 1 if self.wide else self.outputs, self.outputs + self.wide + self.counted
        self.stride, self.row_stride = padded(self.channels), padded(self.row_outputs + self.wide + self.counted)


def padded(channels: int) -> int:
    return channels if channels < 3 else 4 if channels < 5 else int(round_up(channels, 8))


@inline
def weight_parts(gradients: Gradients, row: int, weighted: bool) -> tuple[float, float]:
    """A row's weight as a factor before rounding and a factor after it."""
    weight = gradients.weight[row] if weighted else 1.0
    return where(gradients.repeats, 1.0, weight), where(gradients.repeats, weight, 1.0)


@inline
def fine_units(value: float, copies: float) -> int:
    return as_int(nearest(value * FINE)) * as_int(copies)


@inline
def output_rows(cells: Cells, output: int, start: int) -> tuple[Floats, Floats]:
    """The derivatives from row `start` on. Even hessians are read from their beginning, which stays in the cache."""
    gradients, at = cells.gradients, cells.first_output + output
    hessian = gradients.hessian[min(at, len(gradients.hessian) - 1)]
    return gradients.gradient[at][start:], hessian[0 if gradients.even else start :]


@inline
def gradient_of(cells: Cells, sums: Longs, plane: int, output: int, at: int) -> int:
    """From a histogram, whose channels lie `plane` apart."""
    return sums[output * plane + at] >> where(cells.wide, 0, 32)


@inline
def hessian_of(cells: Cells, sums: Longs, plane: int, output: int, at: int) -> int:
    return sums[cells.outputs * plane + at] if cells.wide else sums[output * plane + at] & LOW_HALF


@inline
def hessian_sum(cells: Cells, sums: Longs, plane: int, at: int) -> int:
    total = hessian_of(cells, sums, plane, 0, at)
    for output in range(1, cells.hessians):
        total += sums[output * plane + at] & LOW_HALF
    return total
