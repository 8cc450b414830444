"""Find the header among the top rows of a sheet or a text file."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from hedgerow.cli.reading.choices import LINE, Expected, Remarks, column_name, name_key
from hedgerow.cli.reading.dates import is_date
from hedgerow.cli.reading.delimited import CELLS
from hedgerow.cli.reading.numbers import is_marker, is_number

HEADER_ROWS, SAMPLE_CELLS = 100, 20_000
Row = Sequence[str | None]


def cells_of(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.drop(LINE, CELLS, strict=False)


def count_filled(columns: Sequence[str]) -> pl.Expr:
    return pl.sum_horizontal(pl.col(name).is_not_null() for name in columns) if columns else pl.lit(0)


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


class _Top:
    """The first rows, and what a row of data looks like among them."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.filled = [sum(cell is not None for cell in row) for row in rows]
        self.usual = statistics.median_high(self.filled[len(rows) // 2 :])
        body = rows[len(rows) // 2 :][: max(5, SAMPLE_CELLS // len(rows[0]))]
        columns = [[cell for cell in column if cell and not is_marker(cell)] for column in zip(*body, strict=True)]
        self.typed = [place for place, cells in enumerate(columns) if sum(map(_is_value, cells)) > 0.7 * len(cells)]

    def is_full(self, index: int) -> bool:
        return 2 * self.filled[index] > self.usual

    def words(self, index: int) -> list[bool]:
        """For each filled cell above a column of numbers or dates, whether it is a word instead."""
        cells = [self.rows[index][place] for place in self.typed]
        return [not _is_value(cell) for cell in cells if cell and not is_marker(cell)]

    def recurs(self, index: int) -> list[bool]:
        """For each filled cell above a column of text, whether the column holds it again."""
        others = [row for row in self.rows[index + 1 :] if row != self.rows[index]]
        text = [(place, cell) for place, cell in enumerate(self.rows[index]) if cell and place not in self.typed]
        return [any(row[place] == cell for row in others) for place, cell in text]

    def is_heading(self, index: int) -> bool:
        words = self.words(index)
        return bool(words) and all(words) and not any(self.recurs(index))

    def is_units(self, index: int) -> bool:
        """A row of units, in which a dash may stand for none, or a rule of dashes under the header."""
        row, below = self.rows[index], self.rows[index + 1 :]
        if not below or sum(bool(row[place]) for place in self.typed) < 2:
            return False
        cells = set(filter(None, row))
        is_rule = not "".join(cells).strip("-") and not any(cells.intersection(other) for other in below)
        return is_rule or self.is_heading(index)

    def counts_up(self, index: int) -> bool:
        """Whether the row is 0, 1, 2 and so on, as pandas names columns, and no row of small whole numbers."""
        below = [cell for row in self.rows[index + 1 :] for cell in row if cell]
        is_unusual = self.filled[index] > 4 or (bool(below) and sum(map(str.isdecimal, below)) < len(below) / 2)
        return is_unusual and [cell for cell in self.rows[index] if cell] == list(map(str, range(self.filled[index])))

    def header(self, expected: Expected) -> int | None:
        keys = set(map(name_key, expected.names))
        hits = [len(keys & {name_key(cell) for cell in row if cell}) for row in self.rows]
        named = [index for index, count in enumerate(hits) if count and (count > 1 or self.is_full(index))]
        if named:
            return max(named, key=lambda index: (hits[index], self.filled[index] >= self.usual - 1))
        first = next(index for index in range(len(self.rows)) if self.is_full(index))
        if not self.typed:
            return first if expected.has_header and not any(self.recurs(first)) else None
        words = self.words(first)
        is_data = not any(words) or (2 * sum(words) < len(words) and any(self.recurs(first)))
        if is_data and not self.counts_up(first):
            return None
        last = first
        while last + 1 < len(self.rows) and self.is_heading(last + 1):
            last += 1
        return max(range(first, last + 1), key=lambda index: len(set(self.rows[index]) - {None}))


@dataclass(frozen=True)
class Heading:
    cells: list[str | None]  # All None if the file has no header.
    data_line: int  # The rows before this line are titles, the header and units.

    @property
    def names(self) -> list[str]:
        return [column_name(cell or "") or f"column{place + 1}" for place, cell in enumerate(self.cells)]


def find_heading(frame: pl.DataFrame, line: int | None, expected: Expected, remarks: Remarks) -> Heading:
    """`line` is the header's, 0 if there is none, or None to look for it."""
    filled = frame.filter(count_filled(cells_of(frame).columns) > 0, pl.col(LINE) >= (line or 0)).head(HEADER_ROWS)
    lines = filled[LINE].to_list()
    if not lines or (line and lines[0] != line):
        raise ValueError(f"--header: {remarks.unit} {line} is empty" if line else "it is empty")
    top = _Top(list(cells_of(filled).iter_rows()))
    widths = filled[CELLS].to_list() if CELLS in filled.columns else [len(top.rows[0])] * len(lines)
    index = None if line == 0 else 0  # The rows above a given line are gone already.
    if line is None:
        index = top.header(expected)
    if index is None:
        first = 0 if line == 0 else next(index for index in range(len(lines)) if top.filled[index] > (top.usual > 2))
        remarks.add_at("skipped what is above the table", lines[:first])
        return Heading([None] * Counter(widths[first:]).most_common(1)[0][0], lines[first])
    remarks.add_at("skipped what is above the header", lines[:index])
    below = index + 1
    if below < len(lines) and top.is_units(below):
        remarks.add_at("skipped a row of units or notes below the header", [lines[below]])
        below += 1
    return Heading(list(top.rows[index][: widths[index]]), lines[below - 1] + 1)
