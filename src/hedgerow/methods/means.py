"""Trees that predict weighted means, as forests and AdaBoost use them: the grower on squared error."""

import numpy as np

from hedgerow.grow.cells import NO_LABELS, Gradients
from hedgerow.runtime.views import Array

LEAST_UNITS = 64.0  # These trees tell apart targets, or weights, that lie far closer together than a typical pair.


class Means:
    """A target for such trees. The squared error of class indicators is the Gini impurity."""

    def __init__(self, target: Array, n_classes: int = 0) -> None:
        """Two classes need only the second's indicator."""
        self.outputs = n_classes if n_classes > 2 else len(target)
        self.labels = target[0].astype(np.int32) if n_classes > 2 else NO_LABELS
        # A large shared offset would cost the sums their precision. Repeating rows must not move it.
        self.centre: Array = np.zeros(1) if n_classes else np.array([np.median(np.unique(row)) for row in target])
        self.residual = np.full(target.shape, -1.0) if n_classes > 2 else self.centre[:, None] - target
        self.ones = np.ones((1, target.shape[1]))

    def gradients(self) -> Gradients:
        return Gradients(gradient=self.residual, hessian=self.ones, labels=self.labels, least_units=LEAST_UNITS)
