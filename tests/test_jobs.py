"""Offsets, quantiles, several targets, ranking, survival and constraints."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import ndcg_score

import hedgerow
from hedgerow import GradientBoostingRanker, GradientBoostingSurvival
from made_up import classifier, curve, mixed, regressor, thirds


def reloaded(model, tmp_path):
    model.save(tmp_path / "model.hedgerow")
    return hedgerow.load(tmp_path / "model.hedgerow")


@pytest.mark.parametrize("rounds", [100, "auto"])
def test_exposure_as_an_offset(rounds, tmp_path):
    random = np.random.default_rng(0)
    X, exposure = random.integers(2, size=(20_000, 1)), random.uniform(0.1, 3, 20_000)
    y = random.poisson(exposure * np.where(X[:, 0], 2.0, 0.5))
    model = reloaded(regressor(rounds, loss="poisson").fit(X, y, offset=np.log(exposure)), tmp_path)
    assert_allclose(model.predict([[0], [1], [1]], offset=np.log([1, 1, 10])), [0.5, 2, 20], rtol=0.04)
    with pytest.raises(ValueError, match="offset"):
        model.predict(X)


def test_quantiles_never_cross_and_cover_new_rows():
    random = np.random.default_rng(0)
    X = random.uniform(0, 2, (13_000, 3))
    y = 3 * X[:, 0] + (0.5 + X[:, 1]) * random.exponential(size=13_000)
    model = regressor("auto", loss="quantile", quantile=[0.05, 0.5, 0.95]).fit(X[:3000], y[:3000])
    assert (np.diff(model.predict(X * 5 - 4), axis=1) >= 0).all()
    assert_allclose((y[3000:, None] <= model.predict(X[3000:])).mean(axis=0), [0.05, 0.5, 0.95], atol=0.03)


def test_several_targets_equal_separate_models():
    X, y = mixed()
    targets = np.column_stack([y, 1000 * np.abs(y)])
    separate = [regressor().fit(X, column).predict(X) for column in targets.T]
    assert_allclose(regressor().fit(X, pd.DataFrame(targets)).predict(X).T, separate)


@pytest.mark.parametrize("strategy", ["per_output", "vector"])
def test_several_labels(strategy, tmp_path):
    X = curve()[0]
    y = X[:, :3] > 0
    model = reloaded(classifier(40, multi_strategy=strategy, n_iter_no_change=5).fit(X, y), tmp_path)
    assert model.predict_proba(X).shape == (1000, 3)
    assert model.predict(X).dtype == bool
    assert (model.predict(X) == y).mean() > 0.98


def queries(count, seed):
    random = np.random.default_rng(seed)
    ids = np.repeat(np.arange(count), random.integers(1, 40, count))
    X, score = curve(len(ids), seed=seed)
    return X, np.where(ids % 10, thirds(score), 0), ids


@pytest.mark.parametrize("rounds", [40, "auto"])
def test_ranking_groups_rows_by_id(rounds, tmp_path):
    (X, y, ids), (X_test, y_test, ids_test) = queries(150, 0), queries(150, 1)
    order = np.random.default_rng(0).permutation(len(y))
    names = np.array([f"query {number}" for number in ids])
    in_order = GradientBoostingRanker(n_estimators=rounds).fit(X, y, groups=ids)
    shuffled = reloaded(
        GradientBoostingRanker(n_estimators=rounds).fit(X[order], y[order], groups=names[order]), tmp_path
    )
    scores = shuffled.predict(X_test)
    by_query = [(2 ** y_test[ids_test == q] - 1, scores[ids_test == q]) for q in range(150)]
    by_hand = np.mean(
        [ndcg_score([gain], [score], k=10) if len(gain) > 1 else 1 for gain, score in by_query if gain.any()]
    )
    assert shuffled.score(X_test, y_test, ids_test) == pytest.approx(by_hand)
    assert by_hand == pytest.approx(in_order.score(X_test, y_test, ids_test), abs=0.01)
    assert by_hand > 0.95
    for groups in (None, np.bincount(ids)):
        with pytest.raises(ValueError, match="groups"):
            GradientBoostingRanker().fit(X, y, groups=groups)


@pytest.mark.parametrize("rounds", [100, "auto"])
def test_survival_recovers_exponential_curves(rounds, tmp_path):
    random = np.random.default_rng(0)
    X = random.integers(2, size=(6000, 1))
    true, censor = random.exponential(np.where(X[:, 0], 0.5, 2.0)), random.exponential(3, 6000)
    y = np.column_stack([np.minimum(true, censor).round(3), true <= censor])
    model = reloaded(GradientBoostingSurvival(n_estimators=rounds).fit(X, y), tmp_path)
    times = np.array([0, 0.5, 1, 2])
    assert_allclose(model.predict_survival_function([[0], [1]], times), np.exp(-np.outer([0.5, 2], times)), atol=0.025)
    records = np.rec.fromarrays([y[:, 1] == 1, y[:, 0]], names="event,time")
    assert_array_equal(GradientBoostingSurvival(n_estimators=rounds).fit(X, records).predict(X), model.predict(X))


def test_concordance_counts_pairs():
    X, score = curve(150)
    y = np.column_stack([np.exp(-score).round(1), X[:, 4] > -0.5])
    model = GradientBoostingSurvival(n_estimators=3, max_depth=2).fit(X, y)
    risk = model.predict(X)
    pairs = [
        np.sign(risk[i] - risk[j]) / 2 + 0.5
        for i, j in itertools.permutations(range(150), 2)
        if y[i, 1] and (y[i, 0] < y[j, 0] or (y[i, 0] == y[j, 0] and not y[j, 1]))
    ]
    assert model.score(X, y) == pytest.approx(np.mean(pairs))
    for invalid in (y[:, 0], y * [-1, 1], y * [1, 0], y + 2):
        with pytest.raises(ValueError, match=r"^y "):
            model.fit(X, invalid)


@pytest.mark.parametrize("rounds", [30, "auto"])
@pytest.mark.parametrize(
    "loss", ["squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "log_loss"]
)
def test_a_monotone_constraint_holds(loss, rounds):
    X, y = mixed(1500)
    y = np.exp((y + 2 * np.sin(3 * X["size"].fillna(0))) / 3)
    settings = {"loss": loss, "monotonic_cst": {"size": 1, "rooms": -1}} | (
        {"quantile": [0.1, 0.9]} if loss == "quantile" else {}
    )
    model = (
        classifier(rounds, **settings).fit(X, y > 1.7)
        if loss == "log_loss"
        else regressor(rounds, **settings).fit(X, y)
    )
    predict = getattr(model, "decision_function", model.predict)
    grid = X.iloc[np.repeat(np.arange(30), 100)]
    rising = predict(grid.assign(size=np.tile(np.linspace(-3, 3, 100), 30))).reshape(30, 100, -1)
    falling = predict(grid.assign(rooms=np.tile(np.linspace(0, 4, 100), 30))).reshape(30, 100, -1)
    assert np.diff(rising, axis=1).min() >= 0 >= np.diff(falling, axis=1).max()
    assert np.ptp(rising, axis=1).min() > 0.1


@pytest.mark.parametrize(
    ("constraint", "named"),
    [({"nope": 1}, "nope"), ({"colour": 1}, "colour"), ({"size": 2}, "size"), ([1], "4 columns")],
)
def test_an_invalid_monotone_constraint_is_named(constraint, named):
    with pytest.raises(ValueError, match=named):
        regressor(monotonic_cst=constraint).fit(*mixed(100))


def test_multiclass_takes_no_monotone_constraint():
    X, y = mixed(100)
    with pytest.raises(ValueError, match="multiclass"):
        classifier(monotonic_cst={"size": 1}).fit(X, thirds(y))


@pytest.mark.parametrize("rounds", [30, "auto"])
def test_columns_of_different_groups_never_interact(rounds):
    X = pd.DataFrame(curve(2000, 4)[0], columns=list("abcd"))
    model = regressor(rounds, interaction_cst=[["a", "b"]]).fit(X, X.a * (1 + X.b) + X.c * (1 + X.b + X.d))

    def interaction(first, second):
        corners = [model.predict(X.assign(**{first: u, second: v})) * u * v for u in (-1, 1) for v in (-1, 1)]
        return np.abs(sum(corners)).max()

    assert interaction("b", "c") < 1e-9
    assert min(interaction("a", "b"), interaction("c", "d")) > 1


def test_finer_bins_resolve_finer_steps():
    X = np.arange(3000.0)[:, None]
    coarse, fine = (
        regressor(1, learning_rate=1.0, l2_regularization=0.0, max_depth=None, max_bins=bins) for bins in (256, 4096)
    )
    assert len(np.unique(coarse.fit(X, X[:, 0]).predict(X))) == 255
    assert_allclose(fine.fit(X, X[:, 0]).predict(X), X[:, 0], atol=1e-6)
    assert len(np.unique(coarse.fit(X[:256], X[:256, 0]).predict(X))) == 256
