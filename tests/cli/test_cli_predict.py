"""What `predict` reads and writes."""

import errno
import os

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from cli_helpers import fitted_in_python, houses, refusal, run, saved, train

import hedgerow
from hedgerow.cli.reading import text


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(text, "FIRST_BYTES", 600)
    monkeypatch.setattr(text, "BLOCK_BYTES", 900)


@pytest.fixture
def model_file(tmp_path):
    fitted_in_python(houses()).save(tmp_path / "python.hedgerow")
    return tmp_path / "python.hedgerow"


def test_columns_are_read_with_the_types_of_the_model(tmp_path):
    random = np.random.default_rng(0)
    levels = {"country": ["NA", "ZA", None], "postcode": ["01234", "1234", "AB12", "99999"]}
    table = pd.DataFrame({name: random.choice(values, 200) for name, values in levels.items()})
    table["price"] = 10.0 * (table.country == "NA") + 100 * (table.postcode == "01234") + random.normal(size=200)
    train(saved(table, tmp_path / "train.csv"))
    new = table[table.postcode != "AB12"].drop(columns="price")
    new.to_parquet(tmp_path / "new.parquet")
    new.to_excel(tmp_path / "new.xlsx", index=False)
    for file in (saved(new, tmp_path / "new.csv"), tmp_path / "new.parquet", tmp_path / "new.xlsx"):
        predicted = run("predict", tmp_path / "model.hedgerow", file).table.prediction
        assert np.array_equal(predicted, fitted_in_python(table).predict(new))


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X,
        lambda X: X.assign(city=" " + X.city, big=X.area > 100, rooms=X.rooms.astype("category")),
        lambda X: X.assign(rooms=X.rooms.astype(object).replace(5, "many")),
        lambda X: X.set_axis(range(5), axis=1),
        lambda X: X[["area", "tax"]].to_numpy(),
    ],
    ids=["plain", "padded levels, booleans and numeric levels", "mixed levels", "integer names", "an array"],
)
def test_a_model_from_python_needs_no_notes(tmp_path, change):
    X = change(houses().drop(columns="price"))
    model = hedgerow.GradientBoostingRegressor(n_estimators=12).fit(X, houses().price)
    model.save(tmp_path / "m")
    result = run("predict", tmp_path / "m", saved(pd.DataFrame(X), tmp_path / "new.csv"))
    assert np.array_equal(result.table.prediction, model.predict(X)) and "never saw" not in result.err


def test_columns_are_found_in_any_order_and_case(tmp_path, model_file):
    new = houses(seed=1)
    file = saved(new.iloc[:, ::-1].rename(columns=str.upper).assign(extra="x"), tmp_path / "new.csv")
    assert np.array_equal(run("predict", model_file, file).table.prediction, hedgerow.load(model_file).predict(new))


def test_a_classifier_adds_probabilities(tmp_path):
    table = houses().drop(columns="sold")
    _, model = train(file := saved(table, tmp_path / "t.csv"), target="city")
    output = run("predict", tmp_path / "model.hedgerow", file).table
    assert list(output) == ["prediction", *(f"probability_{city}" for city in sorted(set(table.city)))]
    assert np.array_equal(output.prediction, model.predict(table))
    assert np.array_equal(output.iloc[:, 1:], model.predict_proba(table))


def test_several_labels_get_a_column_each(tmp_path):
    table = houses()
    model = hedgerow.GradientBoostingClassifier(n_estimators=12)
    model.fit(table, np.column_stack([table.tax > 0, table.rooms > 2]).astype(int)).save(tmp_path / "m")
    output = run("predict", tmp_path / "m", saved(table, tmp_path / "new.csv")).table
    assert np.array_equal(output[["prediction_1", "prediction_2"]], model.predict(table))
    assert np.array_equal(output[["probability_1", "probability_2"]], model.predict_proba(table))


@pytest.mark.parametrize("target", ["price", "city"])
def test_explanations_add_up_to_the_score(tmp_path, target):
    _, model = train(file := saved(houses(), tmp_path / "t.csv"), target=target)
    output = run("predict", tmp_path / "model.hedgerow", file, "--explain").table
    score = model.predict(houses()) if target == "price" else model.decision_function(houses()).max(axis=1)
    assert output.filter(regex="^base$|^contribution_").sum(axis=1).to_numpy() == pytest.approx(score)
    assert list(output.filter(like="contribution_")) == [f"contribution_{name}" for name in model.feature_names_in_]


def test_rows_keep_their_order_and_ids_across_blocks(tmp_path, model_file, small_blocks):
    new = houses(400, seed=2).assign(id=[f"{row:05}" for row in range(400)], remark="")
    new.loc[100::30, "remark"] = 'a "fine"\nview, too'
    file = saved(new, tmp_path / "new.csv", na_rep="")
    assert run("predict", model_file, file, "--keep", "id,remark", "--out", tmp_path / "out.csv").status == 0
    output = pd.read_csv(tmp_path / "out.csv", converters={"id": str, "prediction": float}, keep_default_na=False)
    assert output[["id", "remark"]].equals(new[["id", "remark"]])
    assert np.array_equal(output.prediction, hedgerow.load(model_file).predict(new))


@pytest.mark.parametrize("cell", ["n/k", "12kg", "1,5"])
def test_a_bad_cell_deep_in_a_file_is_named_and_the_old_output_stays(tmp_path, model_file, small_blocks, cell):
    new = houses(400).astype({"tax": object})
    new.loc[350, "tax"] = cell
    (out := tmp_path / "out.csv").write_text("old")
    file = saved(new, tmp_path / "new.csv")
    assert f"line 352: 'tax' holds '{cell}'" in refusal("predict", model_file, file, "--out", out)
    assert out.read_text() == "old" and len(list(tmp_path.iterdir())) == 3
    assert len(run("predict", model_file, file, "--missing", cell).table) == 400


def test_a_short_line_and_an_unseen_level_are_reported(tmp_path, model_file, small_blocks):
    lines = houses(400).assign(city="Zürich").to_csv(index=False).splitlines()
    lines[200], lines[300] = lines[200].rsplit(",", 2)[0], lines[300].replace("Zürich", "Oslo")
    result = run("predict", model_file, stdin="\n".join(lines).encode())
    assert len(result.table) == 400
    assert "read as missing (line 201)" in result.err and "count as missing (line 301)" in result.err


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv.gz", pd.read_csv),
        ("out.tsv", pd.read_table),
        ("out.parquet", pd.read_parquet),
        ("out.jsonl", lambda path: pd.read_json(path, lines=True)),
    ],
)
def test_the_extension_chooses_the_format(tmp_path, model_file, small_blocks, name, read):
    run("predict", model_file, saved(houses(), tmp_path / "new.csv"), "--keep", "city", "--out", tmp_path / name)
    output = read(tmp_path / name)
    assert output.city.tolist() == houses().city.tolist()
    assert output.prediction.to_numpy() == pytest.approx(hedgerow.load(model_file).predict(houses()))


def test_text_that_looks_like_a_formula_stays_text(tmp_path, model_file):
    cells = ["=1+1", "@SUM(A1)", "+A1", "-2+3", "-2.5", "plain"]
    file = saved(houses().head(6).assign(**{"=id": cells}), tmp_path / "new.csv")
    output = run("predict", model_file, file, "--keep", "=id").table
    assert output["'=id"].tolist() == ["'=1+1", "'@SUM(A1)", "'+A1", "'-2+3", "-2.5", "plain"]


def test_an_output_never_replaces_an_input(tmp_path, model_file):
    file = saved(houses(), tmp_path / "new.csv")
    os.link(file, tmp_path / "same.csv")
    for out in (file, model_file, tmp_path / "same.csv"):
        assert "would replace" in refusal("predict", model_file, file, "--out", out)
    assert len(pd.read_csv(file).columns) == 6


def test_a_full_disk_leaves_the_old_output(tmp_path, model_file, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (out := tmp_path / "out.csv").write_text("old")
    file = saved(houses(), tmp_path / "new.csv")
    monkeypatch.setattr(os, "fsync", fail)
    assert "out.csv: No space left" in refusal("predict", model_file, file, "--out", out)
    assert out.read_text() == "old" and len(list(tmp_path.iterdir())) == 3


def test_mistakes_name_their_cause(tmp_path, model_file):
    file = saved(houses().rename(columns={"rooms": "room"}), tmp_path / "new.csv")
    assert "needs: 'rooms'; it has 'room'" in refusal("predict", model_file, file)
    assert "not a hedgerow model" in refusal("predict", file, file)
    bare = saved(houses().drop(columns="price"), tmp_path / "bare.csv", header=False)
    assert "--header 0" in refusal("predict", model_file, bare)
    assert len(run("predict", model_file, bare, "--header", "0").table) == 120


def test_an_exported_graph_agrees_with_predict(tmp_path):
    table, model_file = houses()[["area", "tax", "price"]], tmp_path / "model.hedgerow"
    train(file := saved(table, tmp_path / "t.csv"))
    assert "would replace" in refusal("export", model_file, model_file)
    assert run("export", model_file, tmp_path / "model.onnx").status == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (served,) = session.run(["prediction"], {name: table[name].to_numpy() for name in ("area", "tax")})
    assert served == pytest.approx(run("predict", model_file, file).table.prediction.to_numpy())
