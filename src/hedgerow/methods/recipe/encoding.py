"""Statistics of the target by level, computed so that no row sees its own target."""

from itertools import combinations

import numpy as np

from hedgerow.methods.recipe.trial import Pull
from hedgerow.runtime.views import Array
from hedgerow.table.derived import Derived, level_keys
from hedgerow.table.schema import Schema

FOLDS = 5
T = {"prior": 5, "leak": 0, "pairs": 30, "triples": 15}
MOST_OUTPUTS = 8
CROSSES = ((2, 1e3), (3, 1e4))  # Levels in a cross, and the combinations from which trees cannot isolate them.


class Encoding:
    """For each combination of levels in `sources`: a shrunken Newton step from the best constant, and a count."""

    def __init__(self, sources: tuple[int, ...], inputs: list[Array], schema: Schema, pull: Pull) -> None:
        self.sources, self.radices = sources, schema.level_counts[list(sources)] + 1
        self.keys, self.cell = np.unique(level_keys([inputs[each] for each in sources], self.radices), return_inverse=True)
        self.pull, self.label = pull, " and ".join(str(schema.names[each]) for each in sources)
        self.outputs = np.sort(np.argsort(-pull.hessian.sum(axis=1), kind="stable")[:MOST_OUTPUTS])

    def _sums(self, rows: Array | slice, cells: Array, size: int) -> Array:
        """(parts, size): the gradients of the chosen outputs, their hessians and the count."""
        parts = [*self.pull.gradient[self.outputs], *self.pull.hessian[self.outputs]]
        return np.array([*(np.bincount(cells, part[rows], size) for part in parts), np.bincount(cells, None, size)])

    def _values(self, sums: Array, share: float) -> Array:
        """Counts are scaled up from the `share` of the rows that the sums cover."""
        gradients, hessians = sums[:-1].reshape(2, len(self.outputs), -1)
        prior = T["prior"] * self.pull.hessian[self.outputs].mean(axis=1, keepdims=True) + 1e-300
        return np.vstack([-gradients / (np.maximum(hessians, 0) + prior), sums[-1:] / share]).astype(np.float32)

    def for_member(self, train: Array, fold: Array, held: Array) -> tuple[Array, Array]:
        """Columns for the `train` rows, each from the other folds, and for the `held` rows, from all of `train`."""
        cells = fold * len(self.keys) + self.cell[train]
        by_fold = self._sums(train, cells, FOLDS * len(self.keys)).reshape(-1, FOLDS, len(self.keys))
        whole, share = by_fold.sum(axis=1), len(train) / len(self.cell)
        if T["leak"]:
            extra = self._sums(held, self.cell[held], len(self.keys))
            others = ((whole+extra)[:, None] - by_fold).reshape(len(whole), -1).take(cells, 1)
            return self._values(others, 1-share/FOLDS), self._values(whole.take(self.cell[held], 1), share)
        others = (whole[:, None] - by_fold).reshape(len(whole), -1).take(cells, 1)
        return self._values(others, share * (1 - 1 / FOLDS)), self._values(whole.take(self.cell[held], 1), share)

    def for_model(self) -> Derived:
        values = self._values(self._sums(slice(None), self.cell, len(self.keys) + 1), 1.0)
        suffixes = [""] if len(self.pull.gradient) == 1 else [f" (output {output})" for output in self.outputs]
        names = (*(f"target by {self.label}{suffix}" for suffix in suffixes), f"count of {self.label}")
        return Derived("lookup", self.sources, names, {"keys": self.keys, "radices": self.radices, "values": values.T})


def promising_crosses(categories: list[int], importances: Array, schema: Schema, outputs: int) -> list[tuple[int, ...]]:
    ranked = sorted((each for each in categories if importances[each] > 0.01), key=lambda each: -importances[each])[:10]
    crosses: list[tuple[int, ...]] = []
    for (size, least_cells), most in zip(CROSSES, (T["pairs"], T["triples"]), strict=True):
        wide = [group for group in combinations(ranked, size) if schema.level_counts[list(group)].prod() > least_cells]
        crosses += sorted(wide, key=lambda group: -importances[list(group)].prod())[: most // min(outputs, MOST_OUTPUTS)]
    return crosses
