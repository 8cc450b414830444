"""Read what goes beside the table: numbers or labels to predict, and the ids of groups."""

import warnings
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.exceptions import DataConversionWarning

from hedgerow.runtime.views import Array
from hedgerow.table.columns import is_missing

MAX_CLASSES = 1_000
MAX_MAGNITUDE = 1e100


def _as_array(values: Any, argument: str, n_rows: int) -> Array:
    if values is None:
        raise ValueError(f"fitting requires {argument} to be passed, but the target {argument} is None")
    if issparse(values):
        values = values.toarray()
    frame = nw.from_native(values, pass_through=True)
    array = np.asarray(frame.to_numpy() if isinstance(frame, nw.DataFrame) else values)
    if array.dtype.kind == "U" and isinstance(values, list | tuple) and set(map(type, values)) != {str}:
        array = np.asarray(values, dtype=object)  # NumPy would turn a NaN among words into "nan".
    if array.ndim == 0 or len(array) != n_rows:
        raise ValueError(f"{argument} has the shape {array.shape}, but its table has {n_rows} rows")
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {argument}")
    return array


def _as_columns(values: Any, argument: str, n_rows: int, several: bool, one_is_odd: bool = False) -> Array:
    """(rows, columns)"""
    array = _as_array(values, argument, n_rows)
    if array.shape[1:] == (1,) and (one_is_odd or not several):
        message = f"A column-vector {argument} was passed when a 1d array was expected; it is read as one"
        warnings.warn(message, DataConversionWarning, stacklevel=6)
    elif array.ndim > 1 + several or array.shape[1:] == (0,):
        raise ValueError(f"{argument} should be a 1d{' or 2d' * several} array, but has the shape {array.shape}")
    return array if array.ndim == 2 else array[:, None]


def _refuse_gaps(gaps: Array, argument: str) -> None:
    if gaps.any():
        count, first = np.count_nonzero(gaps), np.argwhere(gaps)[0][0]
        raise ValueError(f"{argument} has {count} missing (NaN) or infinite value(s), the first at position {first}")


def read_numbers(values: Any, argument: str, n_rows: int, several: bool = False) -> Array:
    """(columns, rows)"""
    array = _as_columns(values, argument, n_rows, several)
    if array.dtype.kind in "Mm":
        raise ValueError(f"{argument} holds times; convert them to numbers in the unit that you want")
    if array.dtype == object:
        array = np.where(np.frompyfunc(is_missing, 1, 1)(array).astype(bool), np.nan, array)
    try:
        numbers = np.asarray(array, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{argument} must hold numbers: {error}") from None
    _refuse_gaps(~np.isfinite(numbers), argument)
    return numbers.T


def read_offset(values: Any, argument: str, n_rows: int, outputs: int) -> Array:
    offset = read_numbers(values, argument, n_rows, several=True).T
    if offset.shape[1] not in (1, outputs):
        raise ValueError(f"{argument} has {offset.shape[1]} columns, but the model has {outputs} outputs")
    return offset


def _factorize(array: Array, argument: str) -> tuple[Array, Array]:
    places: dict[Any, int] = {}
    codes = np.array([places.setdefault(value, len(places)) for value in array.ravel().tolist()], np.intp)
    gaps = np.array([is_missing(value) or value in (np.inf, -np.inf) for value in places], bool)
    _refuse_gaps(gaps[codes].reshape(array.shape), argument)
    return codes.reshape(array.shape), np.fromiter(places, object)


def read_labels(values: Any, argument: str, n_rows: int, several: bool) -> tuple[Array, Array]:
    """The number of each label, as (columns, rows), and the distinct labels in order."""
    array = _as_columns(values, argument, n_rows, several, one_is_odd=True)
    if array.dtype == object:
        codes, distinct = _factorize(array, argument)
        try:
            labels, order = np.unique(distinct, return_inverse=True)
        except TypeError:
            raise ValueError(f"{argument} mixes labels of different types, such as text and numbers") from None
        codes = order[codes]
    elif array.dtype.kind in "biu" and array.size and 0 <= array.min() <= array.max() < MAX_CLASSES:
        small = array.astype(np.intp, copy=False)  # Counting is several times as quick as `unique`.
        present = np.bincount(small.ravel()) > 0
        labels, codes = np.flatnonzero(present).astype(array.dtype), (present.cumsum() - 1.0).take(small)
    else:
        if array.dtype.kind in "fMm":
            _refuse_gaps(~np.isfinite(array), argument)
        labels = np.unique(array)
        codes = labels.searchsorted(array)
    if any(isinstance(label, float) and label % 1 for label in labels[: 2 * MAX_CLASSES].tolist()):
        raise ValueError(f"Unknown label type: {argument} holds continuous values; use a regressor")
    if len(labels) > MAX_CLASSES:
        raise ValueError(f"{argument} has {len(labels):,} classes, and the limit is {MAX_CLASSES:,}")
    if array.shape[1] > 1 and not all(label in (0, 1) for label in labels.tolist()):
        raise ValueError(
            f"{argument} has several columns, so each must hold only 0 and 1, for a label's absence or presence"
        )
    return codes.T.astype(np.float64, copy=False), labels


def recode_labels(target: Array, labels: Array | None, classes: Array | None, argument: str) -> Array:
    """From numbers among `labels` to numbers among a model's `classes`."""
    if labels is None or classes is None:
        return target
    numbers = {label: float(number) for number, label in enumerate(classes.tolist())}
    if unknown := [label for label in labels.tolist() if label not in numbers]:
        raise ValueError(f"{argument} has the label {unknown[0]!r}, which the model was not trained on")
    return np.array([numbers[label] for label in labels.tolist()])[target.astype(np.intp)]


def read_groups(groups: Any, argument: str, n_rows: int) -> Array:
    """Each row's group as a number, in the order in which the groups first appear."""
    codes = _as_columns(groups, argument, n_rows, several=False)[:, 0]
    if codes.dtype.kind not in "iuUS":
        codes = _factorize(codes, argument)[0]
    _, first, codes = np.unique(codes, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[codes])
