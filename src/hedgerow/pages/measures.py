"""The measure of error that suits each kind of model."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics

from hedgerow.pages.wording import number, percent
from hedgerow.runtime.views import Array

LEAST_CHANCE = 1e-15


class Measure(NamedTuple):
    name: str
    # Of the targets, the predictions as (rows, classes) or with the number in the last column, and any weights.
    of: Callable[[Array, Array, Array | None], float]
    write: Callable[[float], str] = number


def _of_numbers(name: str, metric: Callable[..., Any], write: Callable[[float], str] = number) -> Measure:
    return Measure(name, lambda y, predicted, weight: float(metric(y, predicted[:, -1], sample_weight=weight)), write)


def _total(y: Array, predicted: Array, sample_weight: Array | None) -> float:
    return float(np.average(predicted, weights=sample_weight) / np.average(y, weights=sample_weight))


def _share_below(y: Array, predicted: Array, sample_weight: Array | None) -> float:
    return float(np.average(y <= predicted, weights=sample_weight))


def _share_wrong(y: Array, chances: Array, weight: Array | None) -> float:
    return float(np.average(chances.argmax(axis=1) != y, weights=weight))


def _balanced_accuracy(y: Array, chances: Array, weight: Array | None) -> float:
    right = chances.argmax(axis=1) == y
    found, totals = np.bincount(y, right if weight is None else right * weight), np.bincount(y, weight)
    return float(np.mean(found[totals > 0] / totals[totals > 0]))


def _log_loss(y: Array, chances: Array, weight: Array | None) -> float:
    return float(np.average(-np.log(chances[np.arange(len(y)), y].clip(LEAST_CHANCE)), weights=weight))


def _area(y: Array, chances: Array, weight: Array | None) -> float:
    """Of the second of two classes, or else the mean of each class against the rest."""
    classes = [1] if chances.shape[1] == 2 else np.unique(y).tolist()
    return float(np.mean([metrics.roc_auc_score(y == k, chances[:, k], sample_weight=weight) for k in classes]))


SHARE_WRONG = Measure("share of rows wrong", _share_wrong, percent)
ACCURACY = Measure("accuracy", lambda y, chances, weight: 1 - _share_wrong(y, chances, weight), percent)
BALANCED_ACCURACY = Measure("balanced accuracy", _balanced_accuracy, percent)
LOG_LOSS = Measure("log loss", _log_loss)
AREA = Measure("area under the ROC curve", _area)
SQUARED = _of_numbers("root mean squared error", metrics.root_mean_squared_error)
ABSOLUTE = _of_numbers("mean absolute error", metrics.mean_absolute_error)
R_SQUARED = _of_numbers("R²", metrics.r2_score)
TOTAL = _of_numbers("predicted / actual total", _total, percent)
BELOW = _of_numbers("rows at or below it", _share_below, percent)


def pinball(level: float) -> Measure:
    return _of_numbers("pinball loss", partial(metrics.mean_pinball_loss, alpha=level))


def variance_power(notes: dict[str, Any]) -> float:
    return float(notes.get("tweedie_power", 2 if notes.get("loss") == "gamma" else 1))


def deviance(power: float) -> Measure:
    family = {1.0: "Poisson", 2.0: "gamma"}.get(power, "Tweedie")
    return _of_numbers(f"mean {family} deviance", partial(metrics.mean_tweedie_deviance, power=power))
