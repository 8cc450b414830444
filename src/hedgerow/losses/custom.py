"""A loss that the user writes in Python."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hedgerow.losses.base import LeafRows, Loss, weighted_mean
from hedgerow.losses.scores import Scores
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array

MOST_GROWTHS, MOST_STEPS, TOLERANCE = 40, 60, 1e-9


class Custom(Loss):
    """Wraps an object with `value(y, raw)`, `gradient(y, raw)` and perhaps `hessian(y, raw)`.

    Without a hessian, trees fit the negative gradient and their leaves come from a line search.
    """

    name = "custom"

    def __init__(self, given: Any, link: str, n_outputs: int, l1: float, l2: float) -> None:
        self.given, self.link, self.n_outputs, self.l1, self.l2 = given, link, n_outputs, l1, l2
        self.newton_leaves = callable(getattr(given, "hessian", None))
        self.unit_hessian = not self.newton_leaves

    def outputs(self, target: Array) -> int:
        return self.n_outputs

    def _call(self, method: str, target: Array, raw: Array) -> Array:
        """Users see (rows,) or (rows, outputs), read-only, and class numbers as integers if there are several."""
        y, seen = (array[0].view() if len(array) == 1 else array.T for array in (target, raw))
        y.flags.writeable = seen.flags.writeable = False
        result = np.asarray(
            getattr(self.given, method)(y.astype(np.intp) if self.link == "softmax" else y, seen), float
        )
        if result.shape not in [seen.shape, *([y.shape] if method == "value" else []), *[()] * (method != "gradient")]:
            raise ValueError(f"loss.{method} returned the shape {result.shape}, but raw has the shape {seen.shape}")
        return result.T

    def evaluate(self, scores: Scores, team: Team) -> float:
        scores.gradient[:] = self._call("gradient", scores.target, scores.raw)
        hessian = 1.0 if self.unit_hessian else self._call("hessian", scores.target, scores.raw)
        np.maximum(hessian, 0.0, out=scores.hessian)  # Where a loss curves downwards, a Newton step would climb.
        losses = self._call("value", scores.target, scores.raw)
        if losses.ndim == 0:
            if len(scores.weight):
                raise ValueError("loss.value must return one value for each row when rows are weighted")
            return float(losses)
        losses = losses.mean(axis=0) if losses.ndim == 2 else losses
        if len(scores.row_losses):
            scores.row_losses[: len(losses)] = losses
        return float(weighted_mean(losses, scores.row_weight))

    def _line_search(self, scores: Scores, leaves: LeafRows, l1: float, l2: float) -> Array:
        leaf_of, moved = np.minimum(leaves.leaf_of, leaves.count - 1, dtype=np.intp), scores.raw.copy()

        def slope(steps: Array) -> Array:
            np.add(scores.raw[leaves.output], steps[leaf_of], out=moved[leaves.output])
            gradient = np.atleast_2d(self._call("gradient", scores.target, moved))[leaves.output]
            weighted = gradient if leaves.weight is None else np.where(leaves.weight > 0, gradient * leaves.weight, 0)
            return np.bincount(leaf_of, weighted, leaves.count) + l2 * steps

        at_zero = slope(np.zeros(leaves.count))
        sign, pull = -np.sign(at_zero), np.maximum(np.abs(at_zero) - l1, 0.0)
        guess = pull / (np.bincount(leaf_of, leaves.weight, leaves.count) + l2)
        return np.asarray(sign * _first_root(lambda size: sign * slope(sign * size) + l1, -pull, guess))

    def start(self, scores: Scores, team: Team) -> Array:
        before = scores.raw.copy()
        for output in list(range(self.n_outputs)) * (5 if self.link == "softmax" else 1):
            scores.raw[output] += self._line_search(scores, LeafRows.single(scores, output), 0.0, 0.0)[0]
        start = scores.raw[:, 0] - before[:, 0]
        scores.raw[:] = before
        return start

    def leaf_steps(self, newton: Array, scores: Scores, team: Team, leaves: LeafRows) -> Array:
        return self._line_search(scores, leaves, self.l1, self.l2)


def _first_root(function: Callable[[Array], Array], at_zero: Array, guess: Array) -> Array:
    """Where each entry of a rising function reaches 0: grow a bracket, then close it by the Illinois method."""
    low, f_low, high = np.zeros_like(guess), at_zero, guess
    with np.errstate(all="ignore"):
        f_high = function(high)
        for growth in range(MOST_GROWTHS):
            if not (short := f_high < TOLERANCE * at_zero).any():
                break
            low, f_low = np.where(short, high, low), np.where(short, f_high, f_low)
            high = np.where(short, high * (4 + growth), high)
            f_high = function(high)
        best, done, was_under = high, (f_high <= -TOLERANCE * at_zero) | (at_zero == 0), f_high < 0
        for step in range(MOST_STEPS):
            if done.all():
                break
            secant = low + (high - low) * f_low / (f_low - f_high)
            # Regular halving keeps steep or kinked losses from stalling the secant.
            best = np.where(done, best, np.where((secant > low) & (step % 3 < 2), secant, low / 2 + high / 2))
            value = function(best)
            under = value < 0
            halved = np.where(under == was_under, 0.5, 1.0)
            low, f_low = np.where(under, best, low), np.where(under, value, f_low * halved)
            high, f_high, was_under = np.where(under, high, best), np.where(under, f_high * halved, value), under
            done |= (np.abs(value) <= -TOLERANCE * at_zero) | (high - low <= TOLERANCE * high)
    return best
