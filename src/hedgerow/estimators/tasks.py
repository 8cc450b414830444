"""The two tasks: how a regressor and a classifier read their target and give their predictions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from hedgerow.estimators.base import TreeEnsemble
from hedgerow.estimators.parameters import one_of, parameter, with_parameters
from hedgerow.estimators.targets import read_labels, read_numbers
from hedgerow.runtime.views import Array
from hedgerow.table.weights import read_weights


def flat_if_single(array: Array) -> Array:
    return array[:, 0] if array.shape[1] == 1 else array


class Regressor(RegressorMixin, TreeEnsemble):
    def _read_target(self, y: Any, n_rows: int, weight: Array | None) -> tuple[Array, Array | None, Array | None]:
        return read_numbers(y, "y", n_rows)[None], weight, None

    def _read_known_target(self, y: Any, argument: str, n_rows: int, classes: None) -> Array:
        return np.ascontiguousarray(read_numbers(y, argument, n_rows)[None])

    def _class_factors(self, classes: None, codes: Array, weight: Array | None) -> None:
        """Only classes have weights of their own."""

    def predict(self, X: Any) -> Array:
        return flat_if_single(self._model.response(self._raw(X)))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """The prediction after each round; the last equals `predict`."""
        return (flat_if_single(self._model.response(raw)) for raw in self._staged_raw(X))


@with_parameters
class Classifier(ClassifierMixin, TreeEnsemble):
    class_weight: Any = parameter(
        None,
        [dict, one_of("balanced"), None],
        'A weight for each label, or "balanced" to make the classes weigh alike.',
    )

    def _read_target(self, y: Any, n_rows: int, weight: Array | None) -> tuple[Array, Array | None, Array | None]:
        classes, codes = read_labels(y, "y", n_rows)
        if isinstance(self.class_weight, dict):
            if unknown := [label for label in self.class_weight if label not in classes.tolist()]:
                raise ValueError(f"class_weight has the key {unknown[0]!r}, which is not a label in y")
        if (factors := self._class_factors(classes, codes, weight)) is not None:
            weight = factors[codes] * (1.0 if weight is None else weight)
        present = np.bincount(codes, weight, len(classes)) > 0
        if present.sum() < 2:
            raise ValueError(f"y has only one class with any weight, {classes[present].tolist()}; two are needed")
        return (present.cumsum() - 1.0)[codes][None], weight, classes[present]

    def _class_factors(self, classes: Array, codes: Array, weight: Array | None) -> Array | None:
        if self.class_weight is None:
            return None
        if isinstance(self.class_weight, dict):
            factors = [self.class_weight.get(label, 1.0) for label in classes.tolist()]
            return read_weights(factors, len(classes), "class_weight")
        totals = np.bincount(codes.astype(np.intp), weight, len(classes))
        return np.asarray(totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf))

    def _read_known_target(self, y: Any, argument: str, n_rows: int, classes: Array) -> Array:
        labels, codes = read_labels(y, argument, n_rows)
        numbers = {label: float(number) for number, label in enumerate(classes.tolist())}
        if unknown := [label for label in labels.tolist() if label not in numbers]:
            raise ValueError(f"{argument} has the label {unknown[0]!r}, which the model was not trained on")
        return np.array([numbers[label] for label in labels.tolist()])[codes][None]

    @property
    def classes_(self) -> Array:
        return np.asarray(self._model.classes)

    def _probabilities(self, raw: Array) -> Array:
        chances = self._model.response(raw)
        return np.column_stack([1 - chances[:, 0], chances[:, 0]]) if chances.shape[1] == 1 else chances

    def _labels(self, raw: Array) -> Array:
        chances = self._model.response(raw)
        return self.classes_.take(chances[:, 0] > 0.5 if chances.shape[1] == 1 else chances.argmax(axis=1))

    def predict(self, X: Any) -> Array:
        return self._labels(self._raw(X))

    def predict_proba(self, X: Any) -> Array:
        """(rows, classes), in the order of `classes_`."""
        return self._probabilities(self._raw(X))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """The prediction after each round; the last equals `predict`."""
        return map(self._labels, self._staged_raw(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        return map(self._probabilities, self._staged_raw(X))


class ScoringClassifier(Classifier):
    """A classifier whose trees add up to a score."""

    def decision_function(self, X: Any) -> Array:
        """The raw score: one for each class, or with two classes one that is positive for the second."""
        return flat_if_single(self._raw(X))

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        return map(flat_if_single, self._staged_raw(X))
