"""Match a new file's cells with the levels that a model knows."""

from typing import Any

import polars as pl

from hedgerow.cli.reading.choices import tidy_text
from hedgerow.cli.reading.numbers import FLAGS, is_marker
from hedgerow.table.schema import Column

EXACT_DIGITS = 16  # Longer numbers may differ and yet be the same float.


def _spelling(level: Any) -> Any:
    """What a level has in common with its other spellings: 7 and 7.0, or TRUE and true."""
    text = tidy_text(str(level))
    if text.lower() in FLAGS:
        return FLAGS[text.lower()]
    try:
        return float(text) if len(text) < EXACT_DIGITS else text
    except ValueError:
        return text


class Levels:
    """Matches cells with a column's levels, also where a spreadsheet has respelt them."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self.words = pl.Series([level for level in column.levels if isinstance(level, str)], dtype=pl.String)
        self.by_spelling: dict[Any, Any] = {}
        for level in column.levels:
            key = _spelling(level)
            self.by_spelling[key] = None if key in self.by_spelling else level

    def has_all(self, cells: pl.Series) -> bool:
        return cells.dtype == pl.String and cells.is_in(self.words.implode()).all()

    def match(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The cells as levels, and a mask of those that are none."""
        unseen = ~cells.is_in(self.words.implode()).fill_null(True)
        respelt = {cell: self.by_spelling.get(_spelling(cell)) for cell in cells.filter(unseen).unique()}
        if respelt:
            ignored = [cell for cell, level in respelt.items() if level is not None or is_marker(cell)]
            unseen &= ~cells.is_in(ignored).fill_null(True)
        if len(self.words) < len(self.column.levels):
            return pl.Series(cells.name, [respelt.get(cell, cell) for cell in cells], pl.Object), unseen
        found = {cell: level for cell, level in respelt.items() if level is not None}
        return (cells.replace(found) if found else cells), unseen
