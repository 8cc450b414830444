"""Losses for classes. The target holds each row's class number."""

import numpy as np

from hedgerow.losses.base import SummedLoss, damped, weighted_mean
from hedgerow.losses.scores import CHUNK, Scores, record_losses
from hedgerow.runtime.kernels import inline, kernel
from hedgerow.runtime.lanes import load, repeat, store, where
from hedgerow.runtime.maths import exp, log, log1p
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array, Floats, on_stack
from hedgerow.table.sums import exact_sums, rounded
from hedgerow.table.weights import class_sums

RAREST = 1e-12
SETTLED = 1e-3
NEWTON_STEPS = 25


class _LogLoss(SummedLoss):
    name, settled = "log_loss", SETTLED

    def start_without_offset(self, scores: Scores) -> Array:
        return self.start_from(rounded(self.start_sums(scores)) / scores.total_weight)

    def start(self, scores: Scores, team: Team) -> Array:
        base = self.start_without_offset(scores)
        if not scores.raw.any():
            return base
        offset = scores.raw.copy()
        base -= weighted_mean(offset, scores.row_weight)
        for _ in range(NEWTON_STEPS):
            scores.raw[:] = offset + base[:, None]
            self.evaluate(scores, team)
            slope, curve = (weighted_mean(part, scores.row_weight) for part in (scores.gradient, scores.hessian))
            base -= 0.7 * damped(slope / (curve + RAREST))  # Classes move together, so a whole step overshoots.
        scores.raw[:] = offset
        return base


@inline
def _add_logs(scores: Scores, odds: Floats, losses: Floats, part: float) -> None:
    """Add `part` of log(1 + odds). Where only the chunk's plain sum is wanted, one logarithm of a product does."""
    if len(scores.weight) or len(scores.row_losses) or len(odds) < CHUNK:
        for i in range(len(odds)):
            losses[i] += log1p(odds[i]) * part
        return
    product = repeat(1, np.float64, 8)
    for at in range(0, CHUNK, 8):
        product = product * (load(odds, at, 8) + 1.0)
    store(odds, 0, product)
    for i in range(8):
        losses[i] += log(odds[i]) * part


@kernel
def _logistic_step(scores: Scores, block: int) -> None:
    """In several short loops, of which the processor can overlap more turns than of one long one."""
    losses, room, stop = on_stack(np.float64, CHUNK), on_stack(np.float64, CHUNK), scores.bounds[block + 1]
    for start in range(scores.bounds[block], stop, CHUNK):
        odds, part = room[: stop - start], 1 / len(scores.raw)
        for i in range(CHUNK):
            losses[i] = 0.0
        for k in range(len(scores.raw)):
            y, raw = scores.target[k][start:], scores.raw[k][start:]
            gradient, hessian = scores.gradient[k][start:], scores.hessian[k][start:]
            for i in range(len(odds)):
                odds[i] = exp(-abs(raw[i]))
            for i in range(len(odds)):
                likelier, positive = 1.0 / (1.0 + odds[i]), raw[i] > 0.0
                rarer = odds[i] * likelier
                gradient[i], hessian[i] = where(positive, (1.0 - y[i]) - rarer, rarer - y[i]), rarer * likelier
                losses[i] += where(positive, 1.0 - y[i], -y[i]) * raw[i] * part
            _add_logs(scores, odds, losses, part)
        record_losses(scores, start, len(odds), losses)


class Logistic(_LogLoss):
    """Two classes, or several labels that are each present or not."""

    derive = staticmethod(_logistic_step)

    def __init__(self, several_labels: bool = False) -> None:
        self.link = "logits" if several_labels else "logit"

    def start_sums(self, scores: Scores) -> Array:
        return exact_sums(scores.target, scores.row_weight)

    def start_from(self, means: Array) -> Array:
        share = np.clip(means, RAREST, 1 - RAREST)
        return np.asarray(np.log(share / (1 - share)))


@kernel
def _softmax_step(scores: Scores, block: int) -> None:
    losses, top, norm = on_stack(np.float64, CHUNK), on_stack(np.float64, CHUNK), on_stack(np.float64, CHUNK)
    stop = scores.bounds[block + 1]
    for start in range(scores.bounds[block], stop, CHUNK):
        count, y = min(CHUNK, stop - start), scores.target[0][start:]
        for i in range(CHUNK):
            losses[i], top[i], norm[i] = 0.0, -np.inf, 0.0
        for k in range(len(scores.raw)):
            raw = scores.raw[k][start:]
            for i in range(count):
                top[i] = where(raw[i] > top[i], raw[i], top[i])
        for k in range(len(scores.raw)):
            raw, odds = scores.raw[k][start:], scores.gradient[k][start:]
            for i in range(count):
                odds[i] = exp(raw[i] - top[i])
                norm[i] += odds[i]
                losses[i] += where(y[i] == k, top[i] - raw[i], 0.0)
        for i in range(count):
            losses[i], norm[i] = losses[i] + log1p(norm[i] - 1.0), 1.0 / norm[i]
        for k in range(len(scores.raw)):
            gradient, hessian = scores.gradient[k][start:], scores.hessian[k][start:]
            for i in range(count):
                chance = gradient[i] * norm[i]
                gradient[i], hessian[i] = chance - where(y[i] == k, 1.0, 0.0), chance * (1.0 - chance)
        record_losses(scores, start, count, losses)


class Softmax(_LogLoss):
    link = "softmax"
    derive = staticmethod(_softmax_step)

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes

    def outputs(self, target: Array) -> int:
        return self.n_classes

    def start_sums(self, scores: Scores) -> Array:
        return class_sums(scores.target[0], scores.row_weight, self.n_classes)

    def start_from(self, means: Array) -> Array:
        logs = np.log(np.maximum(means, RAREST))
        return np.asarray(logs - logs.mean())
