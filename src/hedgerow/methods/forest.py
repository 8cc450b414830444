"""A random forest: deep trees on bootstrap samples, grown independently and averaged."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hedgerow.grow.grower import Grower
from hedgerow.grow.sampling import draw_with_replacement
from hedgerow.grow.settings import TreeSettings
from hedgerow.methods.means import Means
from hedgerow.model.trees import Tree
from hedgerow.runtime.draws import key_for
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.team import solo
from hedgerow.runtime.threads import results_in_order
from hedgerow.runtime.views import Array
from hedgerow.table.bins import Bins
from hedgerow.table.weights import are_repeats


@dataclass(frozen=True, kw_only=True)
class Forest:
    bins: Bins
    means: Means
    weight: Array | None
    settings: TreeSettings
    draws: int | None  # The rows in each bootstrap sample, or None for every row once.
    out_of_bag: bool
    seed: int

    def grow(self, n_trees: int, threads: int, after_tree: Callable[[], None]) -> tuple[list[Tree], Array]:
        """The trees, and each row's mean prediction by those that never saw it: NaN if there are none."""
        n_rows, repeats = self.bins.n_rows, bool(self.draws) or are_repeats(self.weight)
        outputs, own = self.means.outputs, threading.local()

        def grow_one(number: int) -> tuple[Tree, Array, Array]:
            if not hasattr(own, "grower"):
                bounds = np.array([0, n_rows])
                own.grower = Grower(self.bins, self.means.gradients(), self.settings, solo(), bounds, outputs)
            weight = self._sample(number)
            own.grower.weigh(weight, repeats)
            tree = own.grower.grow(key_for(self.seed, number))
            tree.values[:] += self.means.centre
            unseen = np.flatnonzero(weight == 0) if self.out_of_bag else np.empty(0, np.int64)
            if len(unseen):
                own.grower.route_left_out()
            return tree, unseen, own.grower.partition.leaf_of[unseen]

        trees, totals, counts = [], np.zeros((n_rows, outputs)), np.zeros((n_rows, 1))
        with results_in_order(grow_one, range(n_trees), threads) as results:
            for tree, unseen, leaves in results:
                trees.append(tree)
                _add_unseen(totals, counts, unseen, leaves, tree.values)
                after_tree()
        return trees, totals / np.where(counts > 0, counts, np.nan)

    def _sample(self, number: int) -> Array | None:
        if self.draws is None:
            return self.weight
        return draw_with_replacement(self.bins.n_rows, self.draws, self.weight, [self.seed, number])


@kernel
def _add_unseen(totals: Array, counts: Array, rows: Array, leaves: Array, values: Array) -> None:
    for i in range(len(rows)):
        counts[rows[i], 0] += 1
        for k in range(values.shape[1]):
            totals[rows[i], k] += values[leaves[i], k]
