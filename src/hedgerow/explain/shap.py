"""SHAP values: how much each column moved each row's raw score away from the average."""

from typing import Any

import numpy as np

from hedgerow.explain.paths import Paths
from hedgerow.explain.quadrature import ROWS, Explainer
from hedgerow.formats.xgboost_estimator import own_estimator
from hedgerow.model.model import Model
from hedgerow.model.trees import WEIGHT
from hedgerow.runtime.threads import map_in_threads, spans
from hedgerow.runtime.views import Array
from hedgerow.table.table import Table

LEAST_VISITS, MOST_VISITS = 20_000, 2_000_000  # Blocks times nodes in one job: worth a thread, yet soon done.


def contributions(model: Model, table: Table, threads: int, cover: int = WEIGHT) -> tuple[Array, Array]:
    """The values (rows, input columns, outputs) and the base (outputs,) for a table of input columns.

    Where a column is unknown, a node's children are averaged by the statistic `cover`. XGBoost's is HESSIAN.
    """
    if model.combiner == "median":
        raise ValueError("AdaBoostRegressor predicts a weighted median, not a sum of trees, so it has no SHAP values")
    paths = Paths(model.trees, cover, len(model.base))
    scale = 1 / model.trees.n_rounds if model.combiner == "mean" else 1.0
    explainer, features = Explainer(paths, model.feature_sources, scale), model.features(table)
    values = np.zeros((table.n_rows, len(model.schema.columns), len(model.base)))
    blocks, visits = -(-table.n_rows // ROWS), len(model.trees.nodes)
    longest = max(1, LEAST_VISITS // visits, min(MOST_VISITS // visits, -(-blocks // threads)))
    rows = [(start * ROWS, min(stop * ROWS, table.n_rows)) for start, stop in spans(blocks, longest, threads)]
    map_in_threads(lambda span: explainer.add(features, span, values), rows, threads)
    return values, (model.base + paths.expected) * scale


def shap_values(model: Any, X: Any) -> tuple[Array, Any]:
    """Exact path-dependent TreeSHAP: `(values, base)`, where `base + values.sum(axis=1)` is the raw score.

    `values` is (rows, columns) and `base` a number; with several outputs they are (rows, columns, outputs) and
    (outputs,). The raw score is the prediction before the link and any offset: log-odds for a boosted classifier,
    the vote margin for AdaBoost, and class shares for a forest.
    """
    estimator = own_estimator(model)
    values, base = contributions(estimator._model, estimator._read(X), estimator._threads)
    return (values[:, :, 0], base[0]) if len(base) == 1 else (values, base)
