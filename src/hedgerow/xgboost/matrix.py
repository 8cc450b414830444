"""`DMatrix`: a table with its labels, weights, margins and queries."""

import os
from copy import copy
from typing import Any, Self

import numpy as np
from scipy.sparse import coo_array, csr_matrix, issparse

from hedgerow.estimators.targets import read_numbers
from hedgerow.runtime.views import Array
from hedgerow.table.weights import read_weights
from hedgerow.xgboost.columns import describe_features, encode, read_data
from hedgerow.xgboost.matrix_files import read_matrix, write_matrix

FEATURE_TYPES = ("float", "int", "i", "q", "c")


def _or_empty(values: Array | None) -> Array:
    return np.empty(0, np.float32) if values is None else values.astype(np.float32).ravel()


def checked_names(names: Any, count: int) -> list[str] | None:
    if names is not None and not len(names) == len(set(names)) == count:
        raise ValueError(f"feature_names must be {count} different names")
    return None if names is None else [str(name) for name in names]


class DMatrix:
    """The rows to train on or to predict. `nthread` and `silent` are harmless, as reading is serial and quiet."""

    max_bin: int | None = None
    copies = True  # So that the caller may go on to change the data.

    def __init__(
        self,
        data: Any,
        label: Any = None,
        weight: Any = None,
        base_margin: Any = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Any = None,
        feature_types: Any = None,
        nthread: int | None = None,
        group: Any = None,
        qid: Any = None,
        enable_categorical: bool = True,
        feature_weights: Any = None,
    ) -> None:
        data, stored = read_matrix(os.fspath(data)) if isinstance(data, str | os.PathLike) else (data, {})
        self.raw, self._types = read_data(data, np.nan if missing is None else missing, enable_categorical, self.copies)
        self._names = [str(column.name) for column in self.raw.columns] if self.raw.named else None
        self._label: Array | None = None
        self._weight: Array | None = None
        self.base_margin: Array | None = None
        self.group_starts: Array | None = None
        self.set_info(**stored)
        self.set_info(
            label=label,
            weight=weight,
            base_margin=base_margin,
            group=group,
            qid=qid,
            feature_names=feature_names,
            feature_types=feature_types,
            feature_weights=feature_weights,
        )

    def set_info(self, **given: Any) -> None:
        for name, value in given.items():
            if value is not None and name in ("feature_names", "feature_types"):
                setattr(self, name, value)
            elif value is not None and name in ("label", "weight", "base_margin", "group", "qid"):
                getattr(self, f"set_{name}")(value)
            elif value is not None:
                raise ValueError(f"{name} is not supported")

    def _by_row(self, values: Any, argument: str) -> Array:
        """(columns, rows)."""
        return np.array(read_numbers(values, argument, self.num_row(), several=True), order="C")

    def set_label(self, label: Any) -> None:
        self._label = self._by_row(label, "label")

    def set_base_margin(self, margin: Any) -> None:
        if np.ndim(margin) == 1 and len(margin) > self.num_row() > 0 and not len(margin) % self.num_row():
            margin = np.reshape(margin, (self.num_row(), -1))  # Several outputs, flattened row by row.
        self.base_margin = self._by_row(margin, "base_margin").T if np.size(margin) else None

    def set_weight(self, weight: Any) -> None:
        values = np.asarray(weight).ravel()
        self._weight = read_weights(values, len(values), "weight") if len(values) else None

    def set_group(self, group: Any) -> None:
        sizes = np.asarray(group).astype(np.int64).ravel()
        if sizes.sum() != self.num_row() or (sizes < 1).any():
            raise ValueError(f"group must hold positive sizes that add up to the {self.num_row()} rows")
        self.group_starts = np.append(0, sizes.cumsum())

    def set_qid(self, qid: Any) -> None:
        ids = np.asarray(qid).ravel()
        if len(ids) != self.num_row() or (ids[1:] < ids[:-1]).any():
            raise ValueError(f"qid must hold one id for each of the {self.num_row()} rows, sorted in ascending order")
        self.set_group(np.unique(ids, return_counts=True)[1])

    def get_label(self) -> Array:
        return _or_empty(None if self._label is None else self._label.T)

    def get_weight(self) -> Array:
        return _or_empty(self._weight)

    def get_base_margin(self) -> Array:
        return _or_empty(self.base_margin)

    def get_group(self) -> Array:
        return np.diff(self.get_uint_info("group_ptr"))

    def get_float_info(self, field: str) -> Array:
        if field not in ("label", "weight", "base_margin"):
            raise ValueError(f"the field {field!r} is not supported")
        return np.asarray(getattr(self, f"get_{field}")())

    def set_float_info(self, field: str, data: Any) -> None:
        self.set_info(**{field: data})

    def get_uint_info(self, field: str) -> Array:
        if field != "group_ptr":
            raise ValueError(f"the field {field!r} is not supported")
        return np.array([] if self.group_starts is None else self.group_starts, np.uint32)

    def get_data(self) -> Any:
        """The values that are not missing, as a CSR matrix."""
        if issparse(self.raw.columns):
            entries = coo_array(self.raw.columns.T)
            values, places = entries.data, np.array(entries.coords)
        else:
            table = encode(self.raw, describe_features(self.raw, self._names, self._types))
            dense = np.column_stack([table.column(index) for index in range(self.num_col())])
            values, places = dense.ravel(), np.indices(dense.shape).reshape(2, -1)
        present = ~np.isnan(values)
        return csr_matrix((values[present], places[:, present]), (self.num_row(), self.num_col()), np.float32)

    def save_binary(self, fname: str | os.PathLike[str], silent: bool = True) -> None:
        """Write a file that `DMatrix(fname)` reads. It is a NumPy archive, which XGBoost does not read."""
        if "c" in (self._types or ()):
            raise ValueError("save_binary cannot hold categories; save the frame instead")
        info = {"label": None if self._label is None else self._label.T, "weight": self._weight}
        info |= {"base_margin": self.base_margin, "group": None if self.group_starts is None else self.get_group()}
        write_matrix(fname, self.get_data(), {**info, "feature_names": self._names, "feature_types": self._types})

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise TypeError("a DMatrix is only for train, cv and a Booster; here, pass the table that it was made from")

    def num_nonmissing(self) -> int:
        return int(self.get_data().nnz)

    def num_row(self) -> int:
        return self.raw.n_rows

    def num_col(self) -> int:
        return self.raw.n_columns

    @property
    def feature_names(self) -> list[str] | None:
        return self._names

    @feature_names.setter
    def feature_names(self, names: Any) -> None:
        self._names = checked_names(names, self.num_col())

    @property
    def feature_types(self) -> list[str] | None:
        return self._types

    @feature_types.setter
    def feature_types(self, types: Any) -> None:
        types = [types] * self.num_col() if isinstance(types, str) else types
        if types is not None and (len(types) != self.num_col() or not set(types) <= set(FEATURE_TYPES)):
            raise ValueError(f"feature_types must hold one of {FEATURE_TYPES} for each of {self.num_col()} columns")
        self._types = None if types is None else [str(kind) for kind in types]

    @property
    def targets(self) -> Array:
        """The labels as (targets, rows)."""
        if self._label is None:
            raise ValueError("training and evaluation need a DMatrix with a label")
        return self._label

    @property
    def queries(self) -> Array:
        """The number of each row's query. Without groups, all rows form one."""
        sizes = [self.num_row()] if self.group_starts is None else np.diff(self.group_starts)
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def row_weights(self) -> Array | None:
        if self._weight is None:
            return None
        count, unit = (self.num_row(), "rows") if self.group_starts is None else (len(self.get_group()), "queries")
        if len(self._weight) != count:
            raise ValueError(f"there are {len(self._weight)} weights, but each of the {count} {unit} needs one")
        return self._weight if self.group_starts is None else self._weight[self.queries]

    def slice(self, rindex: Any, allow_groups: bool = False) -> Self:
        """Some of the rows. With `allow_groups`, neighbouring rows of one query stay a query."""
        rows, part = np.asarray(rindex, np.intp), copy(self)
        if self.group_starts is not None and not allow_groups:
            raise ValueError("slicing a DMatrix with groups needs allow_groups=True")
        part.raw = self.raw.take(rows)
        part._label = None if self._label is None else self._label.take(rows, axis=1)
        part._weight = None if self.row_weights is None else self.row_weights[rows]
        part.base_margin = None if self.base_margin is None else self.base_margin[rows]
        if self.group_starts is not None:
            part.group_starts = np.flatnonzero(np.diff(self.queries[rows], prepend=-1, append=-1))
            part._weight = None if part._weight is None else part._weight[part.group_starts[:-1]]
        return part


class BorrowedMatrix(DMatrix):
    """Lives only for one call, so it reads float32 data in place."""

    copies = False


class QuantileDMatrix(DMatrix):
    """A `DMatrix` that fixes `max_bin`. Other rows always get the training bins, which is what `ref` asks for."""

    def __init__(
        self, data: Any, label: Any = None, *, max_bin: int | None = None, ref: DMatrix | None = None, **more: Any
    ) -> None:
        super().__init__(data, label, **more)
        self.max_bin = max_bin or (ref.max_bin if ref else None)
