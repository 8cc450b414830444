"""Losses with a log link, for counts and costs. Each is reported as its deviance."""

from typing import Any

import numpy as np
from scipy.special import xlogy

from hedgerow.losses.base import LeafRows, SummedLoss, damped
from hedgerow.losses.scores import Scores, for_each_row
from hedgerow.runtime.maths import exp
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array
from hedgerow.table.sums import exact_sums


class Tweedie(SummedLoss):
    """The variance is the mean to a power between 1 and 2."""

    name, link, newton_leaves = "tweedie", "log", False

    def __init__(self, power: float, unit_free: bool = False) -> None:
        """With `unit_free` the derivatives are scaled as if y had a mean of 1, so penalties ignore its unit."""
        self.power, self.unit_free, self.scale = power, unit_free, np.ones(1)

    @for_each_row
    def derive(y: Any, raw: float, power: float, scale: float) -> tuple[float, float, float]:
        seen, expected = y * exp((1 - power) * raw), exp((2 - power) * raw)
        loss = seen * (2 / (power - 1)) + expected * (2 / (2 - power))
        return loss, (expected - seen) * scale, ((2 - power) * expected + (power - 1) * seen) * scale

    def constant_part(self, y: Array) -> Array:
        return np.asarray(2 * y ** (2 - self.power) / ((1 - self.power) * (2 - self.power)))

    def check(self, target: Array, argument: str) -> None:
        if (invalid := target <= 0 if self.power == 2 else target < 0).any():
            wanted, first = "above 0" if self.power == 2 else "of 0 or more", np.argwhere(invalid)[0]
            raise ValueError(f'loss="{self.name}" needs values {wanted}, but {argument} holds {target[*first]}')
        if argument == "y" and not target.any(axis=1).all():
            raise ValueError(f'loss="{self.name}" needs some value above 0 in y')

    def constant_sums(self, scores: Scores) -> Array:
        return exact_sums(self.constant_part(scores.target), scores.row_weight)

    def start_sums(self, scores: Scores) -> Array:
        seen = exact_sums(scores.target * np.exp((1 - self.power) * scores.raw), scores.row_weight)
        return np.concatenate([seen, exact_sums(np.exp((2 - self.power) * scores.raw), scores.row_weight)])

    def start_from(self, means: Array) -> Array:
        seen, expected = means.reshape(2, -1)
        factor = np.maximum(seen / expected, 1e-100)
        if self.unit_free:
            self.scale = 1 / (expected * factor ** (2 - self.power))
        return np.asarray(np.log(factor))

    def parameters(self) -> Array:
        return np.column_stack([np.full(len(self.scale), self.power), self.scale])

    def leaf_steps(self, newton: Array, scores: Scores, team: Team, leaves: LeafRows) -> Array:
        return damped(newton)


class Poisson(Tweedie):
    name = "poisson"

    def __init__(self) -> None:
        super().__init__(1.0)

    @for_each_row
    def derive(y: Any, raw: float, _: float, __: float) -> tuple[float, float, float]:
        mean = exp(raw)
        return 2 * (mean - y * raw), mean - y, mean

    def constant_part(self, y: Array) -> Array:
        return np.asarray(2 * (xlogy(y, y) - y))


class Gamma(Tweedie):
    name = "gamma"

    def __init__(self) -> None:
        super().__init__(2.0)

    @for_each_row
    def derive(y: Any, raw: float, _: float, __: float) -> tuple[float, float, float]:
        ratio = y * exp(-raw)
        return 2 * (ratio + raw), 1 - ratio, ratio

    def constant_part(self, y: Array) -> Array:
        return np.asarray(-2 * (np.log(y) + 1))
