"""Read a table as XGBoost does: float32 values, declared categories, and absent entries as missing."""

from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from scipy.sparse import csr_array, issparse

from hedgerow.formats.xgboost_learner import Features
from hedgerow.runtime.views import Array
from hedgerow.table.columns import RawColumn, RawTable, plain_level, read_table
from hedgerow.table.schema import MAX_LEVELS
from hedgerow.table.table import Table


def read_data(data: Any, missing: float, enable_categorical: bool, copy: bool) -> tuple[RawTable, list[str] | None]:
    """The table, and XGBoost's type for each column of a frame."""
    if isinstance(series := nw.from_native(data, allow_series=True, pass_through=True), nw.Series):
        data = series.to_frame().to_native()
    raw = read_table(data[:, None] if isinstance(data, np.ndarray) and data.ndim == 1 else data, by_column=True)
    if issparse(raw.columns):
        raw.columns.data[:] = _as_float32(raw.columns.data, missing, "the data", copy)
        return raw, None
    if raw.is_matrix:
        return replace(raw, columns=_as_float32(raw.columns, missing, "the data", copy)), None
    dtypes = nw.from_native(data).schema.dtypes() if raw.named else [nw.Float32()] * raw.n_columns
    columns, types = [], []
    for index, (column, dtype) in enumerate(zip(raw.columns, dtypes, strict=True)):
        if dtype in (nw.Categorical, nw.Enum):
            if not enable_categorical:
                raise ValueError(f"column {column.name!r} is a category, which needs enable_categorical=True")
            columns.append(_with_lasting_levels(column, data, index))
            types.append("c")
        elif column.kind == "number":
            columns.append(replace(column, values=_as_float32(column.values, missing, f"column {column.name!r}", copy)))
            types.append("i" if dtype == nw.Boolean else "int" if dtype.is_integer() else "float")
        else:
            raise ValueError(f"column {column.name!r} holds text or times; convert it to numbers or to a category")
    return replace(raw, columns=columns), types if raw.named else None


def _with_lasting_levels(column: RawColumn, frame: Any, index: int) -> RawColumn:
    """pandas declares the order and the type of its levels. Those of other frames are sorted."""
    if is_pandas_dataframe(frame) and frame.dtypes.iloc[index] == "category":
        declared = np.asarray(frame.dtypes.iloc[index].categories)
        return replace(
            column,
            values=column.values.copy(),
            levels=tuple(declared) if declared.dtype.kind in "iu" else column.levels,
        )
    levels, places = np.unique(np.array(column.levels, object), return_inverse=True)
    return replace(column, values=np.append(places, -1)[column.values], levels=tuple(levels))


def _as_float32(values: Array, missing: float, what: str, copy: bool) -> Array:
    with np.errstate(over="ignore"):
        values = values.astype(np.float32, copy=copy)
    if not np.isnan(missing):
        values = np.where(values == np.float32(missing), np.float32(np.nan), values)
    if np.isinf(values).any():
        raise ValueError(f"{what} holds inf, or a value too large for float32; replace it, or set missing=np.inf")
    return values


def describe_features(raw: RawTable, names: list[str] | None, types: list[str] | None) -> Features:
    counts, labels = np.full(raw.n_columns, -1), {}
    for index, kind in enumerate(types or ()):
        if kind == "c" and (column := raw.column(index)).kind == "category":
            labels[index], counts[index] = column.levels, len(column.levels) + 1
        elif kind == "c":
            counts[index] = min(np.nanmax(column.values, initial=0), MAX_LEVELS) + 2
            if np.nanmin(column.values, initial=0) < 0:
                raise ValueError(f"column {column.name!r} is a category, so its codes cannot be negative")
        if counts[index] > MAX_LEVELS:
            raise ValueError(f"column {raw.column(index).name!r} has more than {MAX_LEVELS - 1:,} categories")
    return Features(names, types, counts, labels)


def encode(raw: RawTable, features: Features) -> Table:
    """The table that a model with these features reads."""
    if issparse(raw.columns) and raw.n_columns < len(features.level_counts):
        # A LIBSVM file does not say how many columns follow its last entry.
        columns = csr_array(raw.columns, copy=True)
        columns.resize(len(features.level_counts), raw.n_rows)
        raw = replace(raw, columns=columns)
    if raw.n_columns != len(features.level_counts):
        raise ValueError(
            f"X has {raw.n_columns} features, but the model is expecting {len(features.level_counts)} features as input"
        )
    if raw.is_matrix and (features.level_counts < 0).all():
        return Table(raw.columns, raw.n_rows, absent=np.nan)
    return Table([_encode_column(raw.column(index), index, features) for index in range(raw.n_columns)], raw.n_rows)


def _encode_column(column: RawColumn, index: int, features: Features) -> Array:
    unseen, values = int(features.level_counts[index]) - 1, column.values
    if column.kind == "category":
        if unseen < 0:
            raise ValueError(f"column {column.name!r} held numbers in training, but is now a category")
        codes = {str(label): code for code, label in enumerate(features.labels.get(index, column.levels))}
        values = np.array([*(codes.get(str(level), -1) for level in column.levels), np.nan], np.float32)[values]
        if len(strangers := column.values[values < 0]):
            stranger = plain_level(column.levels[strangers[0]])
            raise ValueError(f"column {column.name!r} holds {stranger!r}, which training never saw")
    return values if unseen < 0 else np.where((values < 0) | (values > unseen), np.float32(unseen), np.floor(values))
