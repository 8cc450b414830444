"""Write tables, all at once or not at all, and never over an input."""

import gzip
import os
import sys
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import IO, Any

import polars as pl

from hedgerow.runtime.atomic_file import replacing

FORMULA = r"^[=@\t\r]|^[-+]."
UNWRITABLE = {".xlsx", ".xls", ".xlsm", ".ods", ".json", ".zip"}


def unused_path(stem: str, suffix: str) -> str:
    """A name in the current folder that replaces nothing."""
    names = (f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in count(1))
    return next(name for name in names if not Path(name).exists())


def check_output(path: str, option: str, others: Sequence[str]) -> None:
    """Refuse, before any work is done, a path that cannot be written or that is one of the `others`."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise ValueError(f"{option}: the folder {Path(path).parent} does not exist")
    if target.exists() and not target.is_file():
        raise ValueError(f"{option}: {path} is not an ordinary file")
    if not os.access(target.parent, os.W_OK):
        raise ValueError(f"{option}: cannot write in the folder {Path(path).parent}")
    for other in others:
        same = Path(other).resolve() == target
        with suppress(OSError):  # One of them does not exist, or standard input is no file.
            same = os.path.samestat(os.stat(sys.stdin.fileno() if other == "-" else other), target.stat())
        if same:
            raise ValueError(f"{option}: {path} would replace a file that this command uses")


def _inert(text: pl.Series) -> pl.Series:
    """A spreadsheet would run text that starts like a formula. After an apostrophe it stays text."""
    risky = text.str.contains(FORMULA)
    if not risky.any():
        return text
    return ("'" + text).zip_with(risky & ~text.str.contains(r"^[-+][\d.,]+([eE][-+]?\d+)?$"), text).alias(text.name)


def _write_delimited(frames: Iterable[pl.DataFrame], file: IO[bytes], separator: str) -> None:
    for number, frame in enumerate(frames):
        frame = frame.cast({pl.Categorical: pl.String, pl.Enum: pl.String})
        frame = frame.with_columns(_inert(column) for column in frame if column.dtype == pl.String)
        frame.columns = _inert(pl.Series(frame.columns)).to_list()
        # Through Python's own write, so that a closed pipe or a full disk raises the usual error.
        file.write(frame.write_csv(include_header=not number, separator=separator).encode())


def _write_parquet(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    """polars cannot append to a Parquet file, so the blocks wait on disk."""
    with tempfile.TemporaryDirectory() as folder:
        parts: list[Path] = []
        for frame in frames:
            parts.append(Path(folder, f"{len(parts)}.parquet"))
            frame.write_parquet(parts[-1], compression="lz4")
        pl.concat([pl.scan_parquet(part, glob=False) for part in parts], how="vertical_relaxed").sink_parquet(file)


def write_table(frames: Iterable[pl.DataFrame], path: str | None) -> None:
    """CSV on standard output, or the format that the path's extension names."""
    if path is None:
        _write_delimited(frames, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    name = path.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in UNWRITABLE:
        raise ValueError(f"--out: cannot write {suffix}; use .csv, .tsv, .jsonl or .parquet")
    with ExitStack() as stack:
        file: Any = stack.enter_context(replacing(path))
        if name.endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 1, file))
        if suffix == ".parquet":
            _write_parquet(frames, file)
        elif suffix in (".jsonl", ".ndjson"):
            file.writelines(frame.write_ndjson().encode() for frame in frames)
        else:
            _write_delimited(frames, file, "\t" if suffix == ".tsv" else ",")
