"""A fitted model: a schema, trees, a way to combine them and a link."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from hedgerow.model.sweep import Sweeper, can_sweep
from hedgerow.model.trees import GAIN, Trees
from hedgerow.model.walk import Walker
from hedgerow.runtime.threads import map_in_threads, spans
from hedgerow.runtime.views import Array
from hedgerow.table.schema import Schema
from hedgerow.table.table import Table

SWEEP_FROM_ROWS = 24
LEAST_VISITS, MOST_VISITS = 200_000, 20_000_000  # Rows times trees in one job: worth a thread, yet soon done.


def _softmax(raw: Array) -> Array:
    odds = np.exp(raw - raw.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


INVERSE_LINKS: dict[str, Any] = {"identity": lambda raw: raw, "logit": expit, "softmax": _softmax}


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    trees: Trees
    base: Array  # One raw score for each output.
    link: str = "identity"
    combiner: str = "sum"
    extras: dict[str, Array] = field(default_factory=dict)

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self.trees, self.schema.level_counts)

    @cached_property
    def _sweeper(self) -> Sweeper | None:
        counts = self.schema.level_counts
        return Sweeper(self.trees, counts) if can_sweep(self.trees, counts) else None

    def _in_spans(self, action: Any, table: Table, trees: range, out: Array, threads: int) -> Array:
        visits = len(trees) + table.n_columns
        longest = max(LEAST_VISITS // visits, min(MOST_VISITS // visits, -(-table.n_rows // threads)), 256)
        map_in_threads(lambda rows: action(table, rows, trees, out), spans(table.n_rows, longest, threads), threads)
        return out

    def raw(self, table: Table, threads: int) -> Array:
        """(rows, outputs), before the inverse link. Sweeping and walking add the same numbers in the same order."""
        predictor = (table.n_rows >= SWEEP_FROM_ROWS and self._sweeper) or self._walker
        total = np.tile(self.base, (table.n_rows, 1))
        return self._in_spans(predictor.add, table, range(len(self.trees)), total, threads)

    def staged_raw(self, table: Table, threads: int) -> Iterator[Array]:
        total = np.tile(self.base, (table.n_rows, 1))
        for number in range(self.trees.n_rounds):
            yield self._in_spans(self._walker.add, table, self.trees.of_round(number), total, threads).copy()

    def leaves(self, table: Table, trees: range, threads: int) -> Array:
        """(trees, rows): the node at which each row ends."""
        out = np.empty((len(trees), table.n_rows), np.int32)
        return self._in_spans(self._walker.find_leaves, table, trees, out, threads)

    def response(self, raw: Array) -> Array:
        return np.asarray(INVERSE_LINKS[self.link](raw))

    def importances(self) -> Array:
        """Each column's share of the gain of all splits."""
        gains = np.bincount(self.trees.nodes["column"] + 1, self.trees.stats[:, GAIN], len(self.schema.columns) + 1)[1:]
        return gains / (gains.sum() or 1.0)
