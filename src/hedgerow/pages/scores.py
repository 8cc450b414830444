"""How good the predictions are: scores beside a constant's, and the numbers behind the report's diagnostic charts."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics

from hedgerow.pages import measures
from hedgerow.pages.axes import extent
from hedgerow.pages.measures import Measure
from hedgerow.pages.page import rounded
from hedgerow.pages.subject import Subject
from hedgerow.pages.wording import number, percent
from hedgerow.runtime.views import Array

DRAWN_ROWS, ROC_POINTS, MOST_CLASSES, LEAST_CHANCE = 1_500, 200, 12, 1e-15


def _card(name: str, results: Iterable[str], rival: str) -> dict[str, str]:
    return dict(zip(("model", "constant"), results, strict=True), name=name[0].upper() + name[1:], rival=rival)


def _class_measures(subject: Subject) -> list[tuple[Measure, Array]]:
    """Each measure, with the constant predictions to compare with."""
    counts = np.bincount(subject.y, minlength=len(subject.classes))
    present, constant = np.flatnonzero(counts), np.broadcast_to(counts / counts.sum(), subject.predicted.shape)

    def balanced(y: Array, chances: Array) -> float:
        return float(np.mean(np.bincount(y, chances.argmax(axis=1) == y)[present] / counts[present]))

    def area(y: Array, chances: Array) -> float:
        return float(np.mean([metrics.roc_auc_score(y == k, chances[:, k]) for k in present[len(counts) == 2 :]]))

    found = [
        Measure("accuracy", lambda y, chances: 1 - measures.SHARE_WRONG.of(y, chances), percent),
        Measure("balanced accuracy", balanced, percent),
        Measure("log loss", lambda y, chances: -np.log(chances[np.arange(len(y)), y].clip(LEAST_CHANCE)).mean()),
        *([Measure("area under the ROC curve", area)] if len(present) > 1 else []),
    ]
    return [(measure, constant) for measure in found]


def _number_measures(subject: Subject) -> list[tuple[Measure, Array]]:
    """With an offset, the constant is added to it on the scale of the link, as a model without trees would."""
    y, logarithmic = subject.y, subject.model.link == "log"
    bare = subject.predict(np.zeros((len(y), len(subject.model.base))))[:, -1]
    left = y / bare if logarithmic else y - bare

    def constant(centre: Any) -> Array:
        return np.asarray(bare * centre if logarithmic else bare + centre)[:, None]

    if subject.level is not None:
        quantile = constant(np.quantile(left, subject.level, method="inverted_cdf"))
        return [(subject.measure, quantile), (measures.BELOW, quantile)]
    mean = constant(np.average(left, weights=bare**2 if logarithmic else None))
    median = constant(np.quantile(left, 0.5, weights=bare if logarithmic else None, method="inverted_cdf"))
    found = [
        (measures.SQUARED, mean),
        (measures.ABSOLUTE, median),
        *([(measures.R_SQUARED, mean)] if np.ptp(y) else []),
    ]
    if subject.measure is measures.SQUARED or not y.any():
        return found
    rate = constant(np.average(left, weights=bare ** (2 - measures.variance_power(subject.model.notes))))
    return [(subject.measure, rate), (measures.TOTAL, rate), *found]


def scores(subject: Subject) -> list[dict[str, str]]:
    return [
        _card(name, (write(measure(subject.y, each)) for each in (subject.predicted, constant)), "best constant")
        for (name, measure, write), constant in (_class_measures if subject.classes else _number_measures)(subject)
    ]


def ordering_scores(subject: Subject, X: Any, y: Any, groups: Any) -> list[dict[str, str]]:
    """A ranker's or a survival model's own score. An offset that swamps the predictions gives a random order."""
    name, arguments = ("concordance", ()) if groups is None else ("NDCG@10", (groups,))
    noise = np.random.default_rng(0).normal(0, 1e6 * (np.ptp(subject.predicted) + 1), len(subject.y))
    results = (subject.estimator.score(X, y, *arguments, offset=each) for each in (subject.offset, noise))
    return [_card(name, map(number, results), "random order")]


def _by_decile(expected: Array, actual: Array, level: float | None = None) -> list[dict[str, float]]:
    """The mean expected value in each tenth of the rows, and the actual mean or else quantile."""
    centre: Any = np.mean if level is None else partial(np.quantile, q=level)
    shuffled = np.random.default_rng(0).permutation(len(actual))  # Ties must not follow the order of the file.
    groups = np.array_split(shuffled[np.argsort(expected[shuffled], kind="stable")], min(10, len(actual)))
    return [
        {"decile": at, "expected": float(expected[rows].mean()), "actual": float(centre(actual[rows]))}
        for at, rows in enumerate(groups, 1)
    ]


def _roc(subject: Subject, k: int) -> dict[str, Any]:
    false, true, _ = metrics.roc_curve(subject.y == k, subject.predicted[:, k])
    kept = np.unique(np.searchsorted(false + true, np.linspace(0, 2, ROC_POINTS)))
    return {"class": k, "points": rounded(np.column_stack([false, true])[kept], 4)}


def _confusion(subject: Subject) -> dict[str, Any]:
    """With many classes, those with the most mistakes keep their own row and column."""
    counts = metrics.confusion_matrix(subject.y, subject.predicted.argmax(axis=1), labels=range(len(subject.classes)))
    mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES])
    return {"classes": shown, "counts": counts[np.ix_(shown, shown)], "totals": counts.sum(axis=1)[shown]}


def diagnostics(subject: Subject) -> dict[str, Any]:
    y, predicted = subject.y, subject.predicted
    if not subject.classes:
        drawn, residuals = subject.sample(DRAWN_ROWS), subject.residuals(predicted)
        counts, edges = np.histogram(residuals, np.linspace(*extent(residuals), 41))  # type: ignore[call-overload]
        return {
            "y": rounded(y[drawn]),
            "predicted": rounded(predicted[drawn, -1]),
            "domain": extent(np.concatenate([y, predicted[:, -1]])),
            "residuals": {"counts": counts, "edges": edges},
            "deciles": _by_decile(predicted[:, -1], y, subject.level),
        }
    two = len(subject.classes) == 2
    return {
        "roc": [_roc(subject, k) for k in subject.series if 0 < np.count_nonzero(y == k) < len(y)],
        "deciles": _by_decile(predicted[:, 1], y) if two else _by_decile(predicted.max(1), predicted.argmax(1) == y),
        "confusion": _confusion(subject),
    }
