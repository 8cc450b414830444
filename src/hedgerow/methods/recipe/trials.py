"""Quick fits at a high rate, which measure plans on the same held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hedgerow.methods.booster import Member, held_out_raw, side_by_side
from hedgerow.methods.holdout import Units
from hedgerow.methods.recipe.design import Design
from hedgerow.methods.recipe.plan import Plan
from hedgerow.methods.recipe.splits import folds
from hedgerow.model.model import Model
from hedgerow.runtime.threads import map_in_threads
from hedgerow.runtime.views import Array

TRIAL_ROWS, VALIDATION_ROWS, HELD_SHARE, MOST_SPLITS = 40_000, 2_000, 0.2, 3
TRIAL_RATE, TRIAL_PATIENCE, TRIAL_ROUNDS = 0.3, 8, 150


@dataclass(frozen=True)
class Trial:
    plan: Plan
    model: Model
    members: list[Member]
    rounds: float  # At the trials' usual rate.

    @property
    def loss(self) -> float:
        return float(self.model.extras["validation_loss"].min())

    @property
    def unexplained(self) -> float:
        """The loss over that of the first round."""
        first = float(self.model.extras["validation_loss"][0])
        return self.loss / first if first > 0 else 1.0

    def raw(self) -> Array:
        return held_out_raw(self.model, self.members, 1)


class Trials:
    def __init__(self, units: Units, seed: int, threads: int, tick: Callable[[], Any]) -> None:
        count = int(np.clip(np.ceil(VALIDATION_ROWS / HELD_SHARE / len(units.of_row)), 1, MOST_SPLITS))
        self.splits = [split.thinned(TRIAL_ROWS) for split in folds(units, count, HELD_SHARE, seed)]
        self.held = np.concatenate([split.held for split in self.splits])
        self.margin = 1 - 0.5 / len(self.held) ** 0.5  # A loss below this share of another is clearly lower.
        self.threads, self.tick, self.abandoned = threads, tick, False
        self._members: dict[Design, list[Member]] = {}

    def members(self, design: Design) -> list[Member]:
        if design not in self._members:
            self._members[design] = [design.member(split, turn=turn) for turn, split in enumerate(self.splits)]
        return self._members[design]

    def run(self, plans: Sequence[Plan]) -> list[Trial]:
        """Side by side, where that pays."""
        members = [self.members(plan.design) for plan in plans]
        at_once = side_by_side(members[0][0].train, len(plans), self.threads) if plans else 1
        return map_in_threads(lambda plan: self._run(plan, self.threads // at_once), plans, at_once)

    def _run(self, plan: Plan, threads: int) -> Trial:
        booster = plan.but(learning_rate=TRIAL_RATE, n_iter_no_change=TRIAL_PATIENCE).booster(TRIAL_ROUNDS)
        schedule, members = replace(booster.schedule, stop_on="validation_loss"), self.members(plan.design)
        booster = replace(booster, schedule=schedule, make_judge=None, threads=threads, after_round=self._after_round)
        try:
            model = booster.fit(members)
        except BaseException:
            self.abandoned = True  # Ctrl-C reaches only one thread.
            raise
        return Trial(plan, model, members, model.trees.n_rounds * schedule.rate / TRIAL_RATE)

    def _after_round(self, _: Any) -> bool:
        self.tick()
        return self.abandoned
