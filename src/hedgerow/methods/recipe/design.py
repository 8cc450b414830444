"""The columns that an automatic fit trains on, and each member's version of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hedgerow.methods.booster import Member
from hedgerow.methods.recipe.encoding import FOLDS, Encoding
from hedgerow.runtime.views import Array
from hedgerow.table.dataset import Dataset
from hedgerow.table.derived import Derived, columns_of, with_derived
from hedgerow.table.schema import Column, Schema
from hedgerow.table.table import Table


@dataclass(frozen=True)
class Split:
    """The rows that a member trains on and validates on."""

    train: Array
    held: Array
    inner_places: Array  # For each training row, a fresh place from 0 to 1, as `holdout.places` gives them.


@dataclass(frozen=True, eq=False)
class Design:
    data: Dataset
    derived: tuple[Derived, ...] = ()
    encodings: tuple[Encoding, ...] = ()
    hidden: tuple[int, ...] = ()  # Input columns that only their derived columns speak for.

    def plus(self, derived: list[Derived], encodings: list[Encoding]) -> "Design":
        return replace(self, derived=(*self.derived, *derived), encodings=(*self.encodings, *encodings))

    @cached_property
    def for_model(self) -> tuple[Derived, ...]:
        return (*self.derived, *(encoding.for_model() for encoding in self.encodings))

    @cached_property
    def _shared_columns(self) -> list[Array]:
        columns = columns_of(with_derived(self.data.table, self.derived))
        blank = np.zeros(self.data.table.n_rows, np.float32)
        return [blank if index in self.hidden else column for index, column in enumerate(columns)]

    def _flat_schema(self, n_columns: int) -> Schema:
        """Describes every column as if it were input. A hidden one is a constant number, which binning drops."""
        given = [Column(index, "number") if index in self.hidden else each for index, each in enumerate(self.data.schema.columns)]
        return Schema((*given, *(Column(index, "number") for index in range(len(given), n_columns))), False)

    def _dataset(self, rows: Array, encoded: list[Array]) -> Dataset:
        columns = [column[rows] for column in self._shared_columns] + encoded
        return replace(self.data.take(rows), table=Table(columns, len(rows)), schema=self._flat_schema(len(columns)))

    def member(self, split: Split, validation: Dataset | None = None) -> Member:
        """Given `validation` rows see the statistics of all training rows, as new rows will."""
        if not (self.derived or self.encodings):
            train, held = self.data.take(split.train), self.data.take(split.held)
        else:
            fold = (np.where(np.isfinite(split.inner_places), split.inner_places, 0) * FOLDS).astype(np.int64)
            encoded = [encoding.for_member(split.train, fold, split.held) for encoding in self.encodings]
            train = self._dataset(split.train, [column for columns, _ in encoded for column in columns])
            held = self._dataset(split.held, [column for _, columns in encoded for column in columns])
        if validation is not None:
            return Member(train, replace(validation, table=with_derived(validation.table, self.for_model)))
        return Member(train, held if len(split.held) else None)

    def importances(self, by_feature: Array) -> Array:
        """Give each derived column's share to its sources."""
        shares, at = np.zeros(self.data.table.n_columns), self.data.table.n_columns
        for each in self.for_model:
            shares[list(each.sources)] += by_feature[at : at + len(each.names)].sum() / len(each.sources)
            at += len(each.names)
        return shares + by_feature[: len(shares)]
