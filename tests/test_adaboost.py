import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from hedgerow import AdaBoostClassifier, AdaBoostRegressor
from made_up import curve, mixed, thirds


@pytest.mark.parametrize(("classes", "depth", "rate"), [(2, 1, 1.0), (3, 1, 1.0), (2, 2, 0.5), (3, 2, 0.7)])
def test_errors_and_votes_match_scikit_learn(classes, depth, rate):
    X, score = curve(600, noise=1)
    X, y = X.round(1), thirds(score) % classes
    ours = AdaBoostClassifier(max_depth=depth, learning_rate=rate).fit(X, y)
    theirs = ensemble.AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=depth), learning_rate=rate, random_state=0
    ).fit(X, y)
    assert_allclose(ours.estimator_errors_, theirs.estimator_errors_, rtol=1e-7)
    assert_allclose(2 * ours.estimator_weights_, theirs.estimator_weights_, rtol=1e-6)
    assert_array_equal(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))
    assert_array_equal(ours.predict_proba(X).argmax(axis=1), ours.predict(X))


def test_regression_matches_a_naive_r2():
    X, y = curve(200)
    weight, says, stages = np.full(200, 1 / 200), [], []
    for _ in range(6):
        stages.append(DecisionTreeRegressor(max_depth=3).fit(X, y, weight).predict(X))
        miss = np.abs(stages[-1] - y) / np.abs(stages[-1] - y).max()
        beta = (weight @ miss) / (1 - weight @ miss)
        says.append(np.log(1 / beta) / 2)
        weight = weight * beta ** (1 - miss) / (weight @ beta ** (1 - miss))
    medians = [np.quantile(row, 0.5, weights=says, method="inverted_cdf") for row in np.transpose(stages)]
    model = AdaBoostRegressor(n_estimators=6).fit(X, y)
    assert_allclose(model.estimator_weights_, says, rtol=1e-6)
    assert_allclose(model.predict(X), medians, rtol=1e-6)
    assert_array_equal(list(model.staged_predict(X))[-1], model.predict(X))


@pytest.mark.parametrize("resample", [False, True])
def test_replayed_weights_give_each_rounds_error(resample):
    X, score = mixed()
    y, weight = score > 1.5, np.arange(1000) % 3 * 0.7
    model = AdaBoostClassifier(n_estimators=30, resample=resample).fit(X, y, weight)
    votes = np.diff(list(model.staged_decision_function(X)), axis=0, prepend=0) > 0
    errors = [
        shares @ (vote != y) for shares, vote in zip(model.staged_sample_weights(X, y, weight), votes, strict=True)
    ]
    assert_allclose(errors, model.estimator_errors_)
    assert model.score(X, y) > 0.8


def test_a_perfect_stump_ends_the_fit():
    model = AdaBoostClassifier().fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    assert model.n_estimators_ == 1
    assert np.isfinite(model.estimator_weights_).all()
    assert model.score([[0], [1], [2], [3]], [0, 0, 1, 1]) == 1


def test_stumps_cannot_start_on_xor():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5, [0, 1, 1, 0] * 5
    with pytest.raises(ValueError, match="no better than chance"):
        AdaBoostClassifier().fit(X, y)
    assert AdaBoostClassifier(max_depth=2).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("rate", [3, 100])
def test_a_high_rate_stays_finite(rate):
    X, y = curve(noise=1)
    model = AdaBoostClassifier(n_estimators=500, learning_rate=rate).fit(X, y > 0)
    for values in (model.estimator_weights_, model.predict_proba(X), model.feature_importances_):
        assert np.isfinite(values).all()
