"""Read what goes beside the table: numbers or labels to predict, and the ids of groups."""

import warnings
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.exceptions import DataConversionWarning

from hedgerow.runtime.views import Array
from hedgerow.table.columns import as_category, is_missing, read_array

MAX_CLASSES = 1_000
MAX_MAGNITUDE = 1e100


def _as_array(values: Any, argument: str, n_rows: int) -> Array:
    if values is None:
        raise ValueError(f"fitting requires {argument} to be passed, but the target {argument} is None")
    frame = nw.from_native(values, pass_through=True)
    array = np.asarray(frame.to_numpy() if isinstance(frame, nw.DataFrame) else values)
    if array.dtype.kind == "U" and isinstance(values, list | tuple) and set(map(type, values)) != {str}:
        array = np.asarray(values, dtype=object)  # NumPy would turn a NaN among words into "nan".
    if array.ndim == 0 or len(array) != n_rows:
        raise ValueError(f"{argument} has the shape {array.shape}, but its table has {n_rows} rows")
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {argument}")
    return array


def _as_vector(values: Any, argument: str, n_rows: int) -> Array:
    array = _as_array(values, argument, n_rows)
    if array.shape[1:] == (1,):
        message = f"A column-vector {argument} was passed when a 1d array was expected; it is read as one"
        warnings.warn(message, DataConversionWarning, stacklevel=5)
        return array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{argument} should be a 1d array, but has the shape {array.shape}")
    return array


def _refuse_gaps(gaps: Array, argument: str) -> None:
    if gaps.any():
        count, first = np.count_nonzero(gaps), np.argwhere(gaps)[0][0]
        raise ValueError(f"{argument} has {count} missing (NaN) or infinite value(s), the first at position {first}")


def read_numbers(values: Any, argument: str, n_rows: int) -> Array:
    array = _as_vector(values, argument, n_rows)
    if array.dtype.kind in "Mm":
        raise ValueError(f"{argument} holds times; convert them to numbers in the unit that you want")
    if array.dtype == object:
        array = np.array([np.nan if is_missing(value) else value for value in array.tolist()], object)
    try:
        numbers = np.asarray(array, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{argument} must hold numbers: {error}") from None
    _refuse_gaps(~np.isfinite(numbers), argument)
    return numbers


def read_labels(values: Any, argument: str, n_rows: int) -> tuple[Array, Array]:
    """The distinct labels in order, and each row's number among them."""
    array = _as_vector(values, argument, n_rows)
    if array.dtype == object:
        places: dict[Any, int] = {}
        codes = np.array([places.setdefault(value, len(places)) for value in array.tolist()], np.intp)
        distinct = np.fromiter(places, object)
        _refuse_gaps(np.array([is_missing(v) or v in (np.inf, -np.inf) for v in distinct], bool)[codes], argument)
        try:
            labels, order = np.unique(distinct, return_inverse=True)
        except TypeError:
            raise ValueError(f"{argument} mixes labels of different types, such as text and numbers") from None
        codes = order[codes]
    else:
        if array.dtype.kind in "fMm":
            _refuse_gaps(~np.isfinite(array), argument)
        labels = np.unique(array)
        codes = labels.searchsorted(array)
    if any(isinstance(label, float) and label % 1 for label in labels[: 2 * MAX_CLASSES].tolist()):
        raise ValueError(f"Unknown label type: {argument} holds continuous values; use a regressor")
    if len(labels) > MAX_CLASSES:
        raise ValueError(f"{argument} has {len(labels):,} classes, and the limit is {MAX_CLASSES:,}")
    return labels, codes


def read_groups(groups: Any, n_rows: int) -> Array:
    """Each row's group as a number, in the order in which the groups first appear."""
    codes = as_category(read_array("groups", _as_vector(groups, "groups", n_rows))).values
    _refuse_gaps(codes < 0, "groups")
    _, first, codes = np.unique(codes, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[codes])
