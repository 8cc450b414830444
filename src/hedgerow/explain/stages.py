"""Raw scores after chosen rounds, at the cost of one prediction however many rounds lie between them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hedgerow.model.model import Model
from hedgerow.model.sweep import Sweeper, can_sweep
from hedgerow.model.trees import Trees
from hedgerow.model.walk import Walker
from hedgerow.runtime.views import Array
from hedgerow.table.table import Table


class Stages:
    def __init__(self, model: Model) -> None:
        self.model, counts = model, model.level_counts
        self.predictor = Sweeper(model.trees, counts) if can_sweep(model.trees, counts) else Walker(model.trees, counts)

    def raw(self, table: Table, rounds: Sequence[int]) -> Iterator[Array]:
        """(rows, outputs) after each of these ascending numbers of rounds. After none, it is the base."""
        model, features, done = self.model, self.model.features(table), 0
        total = np.tile(model.base, (table.n_rows, 1))
        for count, stop in zip(rounds, np.searchsorted(model.trees.roles["round"], rounds).tolist(), strict=True):
            if model.combiner == "median" and count:
                first = Trees.join([model.trees[index] for index in range(stop)], model.trees.roles[:stop])
                yield replace(model, trees=first).raw(table, 1)
            else:
                self.predictor.add(features, (0, table.n_rows), range(done, stop), total)
                yield total / (max(count, 1) if model.combiner == "mean" else 1)
            done = stop
