"""`hedgerow compare`."""

import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np

from hedgerow.cli.methods import METHODS, make_estimator, parameter_options
from hedgerow.cli.options import TABLE, file_options, role_options, take
from hedgerow.cli.printing import note, print_table
from hedgerow.cli.problem import Rows, read_problem
from hedgerow.cli.reading.choices import Choices
from hedgerow.cli.roles import Roles
from hedgerow.cli.scoring import Split, Trial, honest_split, latest_split, run_trial, score_rows
from hedgerow.cli.summary import print_dominant_row, print_leaks, print_reading


def _file_size(model: Any) -> str:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        size = path.stat().st_size
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"


def _trials(rows: Rows, estimators: dict[str, Any], split: Split) -> dict[str, Trial]:
    """One method's failure, such as AdaBoost's when no stump beats chance, is no reason to hide the others."""
    trials, failures = {}, {}
    for method, estimator in estimators.items():
        try:
            trials[method] = run_trial(rows, estimator, split)
        except ValueError as error:
            failures[method] = error
    if not trials:
        raise next(iter(failures.values()))
    for method, failure in failures.items():
        note(f"{method} could not be fitted: {failure}")
    return trials


@click.command()
@click.argument("file", type=TABLE)
@role_options
@file_options
@parameter_options(shared_only=True)
def compare(file: str, **options: Any) -> None:
    """Score boosting, AdaBoost and a random forest on one table.

    All three get the same rows. The time and size are those of a fit without the held-out rows.
    """
    problem = read_problem(file, take(Choices, options), take(Roles, options))
    rows = problem.rows
    estimators = {method: make_estimator(method, problem.target.task, options) for method in METHODS}
    split = honest_split(rows, estimators["boosting"])
    if split is None:
        raise ValueError(f"{problem.file.name} has too few rows or groups to hold any out")
    print_reading(problem)
    trials = _trials(rows, estimators, split)
    costs = [[f"{trial.seconds:.2f} s", _file_size(trial.model)] for trial in trials.values()]
    lines = zip(score_rows(trials), [["fit time", "size"], *costs, ["", ""]], strict=True)
    print_table(split.title, [scores + cost for scores, cost in lines])
    print_dominant_row(problem, next(iter(trials.values())))
    if latest := latest_split(rows):
        print_table(latest.title, score_rows(_trials(rows, estimators, latest)))
    print_leaks(problem, np.max([trial.model.feature_importances_ for trial in trials.values()], axis=0))
