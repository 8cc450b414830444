"""The arithmetic of a node, on plain numbers or on lanes of them."""

from typing import Any

from hedgerow.runtime.kernels import inline
from hedgerow.runtime.lanes import where


@inline
def best_step(gradient: Any, curvature: Any, l1: float, low: float, high: float) -> Any:
    """The step between `low` and `high` that lowers the loss most. `curvature` is the hessian plus L2."""
    step = where(gradient > l1, l1 - gradient, where(gradient < -l1, -l1 - gradient, 0.0)) / curvature
    return where(step < low, low, where(step > high, high, step))


@inline
def step_score(gradient: Any, curvature: Any, l1: float, step: Any) -> Any:
    """Twice the fall in loss from a step: gradient**2 / curvature when nothing constrains it."""
    return step * (where(step > 0.0, -2.0 * l1, step * 0.0 + 2.0 * l1) - 2.0 * gradient - curvature * step)
