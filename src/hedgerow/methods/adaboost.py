"""AdaBoost: each weak tree is fitted to reweighted rows, and has a say that depends on its error."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hedgerow.grow.grower import Grower
from hedgerow.grow.sampling import draw_with_replacement
from hedgerow.grow.settings import TreeSettings
from hedgerow.methods.emphasis import Emphasis
from hedgerow.methods.means import Means
from hedgerow.model.trees import Tree
from hedgerow.runtime.draws import key_for
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array
from hedgerow.table.bins import Bins
from hedgerow.table.weights import are_repeats

PERFECT_SAY = 0.5  # A tree without error would have an infinite say. It ends the fit with this one.
ROUNDING = 1e-10


@kernel
def _mark_wrong(votes: Array, leaf_of: Array, labels: Array, misses: Array) -> None:
    for row in range(len(labels)):
        misses[row] = votes[np.uint32(leaf_of[row])] != labels[row]


class Voting:
    """SAMME, which for two classes is the textbook's AdaBoost."""

    link, combiner, all_or_nothing = "say", "sum", True

    def __init__(self, target: Array, n_classes: int) -> None:
        self.labels, self.n_classes, self.chance = target[0].astype(np.int32), n_classes, 1 - 1 / n_classes
        self.means = Means(target, n_classes)

    def leaves(self, means: Array) -> Array:
        """+1 or -1 for two classes, and otherwise 1 for the winning class."""
        if self.n_classes == 2:
            return np.where(means > 0.5 + ROUNDING, 1.0, -1.0)
        winners = (means >= means.max(axis=1, keepdims=True) - ROUNDING).argmax(axis=1, keepdims=True)
        return np.asarray(winners == np.arange(self.n_classes), np.float64)

    def find_misses(self, values: Array, leaf_of: Array, out: Array) -> None:
        votes = values[:, 0] > 0 if self.n_classes == 2 else values.argmax(axis=1)
        _mark_wrong(votes.astype(np.int32), leaf_of, self.labels, out)

    def say(self, error: float) -> float:
        return (math.log((1 - error) / error) + math.log(self.n_classes - 1)) / 2


class Averaging:
    """AdaBoost.R2: a row's miss is its error as a share of the worst, and trees meet in a weighted median."""

    link, combiner, all_or_nothing, chance = "identity", "median", False, 0.5

    def __init__(self, target: Array, loss: str) -> None:
        self.y, self.means, self.loss = target[0], Means(target), loss
        self.negligible = ROUNDING * np.abs(self.means.residual).max()

    def leaves(self, means: Array) -> Array:
        return means + self.means.centre

    def find_misses(self, values: Array, leaf_of: Array, out: Array) -> None:
        errors = np.abs(values[:, 0].take(leaf_of) - self.y)
        share = errors / (worst if (worst := errors.max()) > self.negligible else np.inf)
        out[: len(share)] = share if self.loss == "linear" else share**2 if self.loss == "square" else -np.expm1(-share)

    def say(self, error: float) -> float:
        return math.log((1 - error) / error) / 2


@dataclass(frozen=True, kw_only=True)
class AdaBoost:
    rule: Voting | Averaging
    bins: Bins
    weight: Array | None
    settings: TreeSettings
    rate: float
    resample: bool
    seed: int

    def rounds(self, count: int, team: Team) -> Iterator[tuple[Tree, float, float]]:
        """Each tree with its say and its weighted error, until one is perfect or no better than chance."""
        rule, n_rows, gradients = self.rule, self.bins.n_rows, self.rule.means.gradients()
        emphasis = Emphasis(rule.means.residual[0], self.weight, team)
        if not self.resample:
            gradients.gradient, gradients.hessian = emphasis.gradient[None], emphasis.factor[None]
        grower = Grower(self.bins, gradients, self.settings, team, emphasis.bounds, rule.means.outputs)
        grower.weigh(self.weight, are_repeats(self.weight))
        for number in range(count):
            if self.resample:
                grower.weigh(
                    draw_with_replacement(n_rows, n_rows, emphasis.shares(), [self.seed, number]), repeats=True
                )
            tree = grower.grow(key_for(self.seed, number))
            grower.route_left_out()
            values = rule.leaves(tree.values)
            rule.find_misses(values, grower.partition.leaf_of, emphasis.misses)
            error = emphasis.error()
            useless = error >= rule.chance - ROUNDING
            if useless and number:
                return
            if useless and rule.all_or_nothing:
                raise ValueError("the first tree is no better than chance, so AdaBoost cannot start; raise max_depth")
            say = PERFECT_SAY if useless or not error else self.rate * rule.say(error)
            yield tree._replace(values=values * say if rule.combiner == "sum" else values), say, error
            if useless or not error:
                return
            emphasis.update(say, rule.all_or_nothing)
