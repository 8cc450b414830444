"""The fast grower against a naive exact one, and against itself on other paths."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from hedgerow import AdaBoostClassifier, RandomForestClassifier, RandomForestRegressor
from hedgerow.grow import labels, layout
from hedgerow.table import bins, joint
from made_up import classifier, curve, mixed, one_exact_tree, regressor, thirds


def naive_score(g, h, l1, l2):
    return (np.maximum(np.abs(g.sum(axis=0)) - l1, 0) ** 2 / (h.sum(axis=0) + l2)).sum()


def naive_best_gain(X, g, h, rules):
    """Try every threshold, with missing values on either side."""
    best, l1, l2 = 0.0, rules["l1_regularization"], rules["l2_regularization"]
    for column in X.T:
        for value, missing_left in itertools.product(np.unique(column[~np.isnan(column)]), (False, True)):
            left = np.where(np.isnan(column), missing_left, column <= value)
            if all(side.sum() >= rules["min_samples_leaf"] for side in (left, ~left)):
                children = naive_score(g[left], h[left], l1, l2) + naive_score(g[~left], h[~left], l1, l2)
                best = max(best, children - naive_score(g, h, l1, l2))
    return best


def check_node(tree, node, X, g, h, rules, depth):
    """Each split gains as much as the best one, and each leaf holds the exact Newton step."""
    at, l1, l2 = tree.nodes[node], rules["l1_regularization"], rules["l2_regularization"]
    best = naive_best_gain(X, g, h, rules) if depth < rules["max_depth"] else 0.0
    rounding = 1e-7 * (np.abs(g).sum(axis=0) ** 2 / h.sum(axis=0)).sum() + rules["rounding"]
    if at["column"] < 0:
        assert best <= rounding
        shrunk = np.sign(g.sum(axis=0)) * np.maximum(np.abs(g.sum(axis=0)) - l1, 0)
        assert_allclose(tree.values[at["child"]], -shrunk / (h.sum(axis=0) + l2), rtol=1e-4, atol=1e-9)
        return
    values = X[:, at["column"]]
    left = np.where(np.isnan(values), at["missing_left"] == 1, values <= at["threshold"])
    gain = naive_score(g[left], h[left], l1, l2) + naive_score(g[~left], h[~left], l1, l2) - naive_score(g, h, l1, l2)
    assert gain >= best * (1 - 1e-4) - rounding
    assert min(left.sum(), (~left).sum()) >= rules["min_samples_leaf"]
    for side, rows in enumerate((left, ~left)):
        check_node(tree, at["child"] + side, X[rows], g[rows], h[rows], rules, depth + 1)


@pytest.mark.parametrize("seed", range(40))
def test_every_node_matches_a_naive_search(seed):
    random = np.random.default_rng(seed)
    rows, outputs = random.integers(20, 200), random.choice([1, 1, 3])
    X = random.integers(random.choice([3, 12, 40], 4), size=(rows, 4)).astype(float)
    X[random.random(X.shape) < random.choice([0, 0.2])] = np.nan
    y = random.lognormal(0, 2, (rows, outputs)) if seed % 2 else random.normal(size=(rows, outputs))
    weight = [np.ones(rows), random.integers(1, 4, rows), 10 ** random.uniform(-6, 6, rows)][seed % 3]
    rules = {
        "max_depth": int(random.integers(1, 6)),
        "min_samples_leaf": int(random.choice([1, 1, 5])),
        "l1_regularization": random.choice([0, 0, 0.5]),
        "l2_regularization": random.choice([0.0, 1.0]),
    }
    model = one_exact_tree(**rules, min_child_weight=0, multi_strategy="vector").fit(X, y, weight).model_
    assert_allclose(model.base, np.average(y, axis=0, weights=weight))
    g, h = (model.base - y) * weight[:, None], np.ones_like(y) * weight[:, None]
    check_node(model.trees[0], 0, X, g, h, rules | {"rounding": 1e-9 * (g**2 / h).sum()}, 0)


@pytest.mark.parametrize("seed", range(5))
def test_a_category_stump_finds_the_best_of_all_sets(seed):
    random = np.random.default_rng(seed)
    level = random.integers(7, size=150)
    y = random.normal(size=7)[level] + random.normal(size=150)
    sides = (np.isin(level, chosen) for size in range(1, 4) for chosen in itertools.combinations(range(7), size))
    least = min(y[left].var() * left.sum() + y[~left].var() * (~left).sum() for left in sides)
    model = one_exact_tree(max_depth=1, categorical_features=[0]).fit(level[:, None], y)
    assert model.train_loss_[0] * 150 == pytest.approx(least)


def test_thousands_of_levels_are_learned():
    random = np.random.default_rng(0)
    level, effect = random.integers(3000, size=(40_000, 1)), random.normal(size=3000)
    y = effect[level[:, 0]] + 0.3 * random.normal(size=40_000)
    assert (
        regressor(60, categorical_features=[0]).fit(level[:30_000], y[:30_000]).score(level[30_000:], y[30_000:]) > 0.88
    )


def test_leaf_wise_growth_matches_scikit_learn():
    from sklearn.tree import DecisionTreeRegressor

    X, y = curve(200)
    ours = one_exact_tree(max_leaf_nodes=17).fit(X, y)
    assert_allclose(ours.predict(X), DecisionTreeRegressor(max_leaf_nodes=17).fit(X, y).predict(X))


def test_gain_and_weight_limits_hold():
    X, y = curve()
    trees = one_exact_tree(min_split_gain=3.0, min_child_weight=25, max_depth=None).fit(X, y).model_.trees
    assert trees.stats[trees.nodes["column"] >= 0, 0].min() > 3
    assert trees.stats[:, 2].min() >= 25
    assert len(trees.values) > 8


MODELS = {
    "sampled": lambda: regressor(8, subsample=0.7, max_features=0.5),
    "leaf-wise, counted": lambda: classifier(5, max_leaf_nodes=20, min_samples_leaf=7),
    "vector": lambda: classifier(5, multi_strategy="vector", max_depth=8),
    "deep absolute": lambda: regressor(4, loss="absolute_error", max_depth=12, max_bins=1000),
    "stopped huber": lambda: regressor(10, loss="huber", n_iter_no_change=2),
    "forest": lambda: RandomForestClassifier(n_estimators=4),
    "regression forest": lambda: RandomForestRegressor(n_estimators=2, min_samples_leaf=3),
    "adaboost": lambda: AdaBoostClassifier(n_estimators=5, max_depth=3),
}


def fitted_arrays(name, **settings):
    X, y = mixed(12_345)
    X[["a", "b", "c"]] = curve(12_345, 3)[0]
    model = MODELS[name]().set_params(**settings)
    trees = model.fit(X, thirds(y) if hasattr(model, "predict_proba") else y).model_.trees
    return [trees.nodes, trees.stats, trees.values, trees.levels, *model.model_.extras.values()]


@pytest.mark.parametrize("name", MODELS)
def test_one_three_and_seven_uneven_blocks_give_the_same_model(name):
    alone = fitted_arrays(name, n_jobs=1)
    for threads in (3, 7):
        for expected, found in zip(alone, fitted_arrays(name, n_jobs=threads), strict=True):
            assert_array_equal(found, expected)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "costs",
    [
        {"POOLED_BIN": 0, "LISTED_COLUMN": 0},
        {"POOLED_BIN": 1e6, "LISTED_COLUMN": 0},
        {"LISTED_COLUMN": 1e6, "POOL_BYTES": 0},
    ],
    ids=["pooled", "listed", "screened with a short pool"],
)
def test_each_way_to_search_gives_the_same_model(name, costs, monkeypatch):
    usual = fitted_arrays(name)
    for cost, value in costs.items():
        monkeypatch.setattr(layout, cost, value)
    for expected, found in zip(usual, fitted_arrays(name), strict=True):
        assert_array_equal(found, expected)


@pytest.mark.parametrize("name", [*MODELS, "wide cells"])
@pytest.mark.parametrize("threads", [1, 3])
def test_labels_and_joint_bytes_do_not_change_the_model(name, threads, monkeypatch):
    random = np.random.default_rng(0)
    X = random.integers(np.resize([2, 2, 3, 5, 11, 40, 200], 45), size=(9_001, 45)).astype(float)
    y = X[:, ::4].sum(axis=1) + X[:, 1] * X[:, 4] + random.normal(size=len(X))
    X[:, ::3][random.random((len(X), 15)) < 0.1] = np.nan
    weight = 10 ** random.uniform(-6, 6, len(X)) if name == "wide cells" else None

    def fitted():
        model = MODELS.get(name, regressor)().set_params(n_jobs=threads, categorical_features=[4, 5], max_depth=6)
        return model.fit(X, thirds(y) if hasattr(model, "predict_proba") else y, weight).model_

    usual = fitted()
    monkeypatch.setattr(labels, "MOST_LEAVES", 0)
    monkeypatch.setattr(joint, "FEWEST_VALUES", 1000)
    plain = fitted()
    for part in ("nodes", "stats", "values", "levels"):
        assert_array_equal(getattr(usual.trees, part), getattr(plain.trees, part))
    np.testing.assert_equal(usual.extras, plain.extras)


@pytest.mark.parametrize("name", ["sampled", "leaf-wise, counted", "vector", "adaboost"])
@pytest.mark.parametrize("threads", [1, 3])
def test_mostly_constant_tables_give_one_model_however_they_are_stored(name, threads, monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(9_001, 90)) * (random.random((9_001, 90)) < 0.04)
    X[::50], X[1::70, 3] = random.normal(size=X[::50].shape), np.nan
    y = X[:, 4:30].sum(axis=1) + np.isnan(X[:, 3]) + 0.1 * random.normal(size=len(X))

    def fitted(table):
        model = MODELS[name]().set_params(n_jobs=threads)
        trees = model.fit(table, thirds(y) if hasattr(model, "predict_proba") else y).model_.trees
        return [trees.nodes, trees.stats, trees.values]

    found = [fitted(X), fitted(csr_array(X))]
    monkeypatch.setattr(bins, "SPARSE_ROW_COST", 1e6)
    monkeypatch.setattr(bins, "MOST_CELLS", 0)
    np.testing.assert_equal([*found, fitted(csr_array(X))], [fitted(X)] * 3)
