"""Early stopping, callbacks and warm starts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from hedgerow.methods.holdout import hold_out, places
from made_up import classifier, curve, mixed, regressor, thirds


def squared_error(model, X, y):
    return np.mean((model.predict(X) - y) ** 2)


@pytest.mark.parametrize(("rounds", "patience"), [(1000, 5), (1000, 50), (80, 1000)])
def test_the_model_ends_at_the_best_round(rounds, patience):
    (X, y), (X_val, y_val) = curve(noise=1), curve(noise=1, seed=1)
    model = regressor(rounds, n_iter_no_change=patience).fit(X, y, X_val=X_val, y_val=y_val)
    best = model.validation_loss_.argmin() + 1
    assert model.n_estimators_ == best
    assert len(model.validation_loss_) == min(rounds, best + patience)
    assert squared_error(model, X_val, y_val) == pytest.approx(model.validation_loss_.min())
    assert_array_equal(model.feature_importances_, regressor(int(best)).fit(X, y).feature_importances_)


@pytest.mark.parametrize(("rows", "columns", "noise"), [(1000, 5, 1.0), (3000, 10, 2.0), (2000, 3, 0.7)])
def test_out_of_bag_stopping_is_as_good_as_validation(rows, columns, noise):
    train, test = curve(rows, columns, noise), curve(10_000, columns, noise, seed=1)
    oob, validated, unstopped = (
        squared_error(regressor(5000, subsample=0.5, max_depth=3, early_stopping=way).fit(*train), *test)
        for way in ("oob", "validation", False)
    )
    assert oob < 1.05 * validated
    assert oob < unstopped


@pytest.mark.parametrize("rounds", [500, "auto"])
@pytest.mark.parametrize("by_groups", [False, True])
def test_copies_and_groups_stay_on_one_side(rounds, by_groups):
    random = np.random.default_rng(0)
    X, y, order = random.normal(size=(400, 5)), random.normal(size=400), random.permutation(2000) % 400
    jitter = 1e-3 * by_groups * random.normal(size=(2000, 5))
    model = regressor(rounds, early_stopping="validation").fit(
        X[order] + jitter, y[order], groups=order if by_groups else None
    )
    assert squared_error(model, random.normal(size=(5000, 5)), random.normal(size=5000)) < 1.05


@pytest.mark.parametrize("rounds", [500, "auto"])
def test_chance_repeats_are_not_copies(rounds):
    random = np.random.default_rng(0)
    X = random.integers(2, size=(2000, 3))
    parity = X.sum(axis=1) % 2
    model = classifier(rounds, early_stopping="validation").fit(X, parity ^ (random.random(2000) < 0.1))
    assert np.abs(model.predict_proba(X)[:, 1] - np.where(parity, 0.9, 0.1)).max() < 0.07


def test_time_is_held_out_in_stretches_and_never_the_latest():
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=2000)})
    data = regressor()._read_training(frame, np.arange(2000.0), None).data
    for seed in range(20):
        held = hold_out(places(data, None, False, seed), 0.2)
        assert held.mean() == pytest.approx(0.2, abs=0.03)
        assert np.count_nonzero(np.diff(held)) <= 16
        assert not held[-40:].any()


@pytest.mark.parametrize(
    ("scoring", "by_hand"),
    [
        ("roc_auc", lambda y, p: metrics.roc_auc_score(y, p)),
        ("accuracy", lambda y, p: metrics.accuracy_score(y, p > 0.5)),
        (metrics.make_scorer(metrics.f1_score), lambda y, p: metrics.f1_score(y, p > 0.5)),
        (metrics.average_precision_score, metrics.average_precision_score),
        (lambda y, p: np.mean((y - p) ** 2), lambda y, p: -np.mean((y - p) ** 2)),
    ],
)
def test_stopping_on_a_chosen_metric(scoring, by_hand):
    (X, y), (X_val, y_val) = curve(noise=1), curve(noise=1, seed=1)
    model = classifier(300, scoring=scoring, n_iter_no_change=8).fit(X, y > 0, X_val=X_val, y_val=y_val > 0)
    assert model.n_estimators_ == model.validation_score_.argmax() + 1 == len(model.validation_score_) - 8
    stages = [by_hand(y_val > 0, p[:, 1]) for p in model.staged_predict_proba(X_val)]
    assert_allclose(model.validation_score_[: len(stages)], stages)


@pytest.mark.parametrize("rounds", [100, "auto"])
def test_a_callback_sees_each_round_and_can_stop(rounds):
    seen = []
    model = regressor(rounds, callback=lambda history: seen.append(history.train_loss[-1]) or history.round == 7).fit(
        *curve()
    )
    assert model.n_estimators_ == 7
    assert_array_equal(seen, model.train_loss_)


@pytest.mark.parametrize("make", [regressor, classifier])
def test_a_warm_start_equals_one_long_fit(make):
    X, y = mixed()
    y = thirds(y)
    settings = {"subsample": 0.7, "max_features": 0.5}
    whole, resumed = make(20, **settings).fit(X, y), make(8, warm_start=True, **settings).fit(X, y)
    resumed.set_params(n_estimators=20).fit(X, y)
    assert_array_equal(resumed.model_.trees.values, whole.model_.trees.values)
    assert_array_equal(resumed.train_loss_, whole.train_loss_)
    with pytest.raises(ValueError, match="n_estimators"):
        resumed.set_params(n_estimators=5).fit(X, y)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"n_estimators": "auto", "early_stopping": False}, "early_stopping"),
        ({"n_estimators": "auto", "warm_start": True}, "warm_start"),
        ({"early_stopping": "oob"}, "subsample"),
        ({"early_stopping": False, "n_iter_no_change": 3}, "n_iter_no_change"),
        ({"validation_fraction": 0.2}, "validation_fraction"),
        ({"scoring": "r2"}, "scoring"),
        ({"scoring": "r3", "n_iter_no_change": 3}, "r3"),
        ({"huber_delta": 1.0}, "huber_delta"),
        ({"quantile": 0.9}, "quantile"),
        ({"loss": "quantile", "quantile": [0.9, 0.1]}, "quantile"),
        ({"max_features": 9}, "max_features"),
        ({"categorical_features": ["nope"]}, "nope"),
    ],
)
def test_settings_that_cannot_act_are_refused(settings, named):
    with pytest.raises(ValueError, match=named):
        regressor().set_params(**settings).fit(*curve(100))


def test_subsample_needs_no_second_switch():
    weights = regressor(5, subsample=0.5).fit(*curve(4000)).model_.trees
    assert_allclose(weights.stats[weights.starts[:-1, 0], 1], 2000, rtol=0.05)
