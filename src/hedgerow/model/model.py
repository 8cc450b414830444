"""A fitted model: a schema, trees, a way to combine them and a link."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from hedgerow.model.predictor import Predictors
from hedgerow.model.questions import ROWS
from hedgerow.model.trees import GAIN, LEAVES, NODES, Trees
from hedgerow.model.walk import walk_one_row
from hedgerow.runtime.threads import map_in_threads, spans
from hedgerow.runtime.views import Array
from hedgerow.table.derived import Derived, with_derived
from hedgerow.table.schema import Schema
from hedgerow.table.table import Table

# In nanoseconds: a job is worth a thread, yet soon done, so that Ctrl-C and a stalled thread cost little.
SHORTEST_JOB, LONGEST_JOB, READ_VALUE, DERIVED_VALUE = 800_000, 30_000_000, 0.8, 4.0
JOBS_PER_THREAD = 4


def _softmax(raw: Array) -> Array:
    odds = np.exp(raw - raw.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


INVERSE_LINKS: dict[str, Any] = {
    "identity": lambda raw: raw,
    "logit": expit,
    "logits": expit,
    "softmax": _softmax,
    "log": lambda raw: np.exp(raw.clip(-700, 700)),
    "ordered": lambda raw: np.sort(raw, axis=1),
    "share": lambda raw: raw.clip(0, 1),
    "say": lambda raw: expit(2 * raw) if raw.shape[1] == 1 else _softmax(2 * raw),
}
COMBINERS = ("sum", "mean", "median")
MEDIAN_CELLS = 2**20


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    trees: Trees
    base: Array  # One raw score for each output.
    link: str = "identity"
    combiner: str = "sum"  # A weighted vote is a sum, of leaves that hold their tree's say.
    classes: Array | None = None
    extras: dict[str, Array] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)  # Plain data that is saved with the model.
    derived: tuple[Derived, ...] = ()
    spread: "Model | None" = None  # Predicts the size of this model's errors, for intervals.

    def features(self, table: Table) -> Table:
        """The table that the trees read: the input's columns, then any derived ones."""
        return table if table.n_columns == len(self.level_counts) else with_derived(table, self.derived)

    @cached_property
    def feature_names(self) -> list[str]:
        words = [f'{self.schema.names[source]} has "{word}"' for source, word in self.schema.words]
        return [*map(str, self.schema.names), *words, *(name for each in self.derived for name in each.names)]

    @cached_property
    def feature_sources(self) -> list[tuple[int, ...]]:
        """For each feature, the input columns that share its credit equally."""
        own = [*range(len(self.schema.columns)), *(source for source, _ in self.schema.words)]
        return [*((source,) for source in own), *(each.sources for each in self.derived for _ in each.names)]

    @cached_property
    def level_counts(self) -> Array:
        """For each feature, its number of levels, or -1 if it is no category."""
        added = len(self.schema.words) + sum(len(each.names) for each in self.derived)
        return np.append(self.schema.level_counts, np.full(added, -1))

    @cached_property
    def _predictors(self) -> Predictors:
        return Predictors(self.trees, self.level_counts)

    def _in_spans(self, action: Any, row_cost: float, table: Table, trees: range, out: Array, threads: int) -> Array:
        def run(rows: tuple[int, int]) -> None:
            if table.n_columns == len(self.level_counts):
                action(table, rows, trees, out)
            else:  # Deriving columns span by span bounds their memory, and shares the work among the threads.
                part = self.features(table.take(np.arange(*rows)) if len(jobs) > 1 else table)
                action(part, (0, part.n_rows), trees, out[rows[0] : rows[1]])

        row_cost += READ_VALUE * table.n_columns + DERIVED_VALUE * (len(self.level_counts) - table.n_columns)
        share = table.n_rows / threads / (JOBS_PER_THREAD if threads > 1 else 1)
        longest = max(min(max(share, SHORTEST_JOB / row_cost), LONGEST_JOB / row_cost), ROWS)
        jobs = spans(table.n_rows, int(longest), threads)
        map_in_threads(run, jobs, threads)
        return out

    def _walk(self, action: Any, table: Table, trees: range, out: Array, threads: int) -> Array:
        return self._in_spans(action, self._predictors.walking_cost(len(trees)), table, trees, out, threads)

    def raw(self, table: Table, threads: int, offset: Array | None = None) -> Array:
        """(rows, outputs), before the inverse link."""
        if self.combiner == "median":
            return self._median(table, len(self.trees), threads)
        (predictor, cost), start = self._predictors.choose(table.n_rows), self._start(table, offset)
        total = self._in_spans(predictor.add, cost, table, range(len(self.trees)), start, threads)
        return total / self.trees.n_rounds if self.combiner == "mean" else total

    def raw_of_features(self, values: Array, offset: Array | None) -> Array:
        """(1, outputs) for one row of float64 features."""
        if self.combiner == "median":
            return self._median(Table(values[:, None], 1), len(self.trees), 1)
        total = self.base[None].copy() if offset is None else offset + self.base
        walk_one_row(self._predictors.walker, values, total)
        return total / self.trees.n_rounds if self.combiner == "mean" else total

    def staged_raw(self, table: Table, threads: int, offset: Array | None = None) -> Iterator[Array]:
        total, table = self._start(table, offset), self.features(table)
        for number in range(self.trees.n_rounds):
            if self.combiner == "median":
                yield self._median(table, number + 1, threads)
            else:
                self._walk(self._predictors.walker.add, table, self.trees.of_round(number), total, threads)
                yield total / (number + 1 if self.combiner == "mean" else 1)

    def _start(self, table: Table, offset: Array | None) -> Array:
        total = np.empty((table.n_rows, len(self.base)))
        total[:] = self.base if offset is None else offset + self.base
        return total

    def _median(self, table: Table, n_trees: int, threads: int) -> Array:
        """The lowest of the trees' predictions that has half of their weight at or below it."""
        weights = self.trees.roles["weight"][:n_trees]

        def median(span: tuple[int, int]) -> Array:
            values = self.tree_values(table.take(np.arange(*span)), range(n_trees), 1)[:, :, 0].T
            order = np.argsort(values, axis=1)
            running = weights[order].cumsum(axis=1)
            middle = (running >= running[:, -1:] / 2).argmax(axis=1, keepdims=True)
            return np.take_along_axis(values, np.take_along_axis(order, middle, 1), 1)

        return np.concatenate(
            map_in_threads(median, spans(table.n_rows, MEDIAN_CELLS // n_trees + 1, threads), threads)
        )

    def tree_values(self, table: Table, trees: range, threads: int) -> Array:
        """(trees, rows, width): the value of the leaf at which each row ends."""
        starts = self.trees.starts[trees.start : trees.stop, :, None]
        leaves = self.trees.nodes["child"][self.leaves(table, trees, threads) + starts[:, NODES]]
        return np.asarray(self.trees.values[leaves + starts[:, LEAVES]])

    def leaves(self, table: Table, trees: range, threads: int) -> Array:
        """(trees, rows): the node at which each row ends."""
        out = np.empty((len(trees), table.n_rows), np.int32)
        return self._walk(self._predictors.walker.find_leaves, self.features(table), trees, out, threads)

    def response(self, raw: Array) -> Array:
        return np.asarray(INVERSE_LINKS[self.link](raw))

    def importances(self, tree_weights: Array | None = None) -> Array:
        """Each column's share of the gain of all splits."""
        gains = self.trees.stats[:, GAIN]
        if tree_weights is not None:
            gains = gains * np.repeat(tree_weights, np.diff(self.trees.starts[:, NODES]))
        gains = np.bincount(self.trees.nodes["column"] + 1, gains, len(self.level_counts) + 1)[1:]
        own = len(self.schema.columns)
        for gain, sources in zip(gains[own:], self.feature_sources[own:] if len(gains) > own else [], strict=True):
            gains[list(sources)] += gain / len(sources)
        return gains[:own] / (gains[:own].sum() or 1.0)
