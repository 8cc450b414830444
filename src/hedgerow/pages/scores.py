"""How good the predictions are: scores beside a constant's, and the numbers behind the report's diagnostic charts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import metrics

from hedgerow.pages.axes import extent
from hedgerow.pages.page import rounded
from hedgerow.pages.subject import Subject
from hedgerow.pages.wording import number, percent
from hedgerow.runtime.views import Array

DRAWN_ROWS, ROC_POINTS, MOST_CLASSES, LEAST_CHANCE = 1_500, 200, 12, 1e-15
Score = tuple[str, Callable[[Array], float], Array, Callable[[float], str]]
"""A name, the score of some predictions, the constant predictions to compare with, and how to write the result."""


def _class_scores(subject: Subject) -> list[Score]:
    y, counts = subject.y, np.bincount(subject.y, minlength=len(subject.classes))
    present, constant = np.flatnonzero(counts), np.broadcast_to(counts / len(y), subject.predicted.shape)

    def balanced(chances: Array) -> float:
        return float(np.mean(np.bincount(y, chances.argmax(axis=1) == y)[present] / counts[present]))

    def log_loss(chances: Array) -> float:
        return float(-np.log(chances[np.arange(len(y)), y].clip(LEAST_CHANCE)).mean())

    def area(chances: Array) -> float:
        return float(np.mean([metrics.roc_auc_score(y == k, chances[:, k]) for k in present[len(counts) == 2 :]]))

    scores: list[Score] = [
        ("Accuracy", lambda chances: 1 - subject.error(chances), constant, percent),
        ("Balanced accuracy", balanced, constant, percent),
        ("Log loss", log_loss, constant, number),
    ]
    return [*scores, ("Area under the ROC curve", area, constant, number)] if len(present) > 1 else scores


def _number_scores(subject: Subject) -> list[Score]:
    y = subject.y
    mean, median = (np.full(subject.predicted.shape, centre) for centre in (y.mean(), np.median(y)))
    scores: list[Score] = [
        ("Root mean squared error", subject.error, mean, number),
        ("Mean absolute error", lambda guess: float(np.abs(subject.residuals(guess)).mean()), median, number),
    ]
    if spread := subject.error(mean):
        scores.append(("R²", lambda guess: 1 - (subject.error(guess) / spread) ** 2, mean, number))
    return scores


def scores(subject: Subject) -> list[dict[str, str]]:
    return [
        {"name": name, "model": write(score(subject.predicted)), "constant": write(score(constant))}
        for name, score, constant, write in (_class_scores if subject.classes else _number_scores)(subject)
    ]


def _by_decile(expected: Array, actual: Array) -> list[dict[str, float]]:
    shuffled = np.random.default_rng(0).permutation(len(actual))  # Ties must not follow the order of the file.
    groups = np.array_split(shuffled[np.argsort(expected[shuffled], kind="stable")], min(10, len(actual)))
    return [
        {"decile": at, "expected": float(expected[rows].mean()), "actual": float(actual[rows].mean())}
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
            "predicted": rounded(predicted[drawn, 0]),
            "domain": extent(np.concatenate([y, predicted[:, 0]])),
            "residuals": {"counts": counts, "edges": edges},
            "deciles": _by_decile(predicted[:, 0], y),
        }
    two = len(subject.classes) == 2
    return {
        "roc": [_roc(subject, k) for k in subject.series if 0 < np.count_nonzero(y == k) < len(y)],
        "deciles": _by_decile(predicted[:, 1], y) if two else _by_decile(predicted.max(1), predicted.argmax(1) == y),
        "confusion": _confusion(subject),
    }
