"""The step-through page: a fitted model, round by round."""

import itertools
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing, indexable

from hedgerow.pages.axes import Axis, extent
from hedgerow.pages.learning import best_round, measured_errors, recorded_losses, thinned
from hedgerow.pages.narration import narrate
from hedgerow.pages.page import Page, render, rounded
from hedgerow.pages.subject import Subject
from hedgerow.pages.tree_view import TreeView
from hedgerow.pages.wording import column_name, counted, value_text
from hedgerow.runtime.threads import map_in_threads
from hedgerow.runtime.views import Array

# Together these keep any page under 5 MB.
SCORED_ROWS, DRAWN_ROWS, LISTED_ROWS, FRAMES, TREE_NODES = 10_000, 500, 12, 120, 30_000
CURVE_COLUMNS, CURVE_CELLS, EXACT_CELLS = 8, 64, 400
SURFACE_COLUMNS, SURFACE_CELLS, SURFACE_ROWS, SHADES = 4, 7_000, 16, 16


def step_through(model: Any, X: Any, y: Any, *, offset: Any = None, output: int | None = None) -> Page:
    """A page on which to watch a fitted model learn, drawn over the rows `X` and their targets `y`.

    `offset` is as for `predict`. `output` is the position of the target, label or quantile to follow, if there are
    several.
    """
    return render("step_through", steps=steps(model, X, y, offset, output))


def steps(estimator: Any, X: Any, y: Any, offset: Any = None, output: int | None = None) -> dict[str, Any]:
    """All that the page shows. Lists by frame hold one entry for each of `rounds`."""
    whole = Subject.read(estimator, X, y, offset, output)
    if whole.only_orders:
        raise ValueError(f"{type(estimator).__name__} only orders rows, so it has no residuals to watch; use report")
    subject = whole.take(whole.sample(SCORED_ROWS))
    chosen, last = subject.sample(DRAWN_ROWS), subject.model.trees.n_rounds
    drawn, first = subject.take(chosen), 0 if subject.method == "boosting" else 1
    rounds = sorted({first, *thinned(last, FRAMES), min(best_round(subject) or last, last)})
    with_previous = sorted({*rounds, *(count - 1 for count in rounds if count > first)})

    axes = [Axis(subject, column) for column in subject.ranking[:CURVE_COLUMNS]]
    local_means = [axis.local_means(subject, CURVE_CELLS) for axis in axes]
    errors, curves, predicted, residuals, votes = {}, {}, [], [], []
    for count, raw in zip(with_previous, subject.stages.raw(subject.table, with_previous), strict=True):
        answers = subject.predict(raw)
        errors[count] = subject.error(answers)
        curves[count] = [means(answers[:, subject.series]).T for means in local_means]
        if count in rounds:
            predicted.append(answers[chosen].argmax(axis=1) if subject.classes else answers[chosen, -1])
            residuals.append(drawn.residuals(answers[chosen]))
            votes += [_lead(raw[chosen], drawn.y)] if subject.model.link == "say" else []

    if len(axes) == 1 and subject.offset is None:  # With one column, the model itself can be drawn.
        exact = subject.dependence({axes[0].index: axes[0].grid(EXACT_CELLS)}, with_previous, 1)
        curves = {count: [curve.T[subject.series]] for count, curve in zip(with_previous, exact, strict=True)}

    view = TreeView(subject, TREE_NODES // len(rounds))
    return {
        "about": whole.describe(),
        "method": subject.method,
        "target": subject.target,
        "classes": subject.classes,
        "series": subject.series,
        "counts": {"given": len(whole.y), "scored": len(subject.y), "drawn": len(drawn.y), "last": last},
        "rounds": rounds,
        "axes": [axis.for_chart(drawn) for axis in axes],
        "y": drawn.y,
        "yDomain": [-0.1, 1.1] if subject.classes else extent(subject.y),
        "residualDomain": _residual_domain(subject, np.array(residuals)),
        "predicted": np.array(predicted) if subject.classes else rounded(predicted, 6),
        "residuals": rounded(votes or residuals, 6),
        "weights": _weights(subject, X, y, rounds)[:, chosen] if subject.method == "adaboost" else None,
        "curves": [_curves(subject, {m: each[at] for m, each in curves.items()}, rounds) for at in range(len(axes))],
        "surfaceAxes": SURFACE_COLUMNS,
        "surfaces": _surfaces(subject, axes[:SURFACE_COLUMNS], rounds) if subject.classes else {},
        "trees": [_tree(subject, view, count) if count else None for count in rounds],
        "sentences": [narrate(subject, view, count, errors) for count in rounds],
        "learning": recorded_losses(subject) or measured_errors(subject, rounds, [errors[m] for m in rounds]),
        "listing": _listing(drawn, axes) if len(drawn.y) <= LISTED_ROWS else None,
    }


def _lead(votes: Array, y: Array) -> Array:
    """With two classes, the vote for the second; with more, the right class's lead over its nearest rival."""
    if votes.shape[1] == 1:
        return votes[:, 0]
    right = y[:, None] == np.arange(votes.shape[1])
    return np.asarray(votes[right] - np.where(right, -np.inf, votes).max(axis=1))


def _residual_domain(subject: Subject, residuals: Array) -> list[float]:
    if subject.classes:
        return [-0.03 if len(subject.classes) > 2 else -1.03, 1.03]
    ends = [0.0, *extent(residuals[0]), *extent(residuals[-1])]
    return [min(ends), max(ends)]


def _weights(subject: Subject, X: Any, y: Any, rounds: list[int]) -> Array:
    """The weights that each round started from, replayed on the scored rows."""
    X, y = _safe_indexing(indexable(X)[0], subject.rows), np.asarray(y)[subject.rows]
    replay = subject.estimator.staged_sample_weights(X, y)
    return rounded([weights for count, weights in enumerate(replay, 1) if count in rounds])


def _curves(subject: Subject, after: dict[int, Array], rounds: list[int]) -> dict[str, Any]:
    """(frames, series, cells), and for a lone series a faint curve: the last round's, or a forest's newest tree's."""
    faint = [after.get(count - 1, after[count])[0] for count in rounds]
    if subject.method == "forest":
        faint = [count * after[count][0] - (count - 1) * before for count, before in zip(rounds, faint, strict=True)]
    return {
        "now": rounded([after[count] for count in rounds], 3),
        "faint": rounded(faint, 3) if len(subject.series) == 1 else None,
    }


def _surfaces(subject: Subject, axes: list[Axis], rounds: list[int]) -> dict[str, Any]:
    """For each pair of axes and each frame: the likeliest class of every cell times SHADES, plus its lead."""
    pairs = list(itertools.combinations(range(len(axes)), 2))

    def surface(pair: tuple[int, int]) -> dict[str, Any]:
        grids = {axes[at].index: axes[at].grid(int((SURFACE_CELLS / len(pairs)) ** 0.5)) for at in pair}
        frames = []
        for chances in subject.dependence(grids, rounds, SURFACE_ROWS):
            second, best = np.sort(chances, axis=1)[:, -2:].T
            frames.append(chances.argmax(axis=1) * SHADES + np.rint((best - second) * (SHADES - 1)).astype(int))
        return {"size": [len(grid) for grid in grids.values()], "shades": SHADES, "frames": np.array(frames)}

    found = map_in_threads(surface, pairs, subject.estimator._threads)
    return {f"{across},{up}": each for (across, up), each in zip(pairs, found, strict=True)}


def _tree(subject: Subject, view: TreeView, count: int) -> dict[str, Any]:
    trees, index = subject.model.trees, view.strongest(count)
    added, notes = len(view.added(count)), [counted(len(trees[index].values), "leaf", "leaves")]
    if len(subject.classes) > 2 and subject.method == "boosting" and trees.values.shape[1] > 1:
        notes.append("each adds to every class, and names the one that gains most")
    elif subject.classes and subject.method == "boosting":
        output = trees.roles["output"][index] if len(subject.classes) > 2 else 1
        notes.append(f"each adds to the score of {subject.classes[output]}")
    elif subject.method == "boosting":
        scale = " and add to the logarithm of the prediction" if subject.model.link == "log" else ""
        notes.append(f"their values include the learning rate{scale}")
    if added > 1:
        notes.append(f"the strongest of this round's {added} trees")
    return {"root": view.nested(index), "note": "; ".join(notes)}


def _listing(drawn: Subject, axes: list[Axis]) -> dict[str, Any]:
    """A table so short that it can be followed by hand."""
    shown = sorted(axes[:3], key=lambda axis: axis.index)
    cells = [[value_text(axis.column, value) for value in drawn.table.column(axis.index)] for axis in shown]
    return {"names": [column_name(axis.column) for axis in shown], "rows": list(zip(*cells, strict=True))}
