"""A ridge regression for boosting to start from, kept as one ordinary tree for each column.

Trees need many rows to learn a straight line. Here a number's tree is a staircase along its line, and a
category's has a leaf for each level.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from hedgerow.losses.base import Loss
from hedgerow.methods.recipe.pull import pull_at
from hedgerow.model.model import Model
from hedgerow.model.trees import GAIN, HESSIAN, NODE, ROLE, WEIGHT, Tree, Trees
from hedgerow.runtime.threads import one_blas_thread
from hedgerow.runtime.views import Array
from hedgerow.table.dataset import Dataset
from hedgerow.table.edges import find_edges

STAIRS, MOST_TERMS = 32, 200
PENALTY, SHARE = 10.0, 0.7  # Trees mend a line that is too flat more easily than one that is too steep.
NEWTON_STEPS, LONGEST_STEP = 4, 4.0


@cache
def _halves(count: int) -> Array:
    """The (start, middle, stop) of each node's stairs in a balanced tree, level by level."""
    spans = [(0, count)]
    for start, stop in spans:
        if stop - start > 1:
            spans += [(start, (start + stop) // 2), ((start + stop) // 2, stop)]
    return np.array([(start, (start + stop) // 2, stop) for start, stop in spans]).T


@dataclass(frozen=True)
class Staircase:
    column: int
    edges: Array | None  # None for a category.
    stair_of: Array  # For each row.
    usual: int  # The stair that missing values take.
    weights: Array
    terms: Array  # (stairs, terms): the regression's inputs.

    def tree(self, factors: Array, hessian: float) -> Tree:
        """`hessian` is that of a unit of weight."""
        (start, middle, stop), values = _halves(len(self.weights)), self.terms @ factors
        splits, nodes, levels = stop - start > 1, np.zeros(len(start), NODE), list[int]()
        nodes["column"], nodes["level_set"] = np.where(splits, self.column, -1), -1
        nodes["child"] = np.where(splits, 2 * splits.cumsum() - 1, (~splits).cumsum() - 1)
        nodes["missing_left"] = splits & (self.usual < middle)
        if self.edges is not None:
            nodes["threshold"][splits] = self.edges[middle[splits] - 1]
        for node in np.flatnonzero(splits) if self.edges is None else ():
            nodes["level_set"][node] = len(levels)
            levels += [middle[node] - start[node], *range(start[node], middle[node])]
        weights, sums = (np.append(0, each.cumsum()) for each in (self.weights, self.weights * values))
        left, whole = weights[middle] - weights[start], weights[stop] - weights[start]
        excess = sums[middle] - sums[start] - (sums[stop] - sums[start]) * left / whole
        gains = np.where(splits, excess**2 * whole / (left * (whole - left) + ~splits), 0.0)
        stats = np.column_stack([gains * hessian, whole, whole * hessian])
        return Tree(nodes, stats, values[start[~splits], None], np.array(levels, np.int32))


def _staircase(data: Dataset, column: int, edges: Array | None) -> Staircase | None:
    values, count = data.table.column(column), data.schema.level_counts[column] if edges is None else len(edges) + 1
    known, weight = ~np.isnan(values), np.ones(len(values)) if data.weight is None else data.weight
    stairs = values[known].astype(np.intp) if edges is None else edges.searchsorted(values[known])
    weights = np.bincount(stairs, weight[known], count)
    if not 1 < count <= STAIRS or not weights.all():
        return None
    terms, usual = np.eye(count), int(weights.argmax())
    if edges is not None:
        with np.errstate(all="ignore"):
            low, high = np.quantile(values[known], [0.005, 0.995], method="nearest").astype(np.float64)
            means = np.bincount(stairs, (values[known].clip(low, high) - low) * weight[known]) / weights
            means -= np.average(means, weights=weights)
            terms, usual = means[:, None] / np.average(means**2, weights=weights) ** 0.5, int(np.abs(means).argmin())
    stair_of = np.full(len(values), usual)
    stair_of[known] = stairs
    found = Staircase(column, edges, stair_of, usual, np.bincount(stair_of, weight), terms)
    return found if np.isfinite(terms).all() else None


class Lines:
    def __init__(self, data: Dataset, loss: Loss) -> None:
        numbers = np.flatnonzero([column.kind == "number" for column in data.schema.columns])
        edges = dict(zip(numbers.tolist(), find_edges(data.table, numbers, STAIRS, data.weight, 1), strict=True))
        columns = [*edges, *np.flatnonzero(data.schema.level_counts > 0).tolist()]
        self.staircases = [found for each in columns if (found := _staircase(data, each, edges.get(each)))]
        self.data, self.loss, self.factors = data, loss, dict[bytes, Array]()
        self.terms = np.hstack(
            [np.ones((data.table.n_rows, 1))] + [each.terms[each.stair_of] for each in self.staircases]
        )

    @one_blas_thread()
    def _fit(self, rows: Array) -> Array:
        """The factor of each term, learned from `rows` alone. The first is for a constant."""
        if (key := rows.tobytes()) in self.factors:
            return self.factors[key]
        data, terms, factors = self.data.take(rows), self.terms[rows], np.zeros(self.terms.shape[1])
        exact = self.loss.unit_hessian
        for _ in range(1 if exact else NEWTON_STEPS):
            pull = pull_at(self.loss, replace(data, offset=(terms @ factors)[:, None]))
            # The second part keeps the system solvable under huge weights.
            penalty = PENALTY * (np.arange(len(factors)) > 0) + 1e-9 * (1 + pull.hessian.sum())
            curvature = (terms.T * pull.hessian[0]) @ terms + np.diag(penalty)
            step = np.linalg.solve(curvature, terms.T @ pull.gradient[0] + penalty * factors)
            factors -= step if exact else step / max(1.0, np.abs(terms @ step).max() / LONGEST_STEP)
        factors[0] = 0.0
        # Rounding hides how the linear algebra library shared the work among its threads.
        fractions, exponents = np.frexp(factors * SHARE)
        self.factors[key] = np.ldexp(fractions.round(4), exponents)
        return self.factors[key]

    def offset(self, rows: Array) -> Array:
        """(all rows, 1), by the lines of `rows`."""
        return (self.terms * self._fit(rows)).sum(axis=1, keepdims=True)

    def put_before(self, model: Model, trained_on: list[Array]) -> Model:
        """Add the members' mean lines to the first round of a model that had them as offsets."""
        factors, root = np.mean([self._fit(rows) for rows in trained_on], axis=0), model.trees.stats[0]
        parts = np.split(factors, np.cumsum([1] + [each.terms.shape[1] for each in self.staircases]))[1:-1]
        trees = [
            each.tree(part, root[HESSIAN] / root[WEIGHT]) for each, part in zip(self.staircases, parts, strict=True)
        ]
        for tree in trees:  # Boosting would have counted this gain again and again, in every member.
            tree.stats[:, GAIN] /= 2 * model.trees.roles["weight"][0]
        roles = np.concatenate([np.array([(0, 0, 0, 1.0)] * len(trees), ROLE), model.trees.roles])
        return replace(model, trees=Trees.join([*trees, *model.trees], roles), notes=model.notes | {"offset": False})
