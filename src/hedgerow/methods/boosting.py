"""Gradient boosting: a best constant, then shrunken trees fitted to the negative gradient."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

from hedgerow.grow.backend import LocalBackend
from hedgerow.model.trees import Tree
from hedgerow.runtime.draws import key_for
from hedgerow.runtime.threads import map_in_threads

ROW_DRAW = -1
STRETCH = 16  # Rounds between two meetings of members that run at once.
Round = tuple[list[tuple[int, int, Tree]], dict[str, float]]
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


def _means(found: Sequence[dict[str, float]]) -> dict[str, float]:
    """Of each measure, over the members that have it; the first has them all."""
    return {name: sum(values := [each[name] for each in found if name in each]) / len(values) for name in found[0]}


def _rounds(member: LocalBackend, m: int, schedule: Schedule, first: int, oob_loss: float) -> Iterator[Round]:
    """The trees and losses of member number `m`, round by round."""
    sampling = schedule.subsample < 1
    for number in range(first, schedule.rounds):
        if sampling:
            member.sample(key_for(schedule.seed, m, number, ROW_DRAW), schedule.subsample)
            oob_loss -= member.left_out_loss()
        trees = [
            (m, k, member.add_tree(key_for(schedule.seed, m, number, k), schedule.rate, k))
            for k in member.first_outputs
        ]
        measured = {"train_loss": member.training_loss()}
        if sampling:
            measured["oob_loss"] = oob_loss = oob_loss + member.left_out_loss()
        yield trees, measured | member.validate()


def boost(
    members: Sequence[LocalBackend],
    schedule: Schedule,
    after_round: Callable[[History], Any],
    first: int,
    at_once: int = 1,
) -> History:
    """Boost each member in step, from scores that hold `first` rounds, until `after_round` returns true.

    Losses are means over the members. Early stopping keeps the trees up to the best round. Members that
    share no team can run `at_once`, each in a thread.
    """
    history, patience = History(first), max(1, schedule.patience) if schedule.stop_on else schedule.rounds + 1
    for member in members if schedule.subsample < 1 else ():
        member.keep_row_losses()
    starts = [member.training_loss() for member in members]
    sign, kept, best = -1 if schedule.stop_on == "validation_score" else 1, 0, math.inf
    if first and schedule.stop_on:
        before = [member.validate() | {"oob_loss": start} for member, start in zip(members, starts, strict=True)]
        best = sign * _means(before)[schedule.stop_on]
    runs = [_rounds(member, m, schedule, first, starts[m]) for m, member in enumerate(members)]
    rounds_due = lambda: kept + patience - len(history.trees)  # noqa: E731
    for results in _in_stretches(runs, rounds_due, at_once) if at_once > 1 else zip(*runs, strict=True):
        history.trees.append([tree for trees, _ in results for tree in trees])
        measured = _means([each for _, each in results]) if len(results) > 1 else results[0][1]
        for name, value in measured.items():
            getattr(history, name).append(value)
        if not schedule.stop_on or sign * measured[schedule.stop_on] < best or not first + kept:
            kept, best = len(history.trees), sign * measured[schedule.stop_on or "train_loss"]
        if after_round(history) or rounds_due() <= 0:
            break
    del history.trees[kept:]
    return history


def _in_stretches(runs: list[Iterator[Round]], due: Callable[[], int], threads: int) -> Iterator[tuple[Round, ...]]:
    """Like `zip`, but each run goes ahead in a thread, by no more rounds than are `due` in any case."""
    while (ahead := map_in_threads(list, [islice(run, min(due(), STRETCH)) for run in runs], threads))[0]:
        yield from zip(*ahead, strict=True)
