"""SHAP values against the definition: every subset of columns, tried one by one."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import hedgerow
from hedgerow.explain.shap import contributions
from hedgerow.model.trees import HESSIAN, WEIGHT


def messy_table(rows=400):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "c"])
    X["shop"], X["constant"] = random.choice(list("pqrstuv"), rows), 1.0
    y = X.a * X.b + np.sin(3 * X.a) + X.c + X.shop.isin(["q", "t"]) * X.c + random.normal(0, 0.2, rows)
    X = X.mask(random.random(X.shape) < [0.1, 0, 0.2, 0.1, 0])
    return X, y.to_numpy(), random.uniform(0.2, 3, rows)


def expectation(tree, row, known, cover, at=0):
    node = tree.nodes[at]
    if node["column"] < 0:
        return tree.values[node["child"]]
    children, value = [node["child"], node["child"] + 1], row[node["column"]]
    if node["column"] not in known:
        means = [expectation(tree, row, known, cover, child) for child in children]
        return np.average(means, axis=0, weights=tree.stats[children, cover])
    if np.isnan(value):
        left = node["missing_left"]
    elif node["level_set"] >= 0:
        left = value in tree.levels[node["level_set"] + 1 :][: tree.levels[node["level_set"]]]
    else:
        left = value <= node["threshold"]
    return expectation(tree, row, known, cover, children[0 if left else 1])


def brute_force(model, row, cover):
    width = len(row)
    subsets = [frozenset(each) for size in range(width + 1) for each in itertools.combinations(range(width), size)]
    worth = {subset: np.zeros(len(model.base)) for subset in subsets}
    for subset, (tree, output) in itertools.product(
        subsets, zip(model.trees, model.trees.roles["output"], strict=True)
    ):
        worth[subset][output : output + tree.values.shape[1]] += expectation(tree, row, subset, cover)
    values = [
        sum((worth[s | {j}] - worth[s]) / (width * math.comb(width - 1, len(s))) for s in subsets if j not in s)
        for j in range(width)
    ]
    return np.array(values) / (len(model.trees) if model.combiner == "mean" else 1)


CASES = {
    "boosting": (hedgerow.GradientBoostingRegressor(n_estimators=3, max_depth=5, subsample=0.7), 0, "predict"),
    "binary": (hedgerow.GradientBoostingClassifier(n_estimators=3, max_depth=3), 2, "decision_function"),
    "multiclass": (hedgerow.GradientBoostingClassifier(n_estimators=2, max_depth=3), 3, "decision_function"),
    "vector leaves": (
        hedgerow.GradientBoostingClassifier(n_estimators=2, max_depth=3, multi_strategy="vector"),
        3,
        "decision_function",
    ),
    "forest": (hedgerow.RandomForestRegressor(n_estimators=2, min_samples_leaf=4), 0, "predict"),
    "forest of shares": (hedgerow.RandomForestClassifier(n_estimators=2, max_depth=5), 3, "predict_proba"),
    "adaboost": (hedgerow.AdaBoostClassifier(n_estimators=5, max_depth=2), 2, "decision_function"),
    "adaboost of three": (hedgerow.AdaBoostClassifier(n_estimators=5, max_depth=2), 3, "decision_function"),
}


@pytest.mark.parametrize("case", CASES)
def test_values_are_shapley_values_and_add_up_to_the_raw_score(case):
    estimator, classes, raw_score = CASES[case]
    X, y, weight = messy_table()
    estimator.fit(X, pd.qcut(y, classes, labels=False) if classes else y, weight)
    values, base = hedgerow.shap_values(estimator, X)
    assert values.shape == (*X.shape, *([3] if classes == 3 else []))
    np.testing.assert_allclose(base + values.sum(axis=1), getattr(estimator, raw_score)(X), atol=1e-10)
    assert not values[:, 4].any()
    table = estimator._read(X)
    for row in [0, 399, *X.isna().idxmax()[["a", "shop"]]]:
        expected = brute_force(estimator.model_, [table.column(j)[row] for j in range(5)], WEIGHT)
        np.testing.assert_allclose(values[row].reshape(5, -1), expected, atol=1e-10)


def test_counts_add_up_on_the_log_scale_without_the_offset():
    X, y, weight = messy_table()
    estimator = hedgerow.GradientBoostingRegressor(n_estimators=20, loss="poisson", subsample=0.6)
    estimator.fit(X, np.abs(y).round(), weight, offset=np.log(weight))
    values, base = hedgerow.shap_values(estimator, X)
    expected = estimator.predict(X, offset=np.log(weight))
    np.testing.assert_allclose(weight * np.exp(base + values.sum(axis=1)), expected)


def test_hessians_can_be_the_cover():
    X, y, _ = messy_table()
    estimator = hedgerow.GradientBoostingClassifier(n_estimators=4, max_depth=3, learning_rate=1.0).fit(X, y > 0)
    table = estimator._read(X)
    values, _ = contributions(estimator.model_, table, 1, HESSIAN)
    expected = brute_force(estimator.model_, [table.column(j)[7] for j in range(5)], HESSIAN)
    np.testing.assert_allclose(values[7], expected, atol=1e-10)


def test_deep_trees_add_up_whatever_the_threads_and_the_batch():
    random = np.random.default_rng(1)
    X, y = random.normal(size=(3000, 40)), random.normal(size=3000)
    forest = hedgerow.RandomForestRegressor(n_estimators=3, n_jobs=1).fit(X, y)
    values, base = hedgerow.shap_values(forest, X[:300])
    np.testing.assert_allclose(base + values.sum(axis=1), forest.predict(X[:300]), atol=1e-9)
    np.testing.assert_array_equal(hedgerow.shap_values(forest.set_params(n_jobs=3), X[5:205])[0], values[5:205])
    assert hedgerow.shap_values(forest, X[:0])[0].shape == (0, 40)


def test_a_model_without_splits_credits_nothing():
    X = np.ones((10, 2))
    values, base = hedgerow.shap_values(hedgerow.GradientBoostingRegressor(n_estimators=2).fit(X, np.arange(10)), X)
    assert base == pytest.approx(4.5)
    assert not values.any()


def test_the_default_model_is_explained_in_the_users_columns():
    X, y, _ = messy_table()
    estimator = hedgerow.GradientBoostingRegressor(loss="squared_error").fit(X, y)
    values, base = hedgerow.shap_values(estimator, X[X.columns[::-1]])
    assert values.shape == X.shape
    np.testing.assert_allclose(base + values.sum(axis=1), estimator.predict(X), atol=1e-9)


def test_what_cannot_be_explained_is_refused_by_name():
    X, y, _ = messy_table()
    with pytest.raises(ValueError, match="AdaBoostRegressor"):
        hedgerow.shap_values(hedgerow.AdaBoostRegressor(n_estimators=2).fit(X, y), X)
    with pytest.raises(NotFittedError):
        hedgerow.shap_values(hedgerow.RandomForestRegressor(), X)
    with pytest.raises(TypeError, match="model must be"):
        hedgerow.shap_values(X, X)
