"""Derived columns in a graph: the steps of `table.derived` in the same order, so that they round alike."""

from functools import reduce
from operator import add

import numpy as np

from hedgerow.formats.onnx_graph import Value
from hedgerow.table.derived import COMPONENT_ARRAYS, DAY, Derived

DAYS_IN_400_YEARS, DAYS_FROM_MARCH_OF_YEAR_0 = 146_097, 719_468


def derive(derived: Derived, sources: list[Value]) -> Value:
    """(rows, columns), from (rows,) sources."""
    if derived.kind == "lookup":
        columns = _lookup(derived, sources)
    elif derived.kind == "component":
        columns = _component(derived, sources)
    else:
        columns = _one_column(derived, sources).as_column()
    return columns.cast(np.float32).cast(np.float64)


def _one_column(derived: Derived, sources: list[Value]) -> Value:
    if derived.kind == "sum":
        return sources[0] * derived.arrays["factors"][0] + sources[1] * derived.arrays["factors"][1]
    if derived.kind == "ratio":
        return sources[1].then("Equal", 0).where(np.nan, sources[0] / sources[1])
    return date_part(sources[0], derived.kind)


def _component(derived: Derived, sources: list[Value]) -> Value:
    limits = (derived.arrays[name] for name in COMPONENT_ARRAYS)
    terms = [
        source.then("IsNaN").where(0, source.then("Clip", low, high) - centre).as_column() * factors
        for source, low, high, centre, factors in zip(sources, *limits, strict=True)
    ]
    return reduce(add, terms)


def _lookup(derived: Derived, sources: list[Value]) -> Value:
    keys, radices = derived.arrays["keys"], derived.arrays["radices"]
    if radices.all():
        digits = [source.then("IsNaN").where(0, source + 1).cast(np.int64) for source in sources]
        key = digits[0]
        for digit, radix in zip(digits[1:], radices[1:], strict=True):
            key = key * np.array(radix, np.int64) + digit
    elif len(sources) == 1:
        key, keys = sources[0], keys.view(np.float64)
    else:
        raise ValueError(f"an ONNX graph cannot hold {derived.names[0]!r}, a lookup by a number and another column")
    return key.place_among(keys).pick_from(derived.arrays["values"].T)


def date_part(seconds: Value, part: str) -> Value:
    if part == "hour":
        return seconds % DAY // 3600
    days = seconds // DAY
    if part == "weekday":
        return (days + 3) % 7
    # In years that begin in March, the leap day comes last and every five months have 153 days.
    day = (days + DAYS_FROM_MARCH_OF_YEAR_0) % DAYS_IN_400_YEARS
    year = (day - day // 1460 + day // 36_524 - day // (DAYS_IN_400_YEARS - 1)) // 365
    since_march = day - _days_before(year)
    month = (since_march * 5 + 2) // 153
    if part == "month":
        return (month + 2) % 12 + 1
    if part == "day of the month":
        return since_march - (month * 153 + 2) // 5 + 1
    last_march = _days_before(month.then("Less", 10).where(year - 1, year))
    return day - last_march - 305  # March to December have 306 days.


def _days_before(year: Value) -> Value:
    return year * 365 + year // 4 - year // 100 + year // 400
