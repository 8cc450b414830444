"""What `train` and `compare` print about the table and the model."""

import shlex
from collections import Counter

import click
import numpy as np
import polars as pl

from hedgerow.cli.leaks import find_leaks
from hedgerow.cli.printing import counted, figure, note, print_table, printable
from hedgerow.cli.problem import Problem
from hedgerow.cli.reading.choices import listed
from hedgerow.cli.reading.inference import TypedColumn
from hedgerow.cli.scoring import Trial, r_squared
from hedgerow.runtime.views import Array

MOST_LISTED, TOP_COLUMNS, BAR = 100, 8, 30
DOMINANT_SHARE, FEWEST_FOR_DOMINANCE = 0.25, 50
ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


def _details(column: TypedColumn) -> str:
    values, reading = column.values, column.reading
    if values.dtype.is_float():
        values = values.fill_nan(None)
    details = []
    if reading.kind == "text":
        details = [counted(values.drop_nulls().n_unique(), "level"), column.about]
    elif reading.kind == "date" and values.count():
        details = [f"{values.min():%Y-%m-%d} to {values.max():%Y-%m-%d}", ORDERS.get(reading.order or "", "")]  # type: ignore[str-bytes-safe]
    elif reading.kind == "number" and values.count():
        has_commas = reading.decimal == "," and (values % 1 != 0).any()
        low, high = (figure(float(end)) for end in (values.min(), values.max()))  # type: ignore[arg-type]
        details = [f"{low} to {high} {reading.unit}".strip(), "decimal comma" * has_commas]
    details.append(f"{values.null_count():,} missing" if values.has_nulls() else "")
    return ", ".join(filter(None, details))


def print_reading(problem: Problem) -> None:
    file, target, rows = problem.file, problem.target, problem.rows
    header = "" if file.has_header else ", without a header"
    click.echo(f"Read {counted(len(rows), 'row')} and {counted(len(file.names), 'column')}{header}.")
    for sentence in file.remarks.sentences():
        note(sentence)
    lines, unlisted = [], Counter[str]()
    for name in file.names:
        column = problem.columns.get(name)
        if column is None:
            lines.append([name, "-", problem.unused[name]])
        elif len(lines) < MOST_LISTED or column.about:
            kind = column.reading.kind
            lines.append([name, "time" if kind == "stored" else kind, _details(column)])
        else:
            unlisted[column.reading.kind] += 1
    lines += [[f"{count:,} more", kind, ""] for kind, count in unlisted.items()]
    print_table("Columns", lines, 3)
    if target.task == "regression":
        held = f"values from {figure(rows.y.min())} to {figure(rows.y.max())}"
    else:
        classes = pl.Series(rows.y).unique().sort().to_list()
        held = f"{len(classes):,} classes: {listed(classes)}"
    click.echo(f"\nTask: {target.task} of {printable(target.values.name)}, with {held}.")
    if target.about:
        note(f"{target.values.name!r}: {target.about}")


def print_dominant_row(problem: Problem, trial: Trial) -> None:
    """R² is about squares, so one extreme row can be most of it."""
    rows = problem.rows
    if problem.target.task != "regression" or len(rows) < FEWEST_FOR_DOMINANCE:
        return
    for among, whose in ((rows, "the target's variance"), (trial.rows, "the variance of the held-out rows")):
        weight = np.ones(len(among)) if among.weight is None else among.weight
        squares = weight * (among.y - np.average(among.y, weights=weight)) ** 2
        if squares.max() > DOMINANT_SHARE * squares.sum() and len(among) >= FEWEST_FOR_DOMINANCE:
            row = squares.argmax()
            others = trial.rows.lines != among.lines[row]
            rest = trial.rows.take(others)
            without = r_squared(rest.y, trial.predicted[others, 0], rest.weight)
            place = f"{problem.file.remarks.unit.capitalize()} {among.lines[row]} (target {figure(among.y[row])})"
            effect = f"without it R² is {without:.3f}"
            if others.all():
                effect = "R² depends on whether it is held out, and here it is not"
            click.echo(f"  {place} holds {squares[row] / squares.sum():.0%} of {whose}; {effect}.")
            return


def print_top_columns(problem: Problem, importances: Array) -> None:
    top = [index for index in np.argsort(-importances, kind="stable")[:TOP_COLUMNS] if importances[index] > 0]
    names = problem.rows.X.columns
    lines = [[names[i], f"{importances[i]:6.1%}", "#" * round(BAR * importances[i] / importances.max())] for i in top]
    if lines:
        print_table("Top columns, by their share of the gain", lines, 3)


def print_leaks(problem: Problem, importances: Array) -> None:
    for what, names in find_leaks(problem.rows, problem.target.task == "classification", importances):
        drops = " ".join(f"--drop {shlex.quote(printable(name))}" for name in names)
        click.secho(
            f"\nWarning: {what} gives the target away. If that is not known when you predict, add {drops}", fg="yellow"
        )
