"""Score an estimator on rows that it did not see."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone, is_classifier

from hedgerow.cli.printing import counted, figure
from hedgerow.cli.problem import Rows
from hedgerow.methods.holdout import hold_out, places, sorted_times
from hedgerow.pages import measures
from hedgerow.runtime.views import Array

CROSS_VALIDATED_ROWS, FOLDS, HELD_SHARE = 5_000, 5, 0.2
LATEST_SHARE, FEWEST_DATES = 0.1, 20


@dataclass(frozen=True)
class Split:
    title: str
    folds: list[Array]  # For each fit, a mask of the rows that it must not see.


@dataclass(frozen=True)
class Trial:
    """Predictions for held-out rows: numbers, or a probability for each class."""

    rows: Rows
    truth: Array  # Numbers, or the numbers of classes.
    predicted: Array
    constant: Array
    model: Any  # Fitted without the first fold.
    seconds: float  # Of the quickest fit, which leaves out compiling.


def _trainable(rows: Rows, folds: Sequence[Array]) -> list[Array]:
    return [held for held in folds if held.any() and len(np.unique(rows.y[~held])) > 1]


def honest_split(rows: Rows, estimator: Any) -> Split | None:
    """None if the table has too few rows, or groups, to spare any."""
    data = clone(estimator)._read_training(rows.X, rows.y, rows.weight).data
    if data.table.n_rows != len(rows):
        raise ValueError("--class-weight must give each class a weight above 0")
    groups = None if rows.groups is None else np.unique(rows.groups, return_inverse=True)[1]
    place = places(data, groups, is_classifier(estimator), estimator._seed())
    kept_whole = "groups" if groups is not None else "stretches of time" if sorted_times(data) is not None else ""
    how = f", in whole {kept_whole}" if kept_whole else ""
    if len(rows) > CROSS_VALIDATED_ROWS:
        folds = _trainable(rows, [hold_out(place, HELD_SHARE)])
        return Split(f"Scores on {folds[0].sum():,} held-out rows{how}", folds) if folds else None
    folds = _trainable(rows, [np.floor(place * FOLDS) == fold for fold in range(FOLDS)])
    return Split(f"Scores on held-out rows, by {len(folds)}-fold cross-validation{how}", folds) if folds else None


def latest_split(rows: Rows) -> Split | None:
    """Hold out the end of the first date column that has enough dates."""
    for dates in rows.X.select(pl.selectors.date() | pl.selectors.datetime()):
        if dates.n_unique() >= FEWEST_DATES:
            start = dates.drop_nulls().sort()[int(dates.count() * (1 - LATEST_SHARE))]
            if folds := _trainable(rows, [(dates >= start).fill_null(False).to_numpy()]):
                size = counted(int(folds[0].sum()), "row")
                return Split(f"Scores on the latest period: {size} with {dates.name} from {start:%Y-%m-%d}", folds)
    return None


def _middle(estimator: Any) -> int:
    """Of several quantiles, the one that is scored."""
    return int(np.abs(np.atleast_1d(getattr(estimator, "quantile", None) or 0.5) - 0.5).argmin())


def run_trial(rows: Rows, estimator: Any, split: Split) -> Trial:
    classes, truth = np.unique(rows.y, return_inverse=True) if is_classifier(estimator) else (None, rows.y)
    predicted = np.zeros((len(rows), 1 if classes is None else len(classes)))
    constant, first, seconds = predicted.copy(), None, []
    for held in split.folds:
        seen, unseen = rows.take(~held), rows.take(held)
        start = time.perf_counter()
        model = seen.fit(estimator)
        seconds.append(time.perf_counter() - start)
        first = model if first is None else first
        if classes is None:
            values = model.predict(unseen.X, **unseen.offset).reshape(len(unseen), -1)
            predicted[held, 0] = values[:, _middle(estimator)]
            constant[held, 0] = np.average(seen.y, weights=seen.weight)
            if seen.exposure is not None:  # A constant rate.
                constant[held, 0] *= unseen.exposure / np.average(seen.exposure, weights=seen.weight)
        else:
            predicted[np.ix_(held, classes.searchsorted(model.classes_))] = model.predict_proba(unseen.X)
            totals = np.bincount(truth[~held], seen.weight, len(classes))
            constant[held] = totals / totals.sum()
    scored = np.logical_or.reduce(split.folds)
    return Trial(rows.take(scored), truth[scored], predicted[scored], constant[scored], first, min(seconds))


def r_squared(truth: Array, predicted: Array, weight: Array | None) -> float:
    return measures.R_SQUARED.of(truth, predicted[:, None], weight) if np.ptp(truth) else np.nan


def scores(trial: Trial, predicted: Array) -> dict[str, str]:
    truth, weight = trial.truth, trial.rows.weight
    if predicted.shape[1] == 1:
        errors, sized = np.abs(truth - predicted[:, 0]), truth != 0
        percent = "-"
        if sized.mean() > 0.5:
            shares, weights = errors[sized] / np.abs(truth[sized]), None if weight is None else weight[sized]
            percent = f"{np.quantile(shares, 0.5, weights=weights, method='inverted_cdf'):.1%}"
        explained = r_squared(truth, predicted[:, 0], weight)
        return {
            "mean error": figure(measures.ABSOLUTE.of(truth, predicted, weight)),
            "median error": percent,
            "R²": "-" if np.isnan(explained) else f"{explained:.3f}",
        }
    found = {
        "accuracy": f"{measures.ACCURACY.of(truth, predicted, weight):.1%}",
        "log loss": f"{measures.LOG_LOSS.of(truth, predicted, weight):.4f}",
    }
    if predicted.shape[1] == 2 and len(np.unique(truth)) == 2:
        # A constant that differs a little from fold to fold still ranks nothing.
        area = 0.5 if predicted is trial.constant else measures.AREA.of(truth, predicted, weight)
        found["AUC"] = f"{area:.3f}"
    return found


def score_rows(trials: dict[str, Trial]) -> list[list[str]]:
    """A heading, a row for each trial and one for the constant."""
    first = next(iter(trials.values()))
    constant = scores(first, first.constant)
    models = [[name, *scores(trial, trial.predicted).values()] for name, trial in trials.items()]
    return [["", *constant], *models, ["a constant", *constant.values()]]
