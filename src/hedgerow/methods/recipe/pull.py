"""The pull of the loss on each row, and other small measurements on a fit in the making."""

from copy import copy
from typing import NamedTuple

import numpy as np

from hedgerow.losses.base import Loss
from hedgerow.losses.scores import Scores
from hedgerow.runtime.team import solo
from hedgerow.runtime.views import Array
from hedgerow.table.dataset import Dataset


class Pull(NamedTuple):
    """The weighted derivatives of the loss, each (outputs, rows)."""

    gradient: Array
    hessian: Array

    def of(self, rows: Array) -> "Pull":
        return Pull(self.gradient[:, rows], self.hessian[:, rows])


def _scores(loss: Loss, data: Dataset, raw: Array | None) -> Scores:
    scores = Scores(data.target, data.weight, loss.outputs(data.target), 1)
    scores.raw[:] = 0.0 if raw is None else raw.T
    loss.prepare(scores, data.groups)
    return scores


def best_shift(loss: Loss, data: Dataset, raw: Array) -> Array:
    return copy(loss).start(_scores(loss, data, raw), solo())


def pull_at(loss: Loss, data: Dataset, raw: Array | None = None) -> Pull:
    """At `raw` (rows, outputs), or else at the best constant."""
    order, loss = loss.row_order(data.target, data.groups), copy(loss)
    ordered = data if order is None else data.take(order)
    scores = _scores(loss, ordered, ordered.offset)
    scores.raw += loss.start(scores, solo())[:, None]
    scores.parameters[:] = loss.parameters()
    if raw is not None:
        scores.raw[:] = (raw if order is None else raw[order]).T
    loss.evaluate(scores, solo())
    back, weight = slice(None) if order is None else np.argsort(order), 1.0 if data.weight is None else data.weight
    return Pull(scores.gradient[:, back] * weight, scores.hessian[:, back] * weight)


def tempered(pull: Pull, unbounded: bool) -> Pull:
    """Clip the wildest gradients of a numeric target, so that single rows decide nothing."""
    if not unbounded:
        return pull
    low, high = np.quantile(pull.gradient, [0.001, 0.999], axis=1, keepdims=True)
    return Pull(np.where(low < high, pull.gradient.clip(low, high), pull.gradient), pull.hessian)


def skewness(data: Dataset) -> float:
    """Of a single target that is never negative; otherwise 0."""
    y = data.target[0]
    if len(data.target) > 1 or y.min() < 0 or y.min() == y.max():
        return 0.0
    return float(np.mean(((y - y.mean()) / y.std()) ** 3))
