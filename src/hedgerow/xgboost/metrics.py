"""XGBoost's evaluation metrics, by name."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gammaln

from hedgerow.runtime.views import Array
from hedgerow.xgboost.matrix import DMatrix

Metric = Callable[[Array, DMatrix], float]  # The predictions are (rows, outputs).
TINY = 1e-16


def _log(values: Array) -> Array:
    return np.asarray(np.log(np.maximum(values, TINY)))


def _pinball(y: Array, p: Array, levels: Any) -> Array:
    return np.asarray((y - p) * (np.array(levels) - (y < p)))


def _gamma_deviance(y: Array, p: Array, _: Any) -> Array:
    ratio = (y + 1e-6) / (p + 1e-6)
    return np.asarray(2 * (ratio - np.log(ratio) - 1))


# Each takes labels, predictions and one setting, and gives a loss for every row.
BY_ROW: dict[str, Callable[[Array, Array, Any], Array]] = {
    "rmse": lambda y, p, _: (p - y) ** 2,
    "rmsle": lambda y, p, _: (np.log1p(p) - np.log1p(y)) ** 2,
    "mae": lambda y, p, _: np.abs(p - y),
    "mape": lambda y, p, _: np.abs((p - y) / y),
    "mphe": lambda y, p, slope: slope**2 * (np.hypot(1, (p - y) / slope) - 1),
    "quantile": _pinball,
    "logloss": lambda y, p, _: -y * _log(p) - (1 - y) * _log(1 - p),
    "error": lambda y, p, threshold: np.where(p > threshold, 1 - y, y),
    "mlogloss": lambda y, p, _: -_log(np.take_along_axis(p, y.astype(np.intp), 1)),
    "merror": lambda y, p, _: p.argmax(axis=1, keepdims=True) != y,
    "poisson-nloglik": lambda y, p, _: gammaln(y + 1) + p - y * _log(p),
    "gamma-nloglik": lambda y, p, _: y / p + _log(p),
    "gamma-deviance": _gamma_deviance,
    "tweedie-nloglik": lambda y, p, power: p ** (2 - power) / (2 - power) - y * p ** (1 - power) / (1 - power),
}
SETTINGS = {"mphe": "huber_slope", "quantile": "quantile_alpha"}


def _by_row(name: str, setting: Any) -> Metric:
    def measure(predicted: Array, data: DMatrix) -> float:
        label, of_classes = data.targets.T, name in ("mlogloss", "merror")
        if of_classes and not 0 <= label.min() <= label.max() < predicted.shape[1]:
            raise ValueError(f"{name} needs a multi: objective, and labels from 0 to num_class - 1")
        if not of_classes and name != "quantile" and label.shape != predicted.shape:
            raise ValueError(f"{name} needs one prediction for each label; for classes use mlogloss or merror")
        with np.errstate(all="ignore"):
            mean = np.average(BY_ROW[name](label, predicted, setting), axis=0, weights=data.row_weights).mean()
        return float(np.sqrt(mean) if name in ("rmse", "rmsle") else mean)

    return measure


def _area(name: str, positive: Array, score: Array, weight: Array) -> float:
    """Under the ROC or the precision-recall curve, both interpolated between thresholds."""
    order = np.argsort(-score)
    ends = np.append(np.diff(score[order]) != 0, True)
    hits, misses = (np.append(0, (part * weight)[order].cumsum()[ends]) for part in (positive, 1 - positive))
    if not hits[-1] or not misses[-1]:
        return np.nan
    if name == "auc":
        return float(np.trapezoid(hits, misses) / hits[-1] / misses[-1])
    taken, gained = hits + misses, np.diff(hits)
    slope = gained / np.maximum(np.diff(taken), TINY)
    bend = (hits[:-1] - slope * taken[:-1]) * (_log(taken[1:]) - _log(taken[:-1]))
    return float((slope * (gained + bend)).sum() / hits[-1])


def _under_curve(name: str) -> Metric:
    def measure(predicted: Array, data: DMatrix) -> float:
        if data.group_starts is not None:
            raise ValueError(f"{name} is not supported for queries; use ndcg, map or pre")
        weight = np.ones(len(predicted)) if data.row_weights is None else data.row_weights
        positives, shares = data.targets, None
        if len(positives) < predicted.shape[1]:
            positives = (positives == np.arange(predicted.shape[1])[:, None]).astype(np.float64)
            shares = positives @ weight if name == "auc" else None
        areas = [_area(name, positive, score, weight) for positive, score in zip(positives, predicted.T, strict=True)]
        return float(np.average(areas, weights=shares))

    return measure


def _by_query(name: str, top: float, if_empty: float, exponential: bool) -> Metric:
    def measure(predicted: Array, data: DMatrix) -> float:
        label, queries = data.targets[0], data.queries
        starts = np.flatnonzero(np.diff(queries, prepend=-1))
        ranks = np.arange(len(label)) - starts[queries] + 1
        ranked = label[np.lexsort((-predicted[:, 0].astype(np.float32), queries))]

        def top_sum(values: Array) -> Array:
            return np.add.reduceat(values * (ranks <= top), starts)

        if name == "ndcg":
            ideal = label[np.lexsort((-label, queries))]
            got, best = (top_sum((2**y - 1 if exponential else y) / np.log2(ranks + 1)) for y in (ranked, ideal))
        elif not np.isin(label, (0, 1)).all():
            raise ValueError(f"{name} needs labels 0 or 1")
        elif name == "map":
            hits = ranked.cumsum() - (ranked.cumsum() - ranked)[starts][queries]
            got, best = top_sum(ranked * hits / ranks), np.minimum(np.add.reduceat(ranked, starts), top)
        else:
            got, best = top_sum(ranked), top_sum(np.ones(len(label)))
        scores = np.divide(got, best, out=np.full(len(starts), if_empty), where=best > 0)
        return float(np.average(scores, weights=None if data.row_weights is None else data.row_weights[starts]))

    return measure


def metric_named(full_name: str, chosen: dict[str, Any]) -> Metric:
    if ranking := re.fullmatch(r"(ndcg|map|pre)(?:@(\d+))?(-?)", full_name):
        name, top, minus = ranking.groups()
        return _by_query(
            name, float(top or (32 if name == "pre" else "inf")), float(not minus), chosen["ndcg_exp_gain"]
        )
    if full_name in ("auc", "aucpr"):
        return _under_curve(full_name)
    if with_number := re.fullmatch(r"(error|tweedie-nloglik)@(\d*\.?\d+)", full_name):
        return _by_row(with_number[1], float(with_number[2]))
    if full_name not in BY_ROW or full_name == "tweedie-nloglik":
        known = ", ".join([*BY_ROW, "auc", "aucpr", "ndcg", "map", "pre"]).replace(
            "tweedie-nloglik", "tweedie-nloglik@p"
        )
        raise ValueError(f"the eval_metric {full_name!r} is not supported; choose from {known}")
    setting = chosen[SETTINGS[full_name]] if full_name in SETTINGS else 0.5
    if setting is None:
        raise ValueError(f"the eval_metric {full_name!r} needs {SETTINGS[full_name]}")
    return _by_row(full_name, setting)
