"""Robust centres of the residuals in each leaf: weighted quantiles and Huber's estimate."""

from typing import Any

import numpy as np

from hedgerow.losses.base import LeafRows
from hedgerow.losses.scores import Scores
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.lanes import lane_numbers, load, repeat, smallest, total, where
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array, Floats, Ints, Longs, Longs2

LANES = 8


class _Groups(Bundle):
    """Residuals and weights sorted by leaf, and within a leaf by row, so that sums have a fixed order."""

    target: Floats
    raw: Floats
    weight: Floats
    leaf_of: Ints
    bounds: Longs
    cursors: Longs2  # (blocks, leaves)
    starts: Longs
    residuals: Floats
    weights: Floats
    parameter: float
    centres: Floats


@inline
def _weight(groups: _Groups, row: int) -> float:
    return groups.weight[row] if len(groups.weight) else 1.0


@kernel
def _count(groups: _Groups, block: int) -> None:
    for row in range(groups.bounds[block], groups.bounds[block + 1]):
        groups.cursors[block, groups.leaf_of[row]] += _weight(groups, row) > 0.0


@kernel
def _scatter(groups: _Groups, block: int) -> None:
    """A row without weight is written to a spare place, since a branch on that could not be predicted."""
    cursors, spare = groups.cursors[block], len(groups.raw) + LANES * (block + 1)
    for row in range(groups.bounds[block], groups.bounds[block + 1]):
        weight, leaf = _weight(groups, row), groups.leaf_of[row]
        at = where(weight > 0.0, cursors[leaf], spare)
        cursors[leaf] += weight > 0.0
        groups.residuals[at], groups.weights[at] = groups.target[row] - groups.raw[row], weight


@inline
def _lanes_at(values: Floats, weights: Floats, at: int) -> tuple[Any, Any]:
    inside = lane_numbers(np.int64, LANES) < len(values) - at
    return where(inside, load(values, at, LANES), np.inf), where(inside, load(weights, at, LANES), 0.0)


@helper
def _quantile(values: Floats, weights: Floats, level: float) -> float:
    """Quickselect, in place. Where the weight divides exactly, the answer is the midpoint, as for a median."""
    goal, next_up = -1.0, np.inf
    while True:
        a, b, c = values[0], values[len(values) >> 1], values[len(values) - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        under = up_to = everything = repeat(0, np.float64, LANES)
        above = repeat(np.inf, np.float64, LANES)
        for at in range(0, len(values), LANES):
            value, weight = _lanes_at(values, weights, at)
            under, up_to = under + where(value < pivot, weight, 0.0), up_to + where(value <= pivot, weight, 0.0)
            everything, above = everything + weight, where((value > pivot) & (value < above), value, above)
        goal = level * total(everything) if goal < 0.0 else goal
        lower, kept = total(under) >= goal, 0
        if not lower and (total(up_to) >= goal or smallest(above) == np.inf):
            upper = min(next_up, smallest(above))
            return pivot / 2 + upper / 2 if total(up_to) == goal and upper < np.inf else pivot
        goal, next_up, sign = (goal, pivot, -1.0) if lower else (goal - total(up_to), next_up, 1.0)
        for i in range(len(values)):
            values[kept], weights[kept], keep = values[i], weights[i], (values[i] - pivot) * sign > 0.0
            kept += keep
        values = values[:kept]


@helper
def _huber_centre(values: Floats, weights: Floats, delta: float) -> float:
    """Newton's method on a piecewise linear slope, kept inside a bracket."""
    centre, low, high, reach = 0.0, -np.inf, np.inf, delta
    for _ in range(2000):
        pull = near = repeat(0, np.float64, LANES)
        for at in range(0, len(values), LANES):
            value, weight = _lanes_at(values, weights, at)
            gap = value - centre
            pull += weight * where(gap > delta, delta, where(gap < -delta, -delta, gap))
            near += where((gap <= delta) & (gap >= -delta), weight, 0.0)
        if abs(total(pull)) <= 1e-11 * delta * (total(near) + weights[0]):
            break
        low, high = (centre, high) if total(pull) > 0.0 else (low, centre)
        guess, reach = centre + total(pull) / total(near), 4 * reach
        if not low < guess < high:
            guess = low + reach if high == np.inf else high - reach if low == -np.inf else low / 2 + high / 2
        if not low < guess < high:
            break
        centre = guess
    return centre


@inline
def _owns(groups: _Groups, share: int, leaf: int) -> bool:
    start, stop, rows = groups.starts[leaf], groups.starts[leaf + 1], groups.starts[len(groups.centres)]
    return bool(start < stop and (start + stop) * len(groups.cursors) // (2 * rows) == share)


@kernel
def quantiles(groups: _Groups, share: int) -> None:
    for leaf in range(len(groups.centres)):
        if _owns(groups, share, leaf):
            start, stop = groups.starts[leaf], groups.starts[leaf + 1]
            groups.centres[leaf] = _quantile(groups.residuals[start:stop], groups.weights[start:], groups.parameter)


@kernel
def huber_centres(groups: _Groups, share: int) -> None:
    for leaf in range(len(groups.centres)):
        if _owns(groups, share, leaf):
            start, stop = groups.starts[leaf], groups.starts[leaf + 1]
            groups.centres[leaf] = _huber_centre(groups.residuals[start:stop], groups.weights[start:], groups.parameter)


def find_centres(
    step: Any, parameter: float, target: Array, raw: Array, scores: Scores, team: Team, leaves: LeafRows
) -> Array:
    """Run `quantiles` or `huber_centres` on `target - raw`."""
    if scores.context is None:  # Fresh memory for each tree would cost as much as the work.
        scores.context = np.empty((2, len(raw) + LANES * (team.size + 1)))
    residuals, weights = scores.context
    groups = _Groups(
        target=target,
        raw=raw,
        weight=np.empty(0) if leaves.weight is None else leaves.weight,
        leaf_of=leaves.leaf_of,
        bounds=scores.bounds,
        cursors=np.zeros((team.size, leaves.count + 16), np.int64),
        starts=np.zeros(leaves.count + 1, np.int64),
        residuals=residuals,
        weights=weights,
        parameter=parameter,
        centres=np.zeros(leaves.count),
    )
    team.run(_count, groups)
    counts = groups.cursors[:, : leaves.count]
    np.cumsum(counts.sum(axis=0), out=groups.starts[1:])
    counts[:] = groups.starts[:-1] + counts.cumsum(axis=0) - counts
    team.run(_scatter, groups)
    team.run(step, groups)
    return groups.centres
