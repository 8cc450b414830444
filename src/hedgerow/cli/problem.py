"""From a file and the user's options to the rows that a model learns from."""

import inspect
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from hedgerow.cli.printing import counted
from hedgerow.cli.reading.choices import LINE, Choices, Expected, shown
from hedgerow.cli.reading.columns import Reading, as_text
from hedgerow.cli.reading.inference import FREE_TEXT, Inference, TypedColumn, why_useless
from hedgerow.cli.reading.table_file import TableFile, open_table
from hedgerow.cli.roles import Roles, assign_roles, forced_kinds
from hedgerow.cli.target import Target, read_target
from hedgerow.runtime.views import Array

NOTES_KEY = "command_line"


@dataclass(frozen=True)
class Rows:
    X: pl.DataFrame
    y: Array
    lines: Array
    weight: Array | None = None
    groups: Array | None = None
    exposure: Array | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, mask: Array) -> "Rows":
        arrays = {name: values[mask] for name, values in vars(self).items() if isinstance(values, np.ndarray)}
        return replace(self, X=self.X.filter(mask), **arrays)

    @property
    def offset(self) -> dict[str, Any]:
        """The argument that tells `fit` and `predict` of the exposure."""
        return {} if self.exposure is None else {"offset": np.log(self.exposure)}

    def fit(self, estimator: Any) -> Any:
        """A fitted copy of the estimator."""
        extras = self.offset
        if self.groups is not None and "groups" in inspect.signature(estimator.fit).parameters:
            extras["groups"] = self.groups
        return clone(estimator).fit(self.X, self.y, self.weight, **extras)


@dataclass(frozen=True)
class Problem:
    file: TableFile
    rows: Rows
    target: Target
    columns: dict[str, TypedColumn]
    unused: dict[str, str]  # For each other column, its role or why it is left out.
    exposure: dict[str, Reading]  # Its column, if there is one.

    def notes(self) -> dict[str, Any]:
        """What `predict` needs to read the next file as this one was read."""
        readings = {name: column.reading for name, column in self.columns.items()} | self.exposure
        return {
            "readings": {name: asdict(reading) for name, reading in readings.items()},
            "exposure": next(iter(self.exposure), None),
            "layout": asdict(self.file.layout()),
            "target": self.target.values.name,
        }


def check_amounts(numbers: pl.Series, frame: pl.DataFrame, file: TableFile, option: str) -> Array:
    """Weights and exposures, which every row of the frame must have."""
    if not (numbers.dtype.is_numeric() or numbers.dtype == pl.Null):
        raise ValueError(f"{option}: {numbers.name!r} must hold numbers")
    values = numbers.cast(pl.Float64).to_numpy()
    if len(bad := np.flatnonzero(~((values >= 0) & np.isfinite(values)))):
        line, cell = frame[LINE][int(bad[0])], frame[numbers.name][int(bad[0])]
        held = "is empty" if cell is None else f"holds {shown(cell)}"
        raise ValueError(f"{file.place(line)}: {numbers.name!r} {held}, but {option} needs a number of 0 or more")
    return values


def _groups(cells: pl.Series) -> Array:
    """A row without a group is a group by itself."""
    codes = as_text(cells).rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    return np.where(codes > 0, codes, -np.arange(len(codes)))


def _is_total(target: Target) -> bool:
    numbers = target.values.drop_nulls()
    if target.task != "regression" or target.values[-1] is None or len(numbers) < 10:
        return False
    rest = numbers[:-1].to_numpy()
    return bool(abs(numbers[-1]) > 2 * np.abs(rest).max() and np.isclose(numbers[-1], rest.sum(), rtol=1e-4, atol=0))


def _rows_with_a_target(file: TableFile, lines: pl.Series, target: Target) -> Array:
    kept = target.values.is_not_null().to_numpy().copy()
    file.remarks.add_at(f"left out {counted(int((~kept).sum()), 'row')} without a target", lines.filter(~kept))
    if _is_total(target):
        file.remarks.add_at("left out the last row, whose target is the total of the others", lines[-1:])
        kept[-1] = False
    return kept


def read_problem(path: str, choices: Choices, roles: Roles, reads_words: bool = False) -> Problem:
    """Free text is kept only for an estimator that `reads_words`."""
    if roles.exposure and roles.task == "classification":
        raise ValueError("--exposure needs a target of counts or amounts, not --task classification")
    is_position = roles.target == "last" or (roles.target.isdecimal() and len(roles.target) < 4)
    with open_table(path, choices, Expected([] if is_position else [roles.target])) as file:
        frame = file.whole()
    assigned = assign_roles(file, roles)
    forced, column_of = forced_kinds(file, roles, assigned), {role: name for name, role in assigned.items()}
    if frame.is_empty():
        raise ValueError(f"{file.name} has no rows of data")

    inference, task = Inference(file, frame), "regression" if roles.exposure else roles.task
    target = read_target(inference, column_of["target"], task, column_of["target"] in forced)
    kept = _rows_with_a_target(file, frame[LINE], target)
    amounts = {role: inference.column(column_of[role], True) for role in ("weight", "exposure") if role in column_of}
    for role, column in amounts.items():
        values = check_amounts(column.values.filter(kept), frame.filter(kept), file, f"--{role}")
        zeros = np.flatnonzero(kept)[values == 0]
        file.remarks.add_at(f"left out the rows whose {role} is 0", frame[LINE].gather(zeros))
        kept[zeros] = False
    if (distinct := target.values.filter(kept).n_unique()) < 2:
        held = "the same value in every row" if distinct else "no values to learn from"
        raise ValueError(f"--target: {column_of['target']!r} has {held}")

    frame = frame.filter(kept)
    columns, unused = _read_features(Inference(file, frame), assigned, forced, reads_words)
    rows = Rows(
        X=pl.DataFrame([column.values for column in columns.values()]),
        y=target.values.filter(kept).to_numpy(),
        lines=frame[LINE].to_numpy(),
        groups=_groups(frame[column_of["group"]]) if roles.group else None,
        **{role: column.values.filter(kept).cast(pl.Float64).to_numpy() for role, column in amounts.items()},
    )
    exposure = {column_of["exposure"]: amounts["exposure"].reading} if roles.exposure else {}
    return Problem(file, rows, target, columns, unused, exposure)


def _read_features(
    inference: Inference, assigned: dict[str, str], forced: dict[str, str], reads_words: bool
) -> tuple[dict[str, TypedColumn], dict[str, str]]:
    columns, unused, bare = {}, {}, inference.bare_numbers()
    distinct_rows = inference.frame.drop(LINE).hash_rows().n_unique()
    for name in inference.file.names:
        if name in assigned:
            unused[name] = "left out: --drop" if assigned[name] == "drop" else f"the {assigned[name]}"
            continue
        if forced.get(name) == "text":
            column = inference.text(name)
        else:
            column = bare.get(name) or inference.column(name, name in forced)
        has_a_code = column.stray is not None and (column.values == column.values[column.stray]).sum() > 1
        reason = None if has_a_code or name in forced else why_useless(column.values, distinct_rows)
        if column.stray is not None and not reason:
            inference.file.remarks.add_at(
                f"{name!r} is read as text, for it holds {column.about}; --missing {shown(column.values[column.stray])}"
                f" or --number {name!r} reads that as missing",
                [inference.frame[LINE][column.stray]],
            )
        if reason and not (reason == FREE_TEXT and reads_words):
            unused[name] = f"left out: {reason}"
        else:
            columns[name] = column
    if not columns:
        reasons = "; ".join(f"{name!r} is {why}" for name, why in list(unused.items())[:5])
        raise ValueError(f"{inference.file.name} has no column to learn from: {reasons}")
    return columns, unused
