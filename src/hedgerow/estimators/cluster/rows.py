"""The rows of a fit on a cluster, as the client knows them: by their counts, and by samples."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from hedgerow.estimators.base import check_shape
from hedgerow.estimators.cluster.partitions import Partitions
from hedgerow.estimators.cluster.reader import Place, Reader, Sides
from hedgerow.estimators.cluster.survey import Survey
from hedgerow.estimators.targets import recode_labels
from hedgerow.methods.holdout import NOTHING_HELD, HoldOut, spread_rows
from hedgerow.runtime.views import Array
from hedgerow.table.dataset import Dataset
from hedgerow.table.edges import rows_at
from hedgerow.table.table import Table
from hedgerow.table.weights import ALL_ZERO, WeightTally

TRAIN, HELD = range(2)


def _on_sides(function: Callable[[Sides], Any], reader: Reader, place: Place, *block: Any) -> Any:
    return function(reader.sides(place, *block))


def _census(sides: Sides) -> list[tuple[list[int], WeightTally]]:
    train = sides[TRAIN]
    weight = np.empty(0) if train is None or train.weight is None else train.weight
    return [([0 if data is None else data.table.n_rows for data in sides], WeightTally.of(weight))]


def _pick(side: int, places: Array, by_repeats: bool, sides: Sides) -> list[tuple[Array, Array, Array | None]]:
    if (data := sides[side]) is None or not len(places):
        return []
    data = data.take(rows_at(places, data.weight if by_repeats else None))
    values = np.array([data.table.column(index) for index in range(data.table.n_columns)], np.float64)
    return [(values, data.target, data.weight)]


class ClusterRows:
    def __init__(self, partitions: Partitions, reader: Reader) -> None:
        """Rows that validate come with a `reader` that has the schema and the classes of the training rows."""
        self.partitions, estimator, is_training = partitions, reader.estimator, not reader.suffix
        chosen = getattr(estimator, "class_weight", None)
        dropped = {label: 0.0 for label, factor in chosen.items() if factor == 0} if isinstance(chosen, dict) else {}
        surveys = [partial(Survey.of, replace(reader, factors=dropped), at) for at in range(len(partitions.blocks))]
        self.survey = survey = partitions.total(surveys, Survey.finished)
        if survey.target_ends is None:
            weights = ALL_ZERO.format(f"sample_weight{reader.suffix}")
            raise ValueError(weights if survey.given_rows else f"X{reader.suffix} has no rows")
        firsts = np.cumsum([0, *survey.sizes]).tolist()
        self.places = [Place(at, firsts[at], fingerprint) for at, fingerprint in enumerate(survey.fingerprints)]
        self.sizes = np.outer(survey.sizes, [is_training, not is_training])
        self.weights: list[WeightTally] = []  # Of each partition's training rows, if they have any.
        labels: Any = survey.labels if is_training else reader.classes
        factors = estimator._class_factors(
            labels, len(survey.target_ends), lambda: np.array([survey.sum_of(label) for label in labels.tolist()])
        )
        self.reader = (
            reader
            if factors is None
            else replace(reader, factors=dict(zip(labels.tolist(), factors.tolist(), strict=True)))
        )
        if is_training:
            self._settle_training(weighted=factors is not None or len(partitions.blocks[0]) > 2)
        elif survey.labels is not None:
            recode_labels(np.empty(0), survey.labels, reader.classes, "y_val")

    def _settle_training(self, weighted: bool) -> None:
        survey = self.survey
        check_shape(sum(survey.sizes), len(survey.schema.columns))
        present = [label in survey.label_rows for label in survey.labels.tolist()] if survey.label_rows else []
        _, classes = self.reader.estimator._keep_classes(np.flatnonzero(present), survey.labels)
        self.reader = replace(self.reader, schema=survey.schema, classes=classes, unit=1.0 if weighted else None)
        if weighted:
            self._count()
            self.reader = replace(self.reader, unit=reduce(add, self.weights).unit)
            if self.reader.unit is None:
                self.weights = []
            elif self.reader.unit < 1:
                self._count()

    def _count(self) -> None:
        sizes, weights = zip(*self.total(_census), strict=True)
        self.sizes, self.weights = np.array(sizes), [] if self.reader.unit is None else list(weights)

    def _each(self, functions: Sequence[Callable[[Sides], Any]]) -> list[Callable[..., Any]]:
        return [
            partial(_on_sides, *pair)
            for pair in zip(functions, [self.reader] * len(functions), self.places, strict=True)
        ]

    def map(self, function: Callable[[Sides], Any]) -> list[Any]:
        return self.partitions.map(self._each([function] * len(self.places)))

    def total(self, function: Callable[[Sides], Any], *finish: Callable[[Any], Any]) -> Any:
        return self.partitions.total(self._each([function] * len(self.places)), *finish)

    @property
    def repeats(self) -> Array | None:
        """How many rows each partition's training rows stand for, if their weights are such counts."""
        if not self.weights or not reduce(add, self.weights).repeats:
            return None
        return np.array([each.total for each in self.weights], np.int64)

    def n_rows(self, side: int) -> int:
        return int(self.sizes[:, side].sum())

    def take(self, side: int, places: Array, repeats: Array | None = None) -> Dataset:
        """Bring the rows at some ascending places to the client."""
        firsts = np.append(0, (self.sizes[:, side] if repeats is None else repeats).cumsum())
        parts = zip(np.split(places, places.searchsorted(firsts[1:-1])), firsts[:-1], strict=True)
        picks = [partial(_pick, side, own - first, repeats is not None) for own, first in parts]
        values, targets, weights = zip(*self.partitions.total(self._each(picks)), strict=True)
        weight = None if weights[0] is None else np.concatenate(weights)
        assert self.reader.schema is not None
        return Dataset(
            self.reader.schema, Table(np.hstack(values), len(places)), np.ascontiguousarray(np.hstack(targets)), weight
        )

    def hold_out(self, stratify: bool, fraction: float, seed: int) -> None:
        n_rows, classes = self.n_rows(TRAIN), np.asarray(self.reader.classes)
        class_rows = np.array([self.survey.label_rows[label] for label in classes.tolist()]) if stratify else None
        split = HoldOut(self.take(TRAIN, spread_rows(n_rows)), n_rows, class_rows, fraction, seed)
        self.reader = replace(self.reader, hold_out=split)
        self._count()
        if not self.sizes.sum(axis=0).all():
            raise ValueError(NOTHING_HELD)
