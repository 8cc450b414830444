"""The rows' raw scores during a fit, and the compiled loop that turns them into losses and derivatives."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import inline, kernel
from hedgerow.runtime.lanes import load, repeat, total
from hedgerow.runtime.views import Array, Floats, Floats2, Longs, aligned_zeros, on_stack
from hedgerow.table.sums import rounded, sums_by_group

CHUNK = 128
"""Blocks of rows begin at multiples of this. The loss is summed in a fixed order within a chunk and
exactly across chunks, so it does not depend on how the rows are divided."""

Derivatives = Callable[[float, float, float, float], tuple[float, float, float]]


def block_bounds(n_rows: int, blocks: int) -> Array:
    return np.minimum(np.arange(blocks + 1) * -(-n_rows // CHUNK) // blocks * CHUNK, n_rows)


class Scores(Bundle):
    target: Floats2  # (targets, rows)
    weight: Floats  # Empty if every row weighs 1.
    raw: Floats2  # (outputs, rows), like the next two.
    gradient: Floats2
    hessian: Floats2
    even: bool = False  # The hessians are all 1, and already filled in.
    parameters: Floats2  # Two numbers for each output, which the loss is free to use.
    bounds: Longs
    chunk_losses: Floats
    row_losses: Floats  # Empty unless they are wanted.

    def __init__(self, target: Array, weight: Array | None, outputs: int, blocks: int) -> None:
        n_rows = target.shape[1]
        super().__init__(
            target=target,
            weight=np.empty(0) if weight is None else weight,
            raw=aligned_zeros((outputs, n_rows), np.float64),
            gradient=aligned_zeros((outputs, n_rows), np.float64),
            hessian=aligned_zeros((outputs, n_rows), np.float64),
            parameters=np.zeros((outputs, 2)),
            bounds=block_bounds(n_rows, blocks),
            chunk_losses=np.zeros(-(-n_rows // CHUNK)),
            row_losses=np.empty(0),
        )
        self.row_weight, self.constant_loss = weight, 0.0
        self.context: Any = None  # Whatever else the loss keeps about these rows.
        self.total_weight = n_rows if weight is None else float(rounded(sums_by_group(weight))[0])


@inline
def record_losses(scores: Scores, start: int, count: int, losses: Floats) -> None:
    """Keep the weighted sum of a chunk's losses."""
    for i in range(count if len(scores.row_losses) else 0):
        scores.row_losses[start + i] = losses[i]
    for i in range(count if len(scores.weight) else 0):
        losses[i] *= scores.weight[start + i]
    sums = repeat(0, np.float64, 8)
    for at in range(0, CHUNK, 8):
        sums += load(losses, at, 8)
    scores.chunk_losses[start // CHUNK] = total(sums)


@inline
def weighted_sums(values: Floats, weights: Floats, sums: Floats2, first_row: int, last_row: int) -> None:
    """For each chunk, the sum of the weighted values and of the weights. Both arrays are padded with zeros."""
    for start in range(first_row, last_row, CHUNK):
        weighted = weight = repeat(0, np.float64, 8)
        for at in range(start, start + CHUNK, 8):
            weighted, weight = weighted + load(values, at, 8) * load(weights, at, 8), weight + load(weights, at, 8)
        sums[0, start // CHUNK], sums[1, start // CHUNK] = total(weighted), total(weight)


def for_each_row(formula: Derivatives) -> Any:
    """Make a step from `(y, raw, *two parameters) -> (loss, gradient, hessian)`. Outputs' losses are averaged."""
    derivatives = inline(formula)

    def step(scores: Scores, block: int) -> None:
        losses, stop, outputs = on_stack(np.float64, CHUNK), scores.bounds[block + 1], len(scores.raw)
        unread = on_stack(np.float64, CHUNK)
        for start in range(scores.bounds[block], stop, CHUNK):
            count, part = min(CHUNK, stop - start), 1 / outputs
            for i in range(CHUNK):
                losses[i] = 0.0
            for k in range(outputs):
                y, raw = scores.target[min(k, len(scores.target) - 1)][start:], scores.raw[k][start:]
                gradient, hessian = scores.gradient[k][start:], unread if scores.even else scores.hessian[k][start:]
                first, second = scores.parameters[k, 0], scores.parameters[k, 1]
                for i in range(count):
                    loss, gradient[i], hessian[i] = derivatives(y[i], raw[i], first, second)
                    losses[i] += loss * part
            record_losses(scores, start, count, losses)

    step.__module__, step.__qualname__ = formula.__module__, f"{formula.__qualname__}_step"
    return staticmethod(kernel(step))
