"""The estimators as scikit-learn sees them."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hedgerow
from hedgerow.estimators.parameters import describe
from hedgerow.loading import ESTIMATORS

WEIGHTS_AS_ROWS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "rows are sampled or held out" for kind in ("dense", "sparse")
}
SAMPLING = [
    hedgerow.GradientBoostingRegressor(),
    hedgerow.GradientBoostingClassifier(),
    hedgerow.RandomForestRegressor(n_estimators=10),
    hedgerow.RandomForestClassifier(n_estimators=10),
]
EXACT = [
    hedgerow.GradientBoostingRegressor(n_estimators=30),
    hedgerow.GradientBoostingClassifier(n_estimators=30),
    hedgerow.AdaBoostRegressor(),
    hedgerow.AdaBoostClassifier(),
]


@parametrize_with_checks(SAMPLING, expected_failed_checks=lambda _: WEIGHTS_AS_ROWS)
def test_estimators_that_sample_rows(estimator, check):
    check(estimator)


@parametrize_with_checks(EXACT)
def test_estimators_that_use_every_row(estimator, check):
    check(estimator)


def test_early_stopping_works_at_the_end_of_a_searched_pipeline():
    X, y = make_classification(600, random_state=0)
    model = hedgerow.GradientBoostingClassifier(n_estimators=500, n_iter_no_change=5)
    grid = {"gradientboostingclassifier__max_depth": [1, 3]}
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=3).fit(X, y)
    assert search.best_score_ > 0.85
    assert search.best_estimator_[-1].n_estimators_ < 500


def test_a_misspelt_parameter_is_refused_by_name():
    with pytest.raises(TypeError, match="max_dept"):
        hedgerow.GradientBoostingRegressor(max_dept=3)
    with pytest.raises(ValueError, match="learning_rate"):
        hedgerow.GradientBoostingRegressor(learning_rate=-1).fit(np.eye(3), [1, 2, 3])


@pytest.mark.parametrize("estimator", ESTIMATORS.values())
def test_the_documented_defaults_are_the_real_ones(estimator):
    assert estimator().get_params() == {name: about["default"] for name, about in describe(estimator).items()}


def test_a_number_of_rounds_gives_the_textbook_model():
    X, y = make_classification(600, random_state=0)
    textbook = {
        "learning_rate": 0.1,
        "max_depth": 6,
        "min_samples_leaf": 1,
        "l2_regularization": 1,
        "max_features": 1.0,
    }
    plain, spelt_out = (hedgerow.GradientBoostingRegressor(n_estimators=9, **each).fit(X, y) for each in ({}, textbook))
    assert plain.n_estimators_ == 9
    assert np.array_equal(plain.predict(X), spelt_out.predict(X))
