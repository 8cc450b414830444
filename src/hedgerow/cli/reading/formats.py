"""The cells of workbooks, Parquet files and JSON."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from hedgerow.cli.reading.choices import LINE, Remarks, match_name, name_key, suggest
from hedgerow.cli.reading.delimited import check_width
from hedgerow.cli.reading.heading import HEADER_ROWS

PARQUET_CELLS = 2**21


def sheet_cells(content: bytes, wanted: str | None, known: Sequence[str], remarks: Remarks) -> pl.DataFrame:
    """The cells as text, from the wanted sheet or else the first that names the most of the `known` columns."""
    import fastexcel

    def load(name: str, dtype: str, n_rows: int | None = None) -> pl.DataFrame:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=n_rows, dtypes=dtype)  # type: ignore[call-overload]
        return pl.DataFrame(sheet.to_polars())

    def merit(name: str) -> tuple[int, bool]:
        top = load(name, "string", HEADER_ROWS)
        words = {name_key(cell) for row in top.iter_rows() for cell in row if cell}
        return len(words & set(map(name_key, known))), top.width > 1

    try:
        book = fastexcel.read_excel(content)
        names = book.sheet_names
        name = max(names, key=merit) if wanted is None else match_name(wanted, names)
        if name is None:
            raise ValueError(f"--sheet: there is no sheet {wanted!r}; {suggest(str(wanted), names)}")
        text, floats = load(name, "string"), load(name, "float")
    except fastexcel.FastExcelError as error:
        raise ValueError(f"it is not a workbook that can be read ({error})") from None
    if wanted is None and len(names) > 1:
        remarks.add(f"read the sheet {name!r}; --sheet chooses another")
    # As text, a number is rounded to nine decimals.
    exact = [
        number.cast(pl.String).zip_with((cells.cast(pl.Float64, strict=False) != number).fill_null(False), cells)
        for cells, number in zip(text, floats, strict=True)
    ]
    return next(numbered([pl.DataFrame([cells.alias(str(place)) for place, cells in enumerate(exact)])]))


def parquet_blocks(source: Path | bytes) -> Iterator[pl.DataFrame]:
    scan = pl.scan_parquet(source, glob=False)
    n_rows, step = scan.select(pl.len()).collect().item(), PARQUET_CELLS // max(1, len(scan.collect_schema())) + 1
    # Slices, because `collect_batches` reads ahead by several row groups, however large they are.
    return (scan.slice(start, step).collect() for start in range(0, n_rows or 1, step))


def json_blocks(blocks: Iterator[bytes]) -> Iterator[pl.DataFrame]:
    """Python's parser, because it names the line of a fault and takes the NaN that Python's writer gives."""
    head, lines_read = next(blocks), 0
    if head.lstrip().startswith(b"["):
        yield _frame_of(_parse(b"".join([head, *blocks]), 1))
        return
    for block in chain([head], blocks):
        lines = block.splitlines()
        yield _frame_of([_parse(line, number) for number, line in enumerate(lines, lines_read + 1) if line.strip()])
        lines_read += len(lines)


def _parse(text: bytes, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {line + error.lineno - 1} is not JSON ({error.msg})") from None


def _frame_of(records: list[Any]) -> pl.DataFrame:
    if not all(isinstance(record, dict) for record in records):
        raise ValueError('each record must be an object, such as {"rooms": 3}')
    names = dict.fromkeys(chain.from_iterable(records))
    check_width(len(names))
    return pl.DataFrame([_series_of(name, [record.get(name) for record in records]) for name in names])


def _series_of(name: str, values: list[Any]) -> pl.Series:
    """Values of several types become text, and are then read as a CSV file's are."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds & {list, dict}:
        return pl.Series(name, [[] for _ in values], pl.List(pl.Null))
    if len(kinds) > 1 and kinds != {int, float}:
        values = [None if value is None or value != value else str(value) for value in values]
    return pl.Series(name, values, pl.Float64 if kinds == {int, float} else None, strict=False)


def numbered(blocks: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    count = 0
    for block in blocks:
        yield block.with_columns(pl.Series(LINE, range(count + 1, count + len(block) + 1), pl.Int64))
        count += len(block)
