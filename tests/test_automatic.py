"""The automatic recipe, and intervals."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hedgerow
from hedgerow import GradientBoostingClassifier, GradientBoostingRegressor
from hedgerow.grow import layout
from hedgerow.grow.settings import TreeSettings
from made_up import curve, mixed, regressor, thirds


def squared_error(model, X, y):
    return np.mean((model.predict(X) - y) ** 2)


@pytest.fixture(scope="module")
def default():
    return GradientBoostingRegressor().fit(*mixed(3000))


def test_it_beats_the_textbook_and_its_validation_loss_is_honest(default):
    new = mixed(5000, seed=1)
    assert squared_error(default, *new) < 0.9 * squared_error(regressor(100).fit(*mixed(3000)), *new)
    assert 0.85 < squared_error(default, *new) / default.validation_loss_.min() < 1.05
    assert default.n_estimators_ == default.validation_loss_.argmin() + 1


def test_the_result_is_one_ordinary_model(default, tmp_path):
    X = mixed(300, seed=1)[0]
    default.save(tmp_path / "model.hedgerow")
    loaded = hedgerow.load(tmp_path / "model.hedgerow")
    assert "target by town" in loaded.recipe_
    assert_array_equal(loaded.predict_interval(X), default.predict_interval(X))
    assert_array_equal(list(loaded.staged_predict(X))[-1], default.predict(X))
    values, base = hedgerow.shap_values(loaded, X)
    assert values.shape == X.shape == (300, len(loaded.feature_importances_))
    assert_allclose(base + values.sum(axis=1), default.predict(X), atol=1e-9)


def test_the_thread_count_does_not_matter(default):
    X, y = mixed(3000)
    assert_array_equal(GradientBoostingRegressor(n_jobs=3).fit(X, y).predict(X), default.predict(X))


def test_ids_and_noise_do_no_harm():
    def table(seed, rows):
        X, y = curve(rows, noise=1, seed=seed)
        random = np.random.default_rng(seed + 9)
        useless = {
            "id": [f"{seed}-{row}" for row in range(rows)],
            "noise": random.integers(1500, size=rows).astype(str),
        }
        return pd.DataFrame(X).assign(**useless), y

    (X, y), (X_test, y_test) = table(0, 4000), table(1, 10_000)
    without = squared_error(GradientBoostingRegressor().fit(X[list(range(5))], y), X_test, y_test)
    assert squared_error(GradientBoostingRegressor().fit(X, y), X_test, y_test) < 1.02 * without


def test_a_skewed_target_gets_a_log_link_and_keeps_its_total():
    (X, y), (X_test, y_test) = curve(5000, noise=0.5), curve(20_000, noise=0.5, seed=1)
    model = GradientBoostingRegressor().fit(X, 1e5 * np.exp(y))
    assert "log link" in model.recipe_
    assert model.predict(X_test).sum() == pytest.approx(1e5 * np.exp(y_test).sum(), rel=0.05)
    assert model.predict_interval(X_test * 3, 0.999)[0].min() >= 0


def test_dates_give_their_weekday_to_a_forecast():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1100)})
    y = 10.0 * (days.day.dt.day_of_week > 4) + days.day.dt.month + np.random.default_rng(0).normal(size=1100)
    assert squared_error(GradientBoostingRegressor().fit(days[:900], y[:900]), days[900:], y[900:]) < 1.5


def test_words_carry_over_to_new_texts():
    random = np.random.default_rng(0)
    words = random.integers(40, size=(1500, 4))
    X = pd.DataFrame({"title": [" ".join(f"Word{word}" for word in row) for row in words]})
    y = 5.0 * (words == 7).any(axis=1) + random.normal(size=1500)
    model = GradientBoostingRegressor().fit(X[:1000], y[:1000])
    assert squared_error(model, X[1000:], y[1000:]) < 1.2
    assert model.predict_row({"title": "WORD7, never seen"}) == pytest.approx(5, abs=0.7)


def test_a_small_table_starts_from_lines_that_are_ordinary_trees(tmp_path):
    def table(rows, seed):
        random = np.random.default_rng(seed)
        numbers, kinds = random.normal(size=(rows, 12)), random.integers(5, size=rows)
        y = numbers[:, :10].sum(axis=1) + kinds + random.normal(size=rows)
        numbers[random.random(rows) < 0.05, 0] = np.nan
        return pd.DataFrame(numbers).add_prefix("x").assign(kind=kinds.astype(str)), y

    (X, y), (X_test, y_test) = table(400, 0), table(4000, 1)
    GradientBoostingRegressor().fit(X, y).save(tmp_path / "model.hedgerow")
    model, trees_only = hedgerow.load(tmp_path / "model.hedgerow"), GradientBoostingRegressor(max_depth=4).fit(X, y)
    assert ("ridge" in model.recipe_, "ridge" in trees_only.recipe_) == (True, False)
    assert squared_error(model, X_test, y_test) < 0.8 * squared_error(trees_only, X_test, y_test)
    values, base = hedgerow.shap_values(model, X)
    assert_allclose(base + values.sum(axis=1), model.predict(X), atol=1e-9)
    assert base == pytest.approx(y.mean(), abs=0.1)
    assert set(np.argsort(model.feature_importances_)[:2]) == {10, 11}


@pytest.mark.parametrize("settings", [{}, {"subsample": 0.7, "callback": lambda history: history.round == 21}])
def test_members_that_run_at_once_give_the_same_model(settings):
    X, y = curve(6000, columns=12)
    alone, at_once = (GradientBoostingRegressor(n_jobs=jobs, **settings).fit(X, y) for jobs in (1, 3))
    assert_array_equal(at_once.predict(X), alone.predict(X))
    assert_array_equal(at_once.validation_loss_, alone.validation_loss_)


def test_drawn_cuts_find_a_step_and_a_rare_value_however_a_node_is_searched(monkeypatch):
    monkeypatch.setattr(TreeSettings, "for_width", lambda settings, _: replace(settings, cuts=1))
    X = np.column_stack([np.arange(1000) % 100, np.arange(1000) < 8])
    y = 10.0 * (X[:, 0] >= 37) + 100 * X[:, 1]
    trees = []
    for rows in (0, layout.NEVER):
        monkeypatch.setattr(layout, "_pooled_from", lambda bins, *_, rows=rows: np.full(len(bins.tiles), rows))
        model = regressor(100, learning_rate=0.3).fit(X, y)
        assert_allclose(model.predict(X), y, atol=0.1)
        trees.append(model.model_.trees)
    assert_array_equal(trees[0].nodes, trees[1].nodes)
    assert len({tree.nodes["threshold"][0] for tree in trees[0]}) > 10


def test_whatever_is_set_is_obeyed():
    X, y = mixed(2000)
    model = GradientBoostingRegressor(max_depth=1, learning_rate=0.5, min_samples_leaf=200, loss="squared_error").fit(
        X, y
    )
    assert np.diff(model.model_.trees.starts[:, 1]).max() == 2
    assert model.model_.trees.stats[:, 1].min() >= 200
    assert "rate 0.5" in model.recipe_


def test_a_given_validation_set_is_the_one_reported():
    (X, y), (X_val, y_val) = mixed(2000), mixed(1000, seed=1)
    model = GradientBoostingRegressor().fit(X, y, X_val=X_val, y_val=y_val)
    assert squared_error(model, X_val, y_val) == pytest.approx(model.validation_loss_.min())


@pytest.mark.parametrize("rows", [2, 5, 20, 120])
def test_tiny_tables_fit(rows):
    X = np.arange(rows)[:, None]
    labels = X[:, 0] >= rows // 2
    assert np.isfinite(GradientBoostingRegressor().fit(X, labels).predict(X)).all()
    assert GradientBoostingClassifier().fit(X, labels).score(X, labels) >= (0.9 if rows >= 20 else 0.5)


def test_many_classes_use_vector_leaves():
    X, y = mixed(2000)
    model = GradientBoostingClassifier().fit(X, thirds(y))
    assert model.model_.trees.values.shape[1] == 3
    assert model.score(X, thirds(y)) > 0.85


def test_intervals_cover_quiet_and_noisy_rows_alike():
    random = np.random.default_rng(0)
    X = random.random((26_000, 3))
    y = 5 * X[:, 0] + (1 + 4 * X[:, 1]) * random.normal(size=26_000)
    low, high = GradientBoostingRegressor().fit(X[:6000], y[:6000]).predict_interval(X[6000:], coverage=0.9)
    inside, noise = (low <= y[6000:]) & (y[6000:] <= high), X[6000:, 1]
    assert inside.mean() == pytest.approx(0.9, abs=0.02)
    assert [inside[noise < 1 / 3].mean(), inside[noise > 2 / 3].mean()] == pytest.approx([0.9, 0.9], abs=0.05)


def test_intervals_need_held_out_rows():
    (X, y), (X_test, y_test) = curve(4000), curve(4000, seed=1)
    with pytest.raises(ValueError, match='n_estimators="auto"'):
        regressor().fit(X, y).predict_interval(X)
    low, high = regressor(50, early_stopping="validation").fit(X, y).predict_interval(X_test, 0.8)
    assert ((low <= y_test) & (y_test <= high)).mean() == pytest.approx(0.8, abs=0.04)
