"""Find the bins that one machine would, from a sample of the rows and the counts of few-valued columns."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hedgerow.estimators.cluster.reader import Sides
from hedgerow.estimators.cluster.rows import TRAIN, ClusterRows
from hedgerow.grow.dask.pieces import BinPlan, Piece
from hedgerow.runtime.views import Array
from hedgerow.table.edges import edges_from_sample, edges_of_counts, sample_places


def _count_values(values: Array, counts: Array | None) -> tuple[Array, Array]:
    if counts is None:
        distinct, counts = np.unique(values, return_counts=True)
    else:
        distinct, places = np.unique(values, return_inverse=True)
        counts = np.bincount(places, counts)
    return distinct.astype(np.float64), counts.astype(np.float64)


@dataclass(frozen=True)
class _ValueCounts:
    columns: list[tuple[Array, Array]]

    @classmethod
    def of(cls, columns: Array, by_repeats: bool, sides: Sides) -> "_ValueCounts":
        if (data := sides[TRAIN]) is None:
            return cls([(np.empty(0), np.empty(0))] * len(columns))
        return cls([_count_values(data.table.column(each), data.weight if by_repeats else None) for each in columns])

    def __add__(self, other: "_ValueCounts") -> "_ValueCounts":
        pairs = zip(self.columns, other.columns, strict=True)
        return _ValueCounts([_count_values(*map(np.append, mine, theirs)) for mine, theirs in pairs])

    def edges(self, max_bins: int) -> list[Array]:
        return [edges_of_counts(values, counts, max_bins) for values, counts in self.columns]


def _missing_counts(columns: Array, sides: Sides) -> Array:
    data = sides[TRAIN]
    return np.array([0 if data is None else data.table.missing_count(column) for column in columns])


def plan_on_cluster(rows: ClusterRows, max_bins: int, threads: int) -> BinPlan:
    """Missing values are counted only where they decide whether a column is binned at all."""
    repeats, n_rows = rows.repeats, rows.n_rows(TRAIN)
    total = n_rows if repeats is None else int(repeats.sum())
    sample = rows.take(TRAIN, sample_places(total, max_bins), repeats)
    level_counts = sample.schema.level_counts

    def in_full(columns: Array) -> list[Array]:
        count = partial(_ValueCounts.of, columns, repeats is not None)
        return list(rows.total(count, partial(_ValueCounts.edges, max_bins=max_bins)))

    numeric = np.flatnonzero(level_counts < 0)
    edges = edges_from_sample(sample.table, total, numeric, max_bins, in_full, threads)
    is_constant, missing = level_counts == 1, np.zeros(len(level_counts), np.int64)
    is_constant[numeric] = [not len(each) for each in edges]
    if is_constant.any():
        missing[is_constant] = rows.total(partial(_missing_counts, np.flatnonzero(is_constant)))
    return BinPlan(edges, level_counts, missing, n_rows)


def bin_sides(plan: BinPlan, sides: Sides) -> list[Piece | None]:
    binning = plan.binning()
    return [None if data is None else Piece.of(data, binning) for data in sides]
