"""Conformal prediction intervals from a regressor's errors on held-out rows.

Each error is divided by a small second model's estimate of its size, so intervals are wider where the
noise is greater. That estimate never sees the row itself.
"""

from dataclasses import replace

import numpy as np

from hedgerow.grow.settings import TreeSettings
from hedgerow.losses.counts import Gamma
from hedgerow.methods.booster import Booster, Member, held_out_raw
from hedgerow.methods.boosting import Schedule
from hedgerow.model.model import Model
from hedgerow.runtime.views import Array
from hedgerow.table.dataset import Dataset
from hedgerow.table.schema import Column, Schema
from hedgerow.table.table import Table

FEWEST_ADAPTIVE_ROWS, MOST_ROWS, MOST_SCORES = 200, 20_000, 4_000
NO_INTERVALS = ("quantile", "cox", "lambdarank")


def with_intervals(model: Model, booster: Booster, held: Dataset, raw: Array, train: Dataset, adaptive: bool) -> Model:
    """`raw` holds scores for the `held` rows from a model that never trained on them."""
    if model.classes is not None or raw.shape[1] > 1 or booster.loss.name in NO_INTERVALS:
        return model
    random = np.random.default_rng(booster.schedule.seed)
    chances = None if held.weight is None else held.weight / held.weight.sum()
    rows = random.permutation(len(raw))[:MOST_ROWS]
    errors, spread = (held.target[0] - model.response(raw)[:, 0])[rows], None
    sizes = _usual_size(model, raw[rows])
    if adaptive and len(rows) >= FEWEST_ADAPTIVE_ROWS and errors.any():
        spread, factors = _fit_spread(held.take(rows), raw[rows], np.abs(errors) / sizes, booster)
        sizes = sizes * factors
    levels = (np.arange(count := min(len(rows), MOST_SCORES)) + 0.5) / count
    scores = np.quantile(
        errors / sizes, levels, weights=None if chances is None else chances[rows], method="inverted_cdf"
    )
    floor = 0.0 if min(train.target.min(), held.target.min()) >= 0 else -np.inf
    return replace(
        model, spread=spread, extras=model.extras | {"error_scores": scores, "interval_floor": np.array([floor])}
    )


def _usual_size(model: Model, raw: Array) -> Array:
    """Under a log link, errors grow with the prediction."""
    return model.response(raw)[:, 0] ** 0.75 if model.link == "log" else np.ones(len(raw))


def _spread_table(table: Table, raw: Array, n_inputs: int) -> Table:
    inputs = [table.column(index) for index in range(n_inputs)]
    return Table([*inputs, np.ascontiguousarray(raw[:, 0])], table.n_rows)


def _fit_spread(held: Dataset, raw: Array, sizes: Array, booster: Booster) -> tuple[Model, Array]:
    """A model of the errors' sizes as two members, and for each row the estimate of the one that never saw it."""
    inputs = held.schema.columns if held.table.sparse is None else ()
    schema = Schema(
        (*(replace(column, name=index) for index, column in enumerate(inputs)), Column(len(inputs), "number")), False
    )
    top = np.quantile(sizes, 0.99) or sizes.max()
    data = Dataset(schema, _spread_table(held.table, raw, len(inputs)), sizes.clip(top * 1e-3, top)[None])
    first, second = (data.take(half) for half in np.array_split(np.arange(len(sizes)), 2))
    members = [Member(second, first), Member(first, second)]
    small = Booster(
        loss=Gamma(),
        settings=TreeSettings(max_depth=3, min_hessian=40, l2=20),
        schedule=Schedule(rounds=100, rate=0.15, stop_on="validation_loss", patience=6),
        max_bins=32,
        threads=booster.threads,
    )
    spread = small.fit(members)
    return spread, np.exp(held_out_raw(spread, members, booster.threads)[:, 0])


def interval(model: Model, table: Table, raw: Array, coverage: float, threads: int) -> tuple[Array, Array]:
    """Each end leaves out half of what `coverage` allows. With too few held-out rows, an end is their extreme."""
    scores, centre, sizes = model.extras["error_scores"], model.response(raw)[:, 0], _usual_size(model, raw)
    if model.spread is not None:
        inputs = _spread_table(table, raw, len(model.spread.schema.columns) - 1)
        sizes = sizes * np.exp(model.spread.raw(inputs, threads)[:, 0])
    outside = max(0, round((len(scores) + 1) * (1 - coverage) / 2) - 1)
    low, high, floor = min(scores[outside], 0), max(scores[-1 - outside], 0), model.extras["interval_floor"][0]
    return np.maximum(centre + low * sizes, floor), np.maximum(centre + high * sizes, floor)
