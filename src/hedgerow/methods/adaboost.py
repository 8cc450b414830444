"""AdaBoost: each weak tree is fitted to reweighted rows, and has a say that depends on its error."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hedgerow.grow.cells import Gradients
from hedgerow.grow.grower import Grower
from hedgerow.grow.settings import TreeSettings
from hedgerow.losses.scores import block_bounds
from hedgerow.methods.means import centre_of, class_indicators
from hedgerow.model.trees import Tree
from hedgerow.runtime.draws import key_for
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array
from hedgerow.table.bins import Bins
from hedgerow.table.weights import MAX_REPEATED_ROWS, are_repeats

LIGHTEST = np.finfo(np.float64).eps  # No row's share falls below this, so none is lost for good.
PERFECT_SAY = 0.5  # A tree without error would have an infinite say. It ends the fit with this one.


class Voting:
    """SAMME, which for two classes is the textbook's AdaBoost."""

    link, combiner = "say", "sum"

    def __init__(self, labels: Array, n_classes: int) -> None:
        self.labels, self.n_classes, self.chance = labels.astype(np.int32), n_classes, 1 - 1 / n_classes
        self.target = class_indicators(labels, n_classes)
        self.centre = np.zeros(len(self.target))

    def misses(self, values: Array, leaf_of: Array) -> Array:
        votes = values[:, 0] > 0 if self.n_classes == 2 else values.argmax(axis=1)
        return np.asarray(votes.astype(np.int32).take(leaf_of) != self.labels, np.float64)

    def leaves(self, means: Array) -> Array:
        """+1 or -1 for two classes, and otherwise 1 for the winning class."""
        means = means.round(12)  # So that rounding breaks no tie.
        if self.n_classes == 2:
            return np.where(means > 0.5, 1.0, -1.0)
        return np.asarray(means.argmax(axis=1, keepdims=True) == np.arange(self.n_classes), np.float64)

    def say(self, error: float) -> float:
        return (math.log((1 - error) / error) + math.log(self.n_classes - 1)) / 2

    def growth(self, misses: Array, say: float) -> Array:
        """The factor on each row's weight, at most 1."""
        return misses + (1 - misses) * math.exp(-2 * say)


class Averaging:
    """AdaBoost.R2: a row's miss is its error as a share of the worst, and trees meet in a weighted median."""

    link, combiner, chance = "identity", "median", 0.5

    def __init__(self, target: Array, loss: str) -> None:
        self.target, self.centre, self.loss = target, centre_of(target), loss

    def misses(self, values: Array, leaf_of: Array) -> Array:
        errors = np.abs(values[:, 0].take(leaf_of) - self.target[0])
        if errors.max() <= 1e-12 * np.abs(self.target[0] - self.centre).max():
            return np.zeros(len(errors))
        share = errors / errors.max()
        return np.asarray(share if self.loss == "linear" else share**2 if self.loss == "square" else -np.expm1(-share))

    def leaves(self, means: Array) -> Array:
        return means + self.centre

    def say(self, error: float) -> float:
        return math.log((1 - error) / error) / 2

    def growth(self, misses: Array, say: float) -> Array:
        return np.asarray(np.exp(2 * say * (misses - 1)))


class Emphasis:
    """AdaBoost's factor on each row, on top of the user's weights. Its weighted mean is 1."""

    def __init__(self, n_rows: int, weight: Array | None) -> None:
        self.factor, self.weight = np.ones(n_rows), weight
        self.total = n_rows if weight is None else float(weight.sum())

    def mean(self, values: Array) -> float:
        return float((values if self.weight is None else values * self.weight).sum()) / self.total

    def shares(self) -> Array:
        shares = self.factor * (1.0 if self.weight is None else self.weight)
        return np.asarray(shares / shares.sum())

    def update(self, growth: Array) -> None:
        self.factor *= growth
        self.factor /= self.mean(self.factor)
        np.maximum(self.factor, LIGHTEST * min(self.total, MAX_REPEATED_ROWS), out=self.factor)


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
        rule, n_rows = self.rule, self.bins.n_rows
        emphasis, residual = Emphasis(n_rows, self.weight), rule.centre[:, None] - rule.target
        # Emphasis soon spans many powers of ten, so the cells are always wide.
        gradients = Gradients(gradient=residual.copy(), hessian=np.ones((1, n_rows)), least_units=math.inf)
        grower = Grower(self.bins, gradients, self.settings, team, block_bounds(n_rows, team.size), len(residual))
        grower.weigh(self.weight, self.weight is None or are_repeats(self.weight))
        for number in range(count):
            if self.resample:
                drawn = np.random.default_rng([self.seed, number]).multinomial(n_rows, emphasis.shares())
                grower.weigh(drawn.astype(np.float64), repeats=True)
            else:
                np.multiply(residual, emphasis.factor, out=gradients.gradient)
                gradients.hessian[0] = emphasis.factor
            tree = grower.grow(key_for(self.seed, number))
            grower.route_left_out()
            values = rule.leaves(tree.values)
            misses = rule.misses(values, grower.partition.leaf_of)
            error = emphasis.mean(emphasis.factor * misses)
            if error >= rule.chance - 1e-12 and (number or rule.combiner == "sum"):
                if number:
                    return
                raise ValueError("the first tree is no better than chance, so AdaBoost cannot start; raise max_depth")
            last = not 0 < error < rule.chance - 1e-12
            say = PERFECT_SAY if last else self.rate * rule.say(error)
            yield tree._replace(values=values * say if rule.combiner == "sum" else values), say, error
            if last:
                return
            emphasis.update(rule.growth(misses, say))
