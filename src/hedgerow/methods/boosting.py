"""Gradient boosting: a best constant, then shrunken trees fitted to the negative gradient."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from hedgerow.grow.backend import LocalBackend
from hedgerow.model.trees import Tree
from hedgerow.runtime.draws import key_for

ROW_DRAW = -1
Watched = Literal["validation_loss", "validation_score", "oob_loss"]


@dataclass(frozen=True, kw_only=True)
class Schedule:
    rounds: int
    rate: float
    subsample: float = 1.0
    seed: int = 0
    stop_on: Watched | None = None
    patience: int = 0


@dataclass
class History:
    """The fit so far, with one entry a round in each list. A callback is given this."""

    first: int = 0  # The rounds that an earlier fit left.
    train_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    validation_score: list[float] = field(default_factory=list)
    oob_loss: list[float] = field(default_factory=list)
    trees: list[list[tuple[int, int, Tree]]] = field(default_factory=list, repr=False)  # Member, output, tree.

    @property
    def round(self) -> int:
        """The number of rounds done."""
        return self.first + len(self.train_loss)


def _mean(values: list[float]) -> float:
    return sum(values) / len(values)


def _validate(members: Sequence[LocalBackend]) -> dict[str, float]:
    found = [member.validate() for member in members]
    return {name: _mean([each[name] for each in found]) for name in found[0]}


def boost(
    members: Sequence[LocalBackend], schedule: Schedule, after_round: Callable[[History], Any], first: int
) -> History:
    """Boost each member in step, from scores that hold `first` rounds, until `after_round` returns true.

    Losses are means over the members. Early stopping keeps the trees up to the best round.
    """
    history, sampling = History(first), schedule.subsample < 1
    for member in members if sampling else ():
        member.keep_row_losses()
    oob_loss = _mean([member.training_loss() for member in members])
    sign, kept, best = -1 if schedule.stop_on == "validation_score" else 1, 0, math.inf
    if first and schedule.stop_on:
        best = sign * (_validate(members) | {"oob_loss": oob_loss})[schedule.stop_on]
    for number in range(first, schedule.rounds):
        trees, losses = [], []
        for m, member in enumerate(members):
            if sampling:
                member.sample(key_for(schedule.seed, m, number, ROW_DRAW), schedule.subsample)
                oob_loss -= member.left_out_loss() / len(members)
            for k in member.first_outputs:
                trees.append((m, k, member.add_tree(key_for(schedule.seed, m, number, k), schedule.rate, k)))
            losses.append(member.training_loss())
            if sampling:
                oob_loss += member.left_out_loss() / len(members)
        history.trees.append(trees)
        measured = {"train_loss": _mean(losses)} | _validate(members) | ({"oob_loss": oob_loss} if sampling else {})
        for name, value in measured.items():
            getattr(history, name).append(value)
        if not schedule.stop_on or sign * measured[schedule.stop_on] < best or not first + kept:
            kept, best = len(history.trees), sign * measured[schedule.stop_on or "train_loss"]
        if after_round(history) or len(history.trees) - kept >= max(1, schedule.patience):
            break
    del history.trees[kept:]
    return history
