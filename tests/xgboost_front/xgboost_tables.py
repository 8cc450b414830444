"""Made-up tables for the comparisons with XGBoost."""

import numpy as np
import pandas as pd
import xgboost

import hedgerow.xgboost as xgb

# Before 3.4, XGBoost neither smoothed nor sorted quantiles, and had another gain for L1 with bounded steps.
# It could not save wide unsigned category labels either.
OLDER = tuple(map(int, xgboost.__version__.split(".")[:2])) < (3, 4)
EXTRA = {
    "multi:softprob": {"num_class": 3},
    "multi:softmax": {"num_class": 3},
    "reg:quantileerror": {"quantile_alpha": [0.7] if OLDER else [0.2, 0.7]},
}


def numbers(objective="reg:squarederror", rows=600, seed=0):
    """Six columns of at most 256 values, two of them with gaps, and a label that suits the objective."""
    random = np.random.default_rng(seed)
    X = np.column_stack([random.integers(count, size=rows) / count for count in (200, 250, 30, 7, 2, 100)])
    signal = 2 * X[:, 0] - X[:, 1] * X[:, 2] + np.sin(5 * X[:, 3]) + random.normal(0, 0.4, rows) - 0.8
    X[random.random(X.shape) < [0, 0.1, 0, 0, 0, 0.3]] = np.nan
    if objective.startswith("binary") or objective in ("reg:logistic", "rank:map"):
        return X, (signal > 0) * 1.0
    if objective.startswith(("multi", "rank")):
        return X, np.digitize(signal, [-0.3, 0.6]) * 1.0
    if objective in ("count:poisson", "reg:tweedie"):
        return X, random.poisson(np.exp(signal)) * 1.0
    return X, np.exp(signal) if objective in ("reg:gamma", "reg:squaredlogerror") else signal


def frame(rows=800, seed=0):
    """Numbers, text categories in no sorted order, and many integer categories."""
    random = np.random.default_rng(seed)
    towns = ["york", "bath", "hull", "ely", "leeds", "derby"]
    town, shop, size = random.integers(-1, 6, rows), random.integers(80, size=rows), random.normal(size=rows)
    X = pd.DataFrame(
        {
            "size": size,
            "town": pd.Categorical.from_codes(town, towns),
            "shop": pd.Categorical.from_codes(shop, 1000 - 10 * np.arange(80)),
            "open": random.random(rows) < 0.5,
        }
    )
    return X, size + town % 3 + np.sin(shop) + X["open"].to_numpy() + random.normal(0, 0.3, rows)


def params_for(objective, **more):
    return {"objective": objective, "nthread": 1} | EXTRA.get(objective, {}) | more


def train_both(params, X, y, rounds=5, **matrix):
    """Our booster, and then XGBoost's."""
    return [
        library.train(params, library.DMatrix(X, y, enable_categorical=True, **matrix), rounds)
        for library in (xgb, xgboost)
    ]


def predict_both(ours, theirs, X, **how):
    return ours.predict(xgb.DMatrix(X), **how), theirs.predict(xgboost.DMatrix(X, enable_categorical=True), **how)


def assert_same(ours, theirs, tolerance=1e-5):
    assert np.shape(ours) == np.shape(theirs)
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * np.abs(theirs).max() / 10)
