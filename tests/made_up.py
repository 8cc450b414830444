"""Seeded tables, and small models, for the tests."""

import numpy as np
import pandas as pd

from hedgerow import GradientBoostingClassifier, GradientBoostingRegressor


def regressor(rounds=20, **settings):
    return GradientBoostingRegressor(n_estimators=rounds, **settings)


def classifier(rounds=20, **settings):
    return GradientBoostingClassifier(n_estimators=rounds, **settings)


def one_exact_tree(**settings):
    return regressor(1, **{"learning_rate": 1.0, "l2_regularization": 0.0} | settings)


def curve(rows=1000, columns=5, noise=0.3, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    return X, X[:, 0] + np.sin(2 * X[:, 1]) + noise * random.normal(size=rows)


def mixed(rows=1000, seed=0):
    """Numbers with gaps, a few-valued column, and text with few and with many levels."""
    random = np.random.default_rng(seed)
    size, rooms = random.normal(size=rows), random.integers(5, size=rows)
    colour, town = random.integers(4, size=rows), random.integers(300, size=rows)
    y = size + rooms / 2 + np.array([1, -1, 2, 0])[colour] + np.sin(town) + 0.3 * random.normal(size=rows)
    frame = pd.DataFrame(
        {
            "size": np.where(random.random(rows) < 0.1, np.nan, size),
            "rooms": rooms,
            "colour": np.array(["red", "green", "blue", None], object)[colour],
            "town": [f"town {number}" for number in town],
        }
    )
    return frame, y


def thirds(y):
    return np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))
