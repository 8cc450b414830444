"""Look for columns that give the target away, and so will not be known when a prediction is needed."""

import numpy as np
import polars as pl

from hedgerow.cli.problem import Rows
from hedgerow.runtime.views import Array

SAMPLE_ROWS, FEWEST_ROWS, MOST_COLUMNS = 5_000, 30, 200
UNEXPLAINED = 2e-3  # Of the target's variance, or of the chance that two rows differ in class.
UNEXPLAINED_BY_PAIR = 1e-5


def _decides(column: pl.Series, target: Array, is_class: bool) -> bool:
    """Whether rows that are neighbours in the column have all but the same target."""
    order = column.to_frame("x").with_row_index().drop_nulls().drop_nans().sort("x", maintain_order=True)
    if len(order) < max(FEWEST_ROWS, len(column) / 2):
        return False
    values = target[order["index"].to_numpy()]
    steps = np.diff(values)
    if column.dtype == pl.String or order["x"].n_unique() <= len(order) / 10:
        steps = steps[(order["x"][1:] == order["x"][:-1]).to_numpy()]
        if len(steps) < len(order) / 2:
            return False
    elif is_class:
        steps[np.flatnonzero(steps)[: len(np.unique(values)) - 1]] = 0  # Each class has to end somewhere.
    if is_class:
        chance = 1 - ((np.bincount(values) / len(values)) ** 2).sum()
        return bool(np.count_nonzero(steps) / len(steps) < 5 * UNEXPLAINED * chance)
    return bool(np.mean(steps**2) < UNEXPLAINED * 2 * values.var())


def _best_pair(numbers: pl.DataFrame, y: Array) -> tuple[str, str, int] | None:
    """The columns a and b, and the sign, for which y is a + sign * b plus a constant, if there are any."""
    values = numbers.cast(pl.Float64).to_numpy()
    present = np.isfinite(values).astype(np.float64)
    values = np.where(present, values, 0.0)
    values = (values - values.sum(axis=0) / present.sum(axis=0).clip(1)) * present
    y = (y - y.mean())[:, None]
    rest, shared = (y - values) * present, (present.T @ present).clip(1)
    spread = (y**2 * present).T @ present / shared - ((y * present).T @ present / shared) ** 2
    for sign in (1, -1):
        squares = rest.T**2 @ present + present.T @ values**2 - 2 * sign * rest.T @ values
        mean = (rest.T @ present - sign * present.T @ values) / shared
        left = squares / shared - mean**2
        found = (np.abs(left) < UNEXPLAINED_BY_PAIR * spread) & (shared >= max(FEWEST_ROWS, len(y) / 2))
        if len(pairs := np.argwhere(found & ~np.eye(len(found), dtype=bool))):
            return numbers.columns[pairs[0][0]], numbers.columns[pairs[0][1]], sign
    return None


def find_leaks(rows: Rows, is_class: bool, importances: Array) -> list[tuple[str, list[str]]]:
    """For each leak, what it is and the columns to drop."""
    # Shuffled, so that a file's own order does not make neighbours alike; and without copies, which always are.
    picked = np.random.default_rng(0).permutation(len(rows))[:SAMPLE_ROWS]
    picked = picked[rows.X[picked].hash_rows().is_first_distinct().to_numpy() | (rows.X.width < 3)]
    X = rows.X[picked, np.sort(np.argsort(-importances)[:MOST_COLUMNS])].select(~pl.selectors.temporal())
    y = rows.y[picked]
    target = np.unique(y, return_inverse=True)[1]  # Ranks, so that one huge value hides nothing.
    single = [column.name for column in X if _decides(column, target, is_class)]
    leaks = [(f"{name!r} alone", [name]) for name in single]
    numbers = X.drop(single).select(pl.selectors.numeric())
    with np.errstate(all="ignore"):
        pair = None if is_class or numbers.width < 2 else _best_pair(numbers, y)
    if pair:
        first, second, sign = pair
        leaks.append((f"{first!r} {'+' if sign > 0 else '-'} {second!r}", [first, second] if sign > 0 else [first]))
    return leaks
