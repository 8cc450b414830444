"""Correct a model's overall level or confidence by its held-out predictions."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from hedgerow.losses.base import Loss
from hedgerow.methods.recipe.pull import best_shift
from hedgerow.model.model import Model
from hedgerow.runtime.views import Array
from hedgerow.table.dataset import Dataset

TEMPERATURE_ROWS = 10_000


def calibrated(model: Model, loss: Loss, held: Dataset, raw: Array) -> tuple[Model, Array]:
    """The model and its held-out raw scores, both corrected."""
    if loss.name == "quantile":  # Leaves fit their own rows' tails, which pulls the outer quantiles inwards.
        shift = best_shift(loss, held, raw)
    elif loss.name in ("tweedie", "poisson", "gamma"):  # A mean on the log scale makes totals too low.
        seen, expected = (np.average(each, axis=0, weights=held.weight) for each in (held.target.T, np.exp(raw)))
        shift = np.log(np.clip(seen / expected, 0.8, 1.25))
    elif model.link == "softmax" and loss.name == "log_loss" and held.offset is None:
        factor = _confidence(held, raw)
        model.trees.values *= factor
        return replace(model, base=model.base * factor), raw * factor
    else:
        return model, raw
    return replace(model, base=model.base + shift), raw + shift


def _confidence(held: Dataset, raw: Array) -> float:
    rows = np.arange(0, len(raw), len(raw) // TEMPERATURE_ROWS + 1)
    raw, weight = raw[rows], None if held.weight is None else held.weight[rows]
    right = raw[np.arange(len(rows)), held.target[0, rows].astype(np.intp)]

    def log_loss(factor: float) -> float:
        return float(np.average(logsumexp(raw * factor, axis=1) - right * factor, weights=weight))

    return float(minimize_scalar(log_loss, bounds=(0.8, 1.3), options={"xatol": 0.01}).x)
