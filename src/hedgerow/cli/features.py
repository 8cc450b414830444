"""Read a new file's columns the way that a saved model expects them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from hedgerow.cli.problem import NOTES_KEY
from hedgerow.cli.reading.choices import LINE, listed, match_name, shown, suggest, tidy_text
from hedgerow.cli.reading.columns import Conventions, Reading, is_text
from hedgerow.cli.reading.numbers import FLAGS, is_marker
from hedgerow.cli.reading.table_file import TableFile
from hedgerow.table.schema import Column

KINDS = {"number": "number", "category": "text", "time": "date", "zoned time": "date", "duration": "stored"}


def _reading(column: Column, notes: dict[str, Any]) -> Reading:
    """A model saved from Python has no notes, so the kinds in its schema decide."""
    stored = notes.get("readings", {}).get(column.name)
    return Reading(**stored) if stored else Reading(KINDS[column.kind], zoned=column.kind == "zoned time")


def _spelling(level: Any) -> Any:
    """What a level has in common with its other spellings: 7 and 7.0, or TRUE and true."""
    text = tidy_text(str(level))
    try:
        return FLAGS[text.lower()] if text.lower() in FLAGS else float(text) if len(text) < 16 else text
    except ValueError:
        return text


class _Levels:
    """Matches cells with a column's levels, also where a spreadsheet has respelt them."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self.words = pl.Series([level for level in column.levels if isinstance(level, str)], dtype=pl.String)
        self.by_spelling: dict[Any, Any] = {}
        for level in column.levels:
            key = _spelling(level)
            self.by_spelling[key] = None if key in self.by_spelling else level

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


class Features:
    def __init__(self, model: Any, file: TableFile, kept: Sequence[str]) -> None:
        self.file, self.notes = file, model.model_.notes.get(NOTES_KEY, {})
        self.columns: Sequence[Column] = model.model_.schema.columns
        self.sources = self._find(model.model_.schema.named, kept)
        self.levels = {column.name: _Levels(column) for column in self.columns if column.kind == "category"}
        conventions = Conventions(file, file.head.select(self.sources))
        self.readings = []
        for column, source in zip(self.columns, self.sources, strict=True):
            reading = _reading(column, self.notes)
            reading = replace(reading, missing=(*reading.missing, *file.choices.missing))
            self.readings.append(conventions.settle(source, reading))
        readings = zip(self.sources, self.readings, strict=True)
        file.expect_numbers({source for source, reading in readings if self._is_plain(source, reading)} - set(kept))

    def _is_plain(self, source: str, reading: Reading) -> bool:
        cells = self.file.head[source]
        if reading.kind != "number" or reading.decimal == "," or cells.dtype != pl.String:
            return False
        return cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()

    def _find(self, named: bool, kept: Sequence[str]) -> list[str]:
        """The file's name for each of the model's columns."""
        file, wanted = self.file, [str(column.name) for column in self.columns]
        by_name = [match_name(name, file.names) for name in wanted]
        had_header = self.notes.get("has_header", named)
        if (had_header or file.has_header) and (file.has_header or file.choices.header != 0):
            if None not in by_name and len(set(by_name)) == len(by_name):
                return [str(name) for name in by_name]
            if had_header and file.format != "JSON" and not file.has_header:
                raise ValueError(f"{file.name} has no header with the model's columns; --header 0 takes them in order")
            if had_header:
                absent = [name for name, found in zip(wanted, by_name, strict=True) if found not in (name, *file.names)]
                spare = [name for name in file.names if name not in by_name]
                advice = suggest((absent or wanted)[0], spare) if spare else ""
                advice = f"; {advice}" if advice.startswith("did") else ""
                raise ValueError(f"{file.name} lacks columns that the model needs: {listed(absent or wanted)}{advice}")
        before = self.notes.get("names", wanted)
        layouts = [before, [name for name in before if name != self.notes.get("target")], wanted]
        for names in (file.names, [name for name in file.names if name not in kept]):
            for layout in layouts:
                if len(layout) == len(names):
                    return [names[layout.index(name)] for name in wanted]
        widths = " or ".join(map(str, dict.fromkeys(map(len, layouts))))
        raise ValueError(f"{file.name} has {len(file.names)} columns, but the model takes {widths}, in order")

    def read(self, block: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([self._column(block, place) for place in range(len(self.columns))])

    def _column(self, block: pl.DataFrame, place: int) -> pl.Series:
        column, source, reading = self.columns[place], self.sources[place], self.readings[place]
        cells = block[source]
        if reading.kind == "date" and reading.order is None and is_text(cells):
            reading = self.readings[place] = Conventions(self.file, cells.to_frame()).settle(source, reading)
        values = reading.read(cells)
        if len(unread := reading.unread(cells, values)):
            cell = shown(cells[unread[0]])
            what = {"number": f"a number{f' in {reading.unit}' * bool(reading.unit)}"}.get(reading.kind)
            what = what or f"a date {'with' if reading.zoned else 'without'} a time zone"
            option = "--decimal" if reading.kind == "number" else "--date-order"
            raise ValueError(
                f"{self.file.place(block[LINE][unread[0]])}: {source!r} holds {cell}, which is not {what} like the "
                f"others; correct it, or add --missing {cell} (or {option}, if the whole column is misread)"
            )
        if column.kind == "category":
            values, unseen = self.levels[column.name].match(values)
            remark = f"{source!r} has values that training never saw, which count as missing"
            self.file.remarks.add_at(remark, block[LINE].filter(unseen))  # type: ignore[arg-type]
        return values.alias(str(column.name))
