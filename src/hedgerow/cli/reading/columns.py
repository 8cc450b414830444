"""How to read one column's cells, in a form that a model can store and apply to the next file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from hedgerow.cli.reading.choices import shown, tidy_text
from hedgerow.cli.reading.dates import needing_order, shown_order, to_dates
from hedgerow.cli.reading.numbers import MARKERS, Amount, read_amounts, shown_decimal, to_numbers
from hedgerow.cli.reading.table_file import TableFile

SAMPLE, FEW = 300, 50
OTHER_MARK = {".": ",", ",": "."}
UNTIDY = r"[^\x01-\x7f]"


@dataclass(frozen=True)
class Reading:
    kind: str  # "number", "date", "text", or "stored" for what only a typed file can hold, such as a duration.
    decimal: str | None = None
    unit: str = ""
    order: str | None = None
    zoned: bool = False
    missing: Sequence[str] = ()

    def read(self, cells: pl.Series) -> pl.Series:
        if self.kind == "text":
            cells = as_text(cells)
        elif is_text(cells):
            cells = cells.cast(pl.String)
        if cells.dtype == pl.String and self.missing:
            cells = cells.set(cells.is_in(list(self.missing)), None)
        if cells.dtype == pl.String and self.kind == "date":
            return to_dates(cells, self.order, self.zoned)
        if cells.dtype == pl.String and self.kind == "number":
            cells = to_numbers(cells, self.decimal or ".", self.unit)
        if cells.dtype.is_numeric() and self.missing:
            codes = to_numbers(pl.Series(list(self.missing)), self.decimal or ".", self.unit).drop_nulls()
            cells = cells.set(cells.cast(pl.Float64).is_in(codes.implode()), None)
        return cells

    def unread(self, cells: pl.Series, values: pl.Series) -> pl.Series:
        """The positions of the cells that hold something, but neither a value nor a sign that it is missing."""
        if self.kind == "text" or values.null_count() == cells.null_count() or not is_text(cells):
            return pl.Series(dtype=pl.UInt32)
        places = (values.is_null() & cells.is_not_null()).arg_true()
        left = cells.gather(places).cast(pl.String)
        known = left.str.to_lowercase().is_in(MARKERS) | left.is_in(list(self.missing))
        return places.filter(~known & replace(self, missing=()).read(left).is_null())


def is_text(cells: pl.Series) -> bool:
    return cells.dtype in (pl.String, pl.Categorical, pl.Enum)


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype.is_nested() or cells.dtype == pl.Duration:
        raise ValueError(f"the column {cells.name!r} holds values of the type {cells.dtype}, which are not text")
    text = cells.cast(pl.String)
    if cells.dtype != pl.String:
        text = text.str.strip_chars().replace("", None)
    untidy = text.filter(text.str.contains(UNTIDY)).unique()
    changed = {cell: tidy_text(cell) for cell in untidy if cell != tidy_text(cell)}
    return text.replace(changed) if changed else text


def sample_of(cells: pl.Series, size: int = SAMPLE) -> list[str]:
    filled = cells.drop_nulls()
    return (filled if len(filled) <= size else filled[np.arange(size) * len(filled) // size]).to_list()


class Conventions:
    """The decimal mark and the order of dates: the user's word, else a column's own proof, else its neighbours'."""

    def __init__(self, file: TableFile, frame: pl.DataFrame) -> None:
        self.file = file
        self.text = {cells.name: cells.cast(pl.String) for cells in frame if is_text(cells)}
        self._amounts: dict[str, list[Amount]] = {}

    def _marked_amounts(self, name: str) -> list[Amount]:
        if name not in self._amounts:
            cells = self.text[name]
            self._amounts[name] = read_amounts(sample_of(cells.filter(cells.str.contains("[.,]")), FEW))
        return self._amounts[name]

    @cached_property
    def _decimal(self) -> str | None:
        marks = {shown_decimal(self._marked_amounts(name)) for name in self.text} - {None}
        return marks.pop() if len(marks) == 1 else None

    @cached_property
    def _order(self) -> str | None:
        orders = {shown_order(needing_order(cells)) for cells in self.text.values()} - {None}
        return orders.pop() if len(orders) == 1 else None

    def settle(self, name: str, reading: Reading) -> Reading:
        """`reading` holds what an earlier file did, which counts only where this one proves nothing."""
        if name not in self.text or reading.kind not in ("number", "date"):
            return reading
        if reading.kind == "date":
            return replace(reading, order=self._order_of(name, reading.order))
        return replace(reading, decimal=self.file.choices.decimal or self._decimal_of(name, reading.decimal))

    def _decimal_of(self, name: str, before: str | None) -> str | None:
        amounts, separator = self._marked_amounts(name), self.file.separator
        unclear = [amount for amount in amounts if amount.value(".") is not None]
        if (proven := shown_decimal(amounts)) or not unclear:
            return proven or self._decimal or before
        example = unclear[0]
        point = "." if "." in example.digits else ","
        if self._has_thousands(name, point):
            mark, is_safe = OTHER_MARK[point], self._decimal == OTHER_MARK[point]
        elif point == ".":
            mark = self._decimal or (before if separator not in (None, ",") else None) or "."
            is_safe = (self._decimal or before or ("," if separator == ";" else ".")) == "."
        else:
            mark = self._decimal or before or ("," if separator == ";" and "$" not in example.unit else ".")
            is_safe = self._decimal is not None
        if not is_safe:
            value, other = abs(example.value(mark) or 0), OTHER_MARK[mark]
            self.file.remarks.add(f"{name!r}: read {example.digits} as {value:g}; if not, add --decimal {other}")
        return mark

    def _has_thousands(self, name: str, mark: str) -> bool:
        """What writes the decimals of 1.200 in full writes those of 950 too."""
        cells = self.text[name]
        return cells.str.contains(rf"\d[{mark}]\d\d0\b").any() and cells.str.contains(r"^\D*[1-9]\d\d\D*$").any()

    def _order_of(self, name: str, before: str | None) -> str | None:
        if self.file.choices.date_order or not (days := needing_order(self.text[name])):
            return self.file.choices.date_order or before
        if order := shown_order(days) or self._order or before:
            return order
        raise ValueError(
            f"{self.file.name}: in {name!r}, {shown(days[0])} could start with the day or the month; "
            "add --date-order dmy or --date-order mdy"
        )
