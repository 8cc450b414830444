"""The automatic fit: make a plan by quick trials, then average several members.

Choices depend only on the table's shape and on validation losses. docs/automatic.md gives the reasons.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hedgerow.methods.booster import Booster, held_out_raw
from hedgerow.methods.boosting import History
from hedgerow.methods.holdout import Units
from hedgerow.methods.intervals import with_intervals
from hedgerow.methods.recipe.calibration import calibrated
from hedgerow.methods.recipe.choices import WANTED_ROUNDS, choose, first_choices
from hedgerow.methods.recipe.design import Design
from hedgerow.methods.recipe.plan import Plan
from hedgerow.methods.recipe.splits import Split, folds
from hedgerow.methods.recipe.trials import Trials
from hedgerow.model.model import Model
from hedgerow.table.dataset import Dataset

# For tables of up to so many rows: the members that validate, the share that each holds out, and those on all rows.
MEMBERS = (
    (2_500, 4, 0.15, 2),
    (5_000, 4, 0.1, 2),
    (100_000, 2, 0.1, 2),
    (300_000, 1, 0.1, 1),
    (np.inf, 1, 0.05, 0),
)
FEWEST_TRIAL_ROWS, UNVALIDATED_ROUNDS, MOST_ROUNDS = 100, 100, 5_000


@dataclass
class Recipe:
    make_booster: Callable[[dict[str, Any]], Booster]
    free: set[str]
    validation_fraction: float | None
    tick: Callable[[], Any]
    after_round: Callable[[History], bool]

    def fit(self, data: Dataset, validation: Dataset | None) -> Model:
        given, n_rows = self.make_booster({}), data.table.n_rows
        plan, seed = Plan(self.make_booster, self.free, Design(data), first_choices(data, given)), given.schedule.seed
        units, rounds = Units(data, data.groups, given.loss.link in ("logit", "softmax")), MOST_ROUNDS
        validating, share, whole = next(sizes for most, *sizes in MEMBERS if n_rows <= most)
        if self.validation_fraction:
            validating, share, whole = 1, self.validation_fraction, 0
        splits = folds(units, int(validating), share, seed)
        if splits and n_rows >= FEWEST_TRIAL_ROWS:
            plan = choose(plan, Trials(units, seed, given.threads, self.tick), has_validation=validation is not None)
            if "learning_rate" in self.free:
                rounds = WANTED_ROUNDS * (2 if plan.choices["learning_rate"] > 0.15 else 4)
        if validation is not None or given.schedule.stop_on == "oob_loss" or not splits:
            splits, whole = [], 1
        splits += [
            Split.holding(units, np.zeros(n_rows, bool), seed + len(splits) + each) for each in range(int(whole))
        ]
        return self._final(plan, splits, validation, rounds)

    def _final(self, plan: Plan, splits: list[Split], validation: Dataset | None, rounds: int) -> Model:
        design, patience = plan.design, int(np.clip(2 / plan.booster(rounds).schedule.rate, 15, 100))
        members = [design.member(split, validation, turn if splits[1:] else None) for turn, split in enumerate(splits)]
        booster = replace(plan.but(n_iter_no_change=patience).booster(rounds), after_round=self.after_round)
        if members[0].validation is None and booster.schedule.stop_on != "oob_loss":
            booster = replace(booster, schedule=replace(booster.schedule, rounds=UNVALIDATED_ROUNDS, stop_on=None))
        model = booster.fit(members)
        raw = held_out_raw(model, members, booster.threads) if members[0].validation else None
        if design.lines:
            model = design.lines.put_before(model, [split.train for split in splits])
        model = design.attach(model)
        if raw is not None:
            held = validation or design.data.take(np.concatenate([split.held for split in splits]))
            if validation is None and len(members) > 1:
                model, raw = calibrated(model, booster.loss, held, raw)
            model = with_intervals(model, booster, held, raw, design.data, adaptive=True)
        model.notes["recipe"] = _in_words(model, booster, design, splits)
        return model


def _in_words(model: Model, booster: Booster, design: Design, splits: list[Split]) -> str:
    settings, rounds = booster.settings, model.trees.n_rounds
    size = (
        f"up to {settings.max_leaves} leaves" if settings.max_leaves else f"depth {settings.max_depth or 'unlimited'}"
    )
    cuts = f" that try {settings.cuts} random cut{'s' * (settings.cuts > 1)} of a number" if settings.cuts else ""
    link = " with a log link" if model.link == "log" else ""
    derived = model.feature_names[len(model.schema.columns) :]
    listed = ", ".join(derived[:8]) + (f" and {len(derived) - 8} more" if len(derived) > 8 else "")
    whole = sum(not len(split.held) for split in splits)
    members = f"The mean of {len(splits)} members, {len(splits) - whole} of them validated on other rows."
    return " ".join(
        [
            members if splits[1:] else "One member.",
            f"Loss: {booster.loss.name.replace('_', ' ')}{link}.",
            *(["The first round adds a ridge regression, as one tree for each column."] if design.lines else []),
            f"{rounds} round{'s' * (rounds > 1)} at rate {booster.schedule.rate:g}, with trees of {size}{cuts}.",
            f"Derived columns: {listed or 'none'}.",
        ]
    )
