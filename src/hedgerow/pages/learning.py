"""Learning curves, and the choice of rounds to show when there are too many."""

from typing import Any

import numpy as np

from hedgerow.pages.page import rounded
from hedgerow.pages.subject import Subject
from hedgerow.runtime.views import Array

RECORDED = {"train_loss": "training", "validation_loss": "validation", "oob_loss": "out of bag"}
CURVE_POINTS = 300


def thinned(last: int, count: int) -> list[int]:
    """At most `count` rounds from 1 to `last`: every early one, then ever fewer."""
    if last <= count:
        return list(range(1, last + 1))
    rounds = [1]
    for left in range(count - 1, 0, -1):
        rounds.append(max(rounds[-1] + 1, round(rounds[-1] * (last / rounds[-1]) ** (1 / left))))
    return rounds


def _line(name: str, rounds: Any, values: Any) -> dict[str, Any]:
    return {"name": name, "rounds": rounds, "values": rounded(values, 7)}


def best_round(subject: Subject) -> int | None:
    """Where the model did best on rows that its trees did not see, if the fit measured that."""
    for name, sign in (("validation_score", -1), ("validation_loss", 1), ("oob_loss", 1)):
        if np.isfinite(results := subject.model.extras.get(name, np.empty(0))).any():
            return int(np.nanargmin(sign * results)) + 1
    return None


def recorded(subject: Subject, name: str) -> tuple[str, Array]:
    """What a recorded loss is called, and its values. Squares get their root, to be in the units of the target."""
    losses = subject.model.extras.get(name, np.empty(0))
    if subject.model.notes.get("loss") == "squared_error":
        return "error", np.sqrt(losses.clip(0))
    return "loss", losses


def recorded_losses(subject: Subject) -> dict[str, Any] | None:
    """The losses that the fit recorded, which go on past the last round that it kept."""
    lines, best = [], best_round(subject)
    for name, label in RECORDED.items():
        kind, losses = recorded(subject, name)
        if len(losses):
            rounds = np.union1d(thinned(len(losses), CURVE_POINTS), [min(best or 1, len(losses))])
            lines.append(_line(label, rounds, losses[rounds - 1]))
    return {"label": kind, "lines": lines, "best": best, "kept": subject.model.trees.n_rounds} if lines else None


def measured_errors(subject: Subject, rounds: list[int], errors: list[float]) -> dict[str, Any]:
    lines = [_line("these rows", rounds, errors)]
    return {"label": subject.measure.name, "lines": lines, "best": None, "kept": rounds[-1]}
