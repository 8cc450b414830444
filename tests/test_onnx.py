"""ONNX Runtime, given an exported graph and the raw columns, agrees with `predict`."""

import runpy
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import hedgerow
from hedgerow.formats import onnx as exporter
from hedgerow.formats.onnx_columns import read_features
from hedgerow.formats.onnx_graph import Graph
from hedgerow.model.model import INVERSE_LINKS
from hedgerow.table.derived import DATE_PARTS, KINDS, Derived, columns_of, level_keys
from hedgerow.table.words import words_in
from made_up import classifier, curve, mixed, regressor, thirds


def feed(session, X):
    frame = pd.DataFrame(X).add_prefix("x") if isinstance(X, np.ndarray) else X
    inputs = {}
    for each in session.get_inputs()[: frame.shape[1]]:
        column = frame[each.name]
        if each.type == "tensor(string)":
            inputs[each.name] = column.fillna("").astype(str).to_numpy(object)
        elif column.dtype.kind == "M":
            inputs[each.name] = (column - pd.Timestamp(0, unit="s", tz=column.dt.tz)).dt.total_seconds().to_numpy()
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


def test_a_model_read_from_xgboost(check, tmp_path):
    X, y = curve()
    X[::9, 0] = np.nan
    pytest.importorskip("xgboost").XGBClassifier(n_estimators=5, n_jobs=1).fit(X, thirds(y)).save_model(
        path := tmp_path / "model.json"
    )
    check(hedgerow.load(path), X)


def test_every_link_can_be_exported():
    assert exporter.INVERSE_LINKS.keys() == INVERSE_LINKS.keys()


def assert_same_features(model, X):
    """Bit for bit, since the last bit decides on which side of a threshold a value falls."""
    expected = np.column_stack(columns_of(model.features(model.schema.read(X))))
    graph = Graph(list(X))
    graph.output("features", read_features(graph, model, np.arange(expected.shape[1])), np.float64, expected.shape)
    session = onnxruntime.InferenceSession(graph.finish().SerializeToString())
    np.testing.assert_array_equal(session.run(None, feed(session, X))[0], expected)


def test_every_kind_of_derived_column_is_exact():
    (X, y), random = mixed(3000), np.random.default_rng(0)
    X["when"] = pd.Series(random.integers(-12e9, 14e9, len(X)).astype("M8[s]")).mask(y > 4)
    turns = [f"{year}-{day}" for year in (1600, 1900, 1970, 2000, 2023, 2024) for day in ("01-01", "03-01")]
    X.loc[:35, "when"] = (np.array(turns, "M8[s]")[:, None] + np.array([-1, 0, 3600], "m8[s]")).ravel()
    X["price"] = random.choice([np.nan, -0.0, 0.0, 0.1, 1e300, np.inf, -np.inf, 7.5], len(X))
    X["weight"] = random.normal(size=len(X)).astype(np.float32)
    model = regressor(1).fit(X[:500], y[:500]).model_
    inputs = columns_of(model.schema.read(X[:6]))

    def lookup(*sources):
        radices = model.schema.level_counts[list(sources)] + 1
        keys = np.unique(level_keys([inputs[each] for each in sources], radices))
        values = random.normal(size=(2, len(keys) + 1)).astype(np.float32)
        return Derived("lookup", sources, ("a", "b"), {"keys": keys, "radices": radices, "values": values})

    limits = {"low": np.full(3, -1.5), "high": np.full(3, 2.1), "centre": random.normal(size=3)}
    derived = (
        *(Derived("sum", pair, ("a",), {"factors": np.array([0.3, -1.7])}) for pair in [(0, 5), (6, 1)]),
        *(Derived("ratio", pair, ("a",)) for pair in [(0, 5), (5, 6), (6, 1)]),
        Derived("component", (0, 5, 6), ("a", "b"), limits | {"factors": random.normal(size=(3, 2))}),
        *(lookup(*sources) for sources in [(0,), (5,), (3,), (2, 3)]),
        *(Derived(part, (4,), (part,)) for part in DATE_PARTS),
    )
    assert {each.kind for each in derived} == set(KINDS)
    assert_same_features(replace(model, derived=derived), X)


def test_words_are_found_in_every_spelling():
    texts = ["Straße 5", "STRASSE", "strasse_5", "a\nCAFÉ!", "cafés", "İstanbul", "ALİ", "ﬁne", "ΟΔΟΣ", "東京 x²", "?"]
    random = np.random.default_rng(0)
    texts += ["".join(random.choice(list("sSßfiﬁİǰ -\u0345"), random.integers(1, 5))) for _ in range(400)]
    X = pd.DataFrame({"note": [*texts, None]})
    model = regressor(1).fit(X[:5], np.arange(5)).model_
    words = tuple((0, word) for word in sorted(set().union(*map(words_in, texts[:50]))))
    assert_same_features(replace(model, schema=replace(model.schema, words=words)), X)


def test_the_automatic_recipe(check):
    (X, y), random = mixed(1200), np.random.default_rng(0)
    X["when"] = pd.to_datetime(random.integers(1.6e9, 1.7e9, len(X)), unit="s", utc=True).tz_convert("Asia/Tokyo")
    X["note"] = [f"{random.choice(['Fine', 'BROKEN', 'new'])}, no. {row}" for row in range(len(X))]
    y += 3 * X["note"].str.contains("BROKEN") + 2 * (X["when"].dt.day_of_week > 4)
    X.loc[::9, "note"] = None
    model = hedgerow.GradientBoostingRegressor().fit(X[:600], y[:600])
    assert model.model_.derived
    assert model.model_.schema.words
    check(model, X)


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


def test_trees_too_large_for_one_file_are_refused(export, monkeypatch):
    monkeypatch.setattr(exporter, "MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="max_depth"):
        export(regressor().fit(*curve()))


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"hedgerow\[onnx\]"):
        runpy.run_path(sys.modules[Graph.__module__].__file__)
