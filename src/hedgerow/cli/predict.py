"""`hedgerow predict`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import click
import numpy as np
import polars as pl

import hedgerow
from hedgerow.cli.features import Features, expected_of
from hedgerow.cli.options import MODEL, TABLE, file_options, take
from hedgerow.cli.output import check_output, write_table
from hedgerow.cli.printing import note
from hedgerow.cli.reading.choices import Choices
from hedgerow.cli.reading.table_file import TableFile, open_table
from hedgerow.runtime.views import Array

MOST_CELLS = 2**21  # Of results at a time, which matters with many classes.


def _columns(prefix: str, names: Iterable[Any], values: Array) -> list[pl.Series]:
    return [pl.Series(f"{prefix}_{name}", column) for name, column in zip(names, values.T, strict=True)]


def _has_one_class_a_row(model: Any) -> bool:
    return model.model_.classes is not None and model.model_.link != "logits"


def _results(model: Any, X: pl.DataFrame, exposure: Array | None) -> list[pl.Series]:
    if _has_one_class_a_row(model):
        chances, labels = model.predict_proba(X), pl.Series("prediction", model.classes_.tolist())
        return [labels.gather(np.argmax(chances, axis=1)), *_columns("probability", labels.cast(pl.String), chances)]
    # The rate times the exposure is what an offset of its log gives, and is defined at 0 too.
    values = model.predict(X) if exposure is None else model.predict(X, offset=np.zeros(len(X))) * exposure
    if values.ndim == 1:
        return [pl.Series("prediction", values)]
    names = getattr(model, "quantile", None) or range(1, values.shape[1] + 1)
    chances = [] if model.model_.classes is None else _columns("probability", names, model.predict_proba(X))
    return [*_columns("prediction", names, values), *chances]


def _explanations(model: Any, X: pl.DataFrame) -> list[pl.Series]:
    """With more than two classes, the score that is explained is that of the predicted class."""
    values, base = hedgerow.shap_values(model, X)
    if values.ndim == 3:
        if not _has_one_class_a_row(model):
            raise ValueError("--explain needs a model with one prediction for each row")
        chosen = np.argmax(model.predict_proba(X), axis=1)
        values, base = values[np.arange(len(X)), :, chosen], base[chosen]
    return [pl.Series("base", np.full(len(X), base)), *_columns("contribution", X.columns, values)]


def _predictions(
    model: Any, table: TableFile, kept: list[str], explain: bool, exposure: str | None
) -> Iterator[pl.DataFrame]:
    features = Features(model, table, kept, exposure)
    # The columns now come in the model's order, and a frame of polars cannot have integers for names.
    model.model_ = replace(model.model_, schema=replace(model.model_.schema, named=False))
    most_rows = max(1, MOST_CELLS // (len(model.model_.base) * (model.n_features_in_ if explain else 1)))
    for block in table.blocks():
        for start in range(0, len(block) or 1, most_rows):
            rows = block.slice(start, most_rows)
            X, amounts = features.read(rows)
            results = _results(model, X, amounts) + (_explanations(model, X) if explain else [])
            if explain and amounts is not None:
                results.append(pl.Series("log_exposure", amounts).log())
            if taken := [column.name for column in results if column.name in kept]:
                raise ValueError(f"--keep: the output has its own column named {taken[0]!r}")
            yield pl.DataFrame([*map(rows.get_column, kept), *results])


@click.command()
@click.argument("model_file", metavar="MODEL", type=MODEL)
@click.argument("file", type=TABLE, default="-")
@click.option("--out", metavar="FILE", help="A .csv, .tsv, .jsonl or .parquet file; by default CSV on standard output.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy a column, such as an id. May be repeated.")
@click.option("--explain", is_flag=True, help="Add each column's contribution to the raw score (its SHAP value).")
@click.option("--exposure", metavar="COLUMN", help="The exposure, if its column is not named as it was in training.")
@file_options
def predict(
    model_file: str,
    file: str,
    out: str | None,
    keep: tuple[str, ...],
    explain: bool,
    exposure: str | None,
    **options: Any,
) -> None:
    """Apply a saved model to a table.

    FILE is in any format that train reads, or by default standard input. Rows keep their order.
    A classifier adds each class's probability.
    """
    out = None if out == "-" else out
    if out:
        check_output(out, "--out", [model_file, file])
    model = hedgerow.load(model_file)
    with open_table(file, take(Choices, options), expected_of(model)) as table:
        write_table(_predictions(model, table, table.find_all(keep, "--keep"), explain, exposure), out)
    for sentence in table.remarks.sentences():
        note(sentence)
