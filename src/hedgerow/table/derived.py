"""Columns computed from the input's own. Each is plain data, so that a model can keep it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hedgerow.runtime.draws import mix
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.views import Array
from hedgerow.table.table import Table

DAY = 86_400
DATE_PARTS = ("weekday", "month", "day of the month", "day of the year", "hour")
KINDS = ("sum", "ratio", "component", "lookup", *DATE_PARTS)
COMPONENT_ARRAYS = ("low", "high", "centre", "factors")


@dataclass(frozen=True, eq=False)
class Derived:
    """One or more columns from the same `sources`.

    sum: the sources times `factors`. ratio: the first over the second.
    component: the sources, clipped to `low` and `high`, less `centre` (0 if missing), times `factors`.
    lookup: the column of `values` for the sources' levels, whose `level_keys` under `radices` are in `keys`.
        The last is for all other keys.
    A part of a date is taken in UTC.
    """

    kind: str
    sources: tuple[int, ...]
    names: tuple[str, ...]
    arrays: dict[str, Array] = field(default_factory=dict)

    def compute(self, inputs: list[Array]) -> list[Array]:
        """Worked out in float64 and rounded to float32."""
        with np.errstate(all="ignore"):
            return [np.asarray(column, np.float32) for column in self._compute([inputs[each] for each in self.sources])]

    def _compute(self, columns: list[Array]) -> Any:
        arrays = self.arrays
        if self.kind == "sum":
            return [columns[0] * arrays["factors"][0] + columns[1] * arrays["factors"][1]]
        if self.kind == "ratio":
            return [np.where(columns[1] == 0, np.nan, np.divide(columns[0], columns[1], dtype=np.float64))]
        if self.kind == "component":
            out = np.zeros((len(self.names), len(columns[0])))
            parts = (arrays[name] for name in COMPONENT_ARRAYS)
            for column, low, high, centre, factors in zip(columns, *parts, strict=True):
                _add_component(np.array(column, np.float64), low, high, centre, factors, out)
            return out
        if self.kind == "lookup":
            return arrays["values"].take(find_keys(arrays["keys"], level_keys(columns, arrays["radices"])), axis=1)
        return [date_part(columns[0].astype(np.float64), self.kind)]

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """What each of `arrays` must look like."""
        sources, columns, keys = len(self.sources), len(self.names), len(self.arrays.get("keys", ()))
        if self.kind == "component":
            return dict.fromkeys(COMPONENT_ARRAYS, (sources,)) | {"factors": (sources, columns)}
        if self.kind == "lookup":
            return {"keys": (keys,), "radices": (sources,), "values": (columns, keys + 1)}
        return {"factors": (2,)} if self.kind == "sum" else {}


@kernel
def _add_component(column: Array, low: float, high: float, centre: float, factors: Array, out: Array) -> None:
    """Not a matrix product, whose rounding would depend on the number of rows and threads."""
    for row in range(len(column)):
        column[row] = min(max(column[row], low), high) - centre if column[row] == column[row] else 0.0
    for k in range(len(factors)):
        for row in range(len(column)):
            out[k, row] += factors[k] * column[row]


def _bits(numbers: Array) -> Array:
    return np.where(np.isnan(numbers), np.nan, numbers + np.float64(0)).view(np.int64)


def level_keys(columns: list[Array], radices: Array) -> Array:
    """One integer for each combination of levels, with missing as a level of its own. Radix 0 is for a number."""
    keys = np.zeros(len(columns[0]), np.int64)
    for codes, radix in zip(columns, radices.tolist(), strict=True):
        keys = keys * radix + (np.fmax(codes + 1, 0).astype(np.int64) if radix else _bits(codes))
    return keys


@kernel
def _find_keys(known: Array, keys: Array, slots: Array) -> None:
    """Replace each key by its place among the known ones, through an open hash table."""
    mask = len(slots) - 1
    for place in range(len(known)):
        slot = mix(0, known[place]) & mask
        while slots[slot] != len(known):
            slot = (slot + 1) & mask
        slots[slot] = place
    for row in range(len(keys)):
        slot = mix(0, keys[row]) & mask
        while slots[slot] != len(known) and known[slots[slot]] != keys[row]:
            slot = (slot + 1) & mask
        keys[row] = slots[slot]


def find_keys(known: Array, keys: Array) -> Array:
    """Each key's place among the ascending `known` ones, or their number if it is not there."""
    if 4 * len(keys) < len(known):
        places = known.searchsorted(keys)
        return np.where(known.take(places, mode="clip") == keys, places, len(known))
    _find_keys(known, keys, np.full(4 << len(known).bit_length(), len(known), np.int32))
    return keys


def date_part(seconds: Array, part: str) -> Array:
    if part == "hour":
        return np.asarray(seconds % DAY // 3600)
    days = np.floor(seconds / DAY)
    if part == "weekday":
        return np.asarray((days + 3) % 7)  # Monday is 0.
    dates = np.nan_to_num(days).clip(-1e9, 1e9).astype(np.int64).view("M8[D]")
    if part == "month":
        found = dates.astype("M8[M]").view(np.int64) % 12
    else:
        found = (dates - dates.astype("M8[M]" if part == "day of the month" else "M8[Y]")).view(np.int64)
    return np.where(np.isfinite(days), found + 1.0, np.nan)


def columns_of(table: Table) -> list[Array]:
    return [table.column(index) for index in range(table.n_columns)]


def with_derived(table: Table, derived: tuple[Derived, ...]) -> Table:
    if not derived:
        return table
    inputs = columns_of(table)
    return Table(inputs + [column for each in derived for column in each.compute(inputs)], table.n_rows)
