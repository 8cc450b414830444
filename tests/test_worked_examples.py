"""Examples small enough to do by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hedgerow import AdaBoostClassifier, RandomForestRegressor
from made_up import curve, regressor

PRICES = [2, 3, 4.5, 5.5, 7]
PEOPLE = np.array([[2, 4, 5, 6, 7, 8, 10], [0, 0, 1, 0, 0, 0, 0]]).T
HIRED = np.array([0, 0, 1, 0, 0, 1, 1])


def stumps(sizes, rounds):
    X = np.array(sizes)[:, None]
    return X, regressor(rounds, max_depth=1, learning_rate=0.5, l2_regularization=0).fit(X, PRICES)


def test_three_rounds_of_boosting():
    X, model = stumps([1000, 1500, 2000, 2500, 3000], 3)
    by_hand = [
        [3.45, 3.45, 5.0333, 5.0333, 5.0333],
        [3.0444, 3.0444, 4.6278, 5.6417, 5.6417],
        [2.8747, 2.8747, 4.4580, 5.4719, 6.3208],
    ]
    assert_allclose(list(model.staged_predict(X)), by_hand, atol=1e-4)
    assert model.model_.base == pytest.approx([4.4])
    assert [tree.nodes["threshold"][0] for tree in model.model_.trees] == [1750, 2250, 2750]
    assert model.model_.trees[0].stats[0, 0] == pytest.approx(12.033, abs=1e-3)


def test_boosting_converges_on_the_prices():
    X, model = stumps([1000, 1500, 2000, 2500, 3000], 50)
    assert (np.diff(model.train_loss_) < 0).all()
    assert_allclose(model.predict(X), PRICES, atol=0.005)


def test_merged_rows_leave_one_split():
    X, model = stumps([2000, 2000, 2000, 2500, 2500], 1)
    assert_allclose(model.predict(X)[[0, -1]], [3.7833, 5.325], atol=1e-4)


def test_a_tenth_of_the_rate_needs_ten_times_the_trees():
    (X, y), (X_test, y_test) = curve(2000, noise=1), curve(5000, noise=1, seed=1)
    fast, slow = (regressor(n, learning_rate=30 / n, max_depth=3).fit(X, y) for n in (300, 3000))
    assert np.mean((fast.predict(X_test) - y_test) ** 2) == pytest.approx(
        np.mean((slow.predict(X_test) - y_test) ** 2), rel=0.03
    )


def test_more_trees_overfit_boosting_but_not_a_forest():
    (X, y), (X_test, y_test) = curve(500, noise=1), curve(2000, noise=1, seed=1)
    boosted, forest = (
        [np.mean((stage - y_test) ** 2) for stage in model.fit(X, y).staged_predict(X_test)]
        for model in (regressor(300, max_depth=3), RandomForestRegressor(n_estimators=300))
    )
    assert boosted[-1] > 1.08 * min(boosted)
    assert forest[-1] < 1.01 * min(forest)


def test_one_round_of_adaboost():
    model = AdaBoostClassifier(n_estimators=2).fit(PEOPLE, HIRED)
    assert model.estimator_errors_[0] == pytest.approx(1 / 7)
    assert model.estimator_weights_[0] == pytest.approx(0.8959, abs=1e-4)
    assert model.model_.trees[0].nodes[0][["column", "threshold"]].tolist() == (0, 7.5)
    first, second = model.staged_sample_weights(PEOPLE, HIRED)
    assert_allclose(first, 1 / 7)
    assert_allclose(second, np.where(np.arange(7) == 2, 1 / 2, 1 / 12))
