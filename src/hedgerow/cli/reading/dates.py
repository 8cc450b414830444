"""Dates and times as people write them. Which of day and month comes first is never guessed."""

import datetime as dt
import re
from collections.abc import Iterable

import polars as pl

ORDERS = ("dmy", "mdy", "ymd")
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(MONTHS, 1) for size in (3, 4, 9)}
TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"\s?(?P<half>[AP]M)? ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
)
SHAPES = [
    re.compile(date + TIME, re.IGNORECASE)
    for date in (
        r"(?P<y>\d{4})(?P<gap>[-/.])(?P<m>\d\d?)(?P=gap)(?P<d>\d\d?)",
        r"(?P<y>(?:19|20)\d\d)-(?P<m>\d\d)",
        r"(?P<a>\d\d?)(?P<gap>[-/]|\.(?=\d\d\.|\d\.\d{4}))(?P<b>\d\d?)(?P=gap)(?P<c>\d{4}|\d\d)",
        r"(?P<d>\d\d?)\.?[- /]?(?P<m>[a-z]{3,9})\.?[- /]?(?P<y>\d{4}|\d\d)",
        r"(?P<m>[a-z]{3,9})\.? (?P<d>\d\d?),? (?P<y>\d{4})",
    )
]
ISO_FORMATS = {
    False: ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f"],
    True: ["%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f%#z"],
}


def _clock(parts: dict[str, str]) -> dt.time:
    hour, zone = int(parts["hour"] or 0), parts["zone"]
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    zone = "Z" if zone and zone.isalpha() else zone or ""
    seconds = f"{parts['second'] or '00'}.{parts['fraction'] or 0}"
    return dt.time.fromisoformat(f"{hour:02}:{parts['minute'] or '00'}:{seconds}{zone}")


def read_date(cell: str, order: str | None) -> dt.datetime | None:
    """None if it is no date, or if it needs an order and has none."""
    match = next(filter(None, (shape.fullmatch(cell) for shape in SHAPES)), None)
    if match is None:
        return None
    parts = match.groupdict()
    if "a" in parts:
        if order is None and int(parts["a"]) != int(parts["b"]):
            return None
        parts |= dict(zip(order or ORDERS[0], match.group("a", "b", "c"), strict=True))
    year = int(parts["y"])
    if len(parts["y"]) < 4:
        year += 1900 if year >= 69 else 2000
    try:
        month = MONTH_NUMBERS.get(parts["m"].lower()) or int(parts["m"])
        return dt.datetime.combine(dt.date(year, month, int(parts.get("d", 1))), _clock(parts))
    except ValueError:
        return None


def any_reading(cell: str) -> dt.datetime | None:
    return next(filter(None, (read_date(cell, order) for order in ORDERS)), None)


def is_date(cell: str) -> bool:
    return any_reading(cell) is not None


def needing_order(cells: pl.Series) -> list[str]:
    """The distinct dates, without their times, that start with a day or a month."""
    days = cells.str.extract(r"^(\d\d?[-/.]\d\d?[-/.]\d+)").drop_nulls().unique(maintain_order=True)
    return [day for day in days if read_date(day, None) is None and is_date(day)]


def shown_order(days: Iterable[str]) -> str | None:
    """The order that the dates prove, as 31/01/2024 does and 01/02/2024 does not."""
    proven = dict.fromkeys(ORDERS[:2], 0)
    for day in days:
        if len(fitting := [order for order in proven if read_date(day, order)]) == 1:
            proven[fitting[0]] += 1
    return max(proven, key=proven.__getitem__) if any(proven.values()) else None


def _in_utc_or_naive(date: dt.datetime | None, zoned: bool) -> dt.datetime | None:
    if date is None or bool(date.tzinfo) != zoned:
        return None
    return date.astimezone(dt.UTC) if zoned else date


def to_dates(cells: pl.Series, order: str | None, zoned: bool) -> pl.Series:
    """Null for a cell that is no date, or that has a time zone when the others have none, or the reverse."""
    dtype = pl.Datetime("us", "UTC" if zoned else None)
    others = cells.drop_nulls().unique()
    iso, dates = others.set(~others.str.contains(r"^\d{4}-"), None), pl.Series([None] * len(others), dtype=dtype)
    for pattern in ISO_FORMATS[zoned]:
        if dates.has_nulls():
            dates = dates.fill_null(iso.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).cast(dtype))
    if len(left := dates.is_null().arg_true()):
        spelt_out = [_in_utc_or_naive(read_date(cell, order), zoned) for cell in others.gather(left)]
        dates = dates.scatter(left, pl.Series(spelt_out, dtype=dtype))
    return cells.replace_strict(others, dates, default=None, return_dtype=dtype)
