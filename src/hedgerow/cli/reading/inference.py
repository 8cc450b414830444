"""Decide what each column of a training file holds."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import polars as pl

from hedgerow.cli.reading.choices import LINE, listed, shown
from hedgerow.cli.reading.columns import FEW, Reading, is_text, sample_of
from hedgerow.cli.reading.conventions import Conventions
from hedgerow.cli.reading.dates import any_reading
from hedgerow.cli.reading.numbers import is_marker, is_number, read_amounts
from hedgerow.cli.reading.table_file import TableFile

ODD_SHARE, MOST_REMEMBERED = 0.02, 1_000
FREE_TEXT = "free text"
ZERO_PADDED = r"^0\d{2,}$"
BARE_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$"
DECIMAL_POINT = r"\.([0-9]{1,2}|[0-9]{4,})$|^-?0\."  # No point that groups thousands looks so.
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index|idx|row|no|nr|#)\.?$|^unnamed|^__index|^row.?n)|[a-z]I[Dd]$")
AXIS_NAME = re.compile(r"(?i)^[tx]$|time|day|week|month|year|hour|period|step|age")
FEWEST_FOR_ID, DISTINCT_SHARE = 20, 0.95


@dataclass(frozen=True)
class TypedColumn:
    reading: Reading
    values: pl.Series
    about: str = ""  # Why it is text, although it looks like numbers.
    stray: int | None = None  # The position of a cell that keeps a column of numbers or dates from being one.


def _stored_kind(dtype: pl.DataType) -> str:
    if dtype.is_numeric() or dtype == pl.Boolean:
        return "number"
    return "date" if dtype in (pl.Date, pl.Datetime) else "stored"


class Inference:
    def __init__(self, file: TableFile, frame: pl.DataFrame) -> None:
        self.file, self.frame, self.conventions = file, frame, Conventions(file, frame)
        self.missing = tuple(file.choices.missing)

    def text(self, name: str, about: str = "", stray: int | None = None) -> TypedColumn:
        reading = Reading("text", missing=self.missing)
        return TypedColumn(reading, reading.read(self.frame[name]), about, stray)

    def bare_numbers(self) -> dict[str, TypedColumn]:
        """What `column` gives for the columns that leave no doubt. Taking them together is far quicker if many."""
        if self.missing or self.file.choices.decimal or self.file.format == "Parquet":
            return {}
        text = self.frame.select(pl.col(pl.String))
        cells, found = pl.all().str, {}
        are_bare = text.select(cells.contains(BARE_NUMBER).all() & pl.all().is_not_null().any())
        text = text.select(each.name for each in are_bare if each.item())
        have_points, prove_point = (text.select(cells.contains(pattern).any()) for pattern in (r"\.", DECIMAL_POINT))
        for values, has_point, proves in zip(text.cast(pl.Float64), have_points, prove_point, strict=True):
            if proves.item():
                found[values.name] = TypedColumn(Reading("number", decimal="."), values)
            elif not has_point.item():
                found[values.name] = TypedColumn(Reading("number", decimal=self.conventions.file_decimal), values)
        return found

    def column(self, name: str, must_be_number: bool = False) -> TypedColumn:
        cells = self.frame[name]
        if not is_text(cells):
            zoned = bool(getattr(cells.dtype, "time_zone", None))
            reading = Reading(_stored_kind(cells.dtype), zoned=zoned, missing=self.missing)
            return TypedColumn(reading, reading.read(cells))
        declared_text, cells = cells.dtype != pl.String, cells.cast(pl.String)
        sample = [cell for cell in sample_of(cells) if not is_marker(cell) and cell not in self.missing]
        if not sample:
            sample = [cell for cell in cells.drop_nulls().unique(maintain_order=True) if not is_marker(cell)]
        if must_be_number:
            return self._convert(name, self._number_reading(sample), True)
        if declared_text:
            return self.text(name)
        numbers = list(filter(is_number, sample))
        if 2 * len(numbers) > len(sample) or 2 * len(set(numbers)) > max(len(set(sample)), FEWEST_FOR_ID):
            if cells.str.contains(ZERO_PADDED).any() and not cells.str.contains(r"\d[.,]\d").any():
                return self.text(name, "codes with leading zeros")
            if self.file.format == "Parquet" and cells.str.contains(r"^\d+$").all():
                return self.text(name, "digits stored as text")
            return self._convert(name, self._number_reading(sample), False)
        dates = [date for date in map(any_reading, sample) if date]
        if 2 * len(dates) > len(sample):
            zoned = 2 * sum(date.tzinfo is not None for date in dates) > len(dates)
            return self._convert(name, Reading("date", zoned=zoned, missing=self.missing), False)
        return self.text(name)

    def _number_reading(self, sample: list[str]) -> Reading:
        units = Counter(amount.unit for amount in read_amounts(sample[:: len(sample) // FEW + 1]))
        return Reading("number", unit=units.most_common(1)[0][0] if units else "", missing=self.missing)

    def _convert(self, name: str, reading: Reading, whatever_is_odd: bool) -> TypedColumn:
        """A few odd cells, each unlike the others, are slips. Odd cells that repeat mean something."""
        cells, reading = self.frame[name], self.conventions.settle(name, reading)
        values = reading.read(cells)
        places = reading.unread(cells, values)
        if not len(places):
            return TypedColumn(reading, values)
        odd = cells.gather(places).cast(pl.String)
        distinct = odd.unique(maintain_order=True).to_list()
        if not whatever_is_odd and (len(distinct) < len(odd) or len(odd) > max(1, ODD_SHARE * len(cells))):
            stray = places[odd.is_duplicated().arg_max() or 0]
            return self.text(name, f"{reading.kind}s, but also {shown(cells[stray])}", stray)
        what = f"a {reading.kind}" + (f" in {reading.unit}" if reading.unit else "")
        remark = f"{name!r}: read {listed(distinct, 3)} as missing, for it is not {what}"
        self.file.remarks.add_at(remark, self.frame[LINE].gather(places))
        return TypedColumn(replace(reading, missing=(*self.missing, *distinct[:MOST_REMEMBERED])), values)


def why_useless(values: pl.Series, distinct_rows: int) -> str | None:
    """Why a column can teach a model nothing that holds for new rows."""
    if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Object):
        return "it holds lists, records or bytes"
    filled = values.drop_nulls().drop_nans()
    if not len(filled):
        return "it is empty"
    rows = len(filled) * distinct_rows / len(values)
    if rows < FEWEST_FOR_ID:
        return None
    if values.dtype == pl.String:
        if filled.n_unique() < DISTINCT_SHARE * rows:
            return None
        return FREE_TEXT if 2 * filled.str.contains(" ").sum() > len(filled) else "ids"
    if not values.dtype.is_numeric() or not (filled.cast(pl.Float64) % 1 == 0).all():
        return None
    counts_rows = filled[0] in (0, 1) and (filled.cast(pl.Float64).diff().drop_nulls() == 1).mean() >= DISTINCT_SHARE  # type: ignore[operator]
    is_id = ID_NAME.search(values.name) or (counts_rows and not AXIS_NAME.search(values.name))
    return "row ids" if is_id and filled.n_unique() >= DISTINCT_SHARE * rows else None
