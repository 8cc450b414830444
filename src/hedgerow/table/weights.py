"""Row weights: checking them, and telling when they stand for repeated rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hedgerow.runtime.views import Array
from hedgerow.table.sums import rounded, sums_by_group

MAX_REPEATED_ROWS = 2**27
ALL_ZERO = "{} is zero for every row; at least one weight must be above zero"


def read_weights(weights: Any, n_rows: int, argument: str = "sample_weight") -> Array | None:
    weight = read_some_weights(weights, n_rows, argument)
    if weight is not None and not weight.any():
        raise ValueError(ALL_ZERO.format(argument))
    return weight


def read_some_weights(weights: Any, n_rows: int, argument: str) -> Array | None:
    """For a part of the rows, whose weights may all be 0."""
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
    return weight


def class_sums(codes: Array, weight: Array | None, n_classes: int) -> Array:
    """The exact weight of each class."""
    return sums_by_group(np.ones(len(codes)) if weight is None else weight, codes.astype(np.intp), n_classes)


@dataclass(frozen=True)
class WeightTally:
    """What decides how weights are used. The tallies of blocks of rows add up."""

    rows: int
    sums: Array
    low: float
    high: float
    whole: bool

    @classmethod
    def of(cls, weight: Array) -> "WeightTally":
        ends = weight.min(initial=np.inf), weight.max(initial=0.0)
        return cls(len(weight), sums_by_group(weight), *ends, bool((weight == np.rint(weight)).all()))

    def __add__(self, other: "WeightTally") -> "WeightTally":
        ends = min(self.low, other.low), max(self.high, other.high)
        return WeightTally(self.rows + other.rows, self.sums + other.sums, *ends, self.whole and other.whole)

    @property
    def total(self) -> float:
        return float(rounded(self.sums)[0])

    @property
    def unit(self) -> float | None:
        """Weights whose mean is below 1, which penalties would swamp, are scaled up. None if they do not matter."""
        return None if self.low == self.high <= 1 else min(1.0, self.total / self.rows)

    @property
    def repeats(self) -> bool:
        return self.whole and self.total <= MAX_REPEATED_ROWS


def normalise(weight: Array | None) -> Array | None:
    """For positive weights. None means all are 1."""
    return None if weight is None or (unit := WeightTally.of(weight).unit) is None else weight / unit


def are_repeats(weight: Array | None) -> bool:
    """Whether the weights are whole numbers, which must give the same model as rows repeated that often."""
    return weight is None or (not (weight[:100] % 1).any() and WeightTally.of(weight).repeats)
