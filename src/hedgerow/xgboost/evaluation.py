"""Turn margins into XGBoost's predictions, and measure them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hedgerow.estimators.tasks import flat_if_single
from hedgerow.formats.xgboost_learner import OBJECTIVES
from hedgerow.model.model import INVERSE_LINKS
from hedgerow.runtime.views import Array
from hedgerow.xgboost.matrix import DMatrix
from hedgerow.xgboost.metrics import metric_named
from hedgerow.xgboost.objectives import TASKS, Chosen

CustomMetric = Callable[[Array, DMatrix], Any]


def predictions(margins: Array, objective: str) -> Array:
    """(rows, outputs), except that multi:softmax gives one class for each row."""
    if objective == "multi:softmax":
        return np.asarray(margins.argmax(axis=1, keepdims=True))
    return np.asarray(INVERSE_LINKS[OBJECTIVES[objective].link](margins))


def for_user(values: Array) -> Array:
    return flat_if_single(values).astype(np.float32, order="C")


class Judge:
    """The built-in metrics, and then the user's, which is given margins under a custom objective."""

    def __init__(self, chosen: Chosen, custom_metric: CustomMetric | None, on_margins: bool) -> None:
        self.objective, self.custom_metric, self.on_margins = chosen["objective"], custom_metric, on_margins
        default = [] if chosen["disable_default_eval_metric"] else [TASKS[self.objective].metric.format(**chosen)]
        self.metrics = {name: metric_named(name, chosen) for name in chosen["eval_metric"] or default}

    def __call__(self, margins: Array, data: DMatrix) -> dict[str, float]:
        response = INVERSE_LINKS[OBJECTIVES[self.objective].link](margins)
        found = {name: metric(response, data) for name, metric in self.metrics.items()}
        if self.custom_metric is not None:
            given = margins if self.on_margins else predictions(margins, self.objective)
            results = self.custom_metric(for_user(given), data)
            found |= {name: float(value) for name, value in (results if isinstance(results, list) else [results])}
        return found
