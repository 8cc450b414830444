"""The engine's losses, where XGBoost's derivatives or start values differ. Metrics are measured elsewhere."""

import math
from typing import Any

import numpy as np

from hedgerow.losses import classification, counts, ranking, regression
from hedgerow.losses.base import LeafRows, Loss, weighted_mean
from hedgerow.losses.scores import Scores, for_each_row
from hedgerow.runtime.lanes import where
from hedgerow.runtime.maths import exp, log
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array

RAREST = 1e-6


def newton_start(loss: Loss, scores: Scores, team: Team) -> Array:
    """One Newton step from a margin of 0."""
    scores.raw[:], scores.parameters[:] = 0.0, loss.parameters()
    loss.evaluate(scores, team)
    slope, curve = (weighted_mean(part, scores.row_weight) for part in (scores.gradient, scores.hessian))
    return np.asarray(-slope / np.maximum(curve, 1e-16))


class Logistic(classification.Logistic):
    def start(self, scores: Scores, team: Team) -> Array:
        return self.start_without_offset(scores).clip(math.log(RAREST), -math.log(RAREST))


class RawLogistic(classification.Logistic):
    def start(self, scores: Scores, team: Team) -> Array:
        return weighted_mean(scores.target, scores.row_weight)


class _HalfSteps(Loss):
    """XGBoost doubles the hessian where several margins move to correct one error."""

    def evaluate(self, scores: Scores, team: Team) -> float:
        loss = super().evaluate(scores, team)
        np.multiply(scores.hessian, 2.0, out=scores.hessian)
        return loss


class LambdaRank(_HalfSteps, ranking.LambdaRank):
    pass


class Softmax(_HalfSteps, classification.Softmax):
    def start(self, scores: Scores, team: Team) -> Array:
        weights = np.bincount(scores.target[0].astype(np.intp), scores.row_weight, self.n_classes)
        logs = np.log(weights / scores.total_weight + RAREST)
        return np.asarray(logs - logs.mean())


class _LogLink(Loss):
    newton_leaves = True

    def start(self, scores: Scores, team: Team) -> Array:
        return np.asarray(np.log(np.maximum(weighted_mean(scores.target, scores.row_weight), RAREST**2)))


class Tweedie(_LogLink, counts.Tweedie):
    pass


class Gamma(_LogLink, counts.Gamma):
    pass


class Poisson(_LogLink):
    """The hessian is that at the far end of the longest step."""

    def __init__(self, max_step: float) -> None:
        self.max_step = max_step

    @for_each_row
    def derive(y: Any, raw: float, growth: float, _: float) -> tuple[float, float, float]:
        mean = exp(raw)
        return mean - y * raw, mean - y, mean * growth

    def parameters(self) -> float:
        return math.exp(self.max_step)


class PseudoHuber(Loss):
    start = newton_start

    def __init__(self, slope: float) -> None:
        self.slope = slope

    @for_each_row
    def derive(y: Any, raw: float, slope: float, _: float) -> tuple[float, float, float]:
        stretch = math.sqrt(1.0 + (raw - y) * (raw - y) / (slope * slope))
        return slope * slope * (stretch - 1.0), (raw - y) / stretch, 1.0 / (stretch * stretch * stretch)

    def parameters(self) -> float:
        return self.slope


class SquaredLog(Loss):
    start = newton_start

    @for_each_row
    def derive(y: Any, raw: float, _: float, __: float) -> tuple[float, float, float]:
        shifted = where(raw + 1.0 > RAREST, raw + 1.0, RAREST)
        gap = log(shifted / (y + 1.0))
        curve = (1.0 - gap) / (shifted * shifted)
        return gap * gap / 2, gap / shifted, where(curve > RAREST, curve, RAREST)


class _Capped(Loss):
    """Leaves that are refitted after growth must obey `max_delta_step` again."""

    max_step = np.inf

    def leaf_steps(self, newton: Array, scores: Scores, team: Team, leaves: LeafRows) -> Array:
        return super().leaf_steps(newton, scores, team, leaves).clip(-self.max_step, self.max_step)


class AbsoluteError(_Capped, regression.AbsoluteError):
    def __init__(self, max_step: float) -> None:
        self.max_step = max_step


class Quantile(_Capped, regression.Quantile):
    def __init__(self, levels: Array, max_step: float) -> None:
        self.levels, self.max_step = levels, max_step


class Supplied(Loss):
    """The caller writes the derivatives into the scores before each round."""

    def __init__(self, n_outputs: int) -> None:
        self.n_outputs = n_outputs

    def outputs(self, target: Array) -> int:
        return self.n_outputs

    def evaluate(self, scores: Scores, team: Team) -> float:
        return 0.0
