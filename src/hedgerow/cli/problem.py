"""From a file and the user's options to the rows that a model learns from."""

import inspect
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from hedgerow.cli.printing import counted
from hedgerow.cli.reading.choices import LINE, Choices, Expected, match_name, shown
from hedgerow.cli.reading.columns import as_text
from hedgerow.cli.reading.inference import Inference, TypedColumn, why_useless
from hedgerow.cli.reading.table_file import TableFile, open_table
from hedgerow.cli.target import Target, read_target
from hedgerow.runtime.views import Array

NOTES_KEY = "command_line"


@dataclass(frozen=True)
class Roles:
    target: str
    task: str | None = None
    drop: Sequence[str] = ()
    weight: str | None = None
    group: str | None = None
    text: Sequence[str] = ()
    number: Sequence[str] = ()


@dataclass(frozen=True)
class Rows:
    X: pl.DataFrame
    y: Array
    lines: Array
    weight: Array | None = None
    groups: Array | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, mask: Array) -> "Rows":
        arrays = {name: values[mask] for name, values in vars(self).items() if isinstance(values, np.ndarray)}
        return replace(self, X=self.X.filter(mask), **arrays)

    def fit(self, estimator: Any) -> Any:
        """A fitted copy of the estimator."""
        takes_groups = self.groups is not None and "groups" in inspect.signature(estimator.fit).parameters
        return clone(estimator).fit(self.X, self.y, self.weight, **({"groups": self.groups} if takes_groups else {}))


@dataclass(frozen=True)
class Problem:
    file: TableFile
    rows: Rows
    target: Target
    columns: dict[str, TypedColumn]
    unused: dict[str, str] = field(default_factory=dict)  # For each other column, its role or why it is left out.

    def notes(self) -> dict[str, Any]:
        """What `predict` needs to read the next file as this one was read."""
        return {
            "readings": {name: asdict(column.reading) for name, column in self.columns.items()},
            "layout": asdict(self.file.layout()),
            "target": self.target.values.name,
        }


def find_columns(file: TableFile, wanted: Sequence[str], option: str) -> list[str]:
    """An entry is one name or, if no column has that name, several with commas between them."""
    entries = ([entry] if match_name(entry, file.names) else entry.split(",") for entry in wanted)
    return list(dict.fromkeys(file.find(name, option) for entry in entries for name in entry))


def _assign(file: TableFile, roles: Roles) -> dict[str, str]:
    """The option that names each column."""
    named = [(file.find(roles.target, "--target"), "target")]
    named += [(file.find(name, f"--{role}"), role) for role in ("weight", "group") if (name := getattr(roles, role))]
    named += [(name, "drop") for name in find_columns(file, roles.drop, "--drop")]
    assigned: dict[str, str] = {}
    for name, role in named:
        if assigned.setdefault(name, role) != role and (assigned[name], role) != ("group", "drop"):
            raise ValueError(f"{name!r} is given to both --{assigned[name]} and --{role}")
    return assigned


def _amounts(inference: Inference, name: str, option: str, wanted: Array) -> Array:
    """A column in which each wanted row must have a number of 0 or more."""
    numbers = inference.column(name, True).values
    if not numbers.dtype.is_numeric():
        raise ValueError(f"{option}: {name!r} must hold numbers")
    values = numbers.cast(pl.Float64).to_numpy()
    if len(bad := np.flatnonzero(wanted & ~((values >= 0) & np.isfinite(values)))):
        line, cell = inference.frame.select(LINE, name).row(int(bad[0]))
        held = "is empty" if cell is None else f"holds {shown(cell)}"
        raise ValueError(f"{inference.file.place(line)}: {name!r} {held}, but {option} needs a number of 0 or more")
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


def read_problem(path: str, choices: Choices, roles: Roles) -> Problem:
    is_position = roles.target == "last" or (roles.target.isdecimal() and len(roles.target) < 4)
    with open_table(path, choices, Expected([] if is_position else [roles.target])) as file:
        frame = file.whole()
    assigned = _assign(file, roles)
    if frame.is_empty():
        raise ValueError(f"{file.name} has no rows of data")
    column_of = {role: name for name, role in assigned.items()}
    as_categories, as_numbers = find_columns(file, roles.text, "--text"), find_columns(file, roles.number, "--number")
    if both := set(as_categories) & set(as_numbers):
        raise ValueError(f"{both.pop()!r} is given to both --text and --number")
    for name in [*as_categories, *(name for name in as_numbers if name != column_of["target"])]:
        if name in assigned:
            raise ValueError(f"{name!r} is given to --{assigned[name]}, so --text and --number do not apply to it")

    inference, lines = Inference(file, frame), frame[LINE].to_numpy()
    target = read_target(inference, column_of["target"], roles.task, column_of["target"] in as_numbers)
    kept = target.values.is_not_null().to_numpy().copy()
    file.remarks.add_at(f"left out {counted(int((~kept).sum()), 'row')} without a target", lines[~kept].tolist())
    if _is_total(target):
        file.remarks.add_at("left out the last row, whose target is the total of the others", lines[-1:].tolist())
        kept[-1] = False
    weight = _amounts(inference, column_of["weight"], "--weight", kept) if roles.weight else None
    if weight is not None:
        file.remarks.add_at("left out the rows whose weight is 0", lines[kept & (weight == 0)].tolist())
        kept &= weight > 0
    if (distinct := target.values.filter(kept).n_unique()) < 2:
        held = "the same value in every row" if distinct else "no values to learn from"
        raise ValueError(f"--target: {column_of['target']!r} has {held}")

    frame = frame.filter(kept)
    columns, unused = _read_features(Inference(file, frame), assigned, as_categories, as_numbers)
    rows = Rows(
        X=pl.DataFrame([column.values for column in columns.values()]),
        y=target.values.filter(kept).to_numpy(),
        lines=lines[kept],
        weight=None if weight is None else weight[kept],
        groups=_groups(frame[column_of["group"]]) if roles.group else None,
    )
    return Problem(file, rows, target, columns, unused)


def _read_features(
    inference: Inference, assigned: dict[str, str], as_categories: list[str], as_numbers: list[str]
) -> tuple[dict[str, TypedColumn], dict[str, str]]:
    columns, unused = {}, {}
    distinct_rows = inference.frame.drop(LINE).hash_rows().n_unique()
    for name in inference.file.names:
        if name in assigned:
            unused[name] = "left out: --drop" if assigned[name] == "drop" else f"the {assigned[name]}"
            continue
        column = inference.text(name) if name in as_categories else inference.column(name, name in as_numbers)
        has_a_code = column.stray is not None and (column.values == column.values[column.stray]).sum() > 1
        is_wanted = has_a_code or name in as_categories or name in as_numbers
        reason = None if is_wanted else why_useless(column.values, distinct_rows)
        if column.stray is not None and not reason:
            inference.file.remarks.add_at(
                f"{name!r} is read as text, for it holds {column.about}; --missing {shown(column.values[column.stray])}"
                f" or --number {name!r} reads that as missing",
                [inference.frame[LINE][column.stray]],
            )
        if reason:
            unused[name] = f"left out: {reason}"
        else:
            columns[name] = column
    if not columns:
        reasons = "; ".join(f"{name!r} is {why}" for name, why in list(unused.items())[:5])
        raise ValueError(f"{inference.file.name} has no column to learn from: {reasons}")
    return columns, unused
