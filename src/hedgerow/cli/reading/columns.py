"""How to read one column's cells, in a form that a model can store and apply to the next file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from hedgerow.cli.reading.choices import tidy_text
from hedgerow.cli.reading.dates import to_dates
from hedgerow.cli.reading.numbers import MARKERS, to_numbers

SAMPLE, FEW = 300, 50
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
