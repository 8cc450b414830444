"""Open a table of any supported format, and yield its rows a block at a time."""

import gzip
import io
import re
import sys
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import IO, Any

import polars as pl

from hedgerow.cli.reading.choices import LINE, Choices, Expected, Remarks, column_name, match_name, suggest
from hedgerow.cli.reading.delimited import Delimited, check_width
from hedgerow.cli.reading.formats import json_blocks, numbered, parquet_blocks, sheet_cells
from hedgerow.cli.reading.heading import find_heading
from hedgerow.cli.reading.rows import strip_cells, tidy_rows
from hedgerow.cli.reading.text import Text

GZIP, PARQUET, WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*["}]')
OPTIONS_OF_FORMAT = {
    "delimited text": {"encoding", "separator", "no_quotes", "header"},
    "a workbook": {"sheet", "header"},
    "JSON": {"encoding"},
    "Parquet": set(),
}


@contextmanager
def open_table(path: str, choices: Choices, expected: Expected) -> Iterator["TableFile"]:
    """`path` is "-" for standard input."""
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        yield TableFile(path, stream, choices, expected)


def _one_ahead(blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Read the next block while this one is in use. Not for a pipe, where a failure would wait for that read."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = reader.submit(next, blocks, None)
            yield block


class TableFile:
    def __init__(self, path: str, stream: IO[bytes], choices: Choices, expected: Expected) -> None:
        self.path, self.choices, self.expected, self.remarks = path, choices, expected, Remarks()
        self.name = "standard input" if path == "-" else path
        self._on_disk = path != "-" and stream.seekable()
        self.has_header, self.format = True, ""
        self.names: list[str] = []
        self._text: Text | None = None
        self._delimited: Delimited | None = None
        self._blocks = self._with_clear_errors(self._read(stream))
        self.head = next(self._blocks)

    @property
    def separator(self) -> str | None:
        return self._delimited.separator if self._delimited else None

    def layout(self) -> Expected:
        """What to expect of the next file from the same source."""
        return Expected(self.names, self.has_header, self._text.encoding if self._text else None, self.separator)

    def blocks(self) -> Iterator[pl.DataFrame]:
        """Frames with a column for each name, and `LINE`. Text is stripped, and null if empty."""
        return chain([self.head], _one_ahead(self._blocks) if self._on_disk else self._blocks)

    def whole(self) -> pl.DataFrame:
        frame = pl.concat(list(self.blocks()), how="diagonal_relaxed")
        self.names = frame.drop(LINE).columns
        return frame

    def expect_numbers(self, names: Collection[str]) -> None:
        """Later blocks may give these columns as floats, which saves a step."""
        if self._delimited:
            self._delimited.numeric = {place for place, name in enumerate(self.names) if name in names}

    def find(self, wanted: str, option: str) -> str:
        """A column by its name, forgiving case and padding, or by its position from 1, or "last"."""
        if found := match_name(wanted, self.names):
            return found
        if wanted == "last" or (wanted.isdecimal() and 0 < int(wanted) <= len(self.names)):
            return self.names[-1 if wanted == "last" else int(wanted) - 1]
        advice = suggest(wanted, self.names) if self.has_header else self.about_no_header
        raise ValueError(f"{option}: {self.name} has no column {wanted!r}; {advice}")

    def find_all(self, wanted: Sequence[str], option: str) -> list[str]:
        """An entry is one name or, if no column has that name, several with commas between them."""
        entries = ([entry] if match_name(entry, self.names) else entry.split(",") for entry in wanted)
        return list(dict.fromkeys(self.find(name, option) for entry in entries for name in entry))

    @property
    def about_no_header(self) -> str:
        return f"no header was found, so its columns are column1 to column{len(self.names)} (--header gives its line)"

    def place(self, line: int) -> str:
        return f"{self.name}, {self.remarks.unit} {line}"

    def _with_clear_errors(self, blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        try:
            yield from blocks
        except UnicodeError as error:
            encoding = getattr(error, "encoding", "that encoding")
            raise ValueError(f"cannot read {self.name} as text in {encoding}; give its --encoding") from None
        except (ValueError, EOFError, zlib.error, gzip.BadGzipFile, pl.exceptions.PolarsError) as error:
            as_format = "" if isinstance(error, ValueError) or not self.format else f" as {self.format}"
            raise ValueError(f"cannot read {self.name}{as_format}: {str(error).splitlines()[0]}") from None

    def _read(self, stream: Any) -> Iterator[pl.DataFrame]:
        """The first bytes tell the format, so a wrong extension or none does no harm."""
        stream = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
        on_disk = self._on_disk
        if stream.peek(2).startswith(GZIP):
            stream, on_disk = gzip.GzipFile(fileobj=stream), False
        start = stream.peek(4)
        if start.startswith(PARQUET) and not start[4:5].decode("latin-1").isprintable():
            self._set_format("Parquet", "row")
            yield from self._named(parquet_blocks(Path(self.path).absolute() if on_disk else stream.read()))
        elif start.startswith(WORKBOOKS):
            self._set_format("a workbook", "row")
            cells = sheet_cells(stream.read(), self.choices.sheet, self.expected.names, self.remarks)
            yield from self._tidied(iter([cells]))
        else:
            self._text = Text(stream, self.choices.encoding, self.expected.encoding, not self.choices.no_quotes)
            blocks = iter(self._text)
            head = next(blocks, b"")
            if JSON_START.match(head) or self.path.lower().removesuffix(".gz").endswith(JSON_SUFFIXES):
                self._set_format("JSON", "record")
                yield from self._named(json_blocks(chain([head], blocks)))
            else:
                self._set_format("delimited text", "line")
                self._delimited = Delimited(head, self.choices, self.expected.separator)
                yield from self._tidied(map(self._delimited.cells, chain([head], blocks)))

    def _set_format(self, name: str, unit: str) -> None:
        self.format, self.remarks.unit = name, unit
        for option in sorted(set().union(*OPTIONS_OF_FORMAT.values()) - OPTIONS_OF_FORMAT[name]):
            if getattr(self.choices, option) is not getattr(Choices, option):
                raise ValueError(f"it is {name}, to which --{option.replace('_', '-')} does not apply")

    def _set_names(self, names: list[str]) -> None:
        check_width(len(names))
        if not names:
            raise ValueError("it is empty")
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"more than one column is named {repeated[0]!r}")
        self.names = names

    def _named(self, blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """A key that the records of one block lack is a missing value."""
        for block in numbered(block.rename(column_name) for block in blocks):
            if not self.names:
                self._set_names(block.drop(LINE).columns)
            absent = set(self.names) - set(block.columns)
            yield strip_cells(block).with_columns(pl.lit(None).alias(name) for name in absent)

    def _tidied(self, blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        first = strip_cells(next(blocks))
        heading = find_heading(first, self.choices.header, self.expected, self.remarks)
        self.has_header = any(heading.cells)
        self._set_names(heading.names)
        if self._delimited:
            self._delimited.width = len(self.names)
        for block, following in pairwise(chain([first], map(strip_cells, blocks), [None])):
            assert block is not None
            rows = tidy_rows(block, heading, following is None, self.remarks)
            rows.columns = [*self.names, LINE]
            yield rows
