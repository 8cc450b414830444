"""Choose between walking and sweeping by what each would cost. Both add the same numbers in the same order."""

import math
from functools import cached_property

from hedgerow.model.questions import ROWS
from hedgerow.model.sweep import Sweeper, can_sweep
from hedgerow.model.trees import Trees
from hedgerow.model.walk import Walker
from hedgerow.runtime.views import Array

# Rough costs in nanoseconds.
WALKED_LEVEL, SWEPT_LEAF, ADDED_VALUE = 1.6, 2.3, 0.1
WITH_SETS = 2.5  # A walk through sets of levels is slower by this factor.
LAYING_OUT, LAID_OUT_LEAF = 300_000, 70


class Predictors:
    def __init__(self, trees: Trees, level_counts: Array) -> None:
        self.trees, self.level_counts = trees, level_counts
        self._to_recoup: float = LAYING_OUT + LAID_OUT_LEAF * len(trees.values)

    @cached_property
    def walker(self) -> Walker:
        return Walker(self.trees, self.level_counts)

    @cached_property
    def _sweeper(self) -> Sweeper | None:
        return Sweeper(self.trees, self.level_counts) if can_sweep(self.trees, self.level_counts) else None

    def walking_cost(self, n_trees: int) -> float:
        """For one row."""
        level = WALKED_LEVEL * (WITH_SETS if len(self.trees.levels) else 1)
        return n_trees * level * math.log2(2 * len(self.trees.values) / len(self.trees))

    def choose(self, n_rows: int) -> tuple[Sweeper | Walker, float]:
        """Also gives the cost of a row. A sweeper is laid out once the walks so far would have paid for it."""
        trees, walk = self.trees, self.walking_cost(len(self.trees))
        sweep = SWEPT_LEAF * len(trees.values) / min(n_rows or 1, ROWS) + ADDED_VALUE * len(trees) * (trees.width + 1)
        if sweep < walk:
            self._to_recoup -= (walk - sweep) * n_rows
            if self._to_recoup < 0 and self._sweeper:
                return self._sweeper, sweep
        return self.walker, walk
