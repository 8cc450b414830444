"""Gradient boosting for numbers and for classes."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils._param_validation import Interval

from hedgerow.estimators.base import Training
from hedgerow.estimators.boosting_base import CUSTOM_LOSS, GradientBoosting
from hedgerow.estimators.parameters import POSITIVE, PROPER_FRACTION, one_of, parameter, with_parameters
from hedgerow.estimators.tasks import Regressor, ScoringClassifier, WeighingClassifier
from hedgerow.losses.base import Loss
from hedgerow.losses.classification import Logistic, Softmax
from hedgerow.losses.counts import Gamma, Poisson, Tweedie
from hedgerow.losses.custom import Custom
from hedgerow.losses.regression import AbsoluteError, Huber, Quantile, SquaredError
from hedgerow.methods.intervals import interval
from hedgerow.runtime.views import Array

OBJECT_LOSS = "or an object with `value(y, raw)`, `gradient(y, raw)` and perhaps `hessian(y, raw)`"
PLAIN_LOSSES = {"squared_error": SquaredError, "absolute_error": AbsoluteError, "poisson": Poisson, "gamma": Gamma}
LOSS_PARAMETERS = {"huber": "huber_delta", "quantile": "quantile", "tweedie": "tweedie_power"}


@with_parameters
class GradientBoostingRegressor(GradientBoosting, Regressor):
    """A best constant plus shrunken trees, each fitted to the negative gradient of the loss."""

    loss: Any = parameter(
        "auto",
        [one_of("auto", *PLAIN_LOSSES, *LOSS_PARAMETERS), CUSTOM_LOSS],
        f'"squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie", {OBJECT_LOSS}. '
        '"auto" is squared error, unless the automatic recipe finds a log link better.',
    )
    huber_delta: float | None = parameter(
        None, [POSITIVE, None], "Where Huber's loss turns linear; by default it follows the residuals' scale."
    )
    quantile: Any = parameter(
        None,
        [PROPER_FRACTION, "array-like", None],
        "The level of the quantile loss, or an ascending list; 0.5 by default.",
    )
    tweedie_power: float | None = parameter(
        None, [Interval(Real, 1, 2, closed="neither"), None], "From 1 (Poisson) to 2 (gamma); 1.5 by default."
    )

    _several_targets = _fits_on_cluster = True

    def _loss(self, training: Training, chosen: dict[str, Any]) -> Loss:
        loss, targets = chosen["loss"], len(training.data.target)
        for name, setting in LOSS_PARAMETERS.items():
            if getattr(self, setting) is not None and self.loss != name:
                raise ValueError(f'{setting} has no effect unless loss="{name}"')
        if not isinstance(loss, str):
            return Custom(loss, "identity", targets, self.l1_regularization, chosen["l2_regularization"])
        if loss == "quantile":
            return Quantile(self._levels(targets))
        if loss == "tweedie":
            return Tweedie(self.tweedie_power or 1.5, unit_free=True)
        return Huber(self.huber_delta) if loss == "huber" else PLAIN_LOSSES.get(loss, SquaredError)()

    def predict_interval(self, X: Any, coverage: float = 0.9, *, offset: Any = None) -> tuple[Array, Array]:
        """A low and a high bound for each row, which hold the target of about that share of new rows."""
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, but is {coverage!r}")
        if "error_scores" not in self._model.extras:
            raise ValueError(
                'intervals come from held-out rows of one target: fit with n_estimators="auto", X_val or '
                'early_stopping="validation", and a loss other than "quantile"'
            )
        table = self._read(X)
        raw = self._model.raw(table, self._threads, self._read_offset(offset, table.n_rows))
        return interval(self._model, table, raw, coverage, self._threads)

    def _levels(self, targets: int) -> Array:
        levels = np.array(0.5 if self.quantile is None else self.quantile, np.float64, ndmin=1)
        if levels.ndim > 1 or not len(levels) or not (np.diff(levels, prepend=0, append=1) > 0).all():
            raise ValueError(f"quantile must be ascending levels between 0 and 1, but is {self.quantile!r}")
        if targets > 1:
            raise ValueError(f'loss="quantile" takes one target, but y has {targets} columns')
        return levels


@with_parameters
class GradientBoostingClassifier(GradientBoosting, ScoringClassifier, WeighingClassifier):
    """Log-odds as a best constant plus shrunken trees, each fitted to the negative gradient of the loss."""

    loss: Any = parameter(
        "auto",
        [one_of("auto", "log_loss"), CUSTOM_LOSS],
        f'"log_loss", which "auto" is too, {OBJECT_LOSS}, where y holds class numbers.',
    )

    _several_targets = _fits_on_cluster = True

    def _loss(self, training: Training, chosen: dict[str, Any]) -> Loss:
        n_classes, target = len(np.asarray(training.classes)), training.data.target
        loss = Logistic(several_labels=len(target) > 1) if n_classes == 2 else Softmax(n_classes)
        if isinstance(self.loss, str):
            return loss
        return Custom(self.loss, loss.link, loss.outputs(target), self.l1_regularization, chosen["l2_regularization"])
