"""Score a single row, with no table and no thread in the way."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hedgerow.model.model import Model
from hedgerow.runtime.views import Array
from hedgerow.table.columns import is_missing, plain_level, read_array
from hedgerow.table.schema import Column
from hedgerow.table.words import words_in


def _encode_one(column: Column, value: Any) -> float:
    """The slow way, which knows every type and words every error."""
    return float(column.encode(read_array(column.name, np.fromiter([value], object)))[0])


def _encode(model: Model, row: Mapping[Any, Any]) -> Array:
    schema = model.schema
    try:
        given = [row[name] for name in schema.names]
    except KeyError as error:
        raise ValueError(f"the row lacks the column {error.args[0]!r}, which the model was fitted on") from None
    except (TypeError, IndexError):
        raise TypeError(f"predict_row takes a dict from column names to values, not {type(row).__name__}") from None
    values = given.copy()
    for index in schema.not_numbers:
        column, value = schema.columns[index], given[index]
        code = column.codes.get(value) if type(value) in (str, int) else None
        values[index] = _encode_one(column, value) if code is None else code
    for source, word in schema.words:
        values.append(np.nan if is_missing(given[source]) else word in words_in(plain_level(given[source])))
    try:
        return np.fromiter(values, np.float64, len(values))
    except (TypeError, ValueError):
        return np.array([*map(_encode_one, schema.columns, given), *values[len(given) :]], np.float64)


def raw_of_row(model: Model, row: Mapping[Any, Any], offset: Array | None) -> Array:
    """(1, outputs), exactly as `Model.raw` gives for a table of this row."""
    values = _encode(model, row)
    if model.derived:
        inputs = list(values[:, None])
        values = np.concatenate([values, *(column for each in model.derived for column in each.compute(inputs))])
    return model.raw_of_features(values, offset)
