"""Gradient boosting: a best constant, then shrunken trees fitted to the negative gradient."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from hedgerow.grow.backend import LocalBackend
from hedgerow.grow.grower import team_size
from hedgerow.grow.settings import TreeSettings
from hedgerow.losses.base import Loss
from hedgerow.model.model import Model
from hedgerow.model.trees import Tree, Trees
from hedgerow.runtime.draws import key_for
from hedgerow.runtime.team import team_of
from hedgerow.runtime.views import Array
from hedgerow.table.dataset import Dataset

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
    rounds, out_of_bag = Rounds(), schedule.subsample < 1
    watched = rounds.oob_loss if schedule.stop_on == "oob" else rounds.validation_loss
    if out_of_bag:
        rows.keep_row_losses()
    oob_loss, kept, best = rows.training_loss(), 0, math.inf
    if first and schedule.stop_on:
        best = oob_loss if schedule.stop_on == "oob" else rows.validation_loss()
    for number in range(first, schedule.rounds):
        if out_of_bag:
            rows.sample(key_for(schedule.seed, number, ROW_DRAW), schedule.subsample)
            oob_loss -= rows.left_out_loss()
        rounds.trees.append(
            [rows.add_tree(key_for(schedule.seed, number, k), schedule.rate, k) for k in range(rows.outputs)]
        )
        rounds.train_loss.append(rows.training_loss())
        if rows.validation is not None:
            rounds.validation_loss.append(rows.validation_loss())
        if out_of_bag:
            oob_loss += rows.left_out_loss()
            rounds.oob_loss.append(oob_loss)
        after_round(rounds)
        if schedule.stop_on:
            if watched[-1] < best or first + kept == 0:
                kept, best = len(watched), watched[-1]
            if len(watched) - kept >= schedule.patience:
                break
    if schedule.stop_on:
        del rounds.trees[kept:]
    return rounds


@dataclass(frozen=True, kw_only=True)
class Booster:
    loss: Loss
    settings: TreeSettings
    schedule: Schedule
    max_bins: int

    def fit(
        self,
        train: Dataset,
        validation: Dataset | None,
        classes: Array | None,
        threads: int,
        after_round: Callable[[Rounds], None],
        earlier: Model | None = None,
    ) -> Model:
        """Boost on this machine, from scratch or from where an `earlier` model ends."""
        bins, first = train.binned(self.max_bins, threads), earlier.trees.n_rounds if earlier else 0
        with team_of(team_size(bins, threads)) as team:
            rows = LocalBackend(bins, train, self.loss, self.settings, team)
            if validation is not None:
                rows.watch(validation, threads)
            base = rows.start()
            if earlier is not None:
                rows.resume([earlier.raw(data.table, threads) for data in (train, validation) if data is not None])
            rounds = boost(rows, self.schedule, after_round, first)
        trees = [tree for of_round in rounds.trees for tree in of_round]
        roles = [(first + m, 0, k, self.schedule.rate) for m, each in enumerate(rounds.trees) for k in range(len(each))]
        curves = {name: np.array(getattr(rounds, name)) for name in ("train_loss", "validation_loss", "oob_loss")}
        if earlier is not None:
            trees, roles, base = [*earlier.trees, *trees], [*earlier.trees.roles.tolist(), *roles], earlier.base
            curves = {name: _continued(earlier.extras[name][:first], curve, first) for name, curve in curves.items()}
        return Model(train.schema, Trees.join(trees, roles), base, self.loss.link, "sum", classes, curves)


def _continued(before: Array, after: Array, first: int) -> Array:
    """NaN stands for the earlier rounds in which this loss was not measured."""
    return np.concatenate([before, np.full(first - len(before) if len(after) else 0, np.nan), after])
