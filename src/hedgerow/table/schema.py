"""What a model remembers of its table, so that later tables are matched by name and by value."""

import numbers
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, repeat
from typing import Any

import numpy as np

from hedgerow.runtime.views import Array
from hedgerow.table.columns import Kind, Level, Name, RawColumn, RawTable, as_category, plain_name, read_table
from hedgerow.table.table import Table
from hedgerow.table.words import word_flags

MAX_LEVELS = 65_535
DESCRIPTIONS = {
    "number": "numbers",
    "category": "categories",
    "time": "times without a time zone",
    "zoned time": "times with a time zone",
    "duration": "durations",
}


@dataclass(frozen=True)
class Column:
    name: Name
    kind: Kind
    levels: tuple[Level, ...] = ()

    @cached_property
    def codes(self) -> dict[Level, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def encode(self, raw: RawColumn) -> Array:
        """Floats for the engine, in which a level that training never saw is missing."""
        if self.kind == "category":
            return self._encode_levels(as_category(raw))
        if raw.kind == self.kind:
            return raw.values
        if raw.kind != "category" and np.isnan(raw.values).all():
            return raw.values
        if raw.kind != "category":
            raise self._mismatch(DESCRIPTIONS[raw.kind])
        values = np.full(len(raw.levels) + 1, np.nan)
        for code in _used_codes(raw):
            try:
                values[code] = float(raw.levels[code] if self.kind == "number" else "")
            except ValueError:
                raise self._mismatch(repr(raw.levels[code])) from None
        return values[raw.values]

    def _encode_levels(self, raw: RawColumn) -> Array:
        codes = np.array([*map(self.codes.get, raw.levels, repeat(np.nan)), np.nan], np.float32)
        if self.levels and np.isnan(codes).all():
            # Postcodes that were read as numbers this time would all pass for unseen levels.
            sorts = {isinstance(self.levels[0], str), isinstance(self.levels[-1], str)}
            for code in _used_codes(raw)[:1]:
                if isinstance(level := raw.levels[code], str) not in sorts:
                    raise self._mismatch(repr(level), f"categories such as {self.levels[0]!r}")
        return codes.take(raw.values)

    def _mismatch(self, now: str, before: str = "") -> ValueError:
        return ValueError(f"column {self.name!r} held {before or DESCRIPTIONS[self.kind]} at fit, but now holds {now}")


def _used_codes(raw: RawColumn) -> Array:
    return np.flatnonzero(_level_counts(raw))


def _level_counts(raw: RawColumn) -> Array:
    return np.bincount(raw.values.astype(np.intp) + 1, minlength=len(raw.levels) + 1)[1:]


def _describe(raw: RawColumn, declared_category: bool) -> Column:
    if raw.kind != "category" and not declared_category:
        return Column(raw.name, raw.kind)
    raw = as_category(raw)
    return _describe_levels(raw.name, raw.levels, _level_counts(raw), declared_category)


def _describe_levels(name: Name, seen: Sequence[Level], counts: Array, declared_category: bool) -> Column:
    too_rare = np.sort(counts)[-MAX_LEVELS - 1] if len(counts) > MAX_LEVELS else 0
    levels = [seen[code] for code in np.flatnonzero(counts > too_rare).tolist()]
    words = sorted(level for level in levels if isinstance(level, str))
    figures = sorted(level for level in levels if not isinstance(level, str))
    if words and not declared_category and 2 * sum(isinstance(level, float) for level in figures) > len(levels):
        raise ValueError(
            f"column {name!r} holds numbers, but also {words[0]!r}: replace that with None, "
            "or name the column in categorical_features"
        )
    return Column(name, "category", (*figures, *words))


@dataclass(frozen=True)
class ColumnTally:
    """What a block of rows says of a column. The tallies of blocks add up."""

    name: Name
    kind: Kind
    declared_category: bool
    levels: Counter[Level]
    is_blank: bool  # A block without values may seem to be of any kind.

    @classmethod
    def of_table(cls, raw: RawTable, categorical_features: Iterable[Any] | None) -> list["ColumnTally"]:
        columns, tallies = [raw.column(index) for index in range(raw.n_columns)], []
        declared = _declared(columns, categorical_features)
        for index, column in enumerate(columns):
            if column.kind == "category" or index in declared:
                column = as_category(column)
                levels = +Counter(dict(zip(column.levels, _level_counts(column).tolist(), strict=True)))
                tallies.append(cls(column.name, "category", index in declared, levels, not levels))
            else:
                is_blank = bool(np.isnan(column.values[:1]).all() and np.isnan(column.values).all())
                tallies.append(cls(column.name, column.kind, False, Counter(), is_blank))
        return tallies

    def __add__(self, other: "ColumnTally") -> "ColumnTally":
        if self.is_blank or other.is_blank:
            return self if other.is_blank else other
        if self.kind != other.kind:
            raise ValueError(
                f"column {self.name!r} holds {DESCRIPTIONS[self.kind]} in one partition and "
                f"{DESCRIPTIONS[other.kind]} in another; give it one type"
            )
        return replace(self, levels=self.levels + other.levels)

    def describe(self) -> Column:
        if self.kind != "category":
            return Column(self.name, self.kind)
        counts = np.array(list(self.levels.values()), np.int64)
        return _describe_levels(self.name, list(self.levels), counts, self.declared_category)


def _declared(columns: list[RawColumn], categorical_features: Iterable[Any] | None) -> set[int]:
    chosen = [] if categorical_features is None else list(categorical_features)
    if chosen and all(isinstance(entry, bool | np.bool_) for entry in chosen):
        if len(chosen) != len(columns):
            raise ValueError(f"categorical_features has {len(chosen)} flags for {len(columns)} columns")
        return set(np.flatnonzero(chosen).tolist())
    unread = Schema(tuple(Column(column.name, "number") for column in columns), True)
    return {unread.index_of(entry, "categorical_features") for entry in chosen}


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    named: bool
    absent_is_missing: bool = False  # For the entries that a sparse matrix does not store; otherwise they are 0.
    words: tuple[tuple[int, str], ...] = ()  # Each adds a 0/1 column: whether that text column has that word.

    @classmethod
    def infer(cls, raw: RawTable, categorical_features: Iterable[Any] | None = None) -> "Schema":
        if raw.is_matrix and categorical_features is None:
            return cls(tuple(Column(raw.name(index), "number") for index in range(raw.n_columns)), raw.named)
        columns = [raw.column(index) for index in range(raw.n_columns)]
        declared = _declared(columns, categorical_features)
        return cls(tuple(_describe(column, index in declared) for index, column in enumerate(columns)), raw.named)

    @cached_property
    def names(self) -> list[Name]:
        return [column.name for column in self.columns]

    @cached_property
    def level_counts(self) -> Array:
        """The number of levels of each category column, and -1 for the others."""
        return np.array([len(each.levels) if each.kind == "category" else -1 for each in self.columns], np.int64)

    @cached_property
    def _places(self) -> dict[Name, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def not_numbers(self) -> list[int]:
        return [index for index, column in enumerate(self.columns) if column.kind != "number"]

    def index_of(self, column: Any, argument: str) -> int:
        """Find a column by its name or, failing that, by its position."""
        if plain_name(column) in self._places:
            return self._places[plain_name(column)]
        if isinstance(column, numbers.Integral) and 0 <= int(column) < len(self.columns):
            return int(column)
        raise ValueError(f"{argument} names {column!r}, which is not a column of X")

    def encode(self, raw: RawTable) -> Table:
        if raw.is_matrix and not self.not_numbers:
            return Table(raw.columns, raw.n_rows, absent=np.nan if self.absent_is_missing else 0.0)
        columns = [column.encode(raw.column(index)) for index, column in enumerate(self.columns)]
        for source, pairs in groupby(self.words, lambda pair: pair[0]):
            columns += word_flags(as_category(raw.column(source)), [word for _, word in pairs])
        return Table(columns, raw.n_rows)

    def read(self, X: Any, reader: str = "the model") -> Table:
        return self.encode(self.find_columns(X, reader))

    def find_columns(self, X: Any, reader: str) -> RawTable:
        """Frames are matched by name, if the model was fitted on one, and arrays by position."""
        raw = read_table(X, self.names if self.named else None)
        if (width := raw.n_columns) != len(self.columns):
            raise ValueError(f"X has {width} features, but {reader} is expecting {len(self.columns)} features as input")
        return raw
