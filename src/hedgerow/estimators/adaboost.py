"""The AdaBoost estimators."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from hedgerow.estimators.base import Training, TreeEnsemble
from hedgerow.estimators.parameters import POSITIVE, at_least, one_of, parameter, with_parameters
from hedgerow.estimators.progress import progress
from hedgerow.estimators.tasks import Regressor, ScoringClassifier
from hedgerow.grow.grower import team_size
from hedgerow.methods.adaboost import AdaBoost, Averaging, Voting
from hedgerow.methods.emphasis import Emphasis
from hedgerow.model.model import Model
from hedgerow.model.trees import GAIN, Trees
from hedgerow.runtime.team import solo, team_of
from hedgerow.runtime.views import Array


@with_parameters
class _AdaBoost(TreeEnsemble):
    n_estimators: int = parameter(50, [at_least(1)], "The most trees. A perfect or useless one ends the fit sooner.")
    learning_rate: float = parameter(1.0, [POSITIVE], "A factor on each tree's say.")
    max_bins: int | str = 4095  # A stump has only one cut, so it pays to place it finely.
    resample: bool = parameter(
        False, ["boolean"], "Fit each tree to rows drawn by their weights, instead of to the weights themselves."
    )

    def _rule(self, training: Training) -> Voting | Averaging:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        training = self._read_training(X, y, sample_weight)
        data, rule, trees, roles, errors = training.data, self._rule(training), [], [], []
        with progress(self.verbose, self.n_estimators) as after_round:
            method = AdaBoost(
                rule=rule,
                bins=data.binned(int(self.max_bins), self._threads),
                weight=data.weight,
                settings=self._tree_settings(data.table.n_columns, self.get_params(), until_pure=True),
                rate=self.learning_rate,
                resample=self.resample,
                seed=self._seed(),
            )
            with team_of(team_size(method.bins, self._threads)) as team:
                for number, (tree, say, error) in enumerate(method.rounds(self.n_estimators, team)):
                    trees.append(tree)
                    roles.append((number, 0, 0, say))
                    errors.append(error)
                    after_round()
        base, extras = np.zeros(rule.means.outputs), {"estimator_errors": np.array(errors)}
        self.model_ = Model(
            data.schema, Trees.join(trees, roles), base, rule.link, rule.combiner, training.classes, extras
        )
        return self

    @property
    def estimator_weights_(self) -> Array:
        """Each tree's say: ln((1 - error) / error) / 2 for two classes, times the learning rate."""
        return np.array(self._model.trees.roles["weight"])

    @property
    def estimator_errors_(self) -> Array:
        """Each tree's error under the weights of its round."""
        return self._extra("estimator_errors")

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of a tree's gain, averaged by the trees' says."""
        trees = self._model.trees
        gains = np.add.reduceat(trees.stats[:, GAIN], trees.starts[:-1, 0])
        return self._model.importances(self.estimator_weights_ / np.where(gains > 0, gains, 1.0))

    def staged_sample_weights(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[Array]:
        """Given the training rows, replay the weights that each round started from. They sum to 1."""
        model, training = self._model, self._read_training(X, y, sample_weight, self._model.schema)
        if model.classes is not None and not np.array_equal(model.classes, training.classes):  # type: ignore[arg-type]
            raise ValueError("y must hold the classes that the model was fitted on")
        table, rule = training.data.table, self._rule(training)
        emphasis = Emphasis(rule.means.residual[0], training.data.weight, solo())
        for number, say in enumerate(self.estimator_weights_):
            shares = np.zeros(training.n_given)
            shares[training.kept] = emphasis.shares()
            yield shares
            tree = model.trees[number]
            leaf_of = tree.nodes["child"][model.leaves(table, range(number, number + 1), self._threads)[0]]
            rule.find_misses(tree.values, leaf_of, emphasis.misses)
            if emphasis.error():
                emphasis.update(say, rule.all_or_nothing)


@with_parameters
class AdaBoostClassifier(_AdaBoost, ScoringClassifier):
    """A weighted vote of weak trees, each fitted with more weight on the rows that the last one got wrong."""

    max_depth: int | str | None = 1

    def _rule(self, training: Training) -> Voting:
        return Voting(training.data.target, len(np.asarray(training.classes)))


@with_parameters
class AdaBoostRegressor(_AdaBoost, Regressor):
    """AdaBoost.R2: the weighted median of small trees, each fitted with more weight on the worst rows."""

    max_depth: int | str | None = 3
    loss: str = parameter(
        "linear", [one_of("linear", "square", "exponential")], "How a row's error, as a share of the worst, counts."
    )

    def _rule(self, training: Training) -> Averaging:
        return Averaging(training.data.target, self.loss)
