"""Targets and weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, r2_score

import hedgerow
from made_up import classifier, curve, mixed, regressor, thirds

LOSSES = ["squared_error", "absolute_error", "huber", "quantile"]


@pytest.mark.parametrize("gap", [np.nan, None, np.inf, pd.NA])
@pytest.mark.parametrize("model", [regressor(), classifier()])
def test_a_gap_in_the_target_is_counted_and_located(model, gap):
    X, y = np.eye(6), [0, 1, 0, 1, 0, 1]
    with pytest.raises(ValueError, match=r"y has 2 missing.*position 3"):
        model.fit(X, [0, 1, 0, gap, gap, 1])
    with pytest.raises(ValueError, match=r"y_val has 1 missing.*position 5"):
        model.fit(X, y, X_val=X, y_val=[0, 1, 0, 1, 0, gap])


@pytest.mark.parametrize("labels", [["no", "yes"], np.array(["no", "yes"], object), [False, True], [-1, 1], [2, 5, 11]])
def test_labels_come_back_as_they_were_given(labels, tmp_path):
    X, score = curve()
    labels = np.asarray(labels)
    y = labels[thirds(score) % len(labels)]
    model = classifier(class_weight={labels[0]: 3.0}).fit(X[:700], y[:700], X_val=X[700:], y_val=y[700:])
    model.save(tmp_path / "model.hedgerow")
    model = hedgerow.load(tmp_path / "model.hedgerow")
    assert model.predict(X).dtype == labels.dtype
    assert_array_equal(model.classes_, labels)
    assert model.score(X, y) > 0.7
    by_hand = log_loss(y[700:], model.predict_proba(X[700:]), sample_weight=np.where(y[700:] == labels[0], 3, 1))
    assert model.validation_loss_[model.n_estimators_ - 1] == pytest.approx(by_hand, rel=1e-9)


def test_one_class_is_an_error_and_a_single_rare_row_is_not():
    X, y = curve(20_000)
    with pytest.raises(ValueError, match="only one class"):
        classifier().fit(X, np.ones(20_000))
    labels = np.where(np.arange(20_000) == 77, 2, y > 0)
    model = classifier(n_iter_no_change=3, validation_fraction=0.6).fit(X, labels)
    chances = model.predict_proba(X)[:, 2]
    assert chances[77] > 10 * np.median(chances)


@pytest.mark.parametrize(
    "model",
    [
        regressor(min_samples_leaf=5),
        regressor(subsample=0.5, n_iter_no_change=3),
        hedgerow.RandomForestRegressor(n_estimators=5),
        hedgerow.AdaBoostRegressor(n_estimators=5),
    ],
)
def test_weight_zero_deletes_a_row(model):
    X, y = mixed()
    kept = np.arange(1000) % 5 > 0
    expected = model.fit(X[kept], y[kept]).predict(X)
    absurd = X.copy()
    absurd.loc[~kept, "size"], absurd.loc[~kept, "colour"] = 1e30, "absurd"
    assert_array_equal(model.fit(absurd, np.where(kept, y, 1e200), kept * 1.0).predict(X), expected)


@pytest.mark.parametrize("rows", [500, 20_000])
@pytest.mark.parametrize("loss", [*LOSSES, "poisson"])
def test_whole_weights_repeat_rows(loss, rows):
    (X, y), weight = curve(rows), np.arange(rows) % 3 + 1
    model, y = regressor(10, loss=loss), np.abs(y)
    repeated = model.fit(X.repeat(weight, axis=0), y.repeat(weight)).predict(X)
    assert_allclose(model.fit(X, y, weight).predict(X), repeated, rtol=1e-7)


def test_the_scale_of_the_weights():
    X, y = curve()
    expected = regressor(50).fit(X, y).predict(X)
    for tiny in (1e-3, 1e-9):
        assert_array_equal(regressor(50).fit(X, y, np.full(1000, tiny)).predict(X), expected)
    assert regressor(50).fit(X, y, np.full(1000, 1e12)).score(X, y) > 0.95
    assert regressor(80).fit(X, y, np.where(np.arange(1000), 1, 1e12)).score(X, y) > 0.95
    for invalid in (-1, np.nan, np.inf, 0):
        with pytest.raises(ValueError, match="sample_weight"):
            regressor().fit(X, y, np.where(np.arange(1000), 0, invalid))


@pytest.mark.parametrize("loss", LOSSES)
def test_the_units_of_the_target_do_not_matter(loss):
    (X, y), (X_test, y_test) = curve(4000), curve(4000, seed=1)
    scores = [
        r2_score(
            y_test, (regressor(60, loss=loss, max_depth=4).fit(X, y * scale + shift).predict(X_test) - shift) / scale
        )
        for scale, shift in [(1, 0), (1e-9, 0), (1e12, 0), (1, 1e9)]
    ]
    assert np.ptp(scores) < 0.001


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
@pytest.mark.parametrize("rounds", [200, "auto"])
def test_robust_losses_ignore_wild_targets(loss, rounds):
    random = np.random.default_rng(0)
    X, X_test = random.random((2, 3000, 3))
    y = 10 * X[:, 0] + 0.1 * random.normal(size=3000)
    clean, dirty = (
        np.abs(regressor(rounds, loss=loss).fit(X, target).predict(X_test) - 10 * X_test[:, 0])
        for target in (y, np.where(np.arange(3000) % 100, y, 1e9))
    )
    assert np.median(dirty) < 2 * np.median(clean)
    assert dirty.max() < 1000
