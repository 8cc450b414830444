"""Read one partition as a fit on one machine would read those rows. This runs on the workers."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from hedgerow.estimators.base import TreeEnsemble
from hedgerow.estimators.targets import recode_labels
from hedgerow.methods.holdout import HoldOut
from hedgerow.runtime.views import Array
from hedgerow.table.columns import RawTable, read_table
from hedgerow.table.dataset import Dataset
from hedgerow.table.schema import Schema
from hedgerow.table.weights import read_some_weights

Sides = tuple[Dataset | None, Dataset | None]
"""A partition's training rows and validation rows; None where it has none."""


class Given(NamedTuple):
    """The rows that carry weight. `target` numbers the partition's own `labels`, if there are any."""

    raw: RawTable
    target: Array
    labels: Array | None
    weight: Array | None

    def fingerprint(self) -> int:
        return zlib.crc32(np.ascontiguousarray(self.target).data)


class Place(NamedTuple):
    """What the first pass found of a partition."""

    number: int
    first_row: int
    fingerprint: int | None  # None if it has no rows with weight.


@contextmanager
def naming_partition(number: int, suffix: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"partition {number} of X{suffix}: {error}") from None


@dataclass(frozen=True)
class Reader:
    """Each pass over the partitions settles more of the fields."""

    estimator: TreeEnsemble
    suffix: str  # "_val" if all these rows validate.
    factors: dict[Any, float] = field(default_factory=dict)  # On the weights of each label's rows.
    schema: Schema | None = None
    classes: Array | None = None
    unit: float | None = 1.0  # Of the weights; None to drop them.
    hold_out: HoldOut | None = None

    def given(self, X: Any, y: Any, weights: Any = None) -> Given | None:
        """None if the partition is empty."""
        if not X.shape[0] and not y.shape[0]:
            return None
        raw = read_table(X) if self.schema is None else self.schema.find_columns(X, type(self.estimator).__name__)
        target, labels = self.estimator._read_target(y, f"y{self.suffix}", raw.n_rows)
        weight = read_some_weights(weights, raw.n_rows, f"sample_weight{self.suffix}")
        if self.factors and labels is not None:
            factors = np.array([self.factors.get(label, 1.0) for label in labels.tolist()])
            weight = factors[target[0].astype(np.intp)] * (1.0 if weight is None else weight)
        if weight is not None and not weight.all():
            kept = np.flatnonzero(weight)
            raw, target, weight = raw.take(kept), target[:, kept], weight[kept]
        return Given(raw, target, labels, weight)

    def _class_numbers(self, given: Given) -> Array:
        if given.labels is None or np.array_equal(given.labels, self.classes):  # type: ignore[arg-type]
            return given.target
        codes = given.target.astype(np.intp)
        present = np.bincount(codes.ravel(), minlength=len(given.labels)) > 0
        return recode_labels((present.cumsum() - 1)[codes], given.labels[present], self.classes, f"y{self.suffix}")

    def sides(self, place: Place, *block: Any) -> Sides:
        assert self.schema is not None
        with naming_partition(place.number, self.suffix):
            given = self.given(*block)
            if (given.fingerprint() if given and given.raw.n_rows else None) != place.fingerprint:
                raise ValueError("it holds other rows, or in another order, each time it is computed; persist it first")
            if given is None or not given.raw.n_rows:
                return None, None
            target = np.require(self._class_numbers(given), np.float64, ["C", "A"])
            data = Dataset(self.schema, self.schema.encode(given.raw), target)
        if given.weight is not None and self.unit is not None:
            data = replace(data, weight=given.weight / self.unit)
        if self.hold_out is None:
            return (None, data) if self.suffix else (data, None)
        held = self.hold_out.mask(data, place.first_row)
        train, validation = (data.take(np.flatnonzero(mask)) if mask.any() else None for mask in (~held, held))
        return train, validation
