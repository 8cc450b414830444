"""`hedgerow train`."""

from glob import glob
from pathlib import Path
from typing import Any

import click
import numpy as np
import polars as pl

import hedgerow
from hedgerow.cli.cluster import refuse_unsupported, train_on_cluster
from hedgerow.cli.methods import METHODS, make_estimator, parameter_options, with_log_link
from hedgerow.cli.options import OUTPUT, TABLE, file_options, role_options, take
from hedgerow.cli.output import check_output, unused_path
from hedgerow.cli.printing import counted, note, print_table, printable
from hedgerow.cli.problem import NOTES_KEY, Problem, Roles, read_problem
from hedgerow.cli.reading.choices import Choices
from hedgerow.cli.scoring import honest_split, latest_split, run_trial, score_rows
from hedgerow.cli.summary import print_dominant_row, print_leaks, print_reading, print_top_columns
from hedgerow.runtime.views import Array


def _save_report(problem: Problem, model: Any, held: Array, path: str) -> None:
    """`model` was fitted without the `held` rows."""
    if problem.target.task == "classification":
        held = held & np.isin(problem.rows.y, model.classes_)
    rows, name = problem.rows.take(held), problem.target.values.name
    hedgerow.report(model, rows.X, pl.Series(name, rows.y.tolist()), sample_weight=rows.weight, **rows.offset).save(
        path
    )
    click.echo(f"Saved {click.format_filename(path)}: a report on {len(rows):,} rows, by a model that never saw them.")


@click.command()
@click.argument("file")
@role_options
@click.option("--exposure", metavar="COLUMN", help="What each count is in proportion to, such as the years insured.")
@click.option("--out", type=OUTPUT, metavar="MODEL", help="Where to save the model; by default, named after FILE.")
@click.option("--report", type=OUTPUT, metavar="PAGE", help="Also write an HTML report on held-out rows.")
@click.option("--method", type=click.Choice(list(METHODS)), default="boosting", show_default=True)
@click.option(
    "--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster. FILE is then a pattern of Parquet files."
)
@file_options
@parameter_options(shared_only=False)
def train(file: str, out: str | None, report: str | None, method: str, scheduler: str | None, **options: Any) -> None:
    """Fit a model to a table, score it on held-out rows and save it.

    FILE is CSV, TSV, Excel, Parquet or JSON Lines, perhaps gzipped, or - for standard input.
    The saved model is fitted to all rows.
    """
    choices, roles = take(Choices, options), take(Roles, options)
    if scheduler:
        refuse_unsupported(choices, roles, report, method)
        out = out or unused_path("model", ".hedgerow")
        check_output(out, "--out", glob(file))
        train_on_cluster(file, scheduler, out, roles, options)
        return
    context = click.get_current_context()
    TABLE.convert(file, context.command.params[0], context)
    out = out or unused_path("model" if file == "-" else Path(file.removesuffix(".gz")).stem, ".hedgerow")
    check_output(out, "--out", [file])
    if report:
        check_output(report, "--report", [file, out])
    options = with_log_link(method, options) if roles.exposure else options
    problem = read_problem(file, choices, roles, method == "boosting" and options["n_estimators"] in (None, "auto"))
    rows, estimator = problem.rows, make_estimator(method, problem.target.task, options)
    print_reading(problem)

    if split := honest_split(rows, estimator):
        trial = run_trial(rows, estimator, split)
        print_table(split.title, score_rows({method: trial}))
        print_dominant_row(problem, trial)
    elif report:
        raise ValueError("--report needs held-out rows, and there are too few rows or groups to hold any out")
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
    if recipe := getattr(model, "recipe_", None):
        click.echo(f"Recipe: {printable(recipe)}")
    if report and split:
        _save_report(problem, trial.model, split.folds[0], report)
