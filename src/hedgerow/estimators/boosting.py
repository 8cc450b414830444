"""The gradient boosting estimators."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.utils._param_validation import HasMethods

from hedgerow.estimators.base import Training, TreeEnsemble
from hedgerow.estimators.parameters import (
    AUTO,
    FRACTION,
    NOT_NEGATIVE,
    POSITIVE,
    PROPER_FRACTION,
    at_least,
    one_of,
    parameter,
    with_parameters,
)
from hedgerow.estimators.progress import progress
from hedgerow.estimators.targets import read_groups
from hedgerow.estimators.tasks import Regressor, ScoringClassifier
from hedgerow.losses.base import Loss
from hedgerow.losses.classification import Logistic, Softmax
from hedgerow.losses.custom import Custom
from hedgerow.losses.regression import AbsoluteError, Huber, SquaredError
from hedgerow.methods.boosting import Booster, Schedule
from hedgerow.methods.holdout import hold_out, places
from hedgerow.model.model import Model
from hedgerow.runtime.views import Array
from hedgerow.table.dataset import Dataset
from hedgerow.table.weights import read_weights

CUSTOM_LOSS = HasMethods(["value", "gradient"])
TEXTBOOK = {"learning_rate": 0.1, "max_depth": 6, "min_samples_leaf": 1, "l2_regularization": 1.0}
MOST_AUTO_ROUNDS, UNVALIDATED_ROUNDS, PATIENCE, VALIDATION_FRACTION = 5_000, 100, 30, 0.15


@with_parameters
class _GradientBoosting(TreeEnsemble):
    n_estimators: int | str = parameter(
        "auto", [at_least(1), AUTO], 'The number of rounds, or with "auto" as many as early stopping finds best.'
    )
    learning_rate: float | str = parameter("auto", [POSITIVE, AUTO], 'The factor on each tree; "auto" is 0.1.')
    max_depth: int | str | None = parameter(
        "auto",
        [at_least(1), AUTO, None],
        'The most splits on a path; None for no limit. "auto" is 6, or no limit with `max_leaf_nodes`.',
    )
    min_child_weight: float = 1e-3
    l1_regularization: float = parameter(0.0, [NOT_NEGATIVE], "Subtracted from the size of a leaf's sum of gradients.")
    l2_regularization: float | str = parameter("auto", [NOT_NEGATIVE, AUTO], 'Added to a leaf\'s hessian; "auto" is 1.')
    subsample: float = parameter(1.0, [FRACTION], "The chance of each row to take part in a round.")
    early_stopping: Any = parameter(
        "auto",
        [one_of("auto", "validation", "oob"), "boolean"],
        'Stop on "validation" rows (`X_val`, or else an internal split), on out-of-bag rows ("oob"), or not (False). '
        '"auto" validates if `n_estimators` is "auto", or `X_val` or `n_iter_no_change` is given.',
    )
    n_iter_no_change: int | None = parameter(
        None, [at_least(1), None], "Stop after this many rounds without a better loss; 30 by default."
    )
    validation_fraction: float | None = parameter(
        None, [PROPER_FRACTION, None], "The share of the rows in an internal split; 0.15 by default."
    )
    warm_start: bool = parameter(False, ["boolean"], "Keep the fitted rounds, and add more up to `n_estimators`.")

    def _loss(self, training: Training, chosen: dict[str, Any]) -> Loss:
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups: Any = None,
    ) -> Self:
        """Fit on a table. Rows that share an id in `groups` stay on one side of an internal split."""
        earlier = self.model_ if self.warm_start and "model_" in vars(self) else None
        training = self._read_training(X, y, sample_weight, earlier and earlier.schema)
        data, seed, stop_on = training.data, self._seed(), self._stop_on(X_val is not None)
        validation = self._read_validation(X_val, y_val, sample_weight_val, training)
        group_of = None if groups is None else read_groups(groups, training.n_given)[training.kept]
        rounds = MOST_AUTO_ROUNDS if self.n_estimators == "auto" else int(self.n_estimators)
        if stop_on == "validation" and validation is None:
            place = places(data, group_of, training.classes is not None, seed)
            if (held := hold_out(place, self.validation_fraction or VALIDATION_FRACTION)).any():
                data, validation = data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held))
            elif self.n_estimators == "auto":
                stop_on, rounds = None, UNVALIDATED_ROUNDS
            else:
                raise ValueError("early_stopping has no rows to hold out: there is 1 sample or group, or 1 a class")
        chosen = self._chosen()
        booster = Booster(
            loss=self._loss(training, chosen),
            settings=self._tree_settings(
                data.table.n_columns, chosen, l1=self.l1_regularization, l2=chosen["l2_regularization"]
            ),
            schedule=Schedule(
                rounds=rounds,
                rate=chosen["learning_rate"],
                subsample=self.subsample,
                seed=seed,
                stop_on=stop_on,
                patience=self.n_iter_no_change or PATIENCE,
            ),
            max_bins=chosen["max_bins"],
        )
        if earlier is not None:
            self._check_warm_start(earlier, booster, training)
        with progress(self.verbose, None if stop_on else rounds - (earlier.trees.n_rounds if earlier else 0)) as tick:
            after_round: Callable[[Any], Any] = lambda _: tick()  # noqa: E731
            self.model_: Model = booster.fit(data, validation, training.classes, self._threads, after_round, earlier)
        return self

    def _chosen(self) -> dict[str, Any]:
        textbook = TEXTBOOK | ({"max_depth": None} if self.max_leaf_nodes else {})
        return vars(self) | {name: value for name, value in textbook.items() if getattr(self, name) == "auto"}

    def _stop_on(self, has_validation: bool) -> Any:
        automatic, wanted = self.n_estimators == "auto", self.early_stopping
        if automatic and (not wanted or self.warm_start):
            setting = "warm_start" if self.warm_start else "early_stopping=False"
            raise ValueError(f'n_estimators="auto" cannot be used with {setting}; give a number of rounds')
        if wanted == "auto":
            wanted = automatic or has_validation or self.n_iter_no_change is not None
        if wanted == "oob" and self.subsample == 1:
            raise ValueError('early_stopping="oob" needs subsample below 1, so that each round leaves some rows out')
        if not wanted and self.n_iter_no_change is not None:
            raise ValueError("n_iter_no_change has no effect with early_stopping=False")
        stop_on = "oob" if wanted == "oob" else "validation" if wanted else None
        if self.validation_fraction is not None and (stop_on != "validation" or has_validation):
            raise ValueError('validation_fraction has no effect unless early_stopping="validation" splits X itself')
        return stop_on

    def _read_validation(self, X: Any, y: Any, sample_weight: Any, training: Training) -> Dataset | None:
        if X is None:
            if y is not None or sample_weight is not None:
                raise ValueError("y_val and sample_weight_val need X_val")
            return None
        schema = training.data.schema
        try:
            table = schema.read(X, type(self).__name__)
        except ValueError as error:
            raise ValueError(f"X_val: {error}") from None
        if not table.n_rows:
            raise ValueError("X_val has no rows")
        target = self._read_known_target(y, "y_val", table.n_rows, training.classes)
        weight = read_weights(sample_weight, table.n_rows, "sample_weight_val")
        if (factors := self._class_factors(training.classes, target[0], weight)) is not None:
            weight = factors[target[0].astype(np.intp)] * (1.0 if weight is None else weight)
        data = Dataset(schema, table, target, weight)
        return data if weight is None else data.take(np.flatnonzero(weight))

    def _check_warm_start(self, earlier: Model, booster: Booster, training: Training) -> None:
        if booster.schedule.rounds < earlier.trees.n_rounds:
            raise ValueError(f"with warm_start, n_estimators cannot fall below the {earlier.trees.n_rounds} fitted")
        if booster.loss.link != earlier.link or not np.array_equal(earlier.classes, training.classes):  # type: ignore[arg-type]
            raise ValueError("with warm_start, y must have the same classes as before, and the loss the same link")

    def _custom(self, link: str, outputs: int, chosen: dict[str, Any]) -> Loss:
        return Custom(chosen["loss"], link, outputs, self.l1_regularization, chosen["l2_regularization"])

    @property
    def train_loss_(self) -> Array:
        """The mean loss on the training rows after each round, including the rounds that early stopping dropped."""
        return self._extra("train_loss")

    @property
    def validation_loss_(self) -> Array:
        """The same on the validation rows; empty if there were none."""
        return self._extra("validation_loss")

    @property
    def oob_loss_(self) -> Array:
        """The starting loss plus each round's change on the rows that it left out; empty if `subsample` is 1."""
        return self._extra("oob_loss")


@with_parameters
class GradientBoostingRegressor(Regressor, _GradientBoosting):
    """A best constant plus shrunken trees, each fitted to the negative gradient of the loss."""

    loss: Any = parameter(
        "auto",
        [one_of("auto", "squared_error", "absolute_error", "huber"), CUSTOM_LOSS],
        '"squared_error" (the default), "absolute_error", "huber", or an object with `value(y, raw)`, '
        "`gradient(y, raw)` and perhaps `hessian(y, raw)`.",
    )
    huber_delta: float | None = parameter(
        None, [POSITIVE, None], "Where Huber's loss turns linear; by default it follows the residuals' scale."
    )

    def _loss(self, training: Training, chosen: dict[str, Any]) -> Loss:
        if self.huber_delta is not None and self.loss != "huber":
            raise ValueError('huber_delta has no effect unless loss="huber"')
        if not isinstance(self.loss, str):
            return self._custom("identity", 1, chosen)
        return {"absolute_error": AbsoluteError(), "huber": Huber(self.huber_delta)}.get(self.loss, SquaredError())


@with_parameters
class GradientBoostingClassifier(ScoringClassifier, _GradientBoosting):
    """Log-odds as a best constant plus shrunken trees, each fitted to the negative gradient of the loss."""

    loss: Any = parameter(
        "auto",
        [one_of("auto", "log_loss"), CUSTOM_LOSS],
        '"log_loss" (the default), or an object with `value(y, raw)`, `gradient(y, raw)` and perhaps '
        "`hessian(y, raw)`, where y holds class numbers.",
    )

    def _loss(self, training: Training, chosen: dict[str, Any]) -> Loss:
        n_classes = len(np.asarray(training.classes))
        if not isinstance(self.loss, str):
            return self._custom(*(("logit", 1) if n_classes == 2 else ("softmax", n_classes)), chosen)
        return Logistic() if n_classes == 2 else Softmax(n_classes)
