"""Both predictors against a plain walk in Python."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hedgerow import AdaBoostRegressor, RandomForestClassifier
from hedgerow.model.sweep import Sweeper
from hedgerow.model.walk import Walker
from made_up import classifier, curve, mixed, regressor, thirds


def naive_leaf(tree, row):
    node = tree.nodes[0]
    while node["column"] >= 0:
        value, start = row[node["column"]], node["level_set"]
        if np.isnan(value):
            left = node["missing_left"]
        else:
            left = value in tree.levels[start + 1 :][: tree.levels[start]] if start >= 0 else value <= node["threshold"]
        node = tree.nodes[node["child"] + (not left)]
    return tree.values[node["child"]]


@pytest.mark.parametrize(
    "estimator",
    [
        regressor(40, max_bins=2000, max_depth=7),
        classifier(4),
        classifier(4, multi_strategy="vector"),
        regressor(2, max_depth=11),
        regressor(2, max_depth=None, l2_regularization=0),
    ],
)
def test_batches_and_single_rows_match_a_plain_walk(estimator):
    X, y = mixed(4000)
    model = estimator.fit(X, thirds(y) if hasattr(estimator, "predict_proba") else y).model_
    new = mixed(300, seed=1)[0]
    new.loc[::7, "rooms"], new.loc[::5, "town"] = np.nan, "nowhere"
    table = model.schema.read(new)
    expected = np.tile(model.base, (300, 1))
    for out, row in zip(expected, np.column_stack([table.column(index) for index in range(4)]), strict=True):
        for tree, output in zip(model.trees, model.trees.roles["output"], strict=True):
            out[output : output + tree.values.shape[1]] += naive_leaf(tree, row)
    assert_array_equal(model.raw(table, 2), expected)
    for predictor in (Sweeper, Walker):
        found = np.tile(model.base, (300, 1))
        predictor(model.trees, model.level_counts).add(table, (0, 300), range(len(model.trees)), found)
        assert_array_equal(found, expected)
    assert_array_equal(list(model.staged_raw(table, 1))[-1], expected)


@pytest.mark.parametrize("bins", [2, 9, 33, 100, 255, 600])
@pytest.mark.parametrize("centre", [0.0, 1e9, 1e39])
def test_a_sweep_is_exact_at_thresholds_and_beyond_float32(bins, centre):
    random = np.random.default_rng(bins)
    X = centre * (1 + 1e-7 * random.normal(size=(3000, 2))) if centre else random.normal(size=(3000, 2))
    model = regressor(30, max_bins=bins).fit(X, random.normal(size=3000)).model_
    cuts = random.choice(model.trees.nodes["threshold"][model.trees.nodes["column"] >= 0], (600, 2))
    odd = random.choice([np.nan, np.inf, -np.inf, 0.0, -1e300], (600, 2))
    table = model.schema.read(np.vstack([X, cuts, np.nextafter(cuts, np.inf), np.where(odd == 0, cuts, odd)]))
    swept, walked = np.zeros((2, table.n_rows, 1))
    Sweeper(model.trees, model.level_counts).add(table, (0, table.n_rows), range(3, 30), swept)
    Walker(model.trees, model.level_counts).add(table, (0, table.n_rows), range(3, 30), walked)
    assert_array_equal(swept, walked)


def test_predictions_on_training_rows_give_the_reported_loss():
    X, y = mixed(3000)
    model = regressor(subsample=0.5).fit(X, y)
    assert_allclose([np.mean((stage - y) ** 2) for stage in model.staged_predict(X)], model.train_loss_)


def test_no_rows_and_no_splits():
    X, y = mixed(50)
    assert regressor().fit(X, y).predict(X[:0]).shape == (0,)
    assert_allclose(regressor().fit(np.ones((50, 2)), y).predict(np.zeros((40, 2))), y.mean())
    assert_allclose(
        RandomForestClassifier(bootstrap=False).fit(np.ones((4, 1)), [0, 0, 0, 1]).predict_proba([[1]]), [[0.75, 0.25]]
    )


@pytest.mark.parametrize(
    "model",
    [regressor(), regressor("auto"), classifier(), RandomForestClassifier(n_estimators=20), AdaBoostRegressor()],
)
def test_a_row_from_a_dict_equals_the_batch(model):
    X, y = mixed(600)
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(X["rooms"], "D")
    model.fit(X, thirds(y) if hasattr(model, "predict_proba") else y)
    new = X[:60].copy()
    new.loc[::5, "town"] = "nowhere"
    rows = new.to_dict("records")
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(model.predict_row, rows)), model.predict(new))
    assert model.predict_row(rows[0] | {"size": None}) == model.predict_row(rows[0] | {"size": pd.NA})
    for row, named in [(rows[0] | {"size": "n/k"}, r"'size'.*'n/k'"), ({"size": 1}, "'rooms'")]:
        with pytest.raises(ValueError, match=named):
            model.predict_row(row)


def test_one_row_of_an_array_equals_the_batch():
    X, y = curve()
    model = regressor(50).fit(X, y)
    assert_array_equal([model.predict(X[row : row + 1])[0] for row in range(50)], model.predict(X[:50]))
