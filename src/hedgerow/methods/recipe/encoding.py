"""Statistics of the target by level, computed so that no row sees its own target, nor any held-out one."""

import numpy as np

from hedgerow.methods.recipe.pull import Pull
from hedgerow.methods.recipe.splits import INNER_FOLDS, Split
from hedgerow.runtime.views import Array
from hedgerow.table.derived import Derived, level_keys
from hedgerow.table.schema import Schema

PRIOR_ROWS, MOST_OUTPUTS = 5, 8


class Encoding:
    """For each combination of values in `sources`: a shrunken Newton step from the best constant, and a count."""

    def __init__(self, sources: tuple[int, ...], inputs: list[Array], schema: Schema, pull: Pull) -> None:
        self.sources, self.radices = sources, schema.level_counts[list(sources)] + 1
        self.keys, self.cell = np.unique(
            level_keys([inputs[each] for each in sources], self.radices), return_inverse=True
        )
        self.label = " and ".join(str(schema.names[each]) for each in sources)
        self.outputs = np.sort(np.argsort(-pull.hessian.sum(axis=1), kind="stable")[:MOST_OUTPUTS]).tolist()
        self.parts = [part[output] for part in (pull.gradient, pull.hessian) for output in self.outputs]
        self.prior = PRIOR_ROWS * np.array([[part.mean()] for part in self.parts[len(self.outputs) :]]) + 1e-300
        self.suffixes = [""] if len(pull.gradient) == 1 else [f" (output {output})" for output in self.outputs]

    def _sums(self, rows: Array | slice, cells: Array, size: int) -> Array:
        """(parts, size): the gradients of the chosen outputs, their hessians and the count."""
        return np.array(
            [*(np.bincount(cells, part[rows], size) for part in self.parts), np.bincount(cells, None, size)]
        )

    def _values(self, sums: Array, share: float) -> Array:
        """Counts are scaled up from the `share` of the rows that the sums cover."""
        gradients, hessians = sums[:-1].reshape(2, len(self.outputs), -1)
        steps = np.where(sums[-1] > 0, -gradients / (np.maximum(hessians, 0) + self.prior), 0.0)
        return np.vstack([steps.clip(-1e38, 1e38), sums[-1:] / share]).astype(np.float32)

    def for_member(self, split: Split) -> Array:
        """(columns, rows): a training row's come from the other inner folds, and any other's from all of them."""
        cells = split.inner_folds * len(self.keys) + self.cell[split.train]
        by_fold = self._sums(split.train, cells, INNER_FOLDS * len(self.keys)).reshape(-1, INNER_FOLDS, len(self.keys))
        whole, share = by_fold.sum(axis=1), len(split.train) / len(self.cell)
        columns = self._values(whole, share).take(self.cell, axis=1)
        others = (whole[:, None] - by_fold).reshape(len(whole), -1).take(cells, axis=1)
        columns[:, split.train] = self._values(others, share * (1 - 1 / INNER_FOLDS))
        return columns

    def for_model(self) -> Derived:
        values = self._values(self._sums(slice(None), self.cell, len(self.keys) + 1), 1.0)
        names = (*(f"target by {self.label}{suffix}" for suffix in self.suffixes), f"count of {self.label}")
        return Derived("lookup", self.sources, names, {"keys": self.keys, "radices": self.radices, "values": values})
