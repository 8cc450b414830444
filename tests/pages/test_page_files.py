"""What can be checked of the pages without a browser: their size, their refusals and the stages behind them."""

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
