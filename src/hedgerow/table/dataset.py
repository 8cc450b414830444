"""The rows of a fit: their table, target and weights."""

from dataclasses import dataclass

from hedgerow.runtime.views import Array
from hedgerow.table.bins import Bins, bin_table, plan_bins
from hedgerow.table.schema import Schema
from hedgerow.table.table import Table


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    table: Table
    target: Array  # (targets, rows), float64; class numbers for a classifier.
    weight: Array | None = None  # Positive, or None if every row weighs 1.
    offset: Array | None = None  # (rows, 1 or outputs), added to the raw score.
    groups: Array | None = None

    def take(self, rows: Array) -> "Dataset":
        by_row = [None if each is None else each[rows] for each in (self.weight, self.offset, self.groups)]
        return Dataset(self.schema, self.table.take(rows), self.target.take(rows, axis=1), *by_row)

    def binned(self, max_bins: int, threads: int) -> Bins:
        binning = plan_bins(self.table, self.schema.level_counts, max_bins, self.weight, threads)
        return bin_table(self.table, binning, threads)
