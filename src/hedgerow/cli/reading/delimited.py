"""Split delimited text into cells: regular blocks by polars, and ragged ones line by line."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest

import polars as pl

from hedgerow.cli.reading.choices import LINE, Choices
from hedgerow.cli.reading.text import LONGEST_LINE

CELLS = "\0cells"  # How many cells the line had.
SEPARATORS = "\t;|,"  # The comma loses a tie, as it may be a decimal mark.
SAMPLE_LINES, MAX_COLUMNS = 200, 50_000


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}")


class Delimited:
    """Yields frames whose columns are named by position. The reader of the first one sets `width` and `numeric`."""

    def __init__(self, head: bytes, choices: Choices, earlier: str | None) -> None:
        csv.field_size_limit(LONGEST_LINE)
        self.quoted, self.lines_read = not choices.no_quotes, 0
        self.width = 0
        self.numeric: set[int] = set()  # Columns worth trying to read straight into floats.
        declared = re.match(rb'"?sep=(.)', head)
        self.separator = choices.separator or (declared[1].decode() if declared else self._likeliest(head, earlier))

    def _reader(self, text: str, separator: str, strict: bool) -> Iterator[list[str]]:
        return csv.reader(
            io.StringIO(text),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )

    def _likeliest(self, head: bytes, earlier: str | None) -> str:
        """The separator that gives the most lines one width. Title rows and decimal commas mislead the sniffers."""

        def agreeing(separator: str) -> int:
            widths = Counter(map(len, islice(self._reader(text, separator, False), SAMPLE_LINES)))
            return max((count for width, count in widths.items() if width > 1), default=0)

        text = head.decode()
        counts = {separator: agreeing(separator) for separator in SEPARATORS + (earlier or "")}
        return max(counts, key=counts.__getitem__) if any(counts.values()) else ","

    def cells(self, block: bytes) -> pl.DataFrame:
        frame = self._regular(block) if self.width > 1 else None
        return self._ragged(block) if frame is None else frame

    def _regular(self, block: bytes) -> pl.DataFrame | None:
        """None unless every record is one line of exactly `width` cells."""
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=self.separator,
                quote_char='"' if self.quoted else None,
                schema={str(i): pl.Float64 if i in self.numeric else pl.String for i in range(self.width)},
            )
        except pl.exceptions.PolarsError:
            if not self.numeric:
                return None
            self.numeric = set()
            return self._regular(block)
        has_quotes = self.quoted and b'"' in block
        if has_quotes and (block.count(b"\n") != len(frame) or f'{self.separator} "'.encode() in block):
            return None
        if frame[:, -1].has_nulls():  # polars pads short lines without a word.
            text = [column for column in frame if column.dtype == pl.String and has_quotes]
            inside = sum(column.str.count_matches(self.separator, literal=True).sum() for column in text)
            if block.count(self.separator.encode()) - inside != len(frame) * (self.width - 1):
                return None
        first, self.lines_read = self.lines_read + 1, self.lines_read + len(frame)
        return frame.with_columns(pl.int_range(first, self.lines_read + 1).alias(LINE))

    def _ragged(self, block: bytes) -> pl.DataFrame:
        reader, rows, lines, read = self._reader(block.decode(), self.separator, True), [], [], 0
        try:
            for row in reader:
                if row:
                    rows.append(row)
                    lines.append(self.lines_read + read + 1)
                read = reader.line_num  # type: ignore[attr-defined]
        except csv.Error:
            line = self.lines_read + read + 1
            raise ValueError(f"line {line} has a stray quote; if quotes are plain text here, add --no-quotes") from None
        self.lines_read += read
        check_width(max(map(len, rows), default=0))
        columns = list(zip_longest(*rows))
        columns += [(None,) * len(rows)] * (self.width - len(columns))
        frame = pl.DataFrame([pl.Series(str(i), cells, pl.String) for i, cells in enumerate(columns)])
        return frame.with_columns(pl.Series(LINE, lines, pl.Int64), pl.Series(CELLS, map(len, rows), pl.Int64))
