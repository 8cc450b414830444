"""`hedgerow train`."""

from itertools import count
from pathlib import Path
from typing import Any

import click

from hedgerow.cli.methods import METHODS, make_estimator, parameter_options
from hedgerow.cli.options import OUTPUT, TABLE, file_options, role_options, take
from hedgerow.cli.output import check_output
from hedgerow.cli.printing import counted, note, print_table
from hedgerow.cli.problem import NOTES_KEY, Roles, read_problem
from hedgerow.cli.reading.choices import Choices
from hedgerow.cli.scoring import honest_split, latest_split, run_trial, score_rows
from hedgerow.cli.summary import print_dominant_row, print_leaks, print_reading, print_top_columns


def unused_path(stem: str, suffix: str) -> str:
    """A name in the current folder that replaces nothing."""
    names = (f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in count(1))
    return next(name for name in names if not Path(name).exists())


@click.command()
@click.argument("file", type=TABLE)
@role_options
@click.option("--out", type=OUTPUT, metavar="MODEL", help="Where to save the model; by default, named after FILE.")
@click.option("--method", type=click.Choice(list(METHODS)), default="boosting", show_default=True)
@file_options
@parameter_options(shared_only=False)
def train(file: str, out: str | None, method: str, **options: Any) -> None:
    """Fit a model to a table, score it on held-out rows and save it.

    FILE is CSV, TSV, Excel, Parquet or JSON Lines, perhaps gzipped, or - for standard input.
    The saved model is fitted to all rows.
    """
    out = out or unused_path("model" if file == "-" else Path(file.removesuffix(".gz")).stem, ".hedgerow")
    check_output(out, "--out", [file])
    problem = read_problem(file, take(Choices, options), take(Roles, options))
    rows, estimator = problem.rows, make_estimator(method, problem.target.task, options)
    print_reading(problem)

    if split := honest_split(rows, estimator):
        trial = run_trial(rows, estimator, split)
        print_table(split.title, score_rows({method: trial}))
        print_dominant_row(problem, trial)
    else:
        note("there are too few rows or groups to hold any out, so the model is not scored")
    if latest := latest_split(rows):
        print_table(latest.title, score_rows({method: run_trial(rows, estimator, latest)}))

    model = rows.fit(estimator)
    model.model_.notes[NOTES_KEY] = problem.notes()
    model.save(out)
    print_top_columns(problem, model.feature_importances_)
    print_leaks(problem, model.feature_importances_)
    size = counted(model.n_estimators_, "round" if method == "boosting" else "tree")
    click.echo(f"\nSaved {click.format_filename(out)}: {size}, fitted to all {len(rows):,} rows.")
