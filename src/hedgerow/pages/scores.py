"""How good the predictions are: scores beside a constant's, and the numbers behind the report's diagnostic charts."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn import metrics

from hedgerow.pages import measures
from hedgerow.pages.axes import extent
from hedgerow.pages.measures import Measure
from hedgerow.pages.page import rounded
from hedgerow.pages.subject import Subject
from hedgerow.pages.wording import number
from hedgerow.runtime.views import Array

DRAWN_ROWS, ROC_POINTS, MOST_CLASSES = 1_500, 200, 12


def _card(name: str, results: Iterable[str], rival: str) -> dict[str, str]:
    return dict(zip(("model", "constant"), results, strict=True), name=name[0].upper() + name[1:], rival=rival)


def _class_measures(subject: Subject) -> list[tuple[Measure, Array]]:
    """Each measure, with the constant predictions to compare with."""
    totals = np.bincount(subject.y, subject.weight, len(subject.classes))
    constant = np.broadcast_to(totals / totals.sum(), subject.predicted.shape)
    found = [measures.ACCURACY, measures.BALANCED_ACCURACY, measures.LOG_LOSS]
    if np.count_nonzero(totals) > 1:
        found.append(measures.AREA)
    return [(measure, constant) for measure in found]


def _quantile(values: Array, level: float, weight: Array) -> float:
    return float(np.quantile(values, level, weights=weight, method="inverted_cdf"))


def _number_measures(subject: Subject) -> list[tuple[Measure, Array]]:
    """With an offset, the constant is added to it on the scale of the link, as a model without trees would."""
    y, weight, logarithmic = subject.y, subject.weight, subject.model.link == "log"
    bare = subject.predict(np.zeros((len(y), len(subject.model.base))))[:, -1]
    left = y / bare if logarithmic else y - bare

    def constant(centre: Any) -> Array:
        return np.asarray(bare * centre if logarithmic else bare + centre)[:, None]

    if subject.level is not None:
        quantile = constant(_quantile(left, subject.level, weight))
        return [(subject.measure, quantile), (measures.BELOW, quantile)]
    mean = constant(np.average(left, weights=weight * bare**2 if logarithmic else weight))
    median = constant(_quantile(left, 0.5, weight * bare if logarithmic else weight))
    found = [(measures.SQUARED, mean), (measures.ABSOLUTE, median)]
    if np.ptp(y):
        found.append((measures.R_SQUARED, mean))
    if subject.measure is measures.SQUARED or not y.any():
        return found
    rate = constant(np.average(left, weights=weight * bare ** (2 - measures.variance_power(subject.model.notes))))
    return [(subject.measure, rate), (measures.TOTAL, rate), *found]


def scores(subject: Subject) -> list[dict[str, str]]:
    cards = []
    for measure, constant in (_class_measures if subject.classes else _number_measures)(subject):
        results = (measure.of(subject.y, each, subject.weight) for each in (subject.predicted, constant))
        cards.append(_card(measure.name, map(measure.write, results), "best constant"))
    return cards


def ordering_scores(subject: Subject, X: Any, y: Any, groups: Any) -> list[dict[str, str]]:
    """A ranker's or a survival model's own score. An offset that swamps the predictions gives a random order."""
    name, given = (
        ("concordance", {"sample_weight": subject.weight}) if groups is None else ("NDCG@10", {"groups": groups})
    )
    noise = np.random.default_rng(0).normal(0, 1e6 * (np.ptp(subject.predicted) + 1), len(subject.y))
    results = (subject.estimator.score(X, y, **given, offset=each) for each in (subject.offset, noise))
    return [_card(name, map(number, results), "random order")]


def _by_decile(expected: Array, actual: Array, weight: Array, level: float | None = None) -> list[dict[str, float]]:
    """The mean expected value in each tenth of the rows, and the actual mean or else quantile."""

    def mean(values: Array, rows: Array) -> float:
        return float(np.average(values[rows], weights=weight[rows]))

    shuffled = np.random.default_rng(0).permutation(len(actual))  # Ties must not follow the order of the file.
    groups = np.array_split(shuffled[np.argsort(expected[shuffled], kind="stable")], min(10, len(actual)))
    return [
        {
            "decile": at,
            "expected": mean(expected, rows),
            "actual": mean(actual, rows) if level is None else _quantile(actual[rows], level, weight[rows]),
        }
        for at, rows in enumerate(groups, 1)
    ]


def _roc(subject: Subject, k: int) -> dict[str, Any]:
    false, true, _ = metrics.roc_curve(subject.y == k, subject.predicted[:, k], sample_weight=subject.weight)
    kept = np.unique(np.searchsorted(false + true, np.linspace(0, 2, ROC_POINTS)))
    return {"class": k, "points": rounded(np.column_stack([false, true])[kept], 4)}


def _confusion(subject: Subject) -> dict[str, Any]:
    """With many classes, those with the most mistakes keep their own row and column."""
    chosen, classes = subject.predicted.argmax(axis=1), range(len(subject.classes))
    counts = metrics.confusion_matrix(subject.y, chosen, labels=classes, sample_weight=subject.weight).round(1)
    mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES])
    return {"classes": shown, "counts": counts[np.ix_(shown, shown)], "totals": counts.sum(axis=1)[shown]}


def diagnostics(subject: Subject) -> dict[str, Any]:
    y, predicted, weight = subject.y, subject.predicted, subject.weight
    if not subject.classes:
        drawn, residuals = subject.sample(DRAWN_ROWS), subject.residuals(predicted)
        counts, edges = np.histogram(residuals, np.linspace(*extent(residuals), 41), weights=weight)  # type: ignore[call-overload]
        return {
            "y": rounded(y[drawn]),
            "predicted": rounded(predicted[drawn, -1]),
            "domain": extent(np.concatenate([y, predicted[:, -1]])),
            "residuals": {"counts": counts, "edges": edges},
            "deciles": _by_decile(predicted[:, -1], y, weight, subject.level),
        }
    if len(subject.classes) == 2:
        deciles = _by_decile(predicted[:, 1], y, weight)
    else:
        deciles = _by_decile(predicted.max(axis=1), predicted.argmax(axis=1) == y, weight)
    return {
        "roc": [_roc(subject, k) for k in subject.series if 0 < np.count_nonzero(y == k) < len(y)],
        "deciles": deciles,
        "confusion": _confusion(subject),
    }
