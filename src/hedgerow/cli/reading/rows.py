"""Set aside the rows that are no data: titles, repeated headers, totals and notes."""

import polars as pl

from hedgerow.cli.reading.choices import LINE, Remarks
from hedgerow.cli.reading.delimited import CELLS
from hedgerow.cli.reading.heading import Heading, cells_of, count_filled

TOTAL = r"(?i)^(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal|somme):?$"


def strip_cells(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))


def tidy_rows(frame: pl.DataFrame, heading: Heading, is_last: bool, remarks: Remarks) -> pl.DataFrame:
    """The rows of data, in the heading's columns."""
    width = len(heading.cells)
    own, beyond = cells_of(frame).columns[:width], cells_of(frame).columns[width:]

    def skip(which: pl.Expr | pl.Series, remark: str) -> pl.DataFrame:
        mask = frame.select(which.alias("which")).to_series().fill_null(False)
        remarks.add_at(remark, frame[LINE].filter(mask))
        return frame.filter(~mask) if mask.any() else frame

    if len(frame) and frame[LINE][0] < heading.data_line:
        frame = frame.filter(pl.col(LINE) >= heading.data_line)
    if beyond and len(long := frame.filter(count_filled(beyond) > 0)):
        raise ValueError(
            f"line {long[LINE][0]} has {long[CELLS][0]} cells, but the table has {width} columns; "
            "a cell that holds the separator needs quotes (--separator and --header say where the table is)"
        )
    if width > 1 and all(frame[name].has_nulls() for name in own):
        frame = skip(count_filled(own) == 0, "skipped empty rows")
    lone = (count_filled(own) == 1) & pl.col(own[0]).is_not_null() & (width > 2)
    if any(heading.cells) and pl.Float64 not in frame.dtypes:
        same = [pl.col(name).eq_missing(cell) for name, cell in zip(own, heading.cells, strict=True) if cell]
        repeats = pl.all_horizontal(same[len(same) > 2 :])  # A second file's first cell may start with its BOM.
        frame = skip(repeats | (lone & repeats.shift(-1)), "skipped a repeated title or header")
    if CELLS in frame.columns:
        frame = skip((pl.col(CELLS) == 1) & (width > 2), "skipped text that has no separator in it")
        last_named = max((place + 1 for place, cell in enumerate(heading.cells) if cell), default=width)
        short = frame[LINE].filter(frame[CELLS] < last_named)
        remarks.add_at("too few cells, so the last columns are read as missing", short)
    if is_last and len(frame) > 1:
        trailing = lone.cast(pl.Int8).cum_min(reverse=True) == 1
        after_gap = (trailing & (pl.col(LINE).diff() > 1)).cast(pl.Int8).cum_max() == 1
        frame = skip(after_gap, "skipped notes below the table")
        label = next((frame[name] for name in own if frame[name][-1] is not None), None)
        if label is not None and label.dtype == pl.String and (totals := label.str.contains(TOTAL)).sum() == 1:
            frame = skip(totals & (frame[LINE] == frame[LINE][-1]), "skipped a row of totals")
    return frame.select(*own, LINE)
