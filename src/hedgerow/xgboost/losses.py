"""The engine's losses, where XGBoost's derivatives or start values differ. Metrics are measured elsewhere."""

import math
from typing import Any

import numpy as np

from hedgerow.losses import classification, counts, ranking
from hedgerow.losses.base import Loss, weighted_mean
from hedgerow.losses.scores import Scores, for_each_row
from hedgerow.runtime.lanes import where
from hedgerow.runtime.maths import exp, log
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array

RAREST = 1e-6
QUANTILE_ROUNDING = 0.04  # Any wider, and the fitted quantile would be biased.


def newton_start(loss: Loss, scores: Scores, team: Team, margin: Any = 0.0) -> Array:
    """One Newton step from a constant margin."""
    scores.raw[:], scores.parameters[:] = margin, loss.parameters()
    loss.adapt(scores, team)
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


class _Smoothed(Loss):
    """Newton steps on a parabola that lies above the loss. Its kink is rounded, on the scale of the residuals."""

    def adapt(self, scores: Scores, team: Team) -> None:
        roots = np.sqrt(np.abs(scores.raw - scores.target))
        scores.parameters[:, 0] = np.maximum(weighted_mean(roots, scores.row_weight) ** 2, 1e-100)


class AbsoluteError(_Smoothed):
    @for_each_row
    def derive(y: Any, raw: float, scale: float, _: float) -> tuple[float, float, float]:
        curve = scale / math.sqrt(scale * scale + (raw - y) * (raw - y))
        return abs(raw - y), (raw - y) * curve, curve

    def start(self, scores: Scores, team: Team) -> Array:
        mean = weighted_mean(scores.target, scores.row_weight)
        return np.asarray(mean + newton_start(self, scores, team, mean[:, None]))


class Quantile(_Smoothed):
    def __init__(self, levels: Array) -> None:
        self.levels = levels

    def outputs(self, target: Array) -> int:
        return len(self.levels)

    @for_each_row
    def derive(y: Any, raw: float, scale: float, level: float) -> tuple[float, float, float]:
        width = QUANTILE_ROUNDING * scale
        curve = scale / (2 * math.sqrt(width * width + (raw - y) * (raw - y)))
        return abs(raw - y) / 2 + (0.5 - level) * (raw - y), (raw - y) * curve + (0.5 - level) * scale, curve

    def parameters(self) -> Array:
        return self.levels[:, None]

    def start(self, scores: Scores, team: Team) -> Array:
        return np.asarray(np.quantile(scores.target[0], self.levels, weights=scores.row_weight, method="inverted_cdf"))


class Supplied(Loss):
    """The caller writes the derivatives into the scores before each round."""

    def __init__(self, n_outputs: int) -> None:
        self.n_outputs = n_outputs

    def outputs(self, target: Array) -> int:
        return self.n_outputs

    def evaluate(self, scores: Scores, team: Team) -> float:
        return 0.0
