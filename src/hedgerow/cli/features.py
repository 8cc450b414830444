"""Read a new file's columns the way that a saved model expects them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from hedgerow.cli.levels import Levels
from hedgerow.cli.problem import NOTES_KEY, check_amounts
from hedgerow.cli.reading.choices import LINE, Expected, listed, match_name, nearest, shown
from hedgerow.cli.reading.columns import Reading, is_text
from hedgerow.cli.reading.conventions import Conventions
from hedgerow.cli.reading.table_file import TableFile
from hedgerow.runtime.views import Array
from hedgerow.table.schema import Column

KINDS = {"number": "number", "category": "text", "time": "date", "zoned time": "date", "duration": "stored"}


def _reading(column: Column, notes: dict[str, Any]) -> Reading:
    """A model saved from Python has no notes, so the kinds in its schema decide."""
    stored = notes.get("readings", {}).get(column.name)
    return Reading(**stored) if stored else Reading(KINDS[column.kind], zoned=column.kind == "zoned time")


def expected_of(model: Any) -> Expected:
    """The model's columns, in a file laid out like its training file."""
    schema, layout = model.model_.schema, model.model_.notes.get(NOTES_KEY, {}).get("layout", {})
    names = [str(name) for name in schema.names] if schema.named else []
    return Expected(**{"has_header": schema.named} | layout | {"names": names})


def _exposure_column(model: Any, file: TableFile, given: str | None) -> str | None:
    notes = model.model_.notes
    if given and not (notes.get("offset") and model.model_.link == "log"):
        raise ValueError("--exposure: the model was not fitted with an exposure")
    name = file.find(given, "--exposure") if given else notes.get(NOTES_KEY, {}).get("exposure")
    if notes.get("offset") and not name:
        raise ValueError("the model was fitted with an offset; if that was the log of a column, name it in --exposure")
    return name


class Features:
    def __init__(self, model: Any, file: TableFile, kept: Sequence[str], exposure: str | None) -> None:
        self.file, self.notes = file, model.model_.notes.get(NOTES_KEY, {})
        self.exposure = _exposure_column(model, file, exposure)
        self.columns = [*model.model_.schema.columns, *([Column(self.exposure, "number")] if self.exposure else [])]
        self.sources = self._find(kept)
        self.levels = {column.name: Levels(column) for column in self.columns if column.kind == "category"}
        self.worded = {place for place, _ in model.model_.schema.words}  # A new text may still have known words.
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

    def _find(self, kept: Sequence[str]) -> list[str]:
        """The file's name for each of the model's columns."""
        file, wanted = self.file, [str(column.name) for column in self.columns]
        found = {name: match_name(name, file.names) for name in wanted}
        uses = Counter(found.values())
        absent = [name for name, match in found.items() if match is None or (uses[match] > 1 and match != name)]
        if file.has_header and not absent:
            return [str(match) for match in found.values()]
        if not file.expected.has_header or file.choices.header == 0:
            return self._by_position(wanted, kept)
        if not file.has_header:
            raise ValueError(
                f"{file.name} has no header that names the model's columns; --header 0 takes them in order"
            )
        near = nearest(absent[0], [name for name in file.names if name not in uses])
        advice = f"; it has {near!r}" if near else ""
        raise ValueError(f"{file.name} lacks columns that the model needs: {listed(absent)}{advice}")

    def _by_position(self, wanted: list[str], kept: Sequence[str]) -> list[str]:
        """The file may have the training file's columns, those without the target, or just the model's."""
        before = self.notes.get("layout", {}).get("names", wanted)
        layouts = [before, [name for name in before if name != self.notes.get("target")], wanted]
        not_kept = [] if self.notes else [name for name in self.file.names if name not in kept]
        for names in (not_kept, self.file.names):
            for layout in layouts:
                if len(layout) == len(names):
                    return [names[layout.index(name)] for name in wanted]
        widths = " or ".join(map(str, dict.fromkeys(map(len, layouts))))
        raise ValueError(f"{self.file.name} has {len(self.file.names)} columns, but the model takes {widths}, in order")

    def read(self, block: pl.DataFrame) -> tuple[pl.DataFrame, Array | None]:
        """The model's columns in its order, and the exposure."""
        columns = [self._column(block, place) for place in range(len(self.columns))]
        if not self.exposure:
            return pl.DataFrame(columns), None
        amounts = check_amounts(columns.pop().alias(self.sources[-1]), block, self.file, "the exposure")
        return pl.DataFrame(columns), amounts

    def _column(self, block: pl.DataFrame, place: int) -> pl.Series:
        column, source, reading = self.columns[place], self.sources[place], self.readings[place]
        cells = block[source]
        if column.kind == "category" and not reading.missing and self.levels[column.name].has_all(cells):
            return cells.alias(str(column.name))
        if reading.kind == "date" and reading.order is None and is_text(cells):
            reading = self.readings[place] = Conventions(self.file, cells.to_frame()).settle(source, reading)
        values = reading.read(cells)
        if len(unread := reading.unread(cells, values)):
            cell = shown(cells[unread[0]])
            if reading.kind == "number":
                what, option = f"a number in {reading.unit}" if reading.unit else "a number", "--decimal"
            else:
                what, option = f"a date {'with' if reading.zoned else 'without'} a time zone", "--date-order"
            raise ValueError(
                f"{self.file.place(block[LINE][unread[0]])}: {source!r} holds {cell}, which is not {what} like the "
                f"others; correct it, or add --missing {cell} (or {option}, if the whole column is misread)"
            )
        if column.kind == "category":
            values, unseen = self.levels[column.name].match(values)
            if place not in self.worded:
                remark = f"{source!r} has values that training never saw, which count as missing"
                self.file.remarks.add_at(remark, block[LINE].filter(unseen))
        return values.alias(str(column.name))
