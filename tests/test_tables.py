"""Tables as users hold them."""

import copy
import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import hedgerow
from made_up import curve, mixed, one_exact_tree, regressor


def reloaded(model, tmp_path):
    model.save(tmp_path / "model.hedgerow")
    return hedgerow.load(tmp_path / "model.hedgerow")


def test_levels_are_matched_by_value():
    frame = pd.DataFrame({"x": pd.Categorical(list("abc") * 10, categories=list("zcab"))})
    model = one_exact_tree().fit(frame, [1.0, 5.0, 2.0] * 10)
    words = pl.DataFrame({"x": ["c", "b"]})
    for new in [
        pd.DataFrame({"x": pd.Categorical(["c", "b"], categories=["c", "b"])}),
        pd.DataFrame({"x": ["c", "b"]}),
        pd.DataFrame({"x": ["c", "b"]}, dtype="string[pyarrow]"),
        words,
        words.cast(pl.Categorical),
        words.cast(pl.Enum(["q", "c", "b"])),
        pa.table({"x": pa.chunked_array([pa.array([word]).dictionary_encode() for word in "cb"])}),
        np.array([["c"], ["b"]]),
    ]:
        assert_allclose(model.predict(new), [2, 5])
    assert model.model_.schema.columns[0].levels == ("a", "b", "c")


@pytest.mark.parametrize("heavy", [0, 1])
@pytest.mark.parametrize("values", [[0.0, 1.0], ["a", "b"]])
def test_unseen_values_follow_the_heavier_child(values, heavy):
    weight = np.where(np.arange(20) % 2 == heavy, 3.0, 1.0)
    model = one_exact_tree().fit(pd.DataFrame({"x": values * 10}), [0.0, 1.0] * 10, weight)
    unseen = [None, "z"] if values[0] == "a" else [np.nan]
    assert_allclose(model.predict(pd.DataFrame({"x": unseen})), heavy, atol=1e-12)


def test_an_unseen_level_follows_the_learned_side_for_missing():
    model = one_exact_tree().fit(pd.DataFrame({"x": ["a"] * 8 + ["b", None]}), [0.0] * 8 + [1, 1])
    assert_allclose(model.predict(pd.DataFrame({"x": ["z", None, "a"]})), [1, 1, 0], atol=1e-12)


def test_columns_are_matched_by_name():
    X, y = curve(200, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    model = regressor().fit(frame, y)
    assert_array_equal(model.predict(frame[list("cab")].assign(id=[[1]] * 200)), model.predict(X))
    with pytest.raises(ValueError, match="'c'"):
        model.predict(frame[list("ab")])
    with pytest.raises(ValueError, match=r"2 features.*3 features"):
        model.predict(X[:, :2])
    with pytest.raises(ValueError, match=r"X_val.*'c'"):
        regressor().fit(frame, y, X_val=frame[list("ab")], y_val=y)


def test_odd_names_survive_and_duplicates_are_refused(tmp_path):
    names, (X, y) = ["cost [€]", "a,b", "x<3", "a b", "a_b", "体重", 0], curve(100, 7)
    model = reloaded(regressor().fit(pd.DataFrame(X, columns=names), y), tmp_path)
    assert model.feature_names_in_.tolist() == names
    assert model.feature_importances_.argmax() == 0
    for table in (pd.DataFrame(X[:, :2], columns=["a", "a"]), pa.table([X[:, 0], X[:, 1]], ["a", "a"])):
        with pytest.raises(ValueError, match="named 'a'"):
            regressor().fit(table, y)


def test_every_way_to_hold_gaps_gives_the_same_model():
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(9, size=300), random.normal(size=300), random.integers(2, size=300)])
    y = X.sum(axis=1)
    X[random.random(X.shape) < 0.2] = np.nan
    plain = pd.DataFrame(X, columns=list("ifb"))
    nullable = plain.astype({"i": "Int64", "f": "Float64", "b": "boolean"})
    polars = pl.from_pandas(nullable)
    forms = [
        X,
        nullable,
        nullable.convert_dtypes(dtype_backend="pyarrow"),
        nullable.astype(object),
        plain.astype(object).where(plain.notna(), None),
        polars,
        pl.concat([polars, polars], rechunk=False)[300:],
        pl.concat([polars[:100], polars[100:]], rechunk=False),
        pa.Table.from_pandas(nullable),
        np.ma.masked_invalid(X),
    ]
    expected = regressor().fit(plain, y)
    for form in forms:
        assert_array_equal(regressor().fit(form, y).predict(plain), expected.predict(form))
    with pytest.raises(ValueError, match=r"'f'.*'n/k'"):
        expected.predict(plain.assign(f=["n/k"] + [1.0] * 299))
    with pytest.raises(ValueError, match=r"'f'.*'n/k'"):
        regressor().fit(plain.assign(f=["n/k", *X[1:, 1]]), y)


def test_codes_that_were_text_are_not_silently_unseen():
    model = regressor().fit(pd.DataFrame({"zip": ["01234", "02345"] * 5}), [0, 1] * 5)
    with pytest.raises(ValueError, match="'zip'"):
        model.predict(pd.DataFrame({"zip": [1234]}))


def test_times_are_instants():
    times = pd.Series(pd.date_range("2020-01-01", periods=200, freq="h", tz="UTC", unit="ns")).mask(
        np.arange(200) % 9 == 0
    )
    y = np.where(times.isna(), 500.0, np.arange(200))
    model = one_exact_tree(max_depth=None).fit(times.to_frame("t"), y)
    for same in (times.dt.as_unit("s"), times.dt.as_unit("us").dt.tz_convert("Asia/Tokyo"), times.astype(object)):
        assert_allclose(model.predict(same.to_frame("t")), y, atol=1e-9)
    assert_allclose(model.predict(pl.from_pandas(times.dt.tz_convert("Asia/Tokyo").to_frame("t"))), y, atol=1e-9)
    with pytest.raises(ValueError, match=r"'t'.*time zone"):
        model.predict(times.dt.tz_localize(None).to_frame("t"))


def test_dates_and_durations_agree_across_libraries():
    given = {
        "day": [dt.date(2020, 1, d) for d in range(1, 10)] + [None],
        "wait": [dt.timedelta(hours=h % 4) for h in range(10)],
    }
    y = np.arange(10.0)
    model = one_exact_tree().fit(pd.DataFrame(given), y)
    for form in (pl.DataFrame(given), pa.table(given), pd.DataFrame(given).astype({"day": "datetime64[s]"})):
        assert_allclose(model.predict(form), y, atol=1e-12)


def test_large_integers_keep_their_step(tmp_path):
    X = 1_700_000_000 + np.repeat(np.arange(100), 10)[:, None]
    y = (X[:, 0] >= 1_700_000_050) * 1.0
    assert_allclose(reloaded(one_exact_tree(max_depth=1).fit(X, y), tmp_path).predict(X), y, atol=1e-12)


def test_the_extremes_of_float64_are_told_apart():
    X = np.repeat([-np.inf, -1e308, 0, 1e308, 1.7e308, np.inf, np.nan], 50)[:, None]
    y = np.repeat([3.0, 1, 4, 0, 5, 9, 2], 50)
    model = one_exact_tree().fit(X, y)
    assert_allclose(model.predict(X), y, atol=1e-12)
    assert_allclose(model.predict(X[::50]), y[::50], atol=1e-12)


def test_any_memory_layout_gives_the_same_model(tmp_path):
    X, y = curve(500, 6)
    both = np.column_stack([y, np.abs(y)])
    np.save(tmp_path / "X.npy", X)
    for form in (np.asfortranarray(X), X[::-1, ::2], np.load(tmp_path / "X.npy", mmap_mode="r"), X.astype(">f4")):
        plain = np.array(form, np.float64, order="C")
        expected = regressor().fit(plain, y, np.abs(y)).predict(plain)
        assert_array_equal(regressor().fit(form, both[:, 0], both[:, 1]).predict(form), expected)


def test_inputs_are_neither_changed_nor_kept():
    X, y = mixed()
    given = [X.astype({"colour": "category"}), y, np.ones(1000), {"size": 1}]
    before = copy.deepcopy(given)
    model = regressor(monotonic_cst=given[3]).fit(*given[:3])
    expected = model.predict(X.assign(colour="mauve"))
    pd.testing.assert_frame_equal(given[0], before[0])
    assert_array_equal(given[1:3], before[1:3])
    assert given[3] == before[3]
    assert y.flags.writeable
    given[0].iloc[:, 0], y[:] = 0.0, 0
    assert_array_equal(model.predict(X.assign(colour="mauve")), expected)


def test_rare_values_get_their_own_bins():
    random = np.random.default_rng(0)
    X = np.zeros((300_000, 2))
    X[::100, 0], X[random.choice(300_000, 3), 1] = random.uniform(1, 10, 3000), 1
    y = X[:, 0] + 100 * X[:, 1]
    assert np.abs(regressor(30, learning_rate=0.5).fit(X, y).predict(X) - y).max() < 0.15


@pytest.mark.parametrize(
    "model",
    [
        regressor(max_bins=20),
        regressor(min_samples_leaf=4, max_depth=10, n_jobs=3),
        hedgerow.RandomForestRegressor(n_estimators=3),
    ],
)
@pytest.mark.parametrize("rows", [800, 40_000])
def test_sparse_matrices_equal_their_dense_form(model, rows):
    X, _ = curve(rows, 12)
    X[np.abs(X) < 1] = 0
    X[:, 3], X[::11, 4], X[:, 5] = X[:, 3] > 0, np.nan, 0
    y, weight = X[:, 0] + X[:, 3] + np.isnan(X[:, 4]) + curve(rows)[1], 1 + np.arange(rows) % 3
    expected = model.fit(X, y, weight).predict(X)
    untidy = sparse.csr_matrix((X[:, ::-1].ravel(), np.tile(np.arange(12)[::-1], rows), np.arange(rows + 1) * 12))
    for form in (sparse.csc_array(X), untidy):
        assert_array_equal(model.fit(form, y, weight).predict(form), expected)
        assert_array_equal(model.predict(form.tocsr()[:3]), expected[:3])
    assert not untidy.has_sorted_indices


def test_a_huge_sparse_matrix_is_never_made_dense():
    X = sparse.random_array((200_000, 100_000), density=1e-5, random_state=np.random.default_rng(0)).tocsr()
    X = sparse.hstack([np.arange(200_000)[:, None] % 2, X]).tocsr()
    y = np.arange(200_000) % 2
    assert regressor(3, learning_rate=0.9, max_depth=2, n_iter_no_change=2).fit(X, y).score(X, y) > 0.99
