"""Gradient boosting: a best constant, then shrunken trees fitted to the negative gradient."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from hedgerow.grow.backend import LocalBackend
from hedgerow.model.trees import Tree
from hedgerow.runtime.draws import key_for

ROW_DRAW = -1


@dataclass(frozen=True, kw_only=True)
class Schedule:
    rounds: int
    rate: float
    subsample: float = 1.0
    seed: int = 0
    stop_on: Literal["validation", "oob"] | None = None
    patience: int = 0


@dataclass
class Rounds:
    """The trees so far, and each loss after every round."""

    trees: list[list[Tree]] = field(default_factory=list)
    train_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    oob_loss: list[float] = field(default_factory=list)


def boost(rows: LocalBackend, schedule: Schedule, after_round: Callable[[Rounds], None], first: int = 0) -> Rounds:
    """Add rounds to scores that already hold `first` of them. Early stopping keeps the trees up to the best."""
    rounds, out_of_bag = Rounds(), schedule.stop_on == "oob"
    watched = rounds.oob_loss if out_of_bag else rounds.validation_loss
    if out_of_bag:
        rows.keep_row_losses()
    oob_loss, best = rows.training_loss(), 0
    for number in range(first, schedule.rounds):
        if schedule.subsample < 1:
            rows.sample(key_for(schedule.seed, number, ROW_DRAW), schedule.subsample)
        before = rows.left_out_loss() if out_of_bag else 0.0
        rounds.trees.append([rows.add_tree(key_for(schedule.seed, number, k), schedule.rate, k) for k in range(rows.outputs)])
        rounds.train_loss.append(rows.training_loss())
        if rows.validation is not None:
            rounds.validation_loss.append(rows.validation_loss())
        if out_of_bag:
            oob_loss += rows.left_out_loss() - before
            rounds.oob_loss.append(oob_loss)
        after_round(rounds)
        if schedule.stop_on:
            best = len(watched) - 1 if watched[-1] < watched[best] else best
            if len(watched) - 1 - best >= schedule.patience:
                break
    if schedule.stop_on:
        del rounds.trees[best + 1 :]
    return rounds
