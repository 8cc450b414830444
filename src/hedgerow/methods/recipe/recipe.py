"""The automatic fit: choose a loss, columns, a depth and a rate by quick trials, then average several members.

Choices depend only on the table's shape and on validation losses. docs/automatic.md gives the reasons.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hedgerow.methods.booster import Booster, Member, held_out_raw
from hedgerow.methods.boosting import History
from hedgerow.methods.holdout import Units
from hedgerow.methods.intervals import with_intervals
from hedgerow.methods.recipe.calibration import calibrated
from hedgerow.methods.recipe.design import Design
from hedgerow.methods.recipe.proposals import Proposer
from hedgerow.methods.recipe.splits import Split, folds
from hedgerow.methods.recipe.trial import pull_at, skewness, tempered
from hedgerow.model.model import Model
from hedgerow.runtime.views import Array
from hedgerow.table.dataset import Dataset

# For tables of up to so many rows: the members, and the share that each holds out.
MEMBERS = (
    (2_500, 5, 0.2),
    (100_000, 5, 0.1),
    (300_000, 3, 0.1),
    (np.inf, 1, 0.05),
)
FEWEST_TRIAL_ROWS, TRIAL_ROWS, PILOT_ROWS, TRIAL_VALIDATION_ROWS = 100, 40_000, 10_000, 2_000
TRIAL = {"learning_rate": 0.3, "n_iter_no_change": 8}
TRIAL_ROUNDS, UNVALIDATED_ROUNDS, MOST_ROUNDS = 150, 100, 5_000
WANTED_ROUNDS, LOWEST_RATE, HIGHEST_RATE = 200, 0.05, 0.25
SMALL_ROWS = 5_000  # Below this, twice the rounds cost little.
SKEWED, VERY_SKEWED = 1.0, 6.0
NEARLY_EXACT = 0.02  # With so little noise, drawing columns may cost more than it saves.
BUSY_LEAVES = 256  # The most that the predictor labels in a byte.


@dataclass
class Trial:
    loss: float
    rounds: float  # At the trials' usual rate.
    unexplained: float  # The loss over that of the first round.
    raw: Callable[[], Array]


@dataclass
class Recipe:
    make_booster: Callable[[dict[str, Any]], Booster]  # Whatever the user set wins over the choices that it is given.
    free: set[str]
    validation_fraction: float | None
    tick: Callable[[], Any]
    after_round: Callable[[History], bool]
    choices: dict[str, Any] = field(default_factory=dict)

    def fit(self, data: Dataset, validation: Dataset | None) -> Model:
        given = self.make_booster({})
        self.seed, self.choices = given.schedule.seed, self._first_choices(data, given)
        units = Units(data, data.groups, given.loss.link in ("logit", "softmax"))
        members, share = next((members, share) for most, members, share in MEMBERS if data.table.n_rows <= most)
        splits = folds(units, 1 if self.validation_fraction else members, self.validation_fraction or share, self.seed)
        design, rounds = Design(data), MOST_ROUNDS
        if splits and data.table.n_rows >= FEWEST_TRIAL_ROWS:
            count = int(np.clip(np.ceil(TRIAL_VALIDATION_ROWS / 0.2 / data.table.n_rows), 1, 3))
            self.trial_splits = [split.thinned(TRIAL_ROWS) for split in folds(units, count, 0.2, self.seed)]
            self.margin = 1 - 0.5 / sum(len(split.held) for split in self.trial_splits) ** 0.5
            design, rounds = self._choose(data, given, allow_words=validation is None)
        if validation is not None or given.schedule.stop_on == "oob_loss" or not splits:
            splits = [Split.holding(units, np.zeros(data.table.n_rows, bool), self.seed)]
        return self._final(design, splits, validation, rounds)

    def _first_choices(self, data: Dataset, given: Booster) -> dict[str, Any]:
        n_rows, n_columns, by_classes = data.table.n_rows, data.table.n_columns, given.classes is not None
        least_rows = 1 if by_classes or given.loss.needs_groups else int(np.clip(n_rows // 25, 1, 4))
        if given.loss.name in ("quantile", "cox", "lambdarank", "poisson"):
            least_rows = int(np.clip(n_rows // 50, 1, 30))  # Few rows say little about a tail or a rate.
        return {
            "learning_rate": 0.05,
            "max_features": 1.0 if n_columns <= 3 else 1 / 3 if n_columns <= 30 else 0.2,
            "min_samples_leaf": least_rows,
            "max_bins": 64 if given.loss.link == "softmax" else 255,
            "multi_strategy": "vector" if by_classes and given.settings.monotone is None else "per_output",
        }

    def _booster(self, rounds: int, **changes: Any) -> Booster:
        booster = self.make_booster(self.choices | changes)
        return replace(
            booster, schedule=replace(booster.schedule, rounds=rounds), after_round=lambda _: self.tick() and False
        )

    def _trial(self, design: Design, **changes: Any) -> Trial:
        booster = self._booster(TRIAL_ROUNDS, **TRIAL, **changes)
        members = [design.member(split) for split in self.trial_splits]
        schedule = replace(booster.schedule, stop_on="validation_loss")
        model = replace(booster, schedule=schedule, make_judge=None).fit(members)
        rounds = model.trees.n_rounds * schedule.rate / TRIAL["learning_rate"]
        losses = model.extras["validation_loss"]
        unexplained = losses.min() / losses[0] if losses[0] > 0 else 1.0
        return Trial(losses.min(), rounds, unexplained, lambda: held_out_raw(model, members, booster.threads))

    def _choose(self, data: Dataset, given: Booster, allow_words: bool) -> tuple[Design, int]:
        """The columns and the most rounds; the other choices go into `choices`."""
        skew = skewness(data) if "loss" in self.free and given.classes is None and data.offset is None else 0.0
        if skew > VERY_SKEWED:
            self.choices["loss"] = "tweedie"
        design, best = self._choose_columns(data, given, allow_words)
        if SKEWED < skew <= VERY_SKEWED:
            logged = self._trial(design, loss="tweedie")
            held = data.take(np.concatenate([split.held for split in self.trial_splits]))
            error = np.average((np.exp(logged.raw()[:, 0]) - held.target[0]) ** 2, weights=held.weight)
            if error < best.loss or best.raw().min() < 0:
                self.choices["loss"], best = "tweedie", logged
        if "max_features" in self.free and best.unexplained < NEARLY_EXACT:
            trial = self._trial(design, max_features=1.0)
            if trial.loss < best.loss * self.margin:
                self.choices["max_features"], best = 1.0, trial
        if "max_depth" in self.free:
            best = self._choose_depth(design, best, data.table.n_rows)
        # More rows than the trials saw need more rounds, so they get a higher rate.
        growth = max(1.0, data.table.n_rows / TRIAL_ROWS) ** 0.5
        wanted = WANTED_ROUNDS * (2 if data.table.n_rows < SMALL_ROWS else 1)
        rate = float(np.clip(best.rounds * growth * TRIAL["learning_rate"] / wanted, LOWEST_RATE, HIGHEST_RATE))
        self.choices["learning_rate"] = round(rate, 2)
        if "learning_rate" not in self.free:
            return design, MOST_ROUNDS
        return design, 2 * WANTED_ROUNDS if rate > 0.15 else 4 * WANTED_ROUNDS

    def _choose_columns(self, data: Dataset, given: Booster, allow_words: bool) -> tuple[Design, Trial]:
        settings, split = given.settings, self.trial_splits[0]
        if data.table.sparse is not None or settings.interactions is not None:
            return Design(data), self._trial(Design(data))
        pilot = self._booster(20, learning_rate=0.3, max_depth=5, max_features=0.5, max_bins=64)
        eligible = [
            each for each in range(data.table.n_columns) if settings.monotone is None or not settings.monotone[each]
        ]
        proposer = Proposer(data, eligible, tempered(pull_at(pilot.loss, data), given.classes is None))
        design = proposer.basics()
        best = self._trial(design)
        for change in (
            {"hidden": proposer.doubtful(design, split)},
            {"words": proposer.words() if allow_words else ()},
        ):
            if any(change.values()) and (trial := self._trial(other := replace(design, **change))).loss < best.loss:
                design, best = other, trial
        train = design.member(split).train
        model = replace(pilot, schedule=replace(pilot.schedule, stop_on=None)).fit([Member(train)])
        rows = np.random.default_rng(self.seed).permutation(len(split.train))[:PILOT_ROWS]
        left = pull_at(pilot.loss, train, model.raw(train.table, pilot.threads, train.offset)).of(rows)
        importances = design.attach(model).importances()
        richer = proposer.extend(design, importances, split, split.train[rows], tempered(left, given.classes is None))
        if len(richer.for_model) == len(design.for_model):
            return design, best
        trial = self._trial(richer)
        return (richer, trial) if trial.loss * self.margin < best.loss else (design, best)

    def _choose_depth(self, design: Design, best: Trial, n_rows: int) -> Trial:
        """Go deeper while that clearly pays; if it never does, try shallower."""
        leeway = (n_rows / TRIAL_ROWS) ** 0.02 if n_rows > TRIAL_ROWS else 1.0  # More rows would favour depth.
        for deeper in ({"max_depth": 8}, {"max_depth": None, "max_leaf_nodes": BUSY_LEAVES}):
            if (trial := self._trial(design, **deeper)).loss >= best.loss * self.margin * leeway:
                break
            self.choices, best = self.choices | deeper, trial
        if (
            "max_depth" not in self.choices
            and (trial := self._trial(design, max_depth=4)).loss * leeway < best.loss * self.margin
        ):
            self.choices["max_depth"], best = 4, trial
        return best

    def _final(self, design: Design, splits: list[Split], validation: Dataset | None, rounds: int) -> Model:
        members = [design.member(split, validation) for split in splits]
        patience = int(np.clip(3 / self.make_booster(self.choices).schedule.rate, 15, 100))
        booster = replace(self._booster(rounds, n_iter_no_change=patience), after_round=self.after_round)
        if members[0].validation is None and booster.schedule.stop_on != "oob_loss":
            booster = replace(booster, schedule=replace(booster.schedule, rounds=UNVALIDATED_ROUNDS, stop_on=None))
        model = booster.fit(members)
        raw = held_out_raw(model, members, booster.threads) if members[0].validation else None
        model = design.attach(model)
        if raw is not None:
            held = validation or design.data.take(np.concatenate([split.held for split in splits]))
            if validation is None and len(members) > 1:
                model, raw = calibrated(model, booster.loss, held, raw)
            model = with_intervals(model, booster, held, raw, design.data, adaptive=True)
        model.notes["recipe"] = _in_words(model, booster, len(members))
        return model


def _in_words(model: Model, booster: Booster, members: int) -> str:
    settings, rounds = booster.settings, model.trees.n_rounds
    size = (
        f"up to {settings.max_leaves} leaves" if settings.max_leaves else f"depth {settings.max_depth or 'unlimited'}"
    )
    link = " with a log link" if model.link == "log" else ""
    derived = model.feature_names[len(model.schema.columns) :]
    listed = ", ".join(derived[:8]) + (f" and {len(derived) - 8} more" if len(derived) > 8 else "")
    return " ".join(
        [
            f"The mean of {members} members, each validated on other rows." if members > 1 else "One member.",
            f"Loss: {booster.loss.name.replace('_', ' ')}{link}.",
            f"{rounds} round{'s' * (rounds > 1)} at rate {booster.schedule.rate:g}, with trees of {size}.",
            f"Derived columns: {listed or 'none'}.",
        ]
    )
