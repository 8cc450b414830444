"""The random forest estimators."""

from typing import Any, Self

import numpy as np

from hedgerow.estimators.base import TreeEnsemble
from hedgerow.estimators.parameters import AUTO, FRACTION, at_least, parameter, with_parameters
from hedgerow.estimators.progress import progress
from hedgerow.estimators.tasks import Regressor, WeighingClassifier, flat_if_single
from hedgerow.methods.forest import Forest
from hedgerow.methods.means import Means
from hedgerow.model.model import Model
from hedgerow.model.trees import Trees
from hedgerow.runtime.views import Array

NO_BAG = "it needs bootstrap=True, and oob_score must not be False"


@with_parameters
class _RandomForest(TreeEnsemble):
    n_estimators: int = parameter(100, [at_least(1)], "The number of trees.")
    bootstrap: bool = parameter(True, ["boolean"], "Grow each tree on rows drawn with replacement, by their weights.")
    subsample: float = parameter(1.0, [FRACTION], "The size of a bootstrap sample, as a share of the rows.")
    oob_score: bool | str = parameter(
        "auto", ["boolean", AUTO], 'Predict each row by the trees that never saw it; "auto" does if `bootstrap` is on.'
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        training = self._read_training(X, y, sample_weight)
        if not self.bootstrap and (self.subsample < 1 or self.oob_score not in (False, "auto")):
            raise ValueError(f"{'subsample' if self.subsample < 1 else 'oob_score'} needs bootstrap=True")
        data, classes = training.data, training.classes
        means = Means(data.target, 0 if classes is None else len(classes))
        with progress(self.verbose, self.n_estimators) as after_tree:
            forest = Forest(
                bins=data.binned(int(self.max_bins), self._threads),
                means=means,
                weight=data.weight,
                settings=self._tree_settings(data.table.n_columns, self.get_params(), until_pure=True),
                draws=max(1, round(self.subsample * data.table.n_rows)) if self.bootstrap else None,
                out_of_bag=bool(self.bootstrap and self.oob_score),
                seed=self._seed(),
            )
            trees, unseen = forest.grow(self.n_estimators, self._threads, after_tree)
        extras = {}
        if forest.out_of_bag:
            extras["oob_prediction"] = np.full((training.n_given, means.outputs), np.nan)
            extras["oob_prediction"][training.kept] = unseen
            scored = np.flatnonzero(~np.isnan(unseen[:, 0]))
            weight = None if data.weight is None else data.weight[scored]
            extras["oob_score"] = np.array([self._score(data.target[:, scored].T, unseen[scored], weight)])
        roles = [(number, 0, 0, 1.0) for number in range(len(trees))]
        link = "identity" if classes is None else "share"
        self.model_ = Model(
            data.schema, Trees.join(trees, roles), np.zeros(means.outputs), link, "mean", classes, extras
        )
        return self

    def _score(self, target: Array, predicted: Array, weight: Array | None) -> float:
        raise NotImplementedError

    @property
    def oob_score_(self) -> float:
        """R² or accuracy of the out-of-bag predictions, over the rows that have one."""
        return float(self._extra("oob_score", NO_BAG)[0])


@with_parameters
class RandomForestRegressor(_RandomForest, Regressor):
    """The mean of deep trees, each grown on a bootstrap sample of the rows."""

    def _score(self, target: Array, predicted: Array, weight: Array | None) -> float:
        from sklearn.metrics import r2_score

        return float(r2_score(target, predicted, sample_weight=weight)) if len(target) > 1 else np.nan

    @property
    def oob_prediction_(self) -> Array:
        """For each training row, the mean of the trees that never saw it; NaN if there is none."""
        return flat_if_single(self._extra("oob_prediction", NO_BAG))


@with_parameters
class RandomForestClassifier(_RandomForest, WeighingClassifier):
    """The mean class shares of deep trees, each grown on a bootstrap sample with columns drawn at each split."""

    max_features: float | str | None = "sqrt"

    def _score(self, target: Array, predicted: Array, weight: Array | None) -> float:
        votes = predicted[:, 0] > 0.5 if predicted.shape[1] == 1 else predicted.argmax(axis=1)
        return float(np.average(votes == target[:, 0], weights=weight)) if len(target) else np.nan

    @property
    def oob_decision_function_(self) -> Array:
        """For each training row, the probabilities from the trees that never saw it; NaN if there is none."""
        return self._probabilities(self._extra("oob_prediction", NO_BAG))
