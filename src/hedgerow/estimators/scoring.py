"""Turn the `scoring` parameter into a function from raw scores to a number for which higher is better."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from hedgerow.estimators.tasks import flat_if_single, labels_from, probabilities_from
from hedgerow.model.model import INVERSE_LINKS
from hedgerow.runtime.views import Array
from hedgerow.table.dataset import Dataset


class _StandIn(BaseEstimator):
    """Answers a scorer from the raw scores that the fit already has, whatever rows it is asked about."""

    def __init__(self, raw: Array, link: str, classes: Array | None) -> None:
        self.raw, self.link, self.classes = raw, link, classes
        self.classes_ = np.arange(raw.shape[1]) if link == "logits" else classes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes is None else "classifier"
        return tags

    def predict(self, X: Any) -> Array:
        response = INVERSE_LINKS[self.link](self.raw)
        return flat_if_single(response) if self.classes is None else labels_from(response, self.link, self.classes)

    def predict_proba(self, X: Any) -> Array:
        return probabilities_from(INVERSE_LINKS[self.link](self.raw))

    def decision_function(self, X: Any) -> Array:
        return flat_if_single(self.raw)


def binary_auc(positive: Array, raw: Array, weight: Array | None) -> float:
    """scikit-learn's takes longer than a round of boosting."""
    order = np.argsort(raw)
    ties = np.flatnonzero(np.diff(raw[order], prepend=-np.inf))
    weights = np.ones(len(raw)) if weight is None else weight[order]
    ups = np.add.reduceat(positive[order] * weights, ties)
    downs = np.add.reduceat(weights, ties) - ups
    if not ups.any() or not downs.any():
        raise ValueError('scoring="roc_auc" needs both classes among the validation rows')
    return float((ups * (downs.cumsum() - downs / 2)).sum() / ups.sum() / downs.sum())


def make_judge(scoring: Any, link: str, classes: Array | None, data: Dataset) -> Callable[[Array], float]:
    """`scoring` is a scikit-learn scorer or its name, or a metric of the targets and the predictions."""
    if scoring == "roc_auc" and link == "logit":
        return lambda raw: binary_auc(data.target[0], raw[:, 0], data.weight)
    y = flat_if_single(data.target.T if classes is None else classes[data.target.T.astype(np.intp)])
    weights = {} if data.weight is None else {"sample_weight": data.weight}
    if isinstance(scoring, str):
        from sklearn.metrics import get_scorer, get_scorer_names

        if scoring not in get_scorer_names():
            raise ValueError(f"scoring={scoring!r} is not one of sklearn.metrics.get_scorer_names()")
        scoring = get_scorer(scoring)
    parameters = inspect.signature(scoring).parameters.values()
    if not any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in parameters):
        weights = {}
    if sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters) == 3:
        rows = np.empty((len(y), 0))
        return lambda raw: float(scoring(_StandIn(raw, link, classes), rows, y, **weights))
    # A metric does not say which way is better, so compare nearly perfect predictions with shuffled ones.
    perfect = data.target.T if classes is None else _near_certainty(data.target, link, len(classes))
    shuffled = np.random.default_rng(0).permutation(perfect)
    best, chance = (scoring(y, flat_if_single(guess), **weights) for guess in (perfect, shuffled))
    sign = -1.0 if best < chance else 1.0
    return lambda raw: sign * float(scoring(y, flat_if_single(INVERSE_LINKS[link](raw)), **weights))


def _near_certainty(target: Array, link: str, n_classes: int) -> Array:
    if link == "softmax":
        return np.where(np.arange(n_classes) == target.T, 0.99, 0.01 / (n_classes - 1))
    return np.where(target.T == 1, 0.99, 0.01)
