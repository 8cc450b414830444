"""Trees that predict weighted means, as forests and AdaBoost use them: the grower on squared error."""

import numpy as np

from hedgerow.runtime.views import Array


def class_indicators(labels: Array, n_classes: int) -> Array:
    """(outputs, rows), whose squared error is the Gini impurity. Two classes need only the second's."""
    return np.asarray(labels == np.arange(n_classes == 2, n_classes)[:, None], np.float64)


def centre_of(target: Array) -> Array:
    """A middle value of each row of `target`, so that a large shared offset costs the sums no precision."""
    return np.asarray(np.quantile(target, 0.5, axis=1, method="lower"))
