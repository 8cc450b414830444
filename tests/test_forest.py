import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier

from hedgerow import RandomForestClassifier, RandomForestRegressor
from made_up import curve, mixed, thirds


def test_a_multiclass_tree_matches_scikit_learns():
    X, score = curve(250, noise=1)
    weight = np.random.default_rng(0).uniform(1, 3, 250)
    ours = RandomForestClassifier(n_estimators=1, bootstrap=False, max_features=None, max_depth=3, min_samples_leaf=5)
    theirs = DecisionTreeClassifier(max_depth=3, min_samples_leaf=5).fit(X, thirds(score), weight)
    assert_allclose(ours.fit(X, thirds(score), weight).predict_proba(X), theirs.predict_proba(X), atol=1e-9)


def test_full_trees_separate_every_row_even_from_one_drawn_column():
    X, y = curve(250)
    X[:, 2:] = X[:, 2:] > 0
    settings = {"n_estimators": 3, "bootstrap": False, "max_features": 1}
    assert_allclose(
        RandomForestRegressor(**settings).fit(X, 1e9 + np.exp(3 * y)).predict(X), 1e9 + np.exp(3 * y), rtol=1e-14
    )
    assert_allclose(
        RandomForestClassifier(**settings).fit(X, thirds(y)).predict_proba(X), np.eye(3)[thirds(y)], atol=1e-12
    )


@pytest.mark.parametrize("name", ["RandomForestRegressor", "RandomForestClassifier"])
def test_scores_match_scikit_learn_and_out_of_bag_is_honest(name):
    (X, y), (X_test, y_test) = curve(1500, noise=0.6), curve(5000, noise=0.6, seed=1)
    if name.endswith("Classifier"):
        y, y_test = np.digitize(y, [-0.5, 0.5]), np.digitize(y_test, [-0.5, 0.5])
    ours, theirs = globals()[name]().fit(X, y), getattr(ensemble, name)(random_state=0).fit(X, y)
    assert ours.score(X_test, y_test) == pytest.approx(theirs.score(X_test, y_test), abs=0.01)
    assert ours.oob_score_ == pytest.approx(ours.score(X_test, y_test), abs=0.03)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.02)


def test_out_of_bag_rows_of_one_tree():
    X, y = mixed()
    model = RandomForestRegressor(n_estimators=1).fit(X, y)
    unseen = ~np.isnan(model.oob_prediction_)
    assert unseen.mean() == pytest.approx(1 / np.e, abs=0.04)
    assert_array_equal(model.oob_prediction_[unseen], model.predict(X)[unseen])
    assert not hasattr(RandomForestRegressor(n_estimators=1, oob_score=False).fit(X, y), "oob_score_")
    with pytest.raises(ValueError, match="bootstrap"):
        RandomForestRegressor(oob_score=True, bootstrap=False).fit(X, y)
