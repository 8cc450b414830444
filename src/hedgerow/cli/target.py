"""Read the target column, and decide between regression and classification."""

from dataclasses import dataclass

import polars as pl

from hedgerow.cli.reading.choices import LINE, shown
from hedgerow.cli.reading.columns import is_text
from hedgerow.cli.reading.inference import Inference, TypedColumn
from hedgerow.cli.reading.numbers import FLAGS
from hedgerow.estimators.targets import MAX_CLASSES

MOST_CODES, ROWS_PER_CODE = 20, 5
NO_LABEL = ["?", "n/a", "#n/a", "nan", "null", "<na>"]  # Not "NA" or "None", which are often the names of classes.


@dataclass(frozen=True)
class Target:
    values: pl.Series  # Null where a row has none.
    task: str
    about: str = ""


def look_like_codes(numbers: pl.Series) -> bool:
    """Two values, or 0 or 1 up to a small number. Counts and ratings do that too, but they tail off."""
    distinct = numbers.unique().sort()
    if len(distinct) == 2:
        return True
    if not 2 < len(distinct) <= min(MOST_CODES, len(numbers) / ROWS_PER_CODE) or distinct[0] not in (0, 1):
        return False
    rows = numbers.sort().unique_counts().to_list()
    tail_off = 3 * rows[-1] < max(rows) and rows[-1] == min(rows)
    return bool((distinct.diff().drop_nulls() == 1).all()) and not tail_off


def _labels(inference: Inference, column: TypedColumn, name: str) -> pl.Series:
    values = column.values
    if values.dtype == pl.Boolean:
        return values
    if column.reading.kind == "number" and not column.reading.unit:
        numbers, cells = values.cast(pl.Float64).fill_nan(None), inference.frame[name]
        are_words = is_text(cells) and cells.cast(pl.String).str.to_lowercase().is_in(list(FLAGS)).any()
        if not are_words and ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all():
            return numbers.cast(pl.Int64)
    text = inference.text(name).values
    lower = text.str.to_lowercase()
    if lower.drop_nulls().is_in([*FLAGS, *NO_LABEL]).all() and lower.n_unique() < text.n_unique():
        text = lower
    return text.set(lower.is_in(NO_LABEL).fill_null(False), None)


def read_target(inference: Inference, name: str, task: str | None, as_number: bool) -> Target:
    file = inference.file
    said = dict(file.remarks.found)
    column = inference.column(name, as_number)
    if task == "regression" and column.reading.kind == "text" and column.stray is None:
        column = inference.column(name, True)
    values, kind, about = column.values, column.reading.kind, ""
    if kind == "number":
        numbers = values.cast(pl.Float64).fill_nan(None)
        if task is None and values.dtype == pl.Boolean:
            task = "classification"
        elif task is None and look_like_codes(numbers.drop_nulls()):
            task = "classification"
            about = "its few values are read as classes; --task regression reads them as amounts"
        if task != "classification":
            if numbers.null_count() == len(numbers):
                raise ValueError(f"--target: {name!r} holds no numbers, which regression needs")
            if len(endless := numbers.is_infinite().arg_true()):
                raise ValueError(f"{file.place(inference.frame[LINE][endless[0]])}: the target {name!r} is infinite")
            is_few = task is None and numbers.n_unique() <= MOST_CODES
            return Target(numbers, "regression", "--task classification reads its few values as classes" * is_few)
    elif task != "classification":
        if column.stray is not None and (task or values.n_unique() > min(MOST_CODES, len(values) / ROWS_PER_CODE)):
            cell = shown(values[column.stray])
            raise ValueError(
                f"{file.place(inference.frame[LINE][column.stray])}: the target {name!r} holds {column.about}; "
                f"add --missing {cell} to leave such rows out, or --task classification"
            )
        if kind != "text":
            raise ValueError(f"--target: {name!r} holds dates, times or records; it must hold numbers or labels")
        about = column.about
    labels = _labels(inference, column, name)
    if labels.dtype == pl.String:
        file.remarks.found = said  # No label was read as missing for not being a number.
        about = "'NA' is read as a class; --missing NA leaves such rows out" if "NA" in labels else about
    classes, rows = labels.drop_nulls().n_unique(), labels.count()
    if classes > MAX_CLASSES:
        raise ValueError(
            f"--target: {name!r} has {classes:,} distinct labels, and the limit is {MAX_CLASSES:,} classes"
        )
    if classes > max(MOST_CODES, rows / 2):
        raise ValueError(f"--target: {name!r} has {classes:,} distinct labels in {rows:,} rows, too few to learn each")
    return Target(labels, "classification", about)
