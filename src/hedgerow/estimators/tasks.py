"""The two common tasks: how a regressor and a classifier read their target and give their predictions."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from hedgerow.estimators.base import TreeEnsemble
from hedgerow.estimators.lazy import lazy_on_dask
from hedgerow.estimators.parameters import one_of, parameter, with_parameters
from hedgerow.estimators.targets import read_labels, read_numbers
from hedgerow.runtime.views import Array
from hedgerow.table.sums import rounded
from hedgerow.table.weights import read_weights


def flat_if_single(array: Array) -> Array:
    return array[:, 0] if array.shape[1] == 1 else array


def probabilities_from(response: Array) -> Array:
    return np.concatenate([1 - response, response], axis=1) if response.shape[1] == 1 else response


def labels_from(response: Array, link: str, classes: Array) -> Array:
    one_against_another = response.shape[1] == 1 or link == "logits"
    return classes.take(flat_if_single(response) > 0.5 if one_against_another else response.argmax(axis=1))


class Regressor(RegressorMixin, TreeEnsemble):
    def _read_target(self, y: Any, argument: str, n_rows: int) -> tuple[Array, None]:
        return read_numbers(y, argument, n_rows, self._several_targets), None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._several_targets
        return tags

    @lazy_on_dask
    def predict(self, X: Any, *, offset: Any = None) -> Array:
        return flat_if_single(self._model.response(self._raw(X, offset)))

    def predict_row(self, row: Mapping[Any, Any], *, offset: Any = None) -> Any:
        """The prediction for one dict from column names to values. Any number of threads may call this."""
        return flat_if_single(self._model.response(self._raw_of_row(row, offset)))[0]

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        """The prediction after each round; the last equals `predict`."""
        return (flat_if_single(self._model.response(raw)) for raw in self._staged_raw(X, offset))


class Classifier(ClassifierMixin, TreeEnsemble):
    def _read_target(self, y: Any, argument: str, n_rows: int) -> tuple[Array, Array]:
        return read_labels(y, argument, n_rows, self._several_targets)

    def _keep_classes(self, target: Array, classes: Any) -> tuple[Array, Array]:
        present = np.bincount(target.ravel().astype(np.intp), minlength=len(classes)) > 0
        if present.sum() < 2:
            raise ValueError(f"y has only one class with any weight, {classes[present].tolist()}; two are needed")
        return target if present.all() else (present.cumsum() - 1.0)[target.astype(np.intp)], classes[present]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._several_targets
        return tags

    @property
    def classes_(self) -> Array:
        """The labels in order; with several labels for each row, the numbers of y's columns."""
        return np.arange(len(self._model.base)) if self._model.link == "logits" else np.asarray(self._model.classes)

    def _probabilities(self, raw: Array) -> Array:
        return probabilities_from(self._model.response(raw))

    def _labels(self, raw: Array) -> Array:
        return labels_from(self._model.response(raw), self._model.link, np.asarray(self._model.classes))

    @lazy_on_dask
    def predict(self, X: Any, *, offset: Any = None) -> Array:
        return self._labels(self._raw(X, offset))

    def predict_row(self, row: Mapping[Any, Any], *, offset: Any = None) -> Any:
        """The label for one dict from column names to values. Any number of threads may call this."""
        return self._labels(self._raw_of_row(row, offset))[0]

    def predict_proba_row(self, row: Mapping[Any, Any], *, offset: Any = None) -> Array:
        return np.asarray(self._probabilities(self._raw_of_row(row, offset))[0])

    @lazy_on_dask
    def predict_proba(self, X: Any, *, offset: Any = None) -> Array:
        """(rows, classes), in the order of `classes_`."""
        return self._probabilities(self._raw(X, offset))

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        """The prediction after each round; the last equals `predict`."""
        return map(self._labels, self._staged_raw(X, offset))

    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        return map(self._probabilities, self._staged_raw(X, offset))


@with_parameters
class WeighingClassifier(Classifier):
    class_weight: Any = parameter(
        None,
        [dict, one_of("balanced"), None],
        'A weight for each label, or "balanced" to make the classes weigh alike.',
    )

    def _class_factors(self, classes: Any, targets: int, sums: Callable[[], Array]) -> Array | None:
        if self.class_weight is None:
            return None
        if targets > 1:
            raise ValueError("class_weight cannot be used with several labels for each row; use sample_weight")
        if isinstance(self.class_weight, dict):
            factors = [self.class_weight.get(label, 1.0) for label in classes.tolist()]
            return read_weights(factors, len(classes), "class_weight")
        totals = rounded(sums())
        return np.asarray(totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf))

    def _keep_classes(self, target: Array, classes: Any) -> tuple[Array, Array]:
        for label in self.class_weight if isinstance(self.class_weight, dict) else ():
            if label not in classes.tolist():
                raise ValueError(f"class_weight has the key {label!r}, which is not a label in y")
        return super()._keep_classes(target, classes)


class ScoringClassifier(Classifier):
    """A classifier whose trees add up to a score."""

    @lazy_on_dask
    def decision_function(self, X: Any, *, offset: Any = None) -> Array:
        """The raw score: one for each class, or with two classes one that is positive for the second."""
        return flat_if_single(self._raw(X, offset))

    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        return map(flat_if_single, self._staged_raw(X, offset))
