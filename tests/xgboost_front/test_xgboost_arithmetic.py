"""The same parameters give XGBoost's trees, or trees as good where the algorithm is our own."""

import json

import numpy as np
import pytest
import xgboost
from xgboost_tables import OLDER, assert_same, frame, numbers, params_for, predict_both, train_both

import hedgerow.xgboost as xgb

EXACT = ["reg:squarederror", "binary:logistic", "multi:softprob", "count:poisson", "reg:gamma", "reg:tweedie"]
ALSO_EXACT = ["reg:logistic", "binary:logitraw", "multi:softmax", "reg:pseudohubererror", "reg:squaredlogerror"]
SPREAD = {
    "eta": [0.05, 0.3, 0.6],
    "max_depth": [1, 3, 4, 6],
    "lambda": [0.2, 1, 10],
    "alpha": [0, 0, 0.7],
    "gamma": [0, 0, 0.4],
    "min_child_weight": [0.55, 1, 7.3],
    "max_delta_step": [None, None, 0.4],
    "max_leaves": [0, 0, 6],
    "grow_policy": ["depthwise", "lossguide"],
    "monotone_constraints": [None, None, "(1,0,-1,0,0,0)"],
    "interaction_constraints": [None, None, "[[0,1],[2,3]]"],
    "base_score": [None, None, 0.4],
}


def trees_of(booster):
    return json.loads(bytes(booster.save_raw("json")))["learner"]["gradient_booster"]["model"]["trees"]


def differing_gains(X, ours, theirs, at=(0, 0)):
    """The two gains at each highest node where the trees divide the rows differently; 0 for a leaf."""
    gains, sides = [], []
    for tree, node in zip((ours, theirs), at, strict=True):
        values, is_leaf = X[:, tree["split_indices"][node]].astype(np.float32), tree["left_children"][node] < 0
        left = np.where(
            np.isnan(values), tree["default_left"][node], values < np.float32(tree["split_conditions"][node])
        )
        gains.append(0.0 if is_leaf else tree["loss_changes"][node])
        sides.append(None if is_leaf else left > 0)
    if sides[0] is None or sides[1] is None:
        return [gains] if any(gains) else []
    if not ((sides[0] == sides[1]).all() or (sides[0] != sides[1]).all()):
        return [gains]
    flipped, lefts = int(sides[0][0] != sides[1][0]), (ours["left_children"][at[0]], theirs["left_children"][at[1]])
    return [
        *differing_gains(X[sides[0]], ours, theirs, (lefts[0], lefts[1] + flipped)),
        *differing_gains(X[~sides[0]], ours, theirs, (lefts[0] + 1, lefts[1] + 1 - flipped)),
    ]


def assert_same_training(params, X, y, **matrix):
    """Margins agree after 10 rounds, or else up to a round in which two splits tie."""
    ours, theirs = train_both(params, X, y, 10, **matrix)

    def agree(rounds):
        mine, wanted = predict_both(ours, theirs, X, output_margin=True, iteration_range=(0, rounds))
        return np.abs(mine - wanted).max() <= 1e-4 * np.ptp(wanted) + 1e-6

    if not agree(10):
        first = next(number for number in range(10) if not agree(number + 1))
        pairs = zip(trees_of(ours[first]), trees_of(theirs[first]), strict=True)
        gains = np.array([each for pair in pairs for each in differing_gains(X, *pair)])
        assert len(gains), f"round {first} has the same splits but other leaves"
        np.testing.assert_allclose(gains[:, 0], gains[:, 1], rtol=1e-4, atol=2e-6)  # XGBoost's are float32.


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("objective", EXACT)
def test_a_spread_of_parameters_gives_the_same_predictions(objective, seed):
    random = np.random.default_rng([seed, EXACT.index(objective)])
    drawn = {name: values[random.integers(len(values))] for name, values in SPREAD.items()}
    if OLDER and (drawn["max_delta_step"] or drawn["monotone_constraints"] or objective == "count:poisson"):
        drawn["alpha"] = 0
    params = params_for(objective, **{name: value for name, value in drawn.items() if value is not None})
    X, y = numbers(objective, seed=seed)
    weight = random.uniform(0, 3, len(y)) * (random.random(len(y)) < 0.9) if seed % 3 == 0 else None
    assert_same_training(params, X, y, weight=weight)


@pytest.mark.parametrize(
    ("objective", "more"),
    [(objective, {}) for objective in ALSO_EXACT]
    + [(objective, {"scale_pos_weight": 3}) for objective in ("binary:logistic", "binary:logitraw", "reg:logistic")]
    + [("reg:pseudohubererror", {"huber_slope": 2.5}), ("reg:squarederror", {"max_depth": 0, "min_child_weight": 20})]
    + [("reg:tweedie", {"tweedie_variance_power": power}) for power in (1, 1.2)],
)
def test_other_objectives_and_their_parameters(objective, more):
    assert_same_training(params_for(objective, **{"max_depth": 3} | more), *numbers(objective))


def test_scale_pos_weight_acts_on_squared_error():
    assert_same_training(params_for("reg:squarederror", scale_pos_weight=4), *numbers("binary:logistic"))


def test_base_margin_replaces_the_base_score():
    X, y = numbers("count:poisson")
    margin = np.linspace(-1, 1, len(y))
    boosters = train_both(params_for("count:poisson", max_depth=2), X, y, base_margin=margin)
    pairs = zip((xgb, xgboost), boosters, strict=True)
    assert_same(*(booster.predict(library.DMatrix(X, base_margin=margin)) for library, booster in pairs), 1e-4)


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, [3.5, 4.5]),
        ({"n_estimators": 2}, [3.1, 4.9]),
        ({"reg_alpha": 1}, [3.6, 4.4]),
        ({"gamma": 16}, [3.5, 4.5]),
        ({"gamma": 17}, [4, 4]),
    ],
)
def test_worked_example(more, expected):
    model = xgb.XGBRegressor(**{"n_estimators": 1, "max_depth": 1} | more).fit([[1], [2], [3], [4]], [1, 2, 6, 7])
    predicted = model.predict([[1], [2], [2.5], [2.99999999], [4], [np.nan]])
    np.testing.assert_allclose(predicted, np.repeat(expected, 3), rtol=1e-6)


def held_out_metric(library, params, X, y, **matrix):
    half, log = len(y) // 2, {}
    train, test = (
        library.DMatrix(X[part], y[part], enable_categorical=True, **matrix)
        for part in (slice(half), slice(half, None))
    )
    library.train(params, train, 60, evals=[(test, "test")], evals_result=log, verbose_eval=False)
    return next(iter(log["test"].values()))[-1]


@pytest.mark.skipif(OLDER, reason="these objectives follow XGBoost 3.4")
@pytest.mark.parametrize("objective", ["reg:absoluteerror", "reg:quantileerror"])
def test_absolute_and_quantile_errors_are_as_low(objective):
    params, table = params_for(objective, eta=0.1, max_depth=4), numbers(objective, rows=8000)
    assert held_out_metric(xgb, params, *table) <= 1.02 * held_out_metric(xgboost, params, *table)


@pytest.mark.parametrize("objective", ["rank:ndcg", "rank:pairwise", "rank:map"])
def test_rankings_are_as_good(objective):
    params, table = params_for(objective, eta=0.1, max_depth=4), numbers(objective, rows=4000)
    ours, theirs = (held_out_metric(library, params, *table, group=[20] * 100) for library in (xgb, xgboost))
    assert ours >= 0.98 * theirs


def test_category_splits_are_as_good():
    params, table = params_for("reg:squarederror", eta=0.1, max_depth=4), frame(8000)
    assert held_out_metric(xgb, params, *table) <= 1.02 * held_out_metric(xgboost, params, *table)


def test_max_cat_to_onehot_gives_one_category_against_the_rest():
    X, y = frame()
    X, y = X[X["town"].notna()].drop(columns="size"), y[X["town"].notna()]
    ours, theirs = train_both(params_for("reg:squarederror", max_cat_to_onehot=100, max_depth=2), X, y)
    assert_same(*predict_both(ours, theirs, X), 1e-4)


def test_max_cat_threshold_limits_the_smaller_side():
    X, y = frame()

    def largest_side(**more):
        booster = xgb.train({"max_depth": 1} | more, xgb.DMatrix(X[["shop"]], y), 5)
        return max(min(size, 80 - size) for tree in trees_of(booster) for size in tree["categories_sizes"])

    assert largest_side(max_cat_threshold=5) <= 5 < largest_side()


@pytest.mark.parametrize("name", ["subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode"])
def test_sampling_acts_on_its_own_and_follows_the_seed(name):
    X, y = numbers()
    whole, first, again, other = (
        xgb.XGBRegressor(n_estimators=5, **more).fit(X, y).predict(X)
        for more in ({}, {name: 0.5}, {name: 0.5, "seed": 0}, {name: 0.5, "random_state": np.random.default_rng(1)})
    )
    assert (first == again).all() and (first != whole).any() and (first != other).any()


def test_max_bin_limits_the_thresholds():
    X, y = numbers()
    assert len(np.unique(xgb.XGBRegressor(n_estimators=20, max_bin=4).fit(X[:, :1], y).predict(X[:, :1]))) == 4
