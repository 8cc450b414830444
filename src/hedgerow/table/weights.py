"""Row weights: checking them, and telling when they stand for repeated rows."""

from typing import Any

import numpy as np

from hedgerow.runtime.views import Array
from hedgerow.table.sums import sums_by_group

MAX_REPEATED_ROWS = 2**27


def read_weights(weights: Any, n_rows: int, argument: str = "sample_weight") -> Array | None:
    if weights is None:
        return None
    try:
        weight = np.array(np.asarray(weights), np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{argument} must hold numbers") from None
    weight = np.full(n_rows, weight) if weight.ndim == 0 else weight
    if weight.shape != (n_rows,):
        raise ValueError(f"{argument} has shape {weight.shape}, but one weight for each of {n_rows} rows is needed")
    if len(invalid := np.flatnonzero(~(np.isfinite(weight) & (weight >= 0)))):
        first = invalid[0]
        raise ValueError(f"{argument} must be finite and not negative, but is {weight[first]} at position {first}")
    if not weight.any():
        raise ValueError(f"{argument} is zero for every row; at least one weight must be above zero")
    return weight


def class_sums(codes: Array, weight: Array | None, n_classes: int) -> Array:
    """The exact weight of each class."""
    return sums_by_group(np.ones(len(codes)) if weight is None else weight, codes.astype(np.intp), n_classes)


def normalise(weight: Array | None) -> Array | None:
    """Scale up positive weights whose mean is below 1, which penalties would swamp. None means all are 1."""
    if weight is None or weight.min() == weight.max() <= 1:
        return None
    return weight / min(1.0, weight.mean())


def are_repeats(weight: Array | None) -> bool:
    """Whether the weights are whole numbers, which must give the same model as rows repeated that often."""
    return weight is None or bool(weight.sum() <= MAX_REPEATED_ROWS and (weight == np.rint(weight)).all())
