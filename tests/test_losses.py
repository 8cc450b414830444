"""One set of checks that every loss passes, then what is particular to each."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.special import expit, huber, softmax
from sklearn import metrics

from hedgerow.losses.classification import Logistic, Softmax
from hedgerow.losses.counts import Gamma, Poisson, Tweedie
from hedgerow.losses.regression import AbsoluteError, Huber, Quantile, SquaredError
from hedgerow.losses.scores import Scores
from hedgerow.losses.survival import Cox
from hedgerow.runtime.team import solo
from made_up import classifier, curve, one_exact_tree, regressor, thirds

RANDOM = np.random.default_rng(0)
NUMBERS, COUNTS, WEIGHT = RANDOM.normal(size=201), RANDOM.poisson(2, 201) * 1.0, RANDOM.uniform(0.5, 2, 201)
OFFSETS = RANDOM.normal(size=(3, 201))


def deviance(power):
    return lambda y, raw: metrics.mean_tweedie_deviance(y, np.exp(raw[0]), power=power, sample_weight=WEIGHT)


def naive_cox(target, raw):
    at_risk = (target[0][None] >= target[0][:, None]) @ (WEIGHT * np.exp(raw[0]))
    return np.average(target[1] * (np.log(at_risk) - raw[0]), weights=WEIGHT)


# A loss, its targets, an independent formula, and the factor from its derivatives to those of that formula.
CASES = {
    "squared": (SquaredError(), NUMBERS, lambda y, raw: np.average((y - raw[0]) ** 2, weights=WEIGHT), 2),
    "absolute": (AbsoluteError(), NUMBERS, lambda y, raw: np.average(np.abs(y - raw[0]), weights=WEIGHT), 1),
    "huber": (Huber(0.7), NUMBERS, lambda y, raw: np.average(huber(0.7, y - raw[0]), weights=WEIGHT), 1),
    "quantile": (
        Quantile(np.array([0.8])),
        NUMBERS,
        lambda y, raw: metrics.mean_pinball_loss(y, raw[0], alpha=0.8, sample_weight=WEIGHT),
        1,
    ),
    "poisson": (Poisson(), COUNTS, deviance(1), 2),
    "tweedie": (Tweedie(1.3), COUNTS, deviance(1.3), 2),
    "gamma": (Gamma(), COUNTS + 0.5, deviance(2), 2),
    "logistic": (Logistic(), COUNTS % 2, lambda y, raw: metrics.log_loss(y, expit(raw[0]), sample_weight=WEIGHT), 1),
    "softmax": (Softmax(3), COUNTS % 3, lambda y, raw: metrics.log_loss(y, softmax(raw, 0).T, sample_weight=WEIGHT), 1),
    "cox": (Cox(), np.array([np.sort(COUNTS), NUMBERS > 0]), naive_cox, 1),
}


@pytest.mark.parametrize("with_offset", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_value_derivatives_and_best_constant(name, with_offset):
    loss, y, formula, factor = CASES[name]
    scores = Scores(np.atleast_2d(y), WEIGHT, loss.outputs(np.atleast_2d(y)), 1)
    scores.raw[:] = OFFSETS[: len(scores.raw)] * with_offset
    loss.prepare(scores, None)
    scores.raw += loss.start(scores, solo())[:, None]
    scores.parameters[:], raw = loss.parameters(), scores.raw.copy()
    assert loss.evaluate(scores, solo()) == pytest.approx(formula(y, raw), rel=1e-9)
    for output in range(len(raw)):
        everywhere, one_row = np.zeros((2, *raw.shape))
        everywhere[output], one_row[output, 5] = 1e-3, 1e-3
        assert min(formula(y, raw + everywhere), formula(y, raw - everywhere)) >= formula(y, raw) - 1e-12
        below, at, above = (formula(y, raw + step * one_row) * WEIGHT.sum() / WEIGHT[5] / factor for step in (-1, 0, 1))
        assert scores.gradient[output, 5] == pytest.approx((above - below) / 2e-3, rel=1e-4)
        if name not in ("absolute", "huber", "quantile", "cox"):
            assert scores.hessian[output, 5] == pytest.approx((above - 2 * at + below) / 1e-6, rel=1e-3)


@pytest.mark.parametrize(("loss", "invalid"), [("poisson", -1), ("tweedie", -1), ("gamma", -1), ("gamma", 0)])
def test_a_target_out_of_range_names_the_loss(loss, invalid):
    with pytest.raises(ValueError, match=loss):
        regressor(loss=loss).fit(np.eye(3), [1, 2, invalid])


@pytest.mark.parametrize("rate", [0.1, 1.0])
@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_one_huge_count_stays_finite(loss, power, rate):
    X, y = curve()
    y = np.where(np.arange(1000), y > 0, 1e7) + 0.01 * (loss == "gamma")
    predicted = regressor(50, loss=loss, learning_rate=rate).fit(X, y).predict(X)
    constant = metrics.mean_tweedie_deviance(y, np.full(1000, y.mean()), power=power)
    assert metrics.mean_tweedie_deviance(y, predicted, power=power) < constant / 2


def test_robust_leaves_minimise_the_true_loss():
    X, y = np.repeat([[0], [1]], 100, axis=0), np.exp(NUMBERS[:200]) + np.repeat([0, 5], 100)
    assert_allclose(
        one_exact_tree(loss="absolute_error").fit(X, y).predict([[0], [1]]), np.median(y.reshape(2, -1), axis=1)
    )
    best = [minimize_scalar(lambda c, part=part: huber(0.5, part - c).sum()).x for part in y.reshape(2, -1)]
    assert_allclose(one_exact_tree(loss="huber", huber_delta=0.5).fit(X, y).predict([[0], [1]]), best, rtol=1e-6)


class HalfSquared:
    def value(self, y, raw):
        return (raw - y) ** 2 / 2

    def gradient(self, y, raw):
        return raw - y


class HalfSquaredWithHessian(HalfSquared):
    def hessian(self, y, raw):
        return np.ones_like(y)


class LogOdds:
    def value(self, y, raw):
        return np.logaddexp(0, raw) - y * raw

    def gradient(self, y, raw):
        return expit(raw) - y


class CrossEntropy:
    def value(self, y, raw):
        return -np.log(softmax(raw, 1)[np.arange(len(y)), y])

    def gradient(self, y, raw):
        return softmax(raw, 1) - np.eye(raw.shape[1])[y]


@pytest.mark.parametrize("loss", [HalfSquared(), HalfSquaredWithHessian()])
def test_a_custom_squared_loss_equals_the_built_in_one(loss):
    X, y = curve()
    settings = {"max_depth": 3, "subsample": 0.8, "l1_regularization": 0.3}
    assert_allclose(
        regressor(loss=loss, **settings).fit(X, y).predict(X), regressor(**settings).fit(X, y).predict(X), atol=1e-6
    )


def test_a_line_search_finds_the_exact_log_odds():
    X, y = np.repeat([[0], [1]], 10, axis=0), np.array([1] * 2 + [0] * 8 + [1] * 9 + [0])
    model = classifier(1, loss=LogOdds(), learning_rate=1.0, l2_regularization=0.0).fit(X, y)
    assert_allclose(model.predict_proba([[0], [1]])[:, 1], [0.2, 0.9], rtol=1e-6)


def test_a_custom_multiclass_loss_learns():
    X, y = curve()
    assert classifier(loss=CrossEntropy()).fit(X, thirds(y)).score(X, thirds(y)) > 0.9


@pytest.mark.parametrize(
    ("gradient", "message"), [(lambda y, raw: raw * np.nan, "not finite"), (lambda y, raw: y[:3], "shape")]
)
def test_a_broken_custom_loss_is_named(gradient, message):
    loss = HalfSquaredWithHessian()
    loss.gradient = gradient
    with pytest.raises(ValueError, match=message):
        regressor(loss=loss).fit(*curve(50))


@pytest.mark.parametrize("seed", range(20))
def test_the_starting_quantile_is_that_of_repeated_rows(seed):
    random = np.random.default_rng(seed)
    rows, level = random.integers(1, 30), random.choice([0.25, 0.5, 0.875])
    y, weight = random.integers(20, size=rows), random.integers(1, 3, rows)
    model = regressor(1, loss="quantile", quantile=level).fit(np.zeros((rows, 1)), y, weight)
    assert model.model_.base[0] == np.quantile(y.repeat(weight), level, method="averaged_inverted_cdf")
