"""The measure of error that suits each kind of model."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics

from hedgerow.pages.wording import number, percent
from hedgerow.runtime.views import Array


class Measure(NamedTuple):
    name: str
    of: Callable[[Array, Array], float]  # Of the targets, and predictions as `Subject.predict` gives them.
    write: Callable[[float], str] = number


def _of_numbers(name: str, metric: Callable[[Array, Array], Any]) -> Measure:
    return Measure(name, lambda y, predicted: float(metric(y, predicted[:, -1])))


SHARE_WRONG = Measure("share of rows wrong", lambda y, chances: float(np.mean(chances.argmax(axis=1) != y)), percent)
SQUARED = _of_numbers("root mean squared error", metrics.root_mean_squared_error)
ABSOLUTE = _of_numbers("mean absolute error", metrics.mean_absolute_error)
R_SQUARED = _of_numbers("R²", metrics.r2_score)
TOTAL = _of_numbers("predicted / actual total", lambda y, guess: guess.sum() / y.sum())._replace(write=percent)
BELOW = _of_numbers("rows at or below it", lambda y, guess: np.mean(y <= guess))._replace(write=percent)


def pinball(level: float) -> Measure:
    return _of_numbers("pinball loss", partial(metrics.mean_pinball_loss, alpha=level))


def variance_power(notes: dict[str, Any]) -> float:
    return float(notes.get("tweedie_power", 2 if notes.get("loss") == "gamma" else 1))


def deviance(power: float) -> Measure:
    family = {1.0: "Poisson", 2.0: "gamma"}.get(power, "Tweedie")
    return _of_numbers(f"mean {family} deviance", partial(metrics.mean_tweedie_deviance, power=power))
