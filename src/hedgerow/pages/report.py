"""The report: how good a model is on some rows, what it relies on, and where it fails."""

from typing import Any

import numpy as np

from hedgerow.estimators.ranking import GradientBoostingRanker
from hedgerow.explain.shap import contributions
from hedgerow.pages.axes import Axis
from hedgerow.pages.learning import measured_errors, recorded_losses, thinned
from hedgerow.pages.page import Page, render, rounded
from hedgerow.pages.scores import diagnostics, ordering_scores, scores
from hedgerow.pages.subject import Subject
from hedgerow.pages.wording import column_name, counted, number, percent, value_text
from hedgerow.runtime.views import Array
from hedgerow.table.schema import DESCRIPTIONS

SAMPLED_ROWS, LEARNING_POINTS, RANKED_COLUMNS, LISTED_COLUMNS = 10_000, 60, 15, 200
EFFECT_COLUMNS, EFFECT_CELLS, EFFECT_ROWS, RUG_ROWS = 6, 60, 200, 300
WORST_ROWS, REASONS = 10, 3


def report(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    offset: Any = None,
    groups: Any = None,
    output: int | None = None,
) -> Page:
    """A page that judges a fitted model on the rows `X` with targets `y`, which it had best not have seen.

    `sample_weight` is how much each row counts. `offset` is as for `predict`, and `groups` holds a ranker's query ids.
    `output` is the position of the target, label or quantile to judge, if there are several.
    """
    subject = Subject.read(model, X, y, offset, output, sample_weight)
    if isinstance(subject.estimator, GradientBoostingRanker) != (groups is not None):
        raise ValueError("groups, the query id of each row, is needed for a ranker and has no effect on other models")
    if groups is not None and sample_weight is not None:
        raise ValueError("a ranker's report takes no sample_weight, as every query counts the same")
    cards = ordering_scores(subject, X, y, groups) if subject.only_orders else None
    return render("report", findings=findings(subject, cards))


def findings(subject: Subject, cards: list[dict[str, str]] | None = None) -> dict[str, Any]:
    """All that the page shows. A model that only orders rows brings its own score `cards`."""
    subject = subject if subject.weight.all() else subject.take(np.flatnonzero(subject.weight))
    sample, columns = subject.take(subject.sample(SAMPLED_ROWS)), subject.model.schema.columns
    used = [column for column in subject.ranking if subject.importances[column] > 0]
    return {
        "about": subject.describe() + (" Each row counts by its weight." if np.ptp(subject.weight) else ""),
        "recipe": subject.model.notes.get("recipe"),
        "scores": cards or scores(subject),
        "worst": [] if subject.only_orders else _worst_rows(subject),
        "reasons_scale": _reasons_scale(subject),
        "columns": [_reading(subject, column) for column in sorted(subject.ranking[:LISTED_COLUMNS])],
        "n_columns": len(columns),
        "charts": {
            "target": subject.target,
            "classes": subject.classes,
            "series": sample.series,
            "losses": recorded_losses(subject),
            "level": subject.level,
            "importances": [(column_name(columns[at]), subject.importances[at]) for at in used[:RANKED_COLUMNS]],
            "effects": [_effect(sample, column) for column in used[:EFFECT_COLUMNS]],
            **({} if subject.only_orders else {"errors": _errors(sample), **diagnostics(subject)}),
        },
    }


def _errors(sample: Subject) -> dict[str, Any]:
    rounds = thinned(sample.model.trees.n_rounds, LEARNING_POINTS)
    errors = [sample.error(sample.predict(raw)) for raw in sample.stages.raw(sample.table, rounds)]
    return measured_errors(sample, rounds, errors)


def _effect(sample: Subject, column: int) -> dict[str, Any]:
    axis = Axis(sample, column)
    (curve,) = sample.dependence({column: axis.grid(EFFECT_CELLS)}, [sample.model.trees.n_rounds], EFFECT_ROWS)
    return {"axis": axis.for_chart(sample.take(sample.sample(RUG_ROWS))), "curves": rounded(curve.T[sample.series])}


def _reasons_scale(subject: Subject) -> str | None:
    """What the SHAP values of the worst rows are added to; None where there are none."""
    if subject.model.combiner == "median":
        return None
    if not subject.classes:
        return "the logarithm of the prediction" if subject.model.link == "log" else "the prediction"
    score = {"share": "chance of", "say": "vote for"}.get(subject.model.link, "log-odds of")
    return f"the {score} the predicted class"


def _pushes(worst: Subject) -> Array:
    """(rows, columns): the SHAP values of the number shown, or of each row's predicted class."""
    values, base = contributions(worst.model, worst.table, 1)
    outputs, winners = np.full(len(values), worst.output or 0), worst.predicted.argmax(axis=1)
    if worst.level is not None:  # The quantiles are the raw scores in order.
        outputs = np.argsort(base + values.sum(axis=1), axis=1)[:, worst.output or 0]
    pushes = values[np.arange(len(values)), :, winners if len(worst.classes) > 2 else outputs]
    return np.asarray(pushes * (2 * winners[:, None] - 1) if len(worst.classes) == 2 else pushes)


def _worst_rows(subject: Subject) -> list[dict[str, Any]]:
    misses = np.abs(subject.residuals(subject.predicted))
    worst, columns = subject.take(np.argsort(-misses, kind="stable")[:WORST_ROWS]), subject.model.schema.columns
    pushes, found = _pushes(worst) if _reasons_scale(subject) else np.empty((len(worst.y), 0)), []
    for at, (actual, predicted) in enumerate(zip(worst.y, worst.predicted, strict=True)):
        reasons = [
            (column_name(columns[column]), value_text(columns[column], worst.table.column(column)[at]), push)
            for column in np.argsort(-np.abs(pushes[at]), kind="stable")[:REASONS]
            if (push := pushes[at, column])
        ]
        if classes := subject.classes:
            answers = classes[actual], f"{classes[predicted.argmax()]} ({percent(predicted.max())})"
        else:
            answers = number(actual), number(predicted[-1])
        found.append({"row": worst.rows[at], "actual": answers[0], "predicted": answers[1], "reasons": reasons})
    return found


def _reading(subject: Subject, index: int) -> dict[str, Any]:
    column, values = subject.model.schema.columns[index], subject.table.column(index)
    present, holds = values[~np.isnan(values)], ""
    if column.kind == "category":
        counts = np.bincount(present.astype(np.intp))
        commonest = [value_text(column, level) for level in np.argsort(-counts, kind="stable")[:3] if counts[level]]
        holds = counted(len(column.levels), "level") + (f", mostly {', '.join(commonest)}" if commonest else "")
    elif len(present):
        holds = f"{value_text(column, present.min())} to {value_text(column, present.max())}"
    return {
        "name": column_name(column),
        "kind": DESCRIPTIONS[column.kind],
        "holds": holds,
        "missing": 1 - len(present) / len(values),
        "importance": subject.importances[index],
    }
