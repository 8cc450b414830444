"""Raw scores after chosen rounds, at the cost of one prediction however many rounds lie between them."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hedgerow.model.model import Model
from hedgerow.model.predictor import Predictors
from hedgerow.model.trees import Trees
from hedgerow.runtime.views import Array
from hedgerow.table.table import Table


class Stages:
    def __init__(self, model: Model) -> None:
        self.model, self._predictors = model, functools.cache(self._make_predictors)

    def _trees(self, start: int, stop: int) -> Trees:
        return Trees.join([self.model.trees[index] for index in range(start, stop)], self.model.trees.roles[start:stop])

    def _make_predictors(self, start: int, stop: int) -> Predictors:
        """Those for just these trees read only the columns that they use."""
        return Predictors(self._trees(start, stop), self.model.level_counts)

    def raw(self, table: Table, rounds: Sequence[int]) -> Iterator[Array]:
        """(rows, outputs) after each of these ascending numbers of rounds. After none, it is the base."""
        model, features, done = self.model, self.model.features(table), 0
        total = np.tile(model.base, (table.n_rows, 1))
        for count, stop in zip(rounds, np.searchsorted(model.trees.roles["round"], rounds).tolist(), strict=True):
            if stop > done and model.combiner == "median":
                total = replace(model, trees=self._trees(0, stop)).raw(table, 1)
            elif stop > done:
                predictor, _ = self._predictors(done, stop).choose(table.n_rows)
                predictor.add(features, (0, table.n_rows), range(stop - done), total)
            yield total / (max(count, 1) if model.combiner == "mean" else 1)
            done = stop
