"""Losses for numbers."""

from typing import Any

import numpy as np

from hedgerow.losses.base import LeafRows, Loss, SummedLoss, weighted_mean
from hedgerow.losses.centres import find_centres, huber_centres, quantiles
from hedgerow.losses.scores import Scores, for_each_row
from hedgerow.runtime.lanes import where
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array
from hedgerow.table.sums import exact_sums


class SquaredError(SummedLoss):
    """Reported as (raw - y)**2, with the derivatives of half of that."""

    name, unit_hessian = "squared_error", True

    @for_each_row
    def derive(y: Any, raw: float, _: float, __: float) -> tuple[float, float, float]:
        return (raw - y) * (raw - y), raw - y, 1.0

    def start_sums(self, scores: Scores) -> Array:
        return exact_sums(scores.target - scores.raw, scores.row_weight)

    def start_from(self, means: Array) -> Array:
        return means


class _Robust(Loss):
    """Trees fit a bounded gradient, and each leaf then moves to the centre that minimises the true loss.

    A leaf that a few wild targets have captured stays where it is instead.
    """

    unit_hessian, newton_leaves = True, False
    WILD_SPREADS, WILD_ROWS = 100, 20

    def centre(self, output: int) -> tuple[Any, float]:
        raise NotImplementedError

    def _centres(self, step: Any, parameter: float, scores: Scores, team: Team, leaves: LeafRows) -> Array:
        target = scores.target[min(leaves.output, len(scores.target) - 1)]
        return find_centres(step, parameter, target, scores.raw[leaves.output], scores, team, leaves)

    def _overall(self, step: Any, parameter: float, scores: Scores, team: Team, output: int) -> float:
        return float(self._centres(step, parameter, scores, team, LeafRows.single(scores, output))[0])

    def start(self, scores: Scores, team: Team) -> Array:
        outputs = range(len(scores.raw))
        low, high = (np.array([self._overall(quantiles, q, scores, team, k) for k in outputs]) for q in (0.1, 0.9))
        self.fences = np.where(high > low, self.WILD_SPREADS * (high - low), np.inf)
        return np.array([self._overall(*self.centre(k), scores, team, k) for k in outputs])

    def leaf_steps(self, newton: Array, scores: Scores, team: Team, leaves: LeafRows) -> Array:
        steps = self._centres(*self.centre(leaves.output), scores, team, leaves)
        if (far := np.abs(steps) > self.fences[leaves.output]).any():
            sizes = np.bincount(leaves.leaf_of, leaves.weight, leaves.count)[: leaves.count]
            steps[far & (sizes < self.WILD_ROWS)] = 0.0
        return steps


class AbsoluteError(_Robust):
    name = "absolute_error"

    @for_each_row
    def derive(y: Any, raw: float, _: float, __: float) -> tuple[float, float, float]:
        return abs(raw - y), where(raw > y, 1.0, where(raw < y, -1.0, 0.0)), 1.0

    def centre(self, output: int) -> tuple[Any, float]:
        return quantiles, 0.5


class Quantile(_Robust):
    """The pinball loss, with one output for each level. Sorting the outputs keeps them from crossing."""

    name, link = "quantile", "ordered"

    def __init__(self, levels: Array) -> None:
        self.levels = levels

    def outputs(self, target: Array) -> int:
        return len(self.levels)

    @for_each_row
    def derive(y: Any, raw: float, level: float, _: float) -> tuple[float, float, float]:
        gradient = where(raw > y, 1.0 - level, where(raw < y, -level, 0.0))
        return gradient * (raw - y), gradient, 1.0

    def parameters(self) -> Array:
        return self.levels[:, None]

    def centre(self, output: int) -> tuple[Any, float]:
        return quantiles, float(self.levels[output])


class Huber(_Robust):
    """Squared up to `delta`, and linear beyond.

    Without a given delta it follows the residuals as they shrink: 1.345 standard deviations, estimated
    from their median size. The reported loss keeps the first delta, so that rounds can be compared.
    """

    name = "huber"
    DELTA_PER_MEDIAN = 1.345 * 1.4826

    def __init__(self, delta: float | None) -> None:
        self.delta = delta

    @for_each_row
    def derive(y: Any, raw: float, delta: float, reported_delta: float) -> tuple[float, float, float]:
        gap = raw - y
        near = where(abs(gap) < reported_delta, abs(gap), reported_delta)
        return near * (abs(gap) - near / 2), where(gap > delta, delta, where(gap < -delta, -delta, gap)), 1.0

    def centre(self, output: int) -> tuple[Any, float]:
        return huber_centres, float(self.deltas[output])

    def _deltas(self, scores: Scores, team: Team, shifts: list[float]) -> Array:
        if self.delta is not None:
            return np.full(len(scores.raw), float(self.delta))
        deltas, everyone = [], LeafRows.single(scores)
        for y, raw, shift in zip(scores.target, scores.raw, shifts, strict=True):
            sizes = np.abs(y - raw - shift)
            median = find_centres(quantiles, 0.5, sizes, np.zeros(len(y)), scores, team, everyone)[0]
            deltas.append(self.DELTA_PER_MEDIAN * (median or weighted_mean(sizes, scores.row_weight) or 1.0))
        return np.array(deltas)

    def start(self, scores: Scores, team: Team) -> Array:
        medians = [self._overall(quantiles, 0.5, scores, team, k) for k in range(len(scores.raw))]
        self.deltas = self._deltas(scores, team, medians)
        return super().start(scores, team)

    def parameters(self) -> Array:
        return self.deltas[:, None]

    def adapt(self, scores: Scores, team: Team) -> None:
        self.deltas = scores.parameters[:, 0] = self._deltas(scores, team, [0.0] * len(scores.raw))
