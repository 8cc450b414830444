"""Run gradient boosting on this machine, and gather its trees into a model."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from hedgerow.grow.backend import LocalBackend
from hedgerow.grow.grower import team_size
from hedgerow.grow.settings import TreeSettings
from hedgerow.losses.base import Loss
from hedgerow.methods.boosting import History, Schedule, boost
from hedgerow.model.model import Model
from hedgerow.model.trees import Trees
from hedgerow.runtime.team import team_of
from hedgerow.runtime.threads import map_in_threads
from hedgerow.runtime.views import Array
from hedgerow.table.dataset import Dataset

CURVES = ("train_loss", "validation_loss", "validation_score", "oob_loss")
THREADED_VALUES = 50_000  # A smaller table's rounds are mostly Python, which threads cannot share.


class Member(NamedTuple):
    train: Dataset
    validation: Dataset | None = None


def side_by_side(train: Dataset, count: int, threads: int) -> int:
    """How many of `count` fits to run at once. Whole fits divide among threads better than single trees do."""
    return min(count, threads) if train.table.n_rows * train.table.n_columns >= THREADED_VALUES else 1


@dataclass(frozen=True, kw_only=True)
class Booster:
    loss: Loss
    settings: TreeSettings
    schedule: Schedule
    max_bins: int
    vector_leaves: bool = False
    classes: Array | None = None
    make_judge: Callable[[Dataset], Callable[[Array], float]] | None = None
    after_round: Callable[[History], Any] = lambda _: False
    threads: int = 1

    def _in_order(self, data: Dataset) -> Dataset:
        order = self.loss.row_order(data.target, data.groups)
        return data if order is None else data.take(order)

    def fit(self, members: Sequence[Member], earlier: Model | None = None) -> Model:
        """The mean of the members' raw scores, boosted from scratch or from where an `earlier` model ends."""
        members = [Member(*(data and self._in_order(data) for data in member)) for member in members]  # type: ignore[arg-type]
        at_once = side_by_side(members[0].train, len(members), self.threads)
        threads = self.threads // at_once
        bins = map_in_threads(lambda member: member.train.binned(self.max_bins, threads), members, at_once)
        with ExitStack() as stack:
            size, backends, bases = team_size(bins[0], threads), [], []
            teams = [stack.enter_context(team_of(size)) for _ in range(len(members) if at_once > 1 else 1)]
            for (train, validation), binned, team in zip(members, bins, cycle(teams)):
                settings = self.settings.for_width(train.table.n_columns)
                rows = LocalBackend(binned, train, copy(self.loss), settings, team, self.vector_leaves)
                if validation is not None:
                    rows.watch(validation, self.make_judge and self.make_judge(validation), self.threads)
                bases.append(rows.start())
                if earlier is not None:
                    rows.resume(
                        [earlier.raw(data.table, self.threads, data.offset) for data in (train, validation) if data]
                    )
                backends.append(rows)
            history = boost(
                backends, self.schedule, self.after_round, earlier.trees.n_rounds if earlier else 0, at_once
            )
        return self.gather(history, np.array(bases), members[0].train, earlier)

    def gather(self, history: History, bases: Array, train: Dataset, earlier: Model | None) -> Model:
        trees, roles = (list(earlier.trees), earlier.trees.roles.tolist()) if earlier else ([], [])
        for number, of_round in enumerate(history.trees, history.first):
            for member, output, tree in of_round:
                trees.append(tree)
                roles.append((number, member, output, self.schedule.rate / len(bases)))
        extras = {name: np.array(getattr(history, name)) for name in CURVES}
        if earlier is not None:
            extras = {name: _continued(earlier.extras[name], extras[name], history.first) for name in CURVES}
        if len(bases) > 1:
            extras["member_bases"] = bases
        notes = {"loss": self.loss.name, "offset": train.offset is not None}
        notes |= {"tweedie_power": self.loss.power} if hasattr(self.loss, "power") else {}
        base = earlier.base if earlier else bases.mean(axis=0)
        joined = Trees.join(trees, roles)
        joined.values /= len(bases)  # An earlier model is continued by one member only.
        return Model(train.schema, joined, base, self.loss.link, "sum", self.classes, extras, notes)


def _continued(before: Array, after: Array, first: int) -> Array:
    """NaN stands for the earlier rounds in which this loss was not measured."""
    return np.concatenate([before[:first], np.full(max(0, first - len(before)) if len(after) else 0, np.nan), after])


def held_out_raw(model: Model, members: list[Member], threads: int) -> Array:
    """Each member's own raw scores on its validation rows, one member after the other."""

    def raw_of(number: int) -> Array:
        own, held = model, members[number].validation
        assert held is not None
        if len(members) > 1:
            alone = model.trees.chosen(model.trees.roles["member"] == number)
            alone.values *= len(members)
            own = replace(model, trees=alone, base=model.extras["member_bases"][number])
        return own.raw(held.table, max(1, threads // len(validating)), held.offset)

    validating = [number for number, member in enumerate(members) if member.validation]
    return np.concatenate(map_in_threads(raw_of, validating, threads))
