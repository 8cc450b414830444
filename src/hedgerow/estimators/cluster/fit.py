"""The way from `fit` to the boosting loop when X is on a cluster."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from distributed import Client, get_client

from hedgerow.estimators.base import Training
from hedgerow.estimators.boosting_base import STRATIFIED, TEXTBOOK, VALIDATION_FRACTION, GradientBoosting
from hedgerow.estimators.cluster.binning import bin_sides, plan_on_cluster
from hedgerow.estimators.cluster.partitions import Partitions
from hedgerow.estimators.cluster.reader import Reader
from hedgerow.estimators.cluster.rows import HELD, TRAIN, ClusterRows
from hedgerow.estimators.lazy import for_workers
from hedgerow.estimators.progress import progress
from hedgerow.grow.dask.backend import ClusterBackend
from hedgerow.grow.dask.crew import crew_of
from hedgerow.grow.dask.shard import Terms
from hedgerow.losses.base import SummedLoss
from hedgerow.methods.booster import Booster
from hedgerow.methods.boosting import boost
from hedgerow.methods.holdout import spread_rows
from hedgerow.methods.intervals import MOST_ROWS, with_intervals
from hedgerow.model.model import Model
from hedgerow.table.dataset import Dataset
from hedgerow.table.table import Table

# For n_estimators="auto": the rounds at the usual rate, and the rows that are enough to judge them by.
MOST_ROUNDS, ENOUGH_HELD_ROWS, LEAST_HELD_SHARE = 1_000, 20_000, 0.05
LOSSES = ("auto", "squared_error", "log_loss", "poisson", "gamma", "tweedie")  # The others need each leaf's rows.


def _refuse_unsupported(estimator: Any, arguments: dict[str, Any]) -> None:
    loss = estimator.loss
    settings = {name: value is not None for name, value in arguments.items()} | {
        f'loss="{loss}"' if isinstance(loss, str) else "a loss of your own": loss not in LOSSES,
        "scoring": estimator.scoring is not None,
        "warm_start": estimator.warm_start,
        "max_depth=None without max_leaf_nodes": estimator.max_depth is None and not estimator.max_leaf_nodes,
    }
    if refused := [name for name, is_set in settings.items() if is_set]:
        raise ValueError(f"not supported on a Dask cluster: {', '.join(refused)}")


def _client() -> Client:
    try:
        return get_client()
    except ValueError:
        raise ValueError("X is a Dask collection, so fit needs a cluster: create a distributed.Client first") from None


def _boost(estimator: GradientBoosting, booster: Booster, parts: list[ClusterRows], outline: Dataset) -> Model:
    """`parts` holds the rows of X, and any of X_val."""
    assert isinstance(booster.loss, SummedLoss)
    train, schedule = parts[0], booster.schedule
    plan, sizes = plan_on_cluster(train, booster.max_bins, booster.threads), np.vstack([rows.sizes for rows in parts])
    binned = [task for rows in parts for task in rows.map(partial(bin_sides, plan))]
    with (
        crew_of(train.partitions.client, binned, sizes, estimator.n_jobs) as crew,
        progress(estimator.verbose, None if schedule.stop_on else schedule.rounds) as tick,
    ):
        missing = plan.missing_counts.copy()
        missing[plan.binning().columns["source"]] = crew.missing_counts()
        crew.terms = Terms(
            plan=replace(plan, missing_counts=missing),
            loss=booster.loss,
            settings=booster.settings,
            vector_leaves=booster.vector_leaves,
            targets=len(outline.target),
            weighted=bool(train.weights),
            repeats=not train.weights or train.repeats is not None,
            validates=bool(sizes[:, HELD].any()),
        )
        backend = ClusterBackend(crew.terms, crew)
        base = backend.start()
        history = boost([backend], schedule, estimator._after_round(tick), 0)
    return booster.gather(history, base[None], outline, None)


def fit_on_cluster(
    estimator: GradientBoosting, given: Sequence[Any], given_val: Sequence[Any], arguments: dict[str, Any]
) -> Model:
    """`given` is X, y and the weights, and `given_val` the same for validation."""
    estimator._validate_params()
    _refuse_unsupported(estimator, arguments)
    validates = given_val[0] is not None
    if not validates and any(each is not None for each in given_val):
        raise ValueError("y_val and the other validation arguments need X_val")
    automatic = estimator.n_estimators == "auto"
    watched, client = estimator._watched(validates), _client()
    tables = [Partitions(client, given, ""), *([Partitions(client, given_val, "_val")] if validates else [])]
    sent = for_workers(estimator)
    vars(sent).pop("model_", None)
    parts = [train := ClusterRows(tables[0], Reader(sent, ""))]
    schema, classes = train.survey.schema, train.reader.classes
    # Choosing and checking the loss takes no more of the target than its ends.
    outline = Dataset(schema, Table([], 0), train.survey.target_ends)
    booster = estimator._booster(Training(outline, classes, slice(None), 0), watched, estimator._seed(), {})
    booster.loss.check(outline.target, "y")
    if validates:
        parts.append(ClusterRows(tables[1], Reader(sent, "_val", schema=schema, classes=classes)))
        if len(ends := parts[1].survey.target_ends) != len(outline.target):
            raise ValueError(f"y_val has {len(ends)} columns, but y has {len(outline.target)}")
        booster.loss.check(ends, "y_val")
    elif watched == "validation_loss":
        enough = max(LEAST_HELD_SHARE, ENOUGH_HELD_ROWS / train.n_rows(TRAIN)) if automatic else 1.0
        fraction = estimator.validation_fraction or min(VALIDATION_FRACTION, enough)
        train.hold_out(booster.loss.link in STRATIFIED, fraction, booster.schedule.seed)
    if automatic:
        rounds = round(MOST_ROUNDS * max(1, TEXTBOOK["learning_rate"] / booster.schedule.rate))
        booster = replace(booster, schedule=replace(booster.schedule, rounds=rounds))
    model = _boost(estimator, booster, parts, outline)
    if (n_held := parts[-1].n_rows(HELD)) and classes is None:
        held = parts[-1].take(HELD, spread_rows(n_held, MOST_ROWS))
        model = with_intervals(model, booster, held, model.raw(held.table, booster.threads), outline, adaptive=False)
    if automatic:
        model.notes["recipe"] = (
            f"One member, fitted on a cluster to {train.n_rows(TRAIN):,} rows. "
            f"{model.trees.n_rounds} rounds at rate {booster.schedule.rate:g}. Derived columns: none."
        )
    return model
