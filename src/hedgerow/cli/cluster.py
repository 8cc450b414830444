"""`hedgerow train --scheduler`: fit to Parquet files that the workers of a Dask cluster read."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import click
import numpy as np
import polars as pl

from hedgerow.cli.methods import make_estimator
from hedgerow.cli.printing import counted, figure, note, print_table, printable
from hedgerow.cli.problem import Roles
from hedgerow.cli.reading.choices import Choices, match_name, suggest
from hedgerow.cli.summary import TOP_COLUMNS
from hedgerow.cli.target import MOST_CODES, look_like_codes

CODE_SAMPLE = 100_000


def refuse_unsupported(choices: Choices, roles: Roles, report: str | None, method: str) -> None:
    given = [each.name for each in fields(choices) if getattr(choices, each.name) is not getattr(Choices, each.name)]
    given += [name for name in ("group", "exposure", "number") if getattr(roles, name)] + ["report"] * bool(report)
    refused = [f"--{name.replace('_', '-')}" for name in given if getattr(choices, name, None) != ()]
    if refused := refused + [f"--method {method}"] * (method != "boosting"):
        raise ValueError(f"not supported with --scheduler: {', '.join(refused)}")


def _find(names: list[str], wanted: Sequence[str], option: str) -> list[str]:
    """As on one machine: by name, by position from 1 or as "last", and several with commas between them."""
    places = {str(place): name for place, name in enumerate(names, 1)} | {"last": names[-1]}
    entries = [each for entry in wanted for each in ([entry] if match_name(entry, names) else entry.split(","))]
    if absent := [entry for entry in entries if not match_name(entry, names) and entry not in places]:
        raise ValueError(f"{option}: the files have no column {absent[0]!r}; {suggest(absent[0], names)}")
    return [match_name(entry, names) or places[entry] for entry in entries]


def _read_target(y: Any, task: str | None) -> tuple[Any, str]:
    if y.dtype.kind not in "iuf":
        return y, task or "classification"
    if task == "regression" or y.nunique_approx().compute() > 2 * MOST_CODES:
        return y, task or "regression"
    counts = y.value_counts().compute()
    shrunk = np.ceil(counts.to_numpy(float) * min(1, CODE_SAMPLE / counts.sum())).astype(int)
    numbers = pl.Series(np.repeat(counts.index.to_numpy(float), shrunk))
    if not (task or look_like_codes(numbers)):
        return y, "regression"
    return y.astype(np.int64 if (numbers % 1 == 0).all() else str), "classification"


def _fit(pattern: str, roles: Roles, options: dict[str, Any]) -> tuple[Any, int]:
    import dask
    import dask.dataframe as dd

    try:
        frame = dd.read_parquet(pattern)
        names = list(frame.columns)
    except (ValueError, OSError) as error:
        raise ValueError(f"--scheduler needs Parquet files, and cannot read {pattern}: {error}") from None
    if not names:
        raise ValueError(f"no Parquet file matches {pattern}")
    target, *others = _find(names, [roles.target], "--target")
    weight = _find(names, [roles.weight], "--weight") if roles.weight else []
    if others or len(weight) > 1 or weight == [target]:
        raise ValueError("--target and --weight each name one column, and not the same")
    unused, text = {target, *weight, *_find(names, roles.drop, "--drop")}, _find(names, roles.text, "--text")
    n_given, n_rows = map(int, dask.compute(frame[target].size, frame[target].count()))
    if not n_rows:
        raise ValueError(f"--target: {target!r} has no values to learn from")
    if n_rows < n_given:
        note(f"left out {counted(n_given - n_rows, 'row')} without a target")
        frame = frame.dropna(subset=[target])
    y, task = _read_target(frame[target], roles.task)
    estimator = make_estimator("boosting", task, options).set_params(categorical_features=text or None)
    click.echo(f"Task: {task} of {printable(target)}, from {counted(frame.npartitions, 'partition')}.")
    X = frame[[name for name in names if name not in unused]]
    return estimator.fit(X, y, frame[weight[0]] if weight else None), n_rows


def train_on_cluster(pattern: str, address: str, out: str, roles: Roles, options: dict[str, Any]) -> None:
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("--scheduler needs Dask: pip install 'hedgerow[dask]'") from None
    with Client(address):
        model, n_rows = _fit(pattern, roles, options)
    model.save(out)
    if len(model.validation_loss_):
        click.echo(f"Loss on the held-out rows: {figure(model.validation_loss_[model.n_estimators_ - 1])}.")
    shares = model.feature_importances_
    top = [index for index in np.argsort(-shares, kind="stable")[:TOP_COLUMNS] if shares[index]]
    if lines := [[model.feature_names_in_[index], f"{shares[index]:6.1%}"] for index in top]:
        print_table("Top columns, by their share of the gain", lines)
    click.echo(f"\nSaved {click.format_filename(out)}: {counted(model.n_estimators_, 'round')}, from {n_rows:,} rows.")
