"""The report: how good a model is on some rows, what it relies on, and where it fails."""

from typing import Any

import numpy as np

from hedgerow.explain.shap import contributions
from hedgerow.pages.axes import Axis
from hedgerow.pages.learning import measured_errors, recorded_losses, thinned
from hedgerow.pages.page import Page, render, rounded
from hedgerow.pages.scores import diagnostics, scores
from hedgerow.pages.subject import Subject
from hedgerow.pages.wording import column_name, counted, number, percent, value_text
from hedgerow.table.schema import DESCRIPTIONS

SAMPLED_ROWS, LEARNING_POINTS, RANKED_COLUMNS, LISTED_COLUMNS = 10_000, 60, 15, 200
EFFECT_COLUMNS, EFFECT_CELLS, EFFECT_ROWS, RUG_ROWS = 6, 60, 200, 300
WORST_ROWS, REASONS = 10, 3


def report(model: Any, X: Any, y: Any) -> Page:
    """A page that judges a fitted model on the rows `X` with targets `y`, which it had best not have seen."""
    return render("report", findings=findings(model, X, y))


def findings(estimator: Any, X: Any, y: Any) -> dict[str, Any]:
    subject = Subject.read(estimator, X, y)
    sample, columns = subject.take(subject.sample(SAMPLED_ROWS)), subject.model.schema.columns
    rounds = thinned(subject.model.trees.n_rounds, LEARNING_POINTS)
    errors = [sample.error(sample.predict(raw)) for raw in sample.stages.raw(sample.table, rounds)]
    used = [column for column in subject.ranking if subject.importances[column] > 0]
    return {
        "about": subject.describe(),
        "scores": scores(subject),
        "worst": _worst_rows(subject),
        "reasons_scale": _reasons_scale(subject),
        "columns": [_reading(subject, column) for column in sorted(subject.ranking[:LISTED_COLUMNS])],
        "n_columns": len(columns),
        "charts": {
            "target": subject.target,
            "classes": subject.classes,
            "series": sample.series,
            "losses": recorded_losses(subject),
            "errors": measured_errors(sample, rounds, errors),
            "importances": [(column_name(columns[at]), subject.importances[at]) for at in used[:RANKED_COLUMNS]],
            "effects": [_effect(sample, column) for column in used[:EFFECT_COLUMNS]],
            **diagnostics(subject),
        },
    }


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


def _worst_rows(subject: Subject) -> list[dict[str, Any]]:
    misses = np.abs(subject.residuals(subject.predicted))
    worst, columns, found = (
        subject.take(np.argsort(-misses, kind="stable")[:WORST_ROWS]),
        subject.model.schema.columns,
        [],
    )
    values = contributions(worst.model, worst.table, 1)[0] if _reasons_scale(subject) else None
    for at, (actual, predicted) in enumerate(zip(worst.y, worst.predicted, strict=True)):
        winner, classes = int(predicted.argmax()), subject.classes
        pushes = np.empty(0) if values is None else values[at, :, winner if len(classes) > 2 else 0]
        pushes = -pushes if len(classes) == 2 and not winner else pushes
        reasons = [
            {
                "column": column_name(columns[column]),
                "value": value_text(columns[column], worst.table.column(column)[at]),
                "push": pushes[column],
            }
            for column in np.argsort(-np.abs(pushes), kind="stable")[:REASONS]
            if pushes[column]
        ]
        answers = (
            {"actual": classes[actual], "predicted": f"{classes[winner]} ({percent(predicted[winner])})"}
            if classes
            else {"actual": number(actual), "predicted": number(predicted[0])}
        )
        found.append({"row": int(worst.rows[at]), "reasons": reasons, **answers})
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
