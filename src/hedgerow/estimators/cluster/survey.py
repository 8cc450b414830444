"""The first pass over the partitions: their sizes, the kinds and levels of the columns, and the labels."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hedgerow.estimators.base import check_magnitude
from hedgerow.estimators.cluster.reader import Reader, naming_partition
from hedgerow.estimators.targets import MAX_CLASSES
from hedgerow.runtime.views import Array
from hedgerow.table.schema import ColumnTally, Schema
from hedgerow.table.sums import DIGITS
from hedgerow.table.weights import class_sums


@dataclass(frozen=True)
class Survey:
    """Of one partition or, added up, of several."""

    sizes: list[int]
    fingerprints: list[int | None]
    given_rows: bool = False  # Whether there are any, with weight or without.
    labels: Array | None = None
    label_rows: Counter[Any] = field(default_factory=Counter)
    label_sums: dict[Any, Array] = field(default_factory=dict)
    target_ends: Array | None = None  # (targets, 2): the least and the greatest.
    columns: list[ColumnTally] = field(default_factory=list)
    named: bool = False
    schema: Schema | None = None

    @classmethod
    def of(cls, reader: Reader, number: int, *block: Any) -> "Survey":
        with naming_partition(number, reader.suffix):
            if (given := reader.given(*block)) is None:
                return cls([0], [None])
            raw, target, labels, weight = given
            if not raw.n_rows:
                return cls([0], [None], True, labels)
            if not reader.suffix:
                check_magnitude(target)
        ends = np.column_stack([target.min(axis=1), target.max(axis=1)])
        columns = [] if reader.schema else ColumnTally.of_table(raw, reader.estimator.categorical_features)
        found = cls(
            [raw.n_rows], [given.fingerprint()], True, labels, target_ends=ends, columns=columns, named=raw.named
        )
        if labels is None:
            return found
        names, rows = labels.tolist(), np.bincount(target.ravel().astype(np.intp), minlength=len(labels)).tolist()
        sums: Any = (
            class_sums(target[0], weight, len(labels)) if getattr(reader.estimator, "class_weight", None) else []
        )
        return replace(
            found,
            label_rows=+Counter(dict(zip(names, rows, strict=True))),
            label_sums=dict(zip(names, sums, strict=False)),
        )

    def __add__(self, other: "Survey") -> "Survey":
        both = replace(
            self if self.target_ends is not None else other,
            sizes=self.sizes + other.sizes,
            fingerprints=self.fingerprints + other.fingerprints,
            given_rows=self.given_rows or other.given_rows,
            labels=_all_labels([each.labels for each in (self, other) if each.labels is not None]),
        )
        if self.target_ends is None or other.target_ends is None:
            return both
        if [each.name for each in self.columns] != [each.name for each in other.columns]:
            raise ValueError("the partitions of X differ in their columns")
        ends, names = np.hstack([self.target_ends, other.target_ends]), self.label_sums.keys() | other.label_sums.keys()
        return replace(
            both,
            label_rows=self.label_rows + other.label_rows,
            label_sums={name: self.sum_of(name) + other.sum_of(name) for name in names},
            target_ends=np.column_stack([ends.min(axis=1), ends.max(axis=1)]),
            columns=[mine + theirs for mine, theirs in zip(self.columns, other.columns, strict=True)],
        )

    def sum_of(self, label: Any) -> Array:
        """The exact weight of a label's rows."""
        return self.label_sums.get(label, np.zeros(DIGITS, np.int64))

    def finished(self) -> "Survey":
        """The counts of all levels may be large, so they give way to the schema."""
        return replace(self, columns=[], schema=Schema(tuple(each.describe() for each in self.columns), self.named))


def _all_labels(found: list[Array]) -> Array | None:
    try:
        labels = np.unique(np.concatenate(found)) if found else None
    except TypeError:
        raise ValueError("y mixes labels of different types, such as text and numbers") from None
    if labels is not None and len(labels) > MAX_CLASSES:
        raise ValueError(f"y has more than {MAX_CLASSES:,} classes, which is the limit")
    return labels
