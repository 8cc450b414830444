"""Read a NumPy, pandas, polars or Arrow table as columns of numbers, times or levels."""

import datetime as dt
import numbers
from collections import Counter
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from scipy.sparse import csc_array, issparse

from hedgerow.runtime.views import Array

Name = str | int
Level = str | int | float
Kind = Literal["number", "category", "time", "zoned time", "duration"]

TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
QUICK_ROWS, QUICK_VALUES = 10_000, 2**24
NAT = np.iinfo(np.int64).min


@dataclass(frozen=True)
class RawColumn:
    """`values` are floats with NaN for missing (times in seconds), or codes into `levels` with -1 for missing."""

    name: Name
    kind: Kind
    values: Array
    levels: tuple[Level, ...] = ()


@dataclass(frozen=True)
class RawTable:
    """`columns` is a list of `RawColumn` or, for a dense or sparse matrix of numbers, its transpose."""

    columns: Any
    n_rows: int
    named: bool
    matrix_names: tuple[Name, ...] = ()  # Of a matrix that came as a frame.

    @property
    def is_matrix(self) -> bool:
        return not isinstance(self.columns, list)

    @property
    def n_columns(self) -> int:
        return int(self.columns.shape[0] if self.is_matrix else len(self.columns))

    def name(self, index: int) -> Name:
        return (
            (self.matrix_names[index] if self.matrix_names else index) if self.is_matrix else self.columns[index].name
        )

    def column(self, index: int) -> RawColumn:
        if issparse(self.columns):
            raise ValueError(
                "a sparse matrix can only hold numbers, so it suits no model with category or time columns"
            )
        return RawColumn(self.name(index), "number", self.columns[index]) if self.is_matrix else self.columns[index]

    def take(self, rows: Array) -> "RawTable":
        if self.is_matrix:
            return replace(self, columns=self.columns.T[rows].T, n_rows=len(rows))
        return RawTable([replace(column, values=column.values[rows]) for column in self.columns], len(rows), self.named)


def is_dask(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__") and type(value).__module__.startswith("dask")


def read_table(X: Any, wanted: list[Name] | None = None, by_column: bool = False) -> RawTable:
    """From a frame, read the `wanted` columns in that order, or all. An array is always read whole.

    A short frame of numbers comes as a matrix, unless it is wanted `by_column`.
    """
    if is_dask(X):
        raise ValueError(
            "X is a Dask collection, which only fit, predict, predict_proba and decision_function take; "
            "compute it, or a sample of it, first"
        )
    if issparse(X):
        if X.ndim != 2 or X.dtype.kind == "c":
            raise ValueError(f"a sparse X must be a table of real numbers, but is {X.dtype} with the shape {X.shape}")
        matrix = csc_array(X, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        return RawTable(matrix.T, matrix.shape[0], False)
    if is_pandas_dataframe(X):
        return _read_pandas_frame(X, wanted, by_column)
    if hasattr(X, "column_names"):
        _find(X.column_names, None)
    frame = X if type(X) is np.ndarray else nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame; collect it first")
    if not isinstance(frame, nw.DataFrame):
        return _read_matrix(X)
    places = _find(frame.columns, wanted)
    may_copy = not by_column and frame.implementation.is_polars() and _is_short(X, places)
    if may_copy and all(each.is_float() for each in set(X.dtypes)):
        return _read_whole(X, places)
    return RawTable([_read_series(name, frame.get_column(str(name))) for name in places], len(frame), True)


def _is_short(frame: Any, places: dict[Name, int]) -> bool:
    """Whether one copy of a frame costs less than its library takes to hand out the columns."""
    return 0 < len(places) == frame.shape[1] and len(frame) <= QUICK_ROWS and len(frame) * len(places) <= QUICK_VALUES


def _read_whole(frame: Any, places: dict[Name, int]) -> RawTable:
    columns, order = _floats(frame.to_numpy()).T, list(places.values())
    return RawTable(columns if order == list(range(len(order))) else columns[order], len(frame), True, tuple(places))


def _read_pandas_frame(frame: Any, wanted: list[Name] | None, by_column: bool) -> RawTable:
    places = _find(list(map(plain_name, frame.columns.tolist())), wanted)
    if not by_column and _is_short(frame, places) and all(map(_is_plain, frame.dtypes.to_numpy())):
        return _read_whole(frame, places)
    series = [column for _, column in frame.items()]
    return RawTable([_read_pandas(name, series[place]) for name, place in places.items()], len(frame), True)


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"


def plain_name(name: Any) -> Name:
    return name if type(name) is str else int(name) if isinstance(name, numbers.Integral) else str(name)


def _find(names: list[Any], wanted: list[Name] | None) -> dict[Name, int]:
    places, wanted = dict(zip(names, range(len(names)), strict=True)), names if wanted is None else wanted
    if len(places) == len(names) and wanted == names:
        return places
    counts = Counter(names)
    if absent := [name for name in wanted if name not in places]:
        raise ValueError(f"the table lacks columns that the model was fitted on: {', '.join(map(repr, absent[:20]))}")
    if repeated := [name for name in wanted if counts[name] > 1]:
        raise ValueError(f"more than one column is named {repeated[0]!r}")
    return {name: places[name] for name in wanted}


def _read_matrix(X: Any) -> RawTable:
    matrix = np.asarray(X)
    if matrix.dtype.names:
        return RawTable([read_array(name, matrix[name]) for name in matrix.dtype.names], len(matrix), False)
    if matrix.dtype.kind == "U" and not isinstance(X, np.ndarray):
        matrix = np.asarray(X, dtype=object)  # NumPy would turn the numbers of a mixed list into text.
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be a table with 2 dimensions, but has {matrix.ndim}. Reshape your data: "
            "X.reshape(-1, 1) makes one column and X.reshape(1, -1) one row"
        )
    if np.ma.is_masked(X):
        matrix = np.where(X.mask, np.nan if matrix.dtype.kind in "biuf" else None, matrix)  # type: ignore[arg-type]
    if matrix.dtype.kind in "biuf":
        return RawTable(_floats(matrix).T, len(matrix), False)
    return RawTable([read_array(index, column) for index, column in enumerate(matrix.T)], len(matrix), False)


def _floats(values: Array) -> Array:
    """The narrowest float type that holds the values exactly, without a copy where possible."""
    return np.require(values, np.float32 if np.can_cast(values.dtype, np.float32) else np.float64, "A")


def read_array(name: Name, values: Array) -> RawColumn:
    kind = values.dtype.kind
    if kind in "biuf":
        return RawColumn(name, "number", _floats(values))
    if kind in "Mm":
        return RawColumn(name, "time" if kind == "M" else "duration", _seconds(values))
    if kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r}")
    if kind in "US":
        try:
            return RawColumn(name, "number", values.astype(np.float64))
        except ValueError:
            values = values.astype(str)
    places: dict[Any, int] = {}
    try:
        codes = np.array([places.setdefault(value, len(places)) for value in values.tolist()], np.int64)
    except TypeError as error:
        raise TypeError(f"column {name!r}: each argument must be a string, a number or a date ({error})") from None
    return _read_objects(name, codes, list(places))


def _seconds(times: Array) -> Array:
    """The same instant gives the same float in any unit."""
    if np.datetime_data(times.dtype)[0] not in TICKS_PER_SECOND:
        times = times.astype(f"{times.dtype.kind}8[s]")
    ticks, per_second = times.view(np.int64), TICKS_PER_SECOND[np.datetime_data(times.dtype)[0]]
    return np.where(ticks == NAT, np.nan, ticks // per_second + ticks % per_second / per_second)


def _read_pandas(name: Name, series: Any) -> RawColumn:
    if series.dtype == object:
        try:
            codes, values = series.factorize()
        except TypeError:
            return read_array(name, series.to_numpy())
        return _read_objects(name, codes, values.tolist())
    if isinstance(series.dtype, np.dtype):
        return read_array(name, series.to_numpy())
    if series.dtype.name == "category":
        return _category(name, series.array.codes, series.dtype.categories.tolist())
    if hasattr(series, "sparse"):
        return _read_pandas(name, series.sparse.to_dense())
    if series.dtype.name.startswith("period"):
        return _read_pandas(name, series.dt.to_timestamp())
    return _read_series(name, nw.from_native(series, series_only=True))


def _read_series(name: Name, series: Any) -> RawColumn:
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        plain = dtype in (nw.Float32, nw.Float64) or (dtype.is_integer() and not series.null_count())
        return read_array(name, (series if plain else series.cast(nw.Float64)).to_numpy())
    if dtype == nw.Datetime and dtype.time_zone:
        instants = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return replace(read_array(name, instants.to_numpy()), kind="zoned time")
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        return read_array(name, series.to_numpy())
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _category(name, *_factorize(series))
    if dtype.is_nested():
        raise ValueError(f"column {name!r} holds lists or records ({dtype}); give each part its own column")
    return read_array(name, np.fromiter(series.to_list(), object))


def _factorize(series: Any) -> tuple[Array, list[Any]]:
    """Codes and levels by each library's own quick way, for which Narwhals has no call."""
    native = series.to_native()
    if series.implementation.is_polars():
        polars = nw.get_native_namespace(series)
        if native.dtype != polars.Enum:
            native = (text := native.cast(str)).cast(polars.Enum(text.drop_nulls().unique()))
        codes = native.to_physical().to_numpy()  # Floats, if some are missing.
        return np.nan_to_num(codes, nan=-1).astype(np.intp), native.dtype.categories.to_list()
    if series.implementation.is_pyarrow():
        encoded = native.cast(getattr(native.type, "value_type", native.type)).combine_chunks().dictionary_encode()
        return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist()
    codes, levels = native.factorize()
    return np.asarray(codes), levels.tolist()


def is_missing(value: Any) -> bool:
    # Only NaN and NaT differ from themselves; pandas' NA answers with itself.
    return value is None or (differs := value != value) is value is not False or bool(differs)


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real | Decimal | np.bool_) and not isinstance(value, np.timedelta64)


def plain_level(value: Any) -> Level:
    if _is_number(value):
        return int(value) if value % 1 == 0 else float(value)
    return str(value)


def _category(name: Name, codes: Array, values: list[Any]) -> RawColumn:
    if set(map(type, values)) <= {str, int}:
        return RawColumn(name, "category", codes, tuple(values))
    places: dict[Level, int] = {}
    recode = [-1 if is_missing(value) else places.setdefault(plain_level(value), len(places)) for value in values]
    return RawColumn(name, "category", np.array([*recode, -1])[codes], tuple(places))


def as_category(column: RawColumn) -> RawColumn:
    if column.kind == "category":
        return column
    values, codes = np.unique(column.values, return_inverse=True)
    return _category(column.name, codes, values.tolist())


def _read_objects(name: Name, codes: Array, values: list[Any]) -> RawColumn:
    """Python objects get the type that all of them share, and are otherwise levels."""
    present = [value for value in values if not is_missing(value)]
    for belongs, convert in [(_is_number, float), (_is_time, _object_seconds)]:
        if all(map(belongs, present)):
            kinds = {"number" if belongs is _is_number else _time_kind(value) for value in present} or {"number"}
            if len(kinds) > 1:
                raise ValueError(f"column {name!r} mixes values of the kinds {' and '.join(sorted(kinds))}")
            floats = [np.nan if is_missing(value) else convert(value) for value in values]
            return RawColumn(name, kinds.pop(), np.array([*floats, np.nan])[codes])
    return _category(name, codes, values)


def _is_time(value: Any) -> bool:
    return isinstance(value, dt.date | dt.timedelta | dt.time | np.datetime64 | np.timedelta64)


def _time_kind(value: Any) -> Kind:
    if isinstance(value, dt.timedelta | dt.time | np.timedelta64):
        return "duration"
    return "zoned time" if getattr(value, "tzinfo", None) else "time"


def _object_seconds(value: Any) -> float:
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date.min, value.replace(tzinfo=None)) - dt.datetime.min
    if getattr(value, "tzinfo", None):
        value = value.astimezone(dt.UTC).replace(tzinfo=None)
    return float(_seconds(np.array([value], "m8[us]" if _time_kind(value) == "duration" else "M8[us]"))[0])
