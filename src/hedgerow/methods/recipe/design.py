"""The columns that an automatic fit trains on, and each member's version of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hedgerow.losses.base import Loss
from hedgerow.methods.booster import Member
from hedgerow.methods.recipe.encoding import Encoding
from hedgerow.methods.recipe.lines import Lines
from hedgerow.methods.recipe.splits import Split
from hedgerow.model.model import Model
from hedgerow.runtime.views import Array
from hedgerow.table.columns import RawColumn
from hedgerow.table.dataset import Dataset
from hedgerow.table.derived import Derived, columns_of, with_derived
from hedgerow.table.schema import Column, Schema
from hedgerow.table.table import Table
from hedgerow.table.words import word_flags

Words = tuple[tuple[int, str], ...]  # Each with its column.
SHARED_CROSSES = 4


@dataclass(frozen=True, eq=False)
class Design:
    data: Dataset
    words: Words = ()
    derived: tuple[Derived, ...] = ()
    encodings: tuple[Encoding, ...] = ()
    hidden: tuple[int, ...] = ()  # Category columns that only their statistics speak for.
    lines: Lines | None = None

    @property
    def is_plain(self) -> bool:
        return not (self.words or self.derived or self.encodings)

    @cached_property
    def for_model(self) -> tuple[Derived, ...]:
        return (*self.derived, *(encoding.for_model() for encoding in self.encodings))

    @cached_property
    def _flags(self) -> list[Array]:
        flags = []
        for source in dict.fromkeys(source for source, _ in self.words):
            codes = np.fmax(self.data.table.column(source), -1).astype(np.intp)
            text = RawColumn(source, "category", codes, self.data.schema.columns[source].levels)
            flags += word_flags(text, [word for owner, word in self.words if owner == source])
        return flags

    @cached_property
    def _shared_columns(self) -> list[Array]:
        inputs = columns_of(self.data.table)
        derived = [column for each in self.derived for column in each.compute(inputs)]
        for index in self.hidden:
            inputs[index] = np.full(len(inputs[index]), np.nan, np.float32)
        return inputs + self._flags + derived

    def _widened(self, columns: list[Array]) -> Dataset:
        data = self.data
        added = (Column(index, "number") for index in range(data.table.n_columns, len(columns)))
        schema = Schema((*data.schema.columns, *added), False)
        return replace(data, table=Table(columns, data.table.n_rows), schema=schema)

    def with_lines(self, loss: Loss) -> "Design":
        lines = Lines(self._widened(columns_of(self.data.table) + self._flags), loss)
        return replace(self, lines=lines if lines.staircases else None)

    def _left_out(self, turn: int | None) -> list[Derived]:
        """Several members take turns with all but the best crosses, which costs no accuracy and saves much time."""
        crosses = [each for each in self.for_model if len(each.sources) > 1 and each.kind != "component"]
        return [] if turn is None or len(crosses) < 2 * SHARED_CROSSES else crosses[SHARED_CROSSES + 1 - turn % 2 :: 2]

    def member(self, split: Split, validation: Dataset | None = None, turn: int | None = None) -> Member:
        """`turn` numbers a member among several. `validation` rows see all rows' statistics, as new rows will."""
        data = self.data
        if not self.is_plain:
            statistics = [column for each in self.encodings for column in each.for_member(split)]
            columns, left_out = self._shared_columns + statistics, self._left_out(turn)
            owners = [each for each in self.for_model for _ in each.names]
            blank = np.full(data.table.n_rows, np.nan, np.float32)
            for index, owner in enumerate(owners, len(columns) - len(owners)):
                columns[index] = blank if owner in left_out else columns[index]
            data = self._widened(columns)
        if self.lines:
            data = replace(data, offset=self.lines.offset(split.train))
        if validation is not None:
            return Member(
                data.take(split.train), replace(validation, table=with_derived(validation.table, self.for_model))
            )
        return Member(data.take(split.train), data.take(split.held) if len(split.held) else None)

    def attach(self, model: Model) -> Model:
        """Turn a model of a member's columns into one of the input's, less the derived columns that it never uses."""
        used = np.bincount(model.trees.nodes["column"] + 1, minlength=len(model.schema.columns) + 1)[1:] > 0
        at = len(self.data.schema.columns)
        used[:at] = True
        words = tuple(pair for pair, wanted in zip(self.words, used[at:], strict=False) if wanted)
        at, derived = at + len(self.words), []
        for each in self.for_model:
            own = used[at : at + len(each.names)]
            own[:], at = own.any(), at + len(own)
            derived += [each] if own.any() else []
        trees = model.trees.renumbered(used.cumsum() - 1)
        return replace(model, schema=replace(self.data.schema, words=words), trees=trees, derived=tuple(derived))
