"""What a page is about: a fitted model, some rows, and the right answers for them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hedgerow.explain.dependence import dependence
from hedgerow.explain.shap import fitted_model
from hedgerow.explain.stages import Stages
from hedgerow.model.model import Model
from hedgerow.pages.wording import clipped, counted
from hedgerow.runtime.views import Array
from hedgerow.table.table import Table

MOST_SERIES = 6


@dataclass(frozen=True)
class Subject:
    estimator: Any
    model: Model
    stages: Stages
    table: Table
    y: Array  # Numbers, or the numbers of classes.
    rows: Array  # Where these rows are among those that the user gave.
    target: str
    classes: list[str]  # Empty for regression.

    @classmethod
    def read(cls, estimator: Any, X: Any, y: Any) -> "Subject":
        model = fitted_model(estimator)
        table = estimator._read(X)
        if not table.n_rows:
            raise ValueError("X has no rows")
        target = estimator._read_known_target(y, "y", table.n_rows, model.classes)[0]
        labels = [] if model.classes is None else model.classes.tolist()
        classes = [clipped(label) if isinstance(label, str | bool) else f"class {label}" for label in labels]
        name = clipped(getattr(y, "name", None) or "target")
        target = target.astype(np.intp) if classes else target
        return cls(estimator, model, Stages(model), table, target, np.arange(table.n_rows), name, classes)

    def take(self, rows: Array) -> "Subject":
        return replace(self, table=self.table.take(rows), y=self.y[rows], rows=self.rows[rows])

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
        size = f"{counted(len(self.y), 'row')} of {counted(self.table.n_columns, 'column')}"
        return f"{type(self.estimator).__name__} with {rounds}{counted(len(trees), 'tree')}, on {size}"

    def predict(self, raw: Array) -> Array:
        """From (..., rows, outputs): the chance of every class, or the predicted number, along the last axis."""
        flat = raw.reshape(-1, raw.shape[-1])
        answers = self.estimator._probabilities(flat) if self.classes else self.model.response(flat)
        return np.asarray(answers.reshape(*raw.shape[:-1], -1))

    @cached_property
    def predicted(self) -> Array:
        return self.predict(self.model.raw(self.table, self.estimator._threads))

    def residuals(self, predicted: Array) -> Array:
        """With more than two classes, what the right one lacks of certainty."""
        if len(self.classes) > 2:
            return np.asarray(1 - predicted[np.arange(len(self.y)), self.y])
        return np.asarray(self.y - predicted[:, -1])

    @property
    def error_name(self) -> str:
        return "share of rows wrong" if self.classes else "root mean squared error"

    def error(self, predicted: Array) -> float:
        if self.classes:
            return float(np.mean(predicted.argmax(axis=1) != self.y))
        return float(np.sqrt(np.mean(self.residuals(predicted) ** 2)))

    @cached_property
    def importances(self) -> Array:
        return np.asarray(self.estimator.feature_importances_)

    @cached_property
    def ranking(self) -> list[int]:
        """The input columns, the most important first."""
        return [int(column) for column in np.argsort(-self.importances, kind="stable")]

    @cached_property
    def series(self) -> list[int]:
        """Which predictions get a curve: the only one, the second class of two, or the commonest classes."""
        if len(self.classes) > 2:
            return sorted(np.argsort(-np.bincount(self.y, minlength=len(self.classes)))[:MOST_SERIES].tolist())
        return [1 if self.classes else 0]

    def dependence(self, grids: dict[int, Array], rounds: list[int], n_rows: int) -> Any:
        """Averaged over rows whose predictions are evenly spread, so that a few can stand for all."""
        n_rows = 1 if len(grids) == self.table.n_columns else min(n_rows, len(self.y))
        order = np.lexsort((self.predicted[:, -1], self.predicted.argmax(axis=1)))
        background = self.take(order[(2 * np.arange(n_rows) + 1) * len(order) // (2 * n_rows)])
        return dependence(self.stages, background.table, grids, rounds, background.predict)
