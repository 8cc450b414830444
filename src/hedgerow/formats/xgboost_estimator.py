"""An XGBoost model as one of hedgerow's own estimators."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow.estimators.base import TreeEnsemble
from hedgerow.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from hedgerow.estimators.ranking import GradientBoostingRanker
from hedgerow.formats.xgboost_file import read_learner
from hedgerow.formats.xgboost_learner import Features, Learner
from hedgerow.methods.booster import CURVES
from hedgerow.model.plain import check_model
from hedgerow.table.columns import plain_level
from hedgerow.table.schema import Schema

LOGISTIC = ("classifier", "logit")
LOSSES = {
    "reg:squarederror": "squared_error",
    "reg:absoluteerror": "absolute_error",
    "reg:quantileerror": "quantile",
    "reg:gamma": "gamma",
    "reg:tweedie": "tweedie",
    "count:poisson": "poisson",
}


def own_estimator(model: Any) -> TreeEnsemble:
    """One of hedgerow's estimators as it is, or a model of `hedgerow.xgboost` converted to one."""
    estimator = model.to_hedgerow() if hasattr(model, "to_hedgerow") else model
    if not isinstance(estimator, TreeEnsemble):
        raise TypeError(f"model must be a fitted model of hedgerow or hedgerow.xgboost, not {type(model).__name__}")
    return estimator


def _schema(features: Features) -> Schema:
    # XGBoost turns the column numbers of a frame into text, and those are positions rather than names.
    numbered = features.names == [str(index) for index in range(len(features.level_counts))]
    names = None if numbered else features.names
    labels = {index: tuple(map(plain_level, each)) for index, each in features.labels.items()}
    columns = (
        replace(column, name=names[index] if names else index, levels=labels.get(index, column.levels))
        for index, column in enumerate(features.schema.columns)
    )
    return Schema(tuple(columns), named=names is not None, absent_is_missing=True)


def _quantiles(learner: Learner) -> list[float]:
    """A file has them as text, in either kind of brackets."""
    levels = [float(level) for level in learner.parameters["quantile_alpha"].strip("[(,)]").split(",")]
    if len(levels) != len(learner.base_score):
        raise ValueError("it is damaged (quantile_alpha does not have one level for each output)")
    return sorted(levels)


def estimator_from(content: bytes) -> Any:
    """Like XGBoost's own estimators, it ends at the best round if the fit stopped early."""
    learner, attributes = read_learner(content)
    model = learner.model(0, int(attributes.get("best_iteration", len(learner.rounds))) + 1)
    saved_as = json.loads(attributes.get("scikit_learn", "{}")).get("_estimator_type")
    task, outputs, rounds = learner.objective.partition(":")[0], len(model.base), model.trees.n_rounds
    notes = {"loss": LOSSES.get(learner.objective, learner.objective), "offset": False}
    notes |= {"recipe": f"Read from an XGBoost model with the objective {learner.objective}."}
    if "tweedie_variance_power" in learner.parameters:
        notes["tweedie_power"] = float(learner.parameters["tweedie_variance_power"])
    estimator: Any = (GradientBoostingRanker if task == "rank" else GradientBoostingRegressor)(n_estimators=rounds)
    if task == "multi" or (task == "binary" and saved_as != "regressor") or (saved_as, model.link) == LOGISTIC:
        estimator, notes["loss"] = GradientBoostingClassifier(n_estimators=rounds), "log_loss"
        link = "softmax" if task == "multi" else "logit" if outputs == 1 else "logits"
        model = replace(model, link=link, classes=np.arange(outputs if task == "multi" else 2))
    if learner.link == "ordered":
        estimator.set_params(loss="quantile", quantile=_quantiles(learner))
    curves = {name: np.empty(0) for name in CURVES}
    estimator.model_ = replace(model, schema=_schema(learner.features), extras=curves, notes=notes)
    check_model(estimator.model_)
    return estimator
