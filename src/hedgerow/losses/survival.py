"""Cox's proportional hazards for right-censored times. The target's rows are the times and the event flags."""

import numpy as np

from hedgerow.losses.base import LeafRows, Loss, damped
from hedgerow.losses.scores import Scores
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.maths import exp, log
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array

TIME, EVENT = range(2)


@kernel
def _partial_likelihood(scores: Scores) -> float:
    """Rows are sorted by time, and ties follow Breslow. The hessian is that of the matching Poisson model."""
    times, events, raw = scores.target[TIME], scores.target[EVENT], scores.raw[0]
    at_risk, risk, n_rows, weighted = scores.gradient[0], scores.hessian[0], len(raw), len(scores.weight) > 0
    for row in range(n_rows):
        risk[row] = exp(raw[row])
    later = 0.0
    for row in range(n_rows - 1, -1, -1):
        later = at_risk[row] = later + risk[row] * (scores.weight[row] if weighted else 1.0)
    hazard, loss, first, deaths = 0.0, 0.0, 0, 0.0
    for last in range(n_rows):
        died = events[last] * (scores.weight[last] if weighted else 1.0)
        deaths, loss = deaths + died, loss - died * raw[last]
        if last + 1 == n_rows or times[last + 1] != times[last]:
            hazard, loss = hazard + deaths / at_risk[first], loss + deaths * log(at_risk[first])
            for row in range(first, last + 1):
                scores.hessian[0, row] = expected = risk[row] * hazard
                scores.gradient[0, row] = expected - events[row]
            first, deaths = last + 1, 0.0
    return loss


class Cox(Loss):
    name, newton_leaves, settled = "cox", False, 1e-3

    def outputs(self, target: Array) -> int:
        return 1

    def check(self, target: Array, argument: str) -> None:
        if target[TIME].min() < 0:
            raise ValueError(f"{argument} holds the negative time {target[TIME].min()}")
        if not target[EVENT].any():
            raise ValueError(f"{argument} holds no event: every time is censored")

    def row_order(self, target: Array, groups: Array | None) -> Array:
        return np.argsort(target[TIME], kind="stable")

    def evaluate(self, scores: Scores, team: Team) -> float:
        return _partial_likelihood(scores) / scores.total_weight

    def leaf_steps(self, newton: Array, scores: Scores, team: Team, leaves: LeafRows) -> Array:
        return damped(newton)


def baseline_hazard(target: Array, raw: Array, weight: Array | None) -> tuple[Array, Array]:
    """Breslow's estimate: the times of events, and the cumulative hazard at each for a raw score of 0."""
    times, which = np.unique(target[TIME], return_inverse=True)
    factor = 1.0 if weight is None else weight
    deaths, at_risk = np.bincount(which, target[EVENT] * factor), np.bincount(which, np.exp(raw) * factor)
    return times[deaths > 0], (deaths / at_risk[::-1].cumsum()[::-1]).cumsum()[deaths > 0]


@kernel
def _count_pairs(times: Array, events: Array, ranks: Array, weights: Array, tree: Array) -> tuple[float, float]:
    """From the longest time down, censored rows first; `tree` is a Fenwick tree of the later rows' weights by rank."""
    right, pairs, later, pending = 0.0, 0.0, 0.0, 0
    for row in range(len(times)):
        while pending < row and (times[pending] > times[row] or not events[pending]):
            at, later = ranks[pending] + 1, later + weights[pending]
            while at < len(tree):
                tree[at], at = tree[at] + weights[pending], at + (at & -at)
            pending += 1
        for ties in range(2 if events[row] else 0):
            at, pairs = ranks[row] + ties, pairs + weights[row] * later / 2
            while at:
                right, at = right + weights[row] * tree[at] / 2, at & (at - 1)
    return right, pairs


def concordance(target: Array, risk: Array, weight: Array | None) -> float:
    """Harrell's C: of the pairs whose order is known, the share in which the earlier event has the higher risk."""
    order = np.lexsort((target[EVENT], -target[TIME]))
    ranks = np.unique(risk, return_inverse=True)[1][order]
    weights = np.ones(len(order)) if weight is None else weight[order]
    right, pairs = _count_pairs(target[TIME, order], target[EVENT, order], ranks, weights, np.zeros(len(order) + 1))
    return right / pairs if pairs else np.nan
