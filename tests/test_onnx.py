"""ONNX Runtime, given an exported graph and the raw columns, agrees with `predict`."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import hedgerow
from made_up import classifier, curve, mixed, regressor, thirds


def feed(session, X):
    frame = pd.DataFrame(X).add_prefix("x") if isinstance(X, np.ndarray) else X
    inputs = {}
    for each in session.get_inputs()[: frame.shape[1]]:
        column = frame[each.name]
        if each.type == "tensor(string)":
            inputs[each.name] = column.fillna("").astype(str).to_numpy(object)
        elif column.dtype.kind == "M":
            inputs[each.name] = (column - pd.Timestamp(0, tz=column.dt.tz)).dt.total_seconds().to_numpy()
        else:
            inputs[each.name] = column.to_numpy(np.float64)
    return inputs


@pytest.fixture
def export(tmp_path):
    def session_of(model):
        hedgerow.to_onnx(model, path := tmp_path / "model.onnx")
        onnx.checker.check_model(path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(path, options)

    return session_of


def assert_close(found, expected):
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=1e-13, atol=1e-11 * np.ptp(expected))


@pytest.fixture
def check(export):
    def compare(model, X, **offset):
        session = export(model)
        prediction, *probabilities = session.run(None, feed(session, X) | offset)
        if hasattr(model, "predict_proba"):
            assert_close(probabilities[0], model.predict_proba(X, **offset))
            assert prediction.tolist() == model.predict(X, **offset).tolist()
        else:
            assert not probabilities
            assert_close(prediction, model.predict(X, **offset))

    return compare


def forest(kind, **settings):
    return getattr(hedgerow, f"RandomForest{kind}")(n_estimators=19, **settings)


CASES = {
    "boosting": (regressor, lambda y: y),
    "poisson": (lambda: regressor(loss="poisson"), lambda y: np.exp(y / 3)),
    "quantiles": (lambda: regressor(loss="quantile", quantile=[0.4, 0.5, 0.6]), lambda y: y),
    "two targets": (regressor, lambda y: np.column_stack([y, y**2])),
    "booleans": (classifier, lambda y: y > 1),
    "text labels": (classifier, lambda y: np.array(["low", "mid", "été"])[thirds(y)]),
    "several labels": (classifier, lambda y: np.column_stack([y > 0, y > 2]).astype(int)),
    "survival": (lambda: hedgerow.GradientBoostingSurvival(n_estimators=9), lambda y: np.c_[np.exp(y), y < 3]),
    "forest": (lambda: forest("Regressor"), lambda y: y),
    "forest of two classes": (lambda: forest("Classifier"), lambda y: y > 1),
    "forest of three classes": (lambda: forest("Classifier", min_samples_leaf=7), thirds),
    "median": (lambda: hedgerow.AdaBoostRegressor(n_estimators=15), lambda y: y),
    "vote of two": (lambda: hedgerow.AdaBoostClassifier(n_estimators=15), lambda y: np.sign(y - 1)),
    "vote of three": (lambda: hedgerow.AdaBoostClassifier(n_estimators=15), thirds),
}


@pytest.mark.parametrize("case", CASES)
def test_every_method_agrees_with_missing_values_and_unseen_levels(case, check):
    make, target = CASES[case]
    X, y = mixed()
    fresh = mixed(seed=1)[0].astype({"rooms": float})
    fresh.loc[::7, "town"], fresh.loc[::11, "town"], fresh.loc[::13, "rooms"] = "nowhere", None, np.nan
    fresh.loc[::17, "size"], fresh.loc[::19, "size"] = np.inf, -np.inf
    check(make().fit(X, target(y)), fresh)


def test_values_on_and_beside_thresholds(check):
    X, y = curve()
    model = regressor().fit(X, y)
    splits = (nodes := model.model_.trees.nodes)[nodes["column"] >= 0]
    random = np.random.default_rng(0)
    on = np.column_stack([random.choice(splits["threshold"][splits["column"] == at], 500) for at in range(5)])
    check(model, np.vstack([on, np.nextafter(on, np.inf), np.nextafter(on, -np.inf)]))


@pytest.mark.parametrize("make", [classifier, lambda **settings: forest("Classifier", **settings)])
def test_single_leaf_trees(make, check):
    X, y = mixed(100)
    model = make(min_samples_leaf=90).fit(X, thirds(y))
    assert model.model_.trees.nodes["column"].max() == -1
    check(model, X)


@pytest.mark.parametrize("width", [1, 3])
def test_offset(width, check):
    X, y = curve()
    offset = np.random.default_rng(0).normal(size=(len(y), width)).squeeze()
    check(classifier().fit(X, thirds(y) if width == 3 else y > 0, offset=offset), X, offset=offset[::-1].copy())


def test_categories_that_are_numbers_or_mixed(check):
    X, y = mixed()
    X["colour"] = X["colour"].astype(object).replace("red", 7)
    model = regressor(categorical_features=["rooms"]).fit(X, y)
    check(model, X.assign(rooms=np.resize([-0.0, 1, 2.5, np.nan, 4, 9], len(X))))


def test_empty_text_that_is_a_level_stays_apart_from_missing(export):
    X, y = mixed()
    X["colour"] = X["colour"].replace("blue", "")
    session = export(model := regressor().fit(X, y))
    assert_close(session.run(None, feed(session, X.fillna({"colour": "<missing>"})))[0], model.predict(X))


@pytest.mark.parametrize(
    ("name", "values"),
    [("prediction", [1, 2]), ("", [1, 2]), ("code", [1, "1"]), ("note", ["", "<missing>"])],
)
def test_a_column_that_a_graph_cannot_hold_is_refused_by_name(name, values, tmp_path):
    model = regressor(1).fit(pd.DataFrame({name: values * 50}), [0, 1] * 50)
    (path := tmp_path / "model.onnx").write_text("old")
    with pytest.raises(ValueError, match=f"column {name!r}"):
        hedgerow.to_onnx(model, path)
    assert path.read_text() == "old"


def test_other_refusals(export):
    with pytest.raises(NotFittedError):
        export(regressor())
    with pytest.raises(TypeError, match="model must be"):
        export("model.hedgerow")
    X, y = curve(100)
    model = classifier(1).fit(X, y > 0)
    model.model_ = replace(model.model_, classes=np.array([0, 1], "M8[ns]"))
    with pytest.raises(ValueError, match="labels"):
        export(model)


def test_without_the_extra_the_error_says_what_to_install():
    program = "import sys, hedgerow; sys.modules['onnx'] = None; hedgerow.to_onnx"
    assert "hedgerow[onnx]" in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
