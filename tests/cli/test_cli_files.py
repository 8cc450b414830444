"""However a table is saved, it gives the model and the predictions of the clean table in Python."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
from cli_helpers import fitted_in_python, houses, refusal, run, saved, train

from hedgerow.cli.reading import text
from hedgerow.cli.reading.choices import Choices, Expected
from hedgerow.cli.reading.inference import Inference
from hedgerow.cli.reading.table_file import open_table

CLEAN = houses()
CSV = CLEAN.to_csv(index=False)
LINES = CSV.splitlines(keepends=True)


def written(**columns):
    """The clean table with some columns' values written another way."""
    changed = {name: CLEAN[name].map(write, na_action="ignore") for name, write in columns.items()}
    return CLEAN.assign(**changed)


def csv_of(table, **options):
    return table.to_csv(index=False, **options).encode()


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


def workbook(path):
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        pd.DataFrame({"about": ["Houses sold"], "by": ["us"]}).to_excel(book, sheet_name="Notes", index=False)
        CLEAN.to_excel(book, sheet_name="Sales", index=False, startrow=3, startcol=1)
        book.sheets["Sales"].write(0, 1, "Sales by town")


RECORDS = written(sold=lambda day: f"{day:%Y-%m-%d}").to_dict("records")
FORMS = {
    "semicolons and decimal commas": csv_of(CLEAN, sep=";", decimal=","),
    "quoted decimal commas": csv_of(CLEAN, decimal=","),
    "tabs, gzipped": gzip.compress(csv_of(CLEAN, sep="\t")),
    "Windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old Mac line ends": CSV.replace("\n", "\r").encode(),
    "UTF-16": CSV.encode("utf-16"),
    "BOM and a line for Excel": b"\xef\xbb\xbfsep=|\n" + csv_of(CLEAN, sep="|"),
    "title rows": f"Sales, by town\n\nExported,2024-05-01\n{CSV}".encode(),
    "two rows of names and one of units": "".join(["When,,Size,,,\n", LINES[0], ",,m2,-,$,$\n", *LINES[1:]]).encode(),
    "dashes for units": "".join([LINES[0], ",,-,-,-,\n", *LINES[1:]]).encode(),
    "a second section": "".join([*LINES[:60], ",,,,,\n  \nSouth,,,,,\n", LINES[0], *LINES[60:]]).encode(),
    "two files joined": "".join([*LINES[:60], "\ufeff", LINES[0], *LINES[60:]]).encode(),
    "totals and a source": f"{CSV}Total,,1,2,3,4\n\nSource: the land registry,,,,,\n".encode(),
    "padding": csv_of(written(city=" {} ".format, area=" {}".format).rename(columns=" {} ".format)),
    "a separator after each line": CSV.replace("\n", ",\n").encode(),
    "signs for missing": csv_of(CLEAN, na_rep="?").replace(b"?", b"N/A", 1).replace(b"?", b"#DIV/0!", 1),
    "units": csv_of(written(price="${:,.2f}".format, area="{} m²".format, rooms="{}rm".format)),
    "thousands points": csv_of(written(price=european, tax=european, area=european), sep=";"),
    "accounts": csv_of(written(tax=lambda tax: f"({-tax:,})" if tax < 0 else f"{tax:,}")),
    "day first": csv_of(CLEAN, date_format="%d/%m/%Y"),
    "month first": csv_of(CLEAN, date_format="%m/%d/%y %I:%M %p"),
    "month names": csv_of(CLEAN, date_format="%d %b %Y"),
    "separate accents": CSV.replace("ü", "u\u0308").replace("o P", "o\xa0P").encode(),
    "JSON Lines with NaN": "\n".join(map(json.dumps, RECORDS)).encode(),
    "a JSON array": json.dumps(RECORDS, indent=1).encode(),
    "Parquet": CLEAN.to_parquet(),
    "Excel": workbook,
}


@pytest.fixture(scope="module")
def expected():
    return fitted_in_python(CLEAN).predict(CLEAN)


@pytest.fixture(scope="module")
def clean_model(tmp_path_factory):
    file = saved(CLEAN, tmp_path_factory.mktemp("clean") / "houses.csv")
    train(file)
    return file.with_name("model.hedgerow")


@pytest.mark.parametrize("form", FORMS)
def test_each_form_trains_and_predicts_as_the_clean_table_does(tmp_path, clean_model, expected, form):
    file = tmp_path / ("houses.xlsx" if form == "Excel" else "houses")
    FORMS[form](file) if callable(FORMS[form]) else file.write_bytes(FORMS[form])
    _, model = train(file)
    assert np.array_equal(model.predict(CLEAN), expected)
    own = tmp_path / "model.hedgerow"
    assert np.array_equal(run("predict", own, stdin=file.read_bytes()).table.prediction, expected)
    assert np.array_equal(run("predict", own, stdin=CSV.encode()).table.prediction, expected)
    if form != "units":  # A unit that training never saw could be the wrong one.
        assert np.array_equal(run("predict", clean_model, file).table.prediction, expected)


@pytest.mark.parametrize("form", [form for form in FORMS if isinstance(FORMS[form], bytes)])
def test_each_form_reads_the_same_in_many_blocks(tmp_path, monkeypatch, expected, form):
    (file := tmp_path / "houses").write_bytes(FORMS[form])
    train(file)
    monkeypatch.setattr(text, "FIRST_BYTES", 1500)
    monkeypatch.setattr(text, "BLOCK_BYTES", 600)
    assert np.array_equal(run("predict", tmp_path / "model.hedgerow", file).table.prediction, expected)


def test_a_table_without_a_header_is_read_by_position(tmp_path, expected):
    result, _ = train(saved(CLEAN, tmp_path / "bare.csv", header=False), target="last")
    assert result.line("Read") == "Read 120 rows and 6 columns, without a header."
    for new in (CLEAN, CLEAN.drop(columns="price")):
        predicted = run("predict", tmp_path / "model.hedgerow", stdin=csv_of(new, header=False)).table.prediction
        assert np.array_equal(predicted, expected)


def test_semicolons_win_over_a_decimal_comma_in_every_cell(tmp_path):
    table = pd.DataFrame({"x": np.arange(50) + 0.5, "price": np.arange(50) % 7 + 0.25})
    _, model = train(saved(table, tmp_path / "t.csv", sep=";", decimal=","))
    assert np.array_equal(model.predict(table), fitted_in_python(table).predict(table))


def test_a_workbook_keeps_all_digits(tmp_path):
    table = pd.DataFrame({"x": np.arange(50) % 9 * 1.234567e-12, "price": np.arange(50) % 9 * 1.5})
    table.to_excel(tmp_path / "small.xlsx", index=False)
    assert np.array_equal(train(tmp_path / "small.xlsx")[1].predict(table), fitted_in_python(table).predict(table))


def test_an_accent_deep_in_a_file_decides_its_encoding(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "FIRST_BYTES", 1000)
    table = CLEAN.assign(city=["Leeds"] * 90 + ["Málaga", "São Paulo", "Zürich"] * 10)
    _, model = train(saved(table, tmp_path / "late.csv", encoding="cp1252"))
    assert model.model_.schema.columns[1].levels == ("Leeds", "Málaga", "São Paulo", "Zürich")


def test_a_short_file_is_read_in_the_encoding_of_the_training_file(tmp_path):
    table = CLEAN.assign(city=CLEAN.city.map({"Zürich": "Łódź"}).fillna("Kraków"))
    _, model = train(saved(table, tmp_path / "t.csv", encoding="cp852"), "--encoding", "cp852")
    new = table[table.city == "Łódź"].head(1)
    result = run("predict", tmp_path / "model.hedgerow", saved(new, tmp_path / "new.csv", encoding="cp852"))
    assert np.array_equal(result.table.prediction, model.predict(new))


def test_one_slip_in_a_column_of_numbers_is_named_and_missing(tmp_path):
    table = CLEAN.astype({"tax": object})
    table.loc[7, "tax"] = "14.6 9"
    result, model = train(saved(table, tmp_path / "slip.csv"))
    assert "'tax': read '14.6 9' as missing, for it is not a number (line 9)" in result.err
    without = CLEAN.assign(tax=CLEAN.tax.drop(7))
    assert np.array_equal(model.predict(CLEAN), fitted_in_python(without).predict(CLEAN))


@pytest.mark.parametrize("odd", [["512MB", "512MB"], ["shared"] * 70])
def test_odd_values_that_repeat_keep_a_column_text_and_say_so(tmp_path, odd):
    memory = odd + [f"{size}GB" for size in range(120 - len(odd))]
    file = saved(CLEAN.assign(memory=memory), tmp_path / "memory.csv")
    result, model = train(file)
    assert odd[0] in model.model_.schema.columns[-1].levels and f"--missing '{odd[0]}'" in result.err
    assert train(file, "--missing", odd[0])[1].model_.schema.columns[-1].kind == "number"


def test_day_and_month_are_never_guessed(tmp_path, clean_model):
    table = CLEAN.assign(sold=CLEAN.sold.map(lambda day: day.replace(day=day.day % 12 + 1)))
    file = saved(table, tmp_path / "unclear.csv", date_format="%d/%m/%Y")
    assert "--date-order" in refusal("train", file, "--target", "price", "--out", tmp_path / "m")
    assert "--date-order" in refusal("predict", clean_model, file)
    train(file, "--date-order", "dmy")
    remembered = run("predict", tmp_path / "model.hedgerow", file).table.prediction
    assert np.array_equal(remembered, fitted_in_python(table).predict(table))


def test_times_in_several_zones_are_instants(tmp_path):
    table = CLEAN.assign(sold=CLEAN.sold.dt.tz_localize("UTC"))
    zones = np.resize(["Asia/Tokyo", "America/Lima"], 120)
    local = table.assign(sold=[time.tz_convert(zone).isoformat() for time, zone in zip(table.sold, zones, strict=True)])
    assert np.array_equal(
        train(saved(local, tmp_path / "t.csv"))[1].predict(table), fitted_in_python(table).predict(table)
    )


def test_an_unclear_comma_is_announced_and_can_be_settled(tmp_path):
    table = pd.DataFrame({"x": np.arange(50) % 9, "price": [f"1,{200 + 3 * row}" for row in range(50)]})
    file = saved(table, tmp_path / "unclear.csv")
    result, model = train(file)
    assert "read 1,200 as 1200; if not, add --decimal ," in result.err and model.predict(table).min() > 1200
    assert train(file, "--decimal", ",")[1].predict(table).max() < 1.4


def test_points_between_thousands_are_told_from_decimals(tmp_path):
    amounts = pd.DataFrame({"*": np.arange(50) % 9, "price": np.arange(50) * 10 + 800})
    result, _ = train(saved(amounts.assign(price=amounts.price.map(european).str[:-3] + " €"), tmp_path / "t.csv"))
    assert "from 800 to 1,290" in result.line("Task") and "read 1.000 as 1000" in result.err


def test_a_total_in_any_language_is_no_row(tmp_path, expected):
    (file := tmp_path / "t.csv").write_text(f"{CSV},Yhteensä,,,,{CLEAN.price.sum():.2f}\n", "utf-8")
    assert np.array_equal(train(file)[1].predict(CLEAN), expected)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "it is empty"),
        (LINES[0].encode(), "no rows"),
        (b"a,a,price\n1,2,3\n", "more than one column is named 'a'"),
        (f"{CSV}2024-01-01,Rome, Italy,80,3,1,5\n".encode(), "line 122 has 7 cells"),
        (f'{CSV}2024-01-01,"Rome,80,3,1,5\n{LINES[1]}'.encode(), "line 122 has a stray quote"),
        (b'{"price": 1}\n{"price": 2,}\n', "line 2 is not JSON"),
        (gzip.compress(CSV.encode())[:-40], "cannot read"),
        (CLEAN.to_parquet()[:-40], "as Parquet"),
        (b"PK\x03\x04 and nothing else", "not a workbook"),
        (bytes(range(256)) * 9, "cannot read"),
        (b"1,2\n3,4\n5,6\n", "no header was found"),
    ],
    ids=range(11),
)
def test_a_broken_file_gets_one_line_that_names_it(tmp_path, content, words):
    (file := tmp_path / "broken.csv").write_bytes(content)
    message = refusal("train", file, "--target", "price", "--out", tmp_path / "m")
    assert words in message and "broken.csv" in message


@pytest.mark.parametrize("others", [[], ["1,5", "2,25", "3"]])
def test_bare_numbers_are_read_together_as_they_are_one_by_one(tmp_path, others):
    columns = {
        "points": ["1.5", "-2", "3e4"],
        "whole": ["1", "", "-30"],
        "unclear": ["1.200", "950", "2.300"],
        "padded": ["007", "12", "5"],
        "empty": ["", "", ""],
        "others": others or ["a", "b", "c"],
    }
    with open_table(str(saved(pd.DataFrame(columns), tmp_path / "t.csv", sep=";")), Choices(), Expected()) as file:
        inference = Inference(file, file.whole())
    together = inference.bare_numbers()
    assert list(together) == ["points", "whole"]
    for name, column in together.items():
        alone = inference.column(name)
        assert column.reading == alone.reading and column.values.equals(alone.values, check_dtypes=True)
