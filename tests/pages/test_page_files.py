"""What can be checked of the pages without a browser: their size, their refusals and the stages behind them."""

import re
import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import coo_matrix
from sklearn.exceptions import NotFittedError

import hedgerow
from hedgerow.explain.stages import Stages
from hedgerow.pages.learning import thinned


def noise(rows, columns=8):
    random = np.random.default_rng(0)
    return random.normal(size=(rows, columns)).astype(np.float32), random.normal(size=rows)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_a_million_rows_and_5000_rounds_stay_under_5_megabytes(n_classes, tmp_path):
    X, y = noise(1_000_000)
    kind, y = (hedgerow.GradientBoostingClassifier, y > 0) if n_classes else (hedgerow.GradientBoostingRegressor, y)
    model = kind(n_estimators=5_000, max_depth=5, learning_rate=0.01).fit(X[:500], y[:500])
    hedgerow.step_through(model, X, y).save(tmp_path / "rounds.html")
    assert (tmp_path / "rounds.html").stat().st_size < 5_000_000


@pytest.mark.parametrize("last", [1, 120, 121, 5_000, 1_000_000])
def test_thinning_keeps_the_first_rounds_and_the_last(last):
    rounds = thinned(last, 120)
    assert rounds == sorted(set(rounds))
    assert (len(rounds), rounds[-1]) == (min(last, 120), last)
    assert rounds[:10] == list(range(1, min(last, 10) + 1))


@pytest.mark.parametrize("kind", ["GradientBoostingRegressor", "RandomForestRegressor", "AdaBoostRegressor"])
def test_chosen_stages_equal_staged_predict(kind):
    X, y = noise(600)
    model = getattr(hedgerow, kind)(n_estimators=6).fit(X, y + 3 * X[:, 0])
    found = [raw[:, 0] for raw in Stages(model.model_).raw(model._read(X), [1, 4, 6])]
    np.testing.assert_allclose(found, np.array(list(model.staged_predict(X)))[[0, 3, 5]])


@pytest.mark.parametrize("page", [hedgerow.report, hedgerow.step_through])
def test_bad_arguments_are_named(page):
    X, y = noise(30)
    model = hedgerow.GradientBoostingClassifier(n_estimators=2)
    with pytest.raises(NotFittedError):
        page(model, X, y > 0)
    model.fit(X, y > 0)
    with pytest.raises(ValueError, match="y has the shape"):
        page(model, X, y[:5] > 0)
    with pytest.raises(ValueError, match="y has the label 'cat'"):
        page(model, X, ["cat"] * 30)
    with pytest.raises(ValueError, match="X has no rows"):
        page(model, X[:0], y[:0])
    with pytest.raises(ValueError, match="output has no effect"):
        page(model, X, y > 0, output=0)
    two = hedgerow.GradientBoostingRegressor(n_estimators=2).fit(X, X[:, :2])
    with pytest.raises(ValueError, match="output must be a position from 0 to 1"):
        page(two, X, X[:, :2], output=2)
    with pytest.raises(ValueError, match="y has 1 column, but the model was fitted on 2"):
        page(two, X, y)


@pytest.mark.parametrize("page", [hedgerow.report, hedgerow.step_through])
def test_a_sparse_table_gives_the_page_of_the_dense_one(page):
    X, y = noise(200)
    X = np.where(X > 0.5, X, 0).astype(np.float64)
    model = hedgerow.AdaBoostClassifier(n_estimators=3).fit(coo_matrix(X), y := y > 0)
    assert page(model, coo_matrix(X), y) == page(model, X, y)


def test_a_page_is_the_same_each_time_and_carries_its_licences(tmp_path):
    X, y = noise(700)
    model = hedgerow.RandomForestRegressor(n_estimators=2).fit(X, y)
    page = hedgerow.report(model, X, y)
    assert page == hedgerow.report(model, X, y)
    assert page.html.count("Permission to use, copy, modify") == 2
    with pytest.raises(OSError, match="absent"):
        page.save(tmp_path / "absent" / "report.html")


def test_importing_hedgerow_loads_no_heavy_library():
    program = "import sys, hedgerow; print({'sklearn', 'numba', 'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def score_cards(page):
    return re.findall(r'<dt>(.*?)</dt><dd class="model">(.*?)</dd>.*?class="constant">(.*?)<', page.html)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "quantile", 2, 3])
def test_weights_in_a_report_equal_repeated_rows(loss):
    X, y = noise(300)
    y = np.exp(X[:, 0] + y / 2)
    if isinstance(loss, int):
        model, y = hedgerow.GradientBoostingClassifier(n_estimators=5), y.argsort().argsort() * loss // len(y)
    else:
        model = hedgerow.GradientBoostingRegressor(n_estimators=5, loss=loss)
    model.fit(X, y)
    weight = np.random.default_rng(1).integers(3, size=len(y)) * np.where(X[:, 1] > 0, 4, 1)
    weighted = score_cards(hedgerow.report(model, X, y, weight))
    assert len(weighted) >= 2 and weighted != score_cards(hedgerow.report(model, X, y))
    assert weighted == score_cards(hedgerow.report(model, X.repeat(weight, axis=0), y.repeat(weight)))


def test_rows_without_weight_are_not_among_the_worst():
    X, y = noise(50)
    model, y[7] = hedgerow.GradientBoostingRegressor(n_estimators=2).fit(X, y), 123_456
    assert "123,456" in hedgerow.report(model, X, y).html
    assert "123,456" not in hedgerow.report(model, X, y, np.arange(50) != 7).html


def test_weights_reach_a_survival_score_and_are_refused_for_a_ranker():
    X, y = noise(80)
    outcome, weight = np.column_stack([np.exp(y), X[:, 0] > -1]), np.arange(80) % 3
    model = hedgerow.GradientBoostingSurvival(n_estimators=2).fit(X, outcome)
    shown = score_cards(hedgerow.report(model, X, outcome, weight))[0][1]
    assert float(shown) == pytest.approx(model.score(X, outcome, weight), abs=1e-4)
    queries = np.arange(80) // 8
    ranker = hedgerow.GradientBoostingRanker(n_estimators=2).fit(X, y > 0, groups=queries)
    with pytest.raises(ValueError, match="sample_weight"):
        hedgerow.report(ranker, X, y > 0, weight, groups=queries)
