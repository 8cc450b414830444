"""The cells of workbooks, Parquet files and JSON."""

import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

from hedgerow.cli.reading.choices import LINE, Remarks, match_name, name_key, suggest
from hedgerow.cli.reading.rows import HEADER_ROWS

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
    schema = scan.collect_schema()
    batches = iter(scan.collect_batches(chunk_size=max(1, PARQUET_CELLS // max(1, len(schema)))))
    yield next(batches, pl.DataFrame(schema=schema))
    yield from batches


def json_blocks(blocks: Iterator[bytes], is_array: bool) -> Iterator[pl.DataFrame]:
    if is_array:
        yield pl.read_json(io.BytesIO(b"".join(blocks)), infer_schema_length=None)
    else:
        yield from (pl.read_ndjson(block, infer_schema_length=None) for block in blocks if block.strip())


def numbered(blocks: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    count = 0
    for block in blocks:
        yield block.with_columns(pl.Series(LINE, range(count + 1, count + len(block) + 1), pl.Int64))
        count += len(block)
