"""What `train`, `compare` and `demo` fit, print and refuse."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from cli_helpers import QUICK, fitted_in_python, houses, refusal, run, saved, train

import hedgerow


@pytest.fixture
def file(tmp_path):
    return saved(houses(), tmp_path / "houses.csv")


def number(text):
    return float(text.replace(",", "").rstrip("%"))


@pytest.mark.parametrize(
    ("method", "kind"),
    [
        ("boosting", hedgerow.GradientBoostingRegressor),
        ("adaboost", hedgerow.AdaBoostRegressor),
        ("forest", hedgerow.RandomForestRegressor),
    ],
)
def test_the_saved_model_is_the_one_that_python_fits_to_all_rows(file, method, kind):
    _, model = train(file, "--method", method)
    assert type(model) is kind
    assert np.array_equal(model.predict(houses()), fitted_in_python(houses(), kind=kind).predict(houses()))


def test_parameters_reach_the_estimator(file):
    _, model = train(file, "--max-depth", "none", "--learning-rate", "0.3", "--loss", "huber", "--max-features", "2")
    assert (model.max_depth, model.learning_rate, model.loss, model.max_features) == (None, 0.3, "huber", 2)


def test_the_scores_are_those_of_rows_that_were_held_out(tmp_path):
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.normal(size=(300, 4)), columns=["a", "b", "c", "price"])
    copies = pd.concat([noise] * 4).sample(frac=1, random_state=0)
    result, _ = train(saved(copies, tmp_path / "noise.csv"), "--method", "forest")
    assert number(result.line("forest").split()[-1]) < 0.05
    assert number(result.line("a constant").split()[2]) == pytest.approx(noise.price.abs().mean(), rel=0.03)


def test_rows_of_a_group_are_held_out_together(tmp_path):
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), 8)
    marker, level = random.normal(size=(2, 60))[:, patient] + random.normal(0, 0.001, (2, 480))
    file = saved(pd.DataFrame({"patient": patient, "marker": marker, "price": level}), tmp_path / "visits.csv")
    mixed, _ = train(file, "--method", "forest", "--drop", "patient")
    grouped, model = train(file, "--method", "forest", "--group", "patient")
    assert number(mixed.line("forest").split()[-1]) > 0.8 > 0.1 > number(grouped.line("forest").split()[-1])
    assert list(model.feature_names_in_) == ["marker"]


def test_a_table_with_dates_is_also_scored_on_its_latest_period(tmp_path):
    days = pd.date_range("2020-01-01", periods=400)
    rising = pd.DataFrame({"day": days, "price": np.arange(400.0)}).sample(frac=1, random_state=0)
    result, _ = train(saved(rising, tmp_path / "rising.csv"), "--method", "forest")
    shuffled, latest = (number(error) for error in re.findall(r"forest +([\d.]+)", result.out))
    assert f"40 rows with day from {days[360]:%Y-%m-%d}" in result.out
    assert shuffled < 3 and latest == pytest.approx(21, abs=2)  # Trees stay at the last value, 1 to 40 too low.


def test_weights_are_used_and_are_no_column(tmp_path):
    table, weight = houses(), np.arange(120) % 3
    result, model = train(saved(table.assign(w=weight), tmp_path / "weighted.csv"), "--weight", "w")
    expected = hedgerow.GradientBoostingRegressor(n_estimators=12).fit(table.drop(columns="price"), table.price, weight)
    assert np.array_equal(model.predict(table), expected.predict(table))
    assert "weight is 0" in result.err


def test_a_row_that_dominates_the_variance_is_named(tmp_path):
    table = houses()
    table.loc[30, "price"] = 1e8
    result, _ = train(saved(table, tmp_path / "palace.csv"))
    assert result.line("Line 32").startswith("Line 32 (target 100,000,000) holds 99%")


@pytest.mark.parametrize(
    ("values", "options", "classes"),
    [
        (["yes", "no"], [], ["no", "yes"]),
        ([-1, 1], [], [-1, 1]),
        ([1, 2, 3], [], [1, 2, 3]),
        (["TRUE", "false", "True"], [], ["false", "true"]),
        (["NA", "EU", "?"], [], ["EU", "NA"]),
        ([10, 20, 50], [], None),
        ([0, 0, 0, 0, 0, 0, 1, 1, 1, 2], [], None),
        ([1, 2, 3], ["--task", "regression"], None),
        ([0.5, 1.5, 4], ["--task", "classification"], ["0.5", "1.5", "4"]),
    ],
)
def test_the_task_follows_the_target_and_is_announced(tmp_path, values, options, classes):
    table = houses().assign(price=np.resize(list(map(str, values)), 120))
    result, model = train(saved(table, tmp_path / "t.csv"), *options)
    assert (model.classes_.tolist() if hasattr(model, "classes_") else None) == classes
    assert result.line("Task").startswith(f"Task: {'classification' if classes else 'regression'}")


def test_rows_without_a_target_are_left_out_and_counted(tmp_path):
    table = houses().astype({"price": object})
    table.loc[[3, 9], "price"] = [None, "N/A"]
    result, model = train(saved(table, tmp_path / "gaps.csv"))
    assert "left out 2 rows without a target (lines 5, 11)" in result.err
    assert np.array_equal(model.predict(houses()), fitted_in_python(houses().drop([3, 9])).predict(houses()))


def test_a_numeric_target_never_becomes_classes_for_a_few_words(tmp_path):
    table = houses().astype({"price": object})
    table.loc[[3, 9], "price"] = "ask"
    file = saved(table, tmp_path / "ask.csv")
    assert re.search("line 5.*--missing 'ask'", refusal("train", file, "--target", "price", "--out", tmp_path / "m"))
    assert "left out 2 rows" in train(file, "--missing", "ask")[0].err


def test_ids_and_free_text_are_left_out_unless_asked_for(tmp_path):
    table = houses().assign(HouseId=np.arange(120)[::-1] * 7, remark=[f"nice house {i}" for i in range(120)])
    file = tmp_path / "ids.csv"
    table.to_csv(file)
    result, model = train(file)
    assert list(model.feature_names_in_) == ["sold", "city", "area", "rooms", "tax"]
    assert result.line("HouseId") == "HouseId - left out: row ids"
    assert {"HouseId", "remark"} < set(train(file, "--number", "houseid", "--text", "remark")[1].feature_names_in_)


@pytest.mark.parametrize(
    ("leak", "advice"),
    [
        (lambda t: {"log price": np.log(t.price + 1e6)}, "--drop 'log price'"),
        (lambda t: {"gross": t.price + t.tax}, "--drop gross"),
        (
            lambda t: {"land": t.tax * 300 + t.rooms, "house": t.price - t.tax * 300 - t.rooms},
            "--drop land --drop house",
        ),
        (
            lambda t: {"price": np.where(t.price > 3e5, "dear", "cheap"), "band": (t.price // 1e5).astype(str) + "k+"},
            "--drop band",
        ),
    ],
)
def test_leaks_are_pointed_out_and_kept(tmp_path, leak, advice):
    table = houses().assign(tax=houses().tax * 50)
    result, model = train(saved(table.assign(**leak(table)), tmp_path / "leak.csv"))
    assert result.line("Warning").endswith(f"add {advice}")
    assert set(leak(table)) - {"price"} < set(model.feature_names_in_)


def test_a_merely_useful_column_is_no_leak(file):
    assert "Warning" not in train(file, target=" PRICE ")[0].out


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--target", "prise"], "did you mean 'price'?"),
        (["--target", "sold"], "dates"),
        (["--target", "city", "--task", "regression"], "'city' holds no numbers"),
        (["--target", "price", "--drop", "price"], "both --target and --drop"),
        (["--target", "price", "--drop", "sold,city,area,rooms,tax"], "no column to learn from"),
        (["--target", "price", "--weight", "area"], "line 7: 'area' is empty"),
        (["--target", "price", "--max-depth", "deep"], "--max-depth must be"),
        (["--target", "price", "--max-dept", "3"], "--max-depth"),
        (["--target", "price", "--method", "forest", "--learning-rate", "1"], "--learning-rate does not apply"),
        (["--target", "price", "--sheet", "2"], "--sheet does not apply"),
        (["--target", "price", "--out", "nowhere/model"], "nowhere does not exist"),
        (["--target", "price", "--out", "houses.csv"], "would replace"),
        (["--target", "rooms", "--exposure", "price", "--loss", "huber"], "log link"),
        (["--target", "price", "--report", "page", "--out", "page"], "--report: page would replace"),
        ([], "--target"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(file, monkeypatch, options, words):
    monkeypatch.chdir(file.parent)
    before = file.read_bytes()
    assert words in refusal("train", file, *options)
    assert list(file.parent.iterdir()) == [file] and file.read_bytes() == before


def test_a_target_of_names_is_refused(tmp_path):
    file = saved(pd.DataFrame({"x": range(50_000), "name": [f"n{i}" for i in range(50_000)]}), tmp_path / "names.csv")
    assert "50,000 distinct labels" in refusal("train", file, "--target", "name", "--out", tmp_path / "m")


def test_the_default_name_never_replaces_an_earlier_model(file, monkeypatch):
    monkeypatch.chdir(file.parent)
    for _ in range(2):
        run("train", file, "--target", "price", *QUICK)
    assert {path.name for path in file.parent.glob("*.hedgerow")} == {"houses.hedgerow", "houses-2.hedgerow"}


@pytest.mark.parametrize("target", ["price", "city"])
def test_the_report_judges_a_model_on_rows_that_it_never_saw(file, monkeypatch, target):
    calls, report = [], hedgerow.report
    monkeypatch.setitem(vars(hedgerow), "report", lambda *given, **more: calls.append(given) or report(*given, **more))
    train(file, "--report", file.with_name("report.html"), target=target)
    ((model, X, y),) = calls
    held = houses().tax.isin(X["tax"])
    assert y.to_list() == houses()[target][held].tolist() and 20 < held.sum() < 28
    assert np.array_equal(model.predict(X), fitted_in_python(houses()[~held], target, type(model)).predict(X))
    assert target in file.with_name("report.html").read_text("utf-8")


def test_an_exposure_is_an_offset_that_predict_needs_too(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.integers(18, 80, 300), "years": random.uniform(0.1, 9, 300)})
    table["claims"] = random.poisson(table.years * np.where(table.age < 30, 1.0, 0.2))
    file, model_file = saved(table, tmp_path / "policies.csv"), tmp_path / "model.hedgerow"
    train(file, "--exposure", "years", "--report", tmp_path / "report.html", target="claims")
    model = hedgerow.GradientBoostingRegressor(n_estimators=12, loss="poisson")
    model.fit(table[["age"]], table.claims, offset=np.log(table.years)).save(tmp_path / "python.hedgerow")
    expected = pytest.approx(model.predict(table, offset=np.log(table.years)))
    output = run("predict", model_file, file, "--explain").table
    assert output.prediction.to_numpy() == expected and np.exp(output.iloc[:, 1:].sum(axis=1).to_numpy()) == expected
    assert (
        run("predict", tmp_path / "python.hedgerow", file, "--exposure", "years").table.prediction.to_numpy()
        == expected
    )
    assert "--exposure" in refusal("predict", tmp_path / "python.hedgerow", file)
    assert "'years'" in refusal("predict", model_file, stdin=b"age,claims\n30,1\n")
    assert "line 3: 'years' is empty" in refusal("predict", model_file, stdin=b"age,years\n30,1\n40,\n")


def test_the_automatic_recipe_is_printed_and_reads_free_text(tmp_path):
    def listings(seed):
        random = np.random.default_rng(seed)
        pool = random.random(300) < 0.4
        text = [f"house {seed}x{row} with a {'pool' if has else 'shed'}" for row, has in enumerate(pool)]
        return pd.DataFrame({"area": random.random(300), "text": text, "price": 100 * pool + random.normal(size=300)})

    model = tmp_path / "model"
    result = run("train", saved(listings(0), tmp_path / "t.csv"), "--target", "price", "--out", model)
    assert f"Recipe: {hedgerow.load(model).recipe_}" in result.out
    new = run("predict", model, saved(listings(1), tmp_path / "new.csv"))
    assert (new.table.prediction - listings(1).price).abs().mean() < 5 and not new.err


def test_compare_scores_each_method_as_train_does(file):
    compared = run("compare", file, "--target", "price", *QUICK)
    for method in ("boosting", "adaboost", "forest"):
        alone, _ = train(file, "--method", method)
        assert re.fullmatch(re.escape(alone.line(method)) + r" [\d.]+ s \d+ kB", compared.line(method))
        assert compared.line("a constant") == alone.line("a constant")


def test_the_demo_beats_a_constant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    result = run("demo", "--open")
    assert result.status == 0, result.err
    assert number(result.line("boosting").split()[1]) > 90 > 65 > number(result.line("a constant").split()[2])
    assert result.line("malignant").startswith("malignant,malignant,")
    assert opened == [page.resolve().as_uri() for page in tmp_path.iterdir()] and opened[0].endswith("tour.html")


def test_help_needs_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "hedgerow", "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "predict" in done.stdout
    assert not re.search(r"\| +(numba|sklearn|polars)$", done.stderr, re.MULTILINE)
