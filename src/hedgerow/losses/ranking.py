"""LambdaMART: each pair of rows in a query pulls by how much swapping them would change NDCG."""

import numpy as np

from hedgerow.losses.base import Loss
from hedgerow.losses.scores import Scores
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.lanes import lane_numbers, load, repeat, store, total, where
from hedgerow.runtime.maths import LN2, exp, log1p
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array, Floats, Floats2, Floats3, Ints, Longs

TOP_PAIRS = 30  # Only pairs with a row among this many best count.
CUTOFF = 10  # The reported loss is 1 - NDCG at this rank.
MOST_RELEVANCE = 100
GAIN, RAW, ODDS, GRADIENT, HESSIAN = range(5)


class Queries(Bundle):
    """Rows are sorted by query."""

    scores: Scores
    starts: Longs
    shares: Longs  # The first query of each share.
    gains: Floats
    discounts: Floats
    ideals: Floats2  # Each query's best possible DCG, to TOP_PAIRS and to CUTOFF.
    order: Ints  # Within each query, its rows from the highest score down.
    ranked: Floats3  # For each share, five values of one query's rows in that order.
    ndcg: Floats

    def __init__(self, scores: Scores, groups: Array) -> None:
        starts = np.flatnonzero(np.diff(groups, prepend=-1, append=-1))
        sizes, gains = np.diff(starts), 2.0 ** scores.target[0] - 1
        ranks = np.arange(len(groups)) - np.repeat(starts[:-1], sizes)
        discounts = 1 / np.log2(np.arange(sizes.max() + 8) + 2)
        best = gains[np.lexsort((-gains, groups))] * discounts[ranks]
        super().__init__(
            scores=scores,
            starts=starts,
            shares=starts.searchsorted(scores.bounds),
            gains=gains,
            discounts=discounts,
            ideals=np.array([np.add.reduceat(best * (ranks < top), starts[:-1]) for top in (TOP_PAIRS, CUTOFF)]),
            order=np.arange(len(groups), dtype=np.int32),
            ranked=np.zeros((len(scores.bounds) - 1, 5, sizes.max() + 16)),
            ndcg=np.zeros(len(sizes)),
        )
        weight = np.ones(len(groups)) if scores.row_weight is None else scores.row_weight
        self.weights = np.add.reduceat(weight, starts[:-1]) / sizes * (self.ideals[0] > 0)


@helper
def _sort(order: Ints, raw: Floats) -> None:
    """Shell sort, since a round changes the order little. Ties go by row number."""
    gap = 1
    while gap < len(order) // 9:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, len(order)):
            row, at = order[i], i
            while at >= gap and (raw[order[at - gap]], row) < (raw[row], order[at - gap]):
                order[at], at = order[at - gap], at - gap
            order[at] = row
        gap //= 3


@inline
def _pull_pairs(ranked: Floats2, discounts: Floats, count: int, scale: float) -> float:
    """Fill in the derivatives in ranked order, and return the total pull."""
    spread, pulls = where(ranked[RAW, 0] > ranked[RAW, count - 1], 1.0, 0.0), repeat(0, np.float64, 8)
    for i in range(min(count - 1, TOP_PAIRS)):
        gradient = hessian = repeat(0, np.float64, 8)
        for j in range((i + 1) & -8, count, 8):
            rank, odds = lane_numbers(np.int64, 8) + j, load(ranked[ODDS], j, 8)
            change = (ranked[GAIN, i] - load(ranked[GAIN], j, 8)) * (discounts[i] - load(discounts, j, 8)) * scale
            # Pairs that are already far apart matter less.
            change = change / ((ranked[RAW, i] - load(ranked[RAW], j, 8) - 0.99) * spread + 1.0)
            upset = odds / (odds + ranked[ODDS, i])
            inside, in_order = (rank > i) & (rank < count), change > 0.0
            pull = where(inside, change * where(in_order, upset, 1.0 - upset), 0.0)
            curve = pull * where(in_order, 1.0 - upset, 0.0 - upset)
            store(ranked[GRADIENT], j, load(ranked[GRADIENT], j, 8) + pull)
            store(ranked[HESSIAN], j, load(ranked[HESSIAN], j, 8) + where(inside, curve, 0.0))
            gradient, hessian = gradient - pull, hessian + where(inside, curve, 0.0)
            pulls += where(in_order, pull, 0.0 - pull)
        ranked[GRADIENT, i] += total(gradient)
        ranked[HESSIAN, i] += total(hessian)
    return 2 * total(pulls)


@kernel
def _lambdas(queries: Queries, share: int) -> None:
    raw, ranked = queries.scores.raw[0], queries.ranked[share]
    for query in range(queries.shares[share], queries.shares[share + 1]):
        if not queries.ideals[0, query]:
            continue
        order, dcg = queries.order[queries.starts[query] : queries.starts[query + 1]], 0.0
        _sort(order, raw)
        for i in range(len(order)):
            ranked[GAIN, i], ranked[RAW, i] = queries.gains[order[i]], raw[order[i]]
            ranked[ODDS, i], ranked[GRADIENT, i], ranked[HESSIAN, i] = exp(raw[order[i]] - raw[order[0]]), 0.0, 0.0
        tied_from, tied_gain, tied_discount = 0, 0.0, 0.0
        for i in range(len(order)):  # Tied rows share their gains, so that the order of the input earns nothing.
            tied_gain, tied_discount = tied_gain + ranked[GAIN, i], tied_discount + queries.discounts[i] * (i < CUTOFF)
            if i + 1 == len(order) or ranked[RAW, i + 1] != ranked[RAW, i]:
                dcg += tied_gain * tied_discount / (i + 1 - tied_from)
                tied_from, tied_gain, tied_discount = i + 1, 0.0, 0.0
        queries.ndcg[query] = dcg / queries.ideals[1, query]
        pull = _pull_pairs(ranked, queries.discounts, len(order), 1 / queries.ideals[0, query])
        norm = log1p(pull) / LN2 / pull if pull > 0.0 else 0.0  # Keeps queries with many pairs from dominating.
        for i in range(len(order)):
            queries.scores.gradient[0, order[i]] = ranked[GRADIENT, i] * norm
            queries.scores.hessian[0, order[i]] = ranked[HESSIAN, i] * norm


class LambdaRank(Loss):
    name, needs_groups, settled = "lambdarank", True, 1e-3

    def check(self, target: Array, argument: str) -> None:
        if target.min() < 0 or target.max() > MOST_RELEVANCE:
            raise ValueError(f"{argument} must hold relevance grades from 0 to {MOST_RELEVANCE}")

    def row_order(self, target: Array, groups: Array | None) -> Array:
        """Shuffled within each query, or input sorted by relevance would make the first ties look right."""
        shuffled = np.random.default_rng(0).permutation(target.shape[1])
        return shuffled[np.argsort(np.asarray(groups)[shuffled], kind="stable")]

    def prepare(self, scores: Scores, groups: Array | None) -> None:
        scores.context = Queries(scores, np.asarray(groups))

    def evaluate(self, scores: Scores, team: Team) -> float:
        """Queries without a relevant row are left out."""
        queries = scores.context
        team.run(_lambdas, queries)
        return float(((1 - queries.ndcg) * queries.weights).sum() / (queries.weights.sum() or 1.0))
