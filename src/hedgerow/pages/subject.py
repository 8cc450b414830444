"""What a page is about: a fitted model, some rows, and the right answers for them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from hedgerow.estimators.ranking import RawScorer
from hedgerow.estimators.targets import recode_labels
from hedgerow.estimators.tasks import probabilities_from
from hedgerow.explain.dependence import probe
from hedgerow.explain.stages import Stages
from hedgerow.formats.xgboost_estimator import own_estimator
from hedgerow.model.model import Model
from hedgerow.pages import measures
from hedgerow.pages.wording import clipped, counted
from hedgerow.runtime.views import Array
from hedgerow.table.table import Table
from hedgerow.table.weights import read_weights

MOST_SERIES, MOST_PROBE_VALUES = 6, 10_000_000


def _check_output(model: Model, output: int | None) -> int | None:
    """By default the first target or label, or the middle quantile. None if there is nothing to choose."""
    count = len(model.base) if model.classes is None or model.link == "logits" else 1
    if output is None:
        return None if count == 1 else count // 2 if model.link == "ordered" else 0
    if count == 1:
        raise ValueError("output has no effect unless the model has several targets, labels or quantiles")
    if output not in range(count):
        raise ValueError(f"output must be a position from 0 to {count - 1}, but is {output!r}")
    return int(output)


def _name_of(y: Any, column: int) -> str:
    frame = nw.from_native(y, pass_through=True)
    name = frame.columns[column] if isinstance(frame, nw.DataFrame) else getattr(y, "name", None)
    return clipped(name) if isinstance(name, str) else ""


def _scaled(weight: Array | None, n_rows: int) -> Array:
    return np.ones(n_rows) if weight is None else weight / weight[weight > 0].mean()


@dataclass(frozen=True)
class Subject:
    estimator: Any
    model: Model
    stages: Stages
    table: Table
    y: Array  # Numbers, or the numbers of classes.
    weight: Array  # 1 on average, over the rows that have any.
    rows: Array  # Where these rows are among those that the user gave.
    target: str
    classes: list[str]  # Empty for regression.
    offset: Array | None
    output: int | None  # Which of several targets, labels or quantiles is shown.

    @classmethod
    def read(
        cls, estimator: Any, X: Any, y: Any, offset: Any = None, output: int | None = None, sample_weight: Any = None
    ) -> "Subject":
        estimator = own_estimator(estimator)
        model, table = estimator._model, estimator._read(X)
        if not table.n_rows:
            raise ValueError("X has no rows")
        targets, labels = estimator._read_target(y, "y", table.n_rows)
        targets, output = recode_labels(targets, labels, model.classes, "y"), _check_output(model, output)
        several = output is not None and model.link != "ordered"
        if len(targets) != (wanted := len(model.base) if several else 1) and not isinstance(estimator, RawScorer):
            raise ValueError(f"y has {counted(len(targets), 'column')}, but the model was fitted on {wanted}")
        labels = [] if model.classes is None else model.classes.tolist()
        column = (output or 0) if several else 0
        return cls(
            estimator=estimator,
            model=model,
            stages=Stages(model),
            table=table,
            y=targets[column].astype(np.intp if labels else np.float64),
            weight=_scaled(read_weights(sample_weight, table.n_rows), table.n_rows),
            rows=np.arange(table.n_rows),
            target=_name_of(y, column) or (f"target {column}" if several else "target"),
            classes=[clipped(label) if isinstance(label, str | bool) else f"class {label}" for label in labels],
            offset=estimator._read_offset(offset, table.n_rows),
            output=output,
        )

    def take(self, rows: Array) -> "Subject":
        offset = None if self.offset is None else self.offset[rows]
        table, y, weight = self.table.take(rows), self.y[rows], self.weight[rows]
        return replace(self, table=table, y=y, weight=weight, rows=self.rows[rows], offset=offset)

    def sample(self, count: int) -> Array:
        """About `count` of the rows, in their order, with at least one of every class."""
        drawn = np.random.default_rng(0).choice(len(self.y), min(count, len(self.y)), replace=False)
        return np.union1d(drawn, np.unique(self.y, return_index=True)[1]) if self.classes else np.sort(drawn)

    @property
    def method(self) -> str:
        if hasattr(self.estimator, "staged_sample_weights"):
            return "adaboost"
        return "forest" if self.model.combiner == "mean" else "boosting"

    def describe(self) -> str:
        trees = self.model.trees
        rounds = f"{counted(trees.n_rounds, 'round')}, " if len(trees) > trees.n_rounds else ""
        size = f"{counted(len(self.y), 'row')} of {counted(len(self.model.schema.columns), 'column')}"
        about = f"{type(self.estimator).__name__} with {rounds}{counted(len(trees), 'tree')}, on {size}."
        if self.output is None:
            return about
        shown = self.target if self.level is None else f"the {self.level:g} quantile"
        return f"{about} Of its {len(self.model.base)} outputs this page follows {shown}; choose with output=."

    @property
    def only_orders(self) -> bool:
        """Whether the predictions are ranks or risks, which are not on the scale of the target."""
        return isinstance(self.estimator, RawScorer)

    @property
    def level(self) -> float | None:
        return float(self.estimator._levels(1)[self.output or 0]) if self.model.link == "ordered" else None

    def predict(self, raw: Array) -> Array:
        """From (..., rows, outputs): the chance of every class, or numbers of which the last is the one shown."""
        raw = raw if self.offset is None else raw + self.offset
        answers = self.model.response(raw.reshape(-1, raw.shape[-1]))
        if self.output is not None:
            others = [k for k in range(raw.shape[-1]) if k != self.output and self.model.link == "ordered"]
            answers = answers[:, [*others, self.output]]
        return (probabilities_from(answers) if self.classes else answers).reshape(*raw.shape[:-1], -1)

    @cached_property
    def predicted(self) -> Array:
        return self.predict(self.model.raw(self.table, self.estimator._threads))

    def residuals(self, predicted: Array) -> Array:
        """With more than two classes, what the right one lacks of certainty."""
        if len(self.classes) > 2:
            return np.asarray(1 - predicted[np.arange(len(self.y)), self.y])
        return np.asarray(self.y - predicted[:, -1])

    @cached_property
    def measure(self) -> measures.Measure:
        if self.classes:
            return measures.SHARE_WRONG
        if self.level is not None:
            return measures.pinball(self.level)
        power = measures.variance_power(self.model.notes)
        if self.model.link == "log" and (self.y.min() > 0 or (self.y.min() == 0 and power < 2)):
            return measures.deviance(power)
        return measures.SQUARED

    def error(self, predicted: Array) -> float:
        return self.measure.of(self.y, predicted, self.weight)

    @cached_property
    def importances(self) -> Array:
        return np.asarray(self.estimator.feature_importances_)

    @cached_property
    def ranking(self) -> list[int]:
        """The input columns, the most important first."""
        return [int(column) for column in np.argsort(-self.importances, kind="stable")]

    @cached_property
    def series(self) -> list[int]:
        """What gets a curve: the commonest classes, the second of two, or some quantiles with the shown one last."""
        if len(self.classes) > 2:
            return sorted(np.argsort(-np.bincount(self.y, minlength=len(self.classes)))[:MOST_SERIES].tolist())
        return [1] if self.classes else list(range(self.predicted.shape[1]))[-MOST_SERIES:]

    def dependence(self, grids: dict[int, Array], rounds: list[int], n_rows: int) -> Iterator[Array]:
        """(cells, predictions) after each of `rounds`. A few rows with evenly spread predictions stand for all."""
        added = len(self.model.level_counts) - len(self.model.schema.columns)
        row_values = np.count_nonzero(self.importances) + added + len(self.model.base)
        values = math.prod(map(len, grids.values())) * row_values
        alike = len(grids) == len(self.model.schema.columns) and self.offset is None
        n_rows = 1 if alike else min(n_rows, len(self.y), 1 + MOST_PROBE_VALUES // int(values))
        order = np.lexsort((self.predicted[:, -1], self.predicted.argmax(axis=1) * bool(self.classes)))
        running = self.weight[order].cumsum()
        rows = order[running.searchsorted((np.arange(n_rows) + 0.5) * running[-1] / n_rows, "right")]
        background = self.take(rows)
        for raw in self.stages.raw(probe(self.model, self.table, rows, grids), rounds):
            yield background.predict(raw.reshape(-1, n_rows, raw.shape[1])).mean(axis=1)
