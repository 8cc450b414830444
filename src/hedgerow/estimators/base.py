"""What all estimators share: reading the rows, the common parameters, saving and pickling."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import Interval

from hedgerow.estimators.parameters import AUTO, FRACTION, NOT_NEGATIVE, at_least, one_of, parameter, with_parameters
from hedgerow.estimators.saved_parameters import parameters_to_plain
from hedgerow.estimators.targets import MAX_MAGNITUDE, read_offset
from hedgerow.grow.settings import TreeSettings
from hedgerow.model.file import write_file
from hedgerow.model.model import Model
from hedgerow.model.plain import from_plain, to_plain
from hedgerow.model.row import raw_of_row
from hedgerow.runtime.threads import thread_count
from hedgerow.runtime.views import Array
from hedgerow.table.columns import is_dask, read_table
from hedgerow.table.dataset import Dataset
from hedgerow.table.schema import Schema
from hedgerow.table.table import Table
from hedgerow.table.weights import class_sums, normalise, read_weights

MAX_ROWS, MAX_COLUMNS, MAX_THREADS = 2_000_000_000, 5_000_000, 1024


@dataclass(frozen=True)
class Training:
    """The rows that carry weight, and which of the given rows they are."""

    data: Dataset
    classes: Array | None
    kept: Array | slice
    n_given: int


def check_shape(n_rows: int, n_columns: int) -> None:
    if not n_rows or not n_columns:
        lacking, shape = "feature" if n_rows else "sample", (n_rows, n_columns)
        raise ValueError(f"X has 0 {lacking}(s) (shape={shape}) while a minimum of 1 is required.")
    for count, what, limit in ((n_rows, "rows", MAX_ROWS), (n_columns, "columns", MAX_COLUMNS)):
        if count > limit:
            raise ValueError(f"X has {count:,} {what}, and the limit is {limit:,}")


def check_magnitude(target: Array) -> None:
    if not np.abs([target.min(), target.max()]).max() <= MAX_MAGNITUDE:
        raise ValueError(f"y holds values beyond {MAX_MAGNITUDE:g}; rescale it")


@with_parameters
class TreeEnsemble(BaseEstimator):
    max_depth: int | str | None = parameter(None, [at_least(1), None], "The most splits on a path; None for no limit.")
    max_leaf_nodes: int | None = parameter(
        None, [at_least(2), None], "Grow leaf-wise, the best split first, up to this many leaves."
    )
    min_samples_leaf: int | str = parameter(1, [at_least(1)], "The fewest rows in a leaf, whatever their weights.")
    min_child_weight: float = parameter(
        0.0, [NOT_NEGATIVE], "The least weighted sum of hessians in a leaf; for squared error, of weights."
    )
    min_split_gain: float = parameter(
        0.0, [NOT_NEGATIVE], "A split must gain more than this; for squared error, the fall in the sum of squares."
    )
    max_features: float | str | None = parameter(
        1.0,
        [at_least(1), FRACTION, one_of("sqrt", "log2"), None],
        'The columns drawn for each split: a count, a fraction, "sqrt" or "log2".',
    )
    max_bins: int | str = parameter(255, [at_least(2, 65_535)], "The most bins for the values of a numeric column.")
    categorical_features: Any = parameter(
        None, ["array-like", None], "Numeric columns to treat as categories: names, positions or a mask."
    )
    random_state: Any = parameter(0, ["random_state"], "The seed of every random draw; None for a new one.")
    n_jobs: int | None = parameter(
        None,
        [Interval(Integral, -MAX_THREADS, -1, closed="both"), at_least(1, MAX_THREADS), None],
        "Threads; by default every core that the process may use. The model does not depend on it.",
    )
    verbose: Any = parameter(
        "auto", ["verbose", AUTO], 'Show a progress bar. With "auto", only for long fits in a terminal or notebook.'
    )

    _several_targets = _takes_offset = False

    def _read_target(self, y: Any, argument: str, n_rows: int) -> tuple[Array, Array | None]:
        """The target as (targets, rows), and the labels that it numbers if it holds classes."""
        raise NotImplementedError

    def _class_factors(self, classes: Any, targets: int, sums: Callable[[], Array]) -> Array | None:
        """What each class's weights are multiplied by. `sums` gives their exact sums so far."""
        return None

    def _weigh_classes(self, target: Array, classes: Any, weight: Array | None) -> Array | None:
        factors = self._class_factors(classes, len(target), lambda: class_sums(target[0], weight, len(classes)))
        return weight if factors is None else factors[target[0].astype(np.intp)] * (1.0 if weight is None else weight)

    def _keep_classes(self, target: Array, classes: Any) -> tuple[Array, Array | None]:
        """Drop the classes that have no rows left."""
        return target, None

    def _read_training(self, X: Any, y: Any, sample_weight: Any, schema: Schema | None = None) -> Training:
        """Rows of weight 0 are dropped here, before they can shape a level, a bin or a class."""
        self._validate_params()
        if is_dask(X):
            raise ValueError(
                f"{type(self).__name__} cannot be fitted on a Dask cluster; "
                "GradientBoostingRegressor and GradientBoostingClassifier can"
            )
        raw = read_table(X) if schema is None else schema.find_columns(X, type(self).__name__)
        n_rows = raw.n_rows
        check_shape(n_rows, raw.n_columns)
        target, classes = self._read_target(y, "y", n_rows)
        weight = self._weigh_classes(target, classes, read_weights(sample_weight, n_rows))
        kept: Array | slice = slice(None)
        if weight is not None and not weight.all():
            kept = np.flatnonzero(weight)
            raw, target, weight = raw.take(kept), target[:, kept], weight[kept]
        target, classes = self._keep_classes(target, classes)
        check_magnitude(target)
        schema = schema or Schema.infer(raw, self.categorical_features)
        data = Dataset(schema, schema.encode(raw), np.require(target, np.float64, ["C", "A"]), normalise(weight))
        return Training(data, classes, kept, n_rows)

    def _tree_settings(self, n_columns: int, chosen: dict[str, Any], **more: Any) -> TreeSettings:
        """`chosen` holds the parameters, with a value in place of each "auto"."""
        drawn = chosen["max_features"] or 1.0
        if isinstance(drawn, str):
            drawn = max(1, int(math.sqrt(n_columns) if drawn == "sqrt" else math.log2(n_columns)))
        if isinstance(drawn, Integral) and int(drawn) > n_columns:
            raise ValueError(f"max_features is {drawn}, but X has only {n_columns} columns")
        return TreeSettings(
            max_depth=chosen["max_depth"],
            max_leaves=chosen["max_leaf_nodes"],
            min_rows=chosen["min_samples_leaf"],
            min_hessian=self.min_child_weight,
            min_gain=self.min_split_gain,
            columns_per_node=int(drawn) / n_columns if isinstance(drawn, Integral) else drawn,
            **more,
        )

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int((self.random_state or np.random.RandomState()).randint(2**31))

    @property
    def _threads(self) -> int:
        return thread_count(self.n_jobs)

    @property
    def _model(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self.model_

    def _read(self, X: Any) -> Table:
        return self._model.schema.read(X, type(self).__name__)

    def _read_offset(self, offset: Any, n_rows: int) -> Array | None:
        if offset is None and self._model.notes.get("offset"):
            raise ValueError("the model was fitted with an offset, so it needs offset= to predict as well")
        if offset is not None and not self._takes_offset:
            raise ValueError(f"{type(self).__name__} takes no offset")
        return None if offset is None else read_offset(offset, "offset", n_rows, len(self._model.base))

    def _raw(self, X: Any, offset: Any = None) -> Array:
        model = self._model
        one_row = type(X) is np.ndarray and X.shape == (1, len(model.level_counts)) and X.dtype.kind == "f"
        if one_row and not (model.derived or model.schema.not_numbers):
            return model.raw_of_features(np.array(X[0], np.float64), self._read_offset(offset, 1))
        table = self._read(X)
        return model.raw(table, self._threads, self._read_offset(offset, table.n_rows))

    def _raw_of_row(self, row: Mapping[Any, Any], offset: Any) -> Array:
        return raw_of_row(self._model, row, self._read_offset(None if offset is None else [offset], 1))

    def _staged_raw(self, X: Any, offset: Any = None) -> Iterator[Array]:
        table = self._read(X)
        return self._model.staged_raw(table, self._threads, self._read_offset(offset, table.n_rows))

    def _extra(self, name: str, absent: str = "") -> Array:
        if name not in self._model.extras:
            raise AttributeError(f"{name}_ is not available: {absent}")
        return self._model.extras[name]

    def apply(self, X: Any) -> Array:
        """(rows, trees): the number of the node at which each row ends in each tree."""
        return self._model.leaves(self._read(X), range(len(self._model.trees)), self._threads).T

    @property
    def n_estimators_(self) -> int:
        """The rounds that the model kept."""
        return self._model.trees.n_rounds

    @property
    def n_features_in_(self) -> int:
        return len(self._model.schema.columns)

    @property
    def feature_names_in_(self) -> Array:
        if not self._model.schema.named:
            raise AttributeError("feature_names_in_ is not available: the model was fitted on an array")
        return np.array(self._model.schema.names, object)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the gain of all splits."""
        return self._model.importances()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `hedgerow.load` reads. A failure leaves any old file as it was."""
        header, arrays = to_plain(self._model)
        if not all(isinstance(label, str | int | float) for label in header.get("classes", [])):
            raise ValueError("only a model whose labels (y) are text, numbers or booleans can be saved")
        known = next(base for base in type(self).__mro__ if base.__module__.startswith("hedgerow."))
        write_file(path, header | {"estimator": known.__name__, "parameters": parameters_to_plain(self, known)}, arrays)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"model_": to_plain(self._model)} if "model_" in vars(self) else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state | ({"model_": from_plain(*state["model_"])} if "model_" in state else {}))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags
