"""What XGBoost's scikit-learn estimators share."""

import inspect
import json
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from hedgerow.runtime.views import Array
from hedgerow.xgboost.booster import Booster
from hedgerow.xgboost.callback import Log
from hedgerow.xgboost.matrix import BorrowedMatrix, DMatrix
from hedgerow.xgboost.parameters import PARAMETERS, check_name
from hedgerow.xgboost.training import train

ONLY_BY_KWARGS = (
    "num_class",
    "num_target",
    "quantile_alpha",
    "huber_slope",
    "tweedie_variance_power",
    "ndcg_exp_gain",
    "disable_default_eval_metric",
    "lambdarank_pair_method",
)
OF_THE_WRAPPER: dict[str, Any] = {
    "n_estimators": None,
    "early_stopping_rounds": None,
    "callbacks": None,
    "importance_type": None,
    "missing": np.nan,
    "enable_categorical": True,
    "feature_types": None,
    "feature_weights": None,
}
DEFAULTS = {name: None for name in PARAMETERS if name not in ONLY_BY_KWARGS} | OF_THE_WRAPPER
DEFAULTS["objective"] = "reg:squarederror"
ROUNDS = 100


def labels_first(function: Callable[..., Any], predicted: Array, data: DMatrix) -> Any:
    """Call a function in scikit-learn's style."""
    label, weight = data.get_label(), data.get_weight()
    label = label.reshape(data.num_row(), -1) if len(data.targets) > 1 else label
    return function(label, predicted, sample_weight=weight) if weight.size else function(label, predicted)


class XGBModel(BaseEstimator):
    """Takes XGBoost's parameters as keywords. None stands for the default, and an unknown name is an error."""

    _default_objective, _kind = "reg:squarederror", "regressor"
    objective: Any
    eval_metric: Any
    n_estimators: int | None
    early_stopping_rounds: int | None
    callbacks: Any
    importance_type: str | None
    missing: float
    enable_categorical: bool
    feature_types: Any
    feature_weights: Any

    def __init__(self, **given: Any) -> None:
        self.__dict__.update(DEFAULTS, objective=self._default_objective)
        self._set(given)

    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY),
            *(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=each) for name, each in DEFAULTS.items()),
            inspect.Parameter("kwargs", inspect.Parameter.VAR_KEYWORD),
        ]
    )

    def _set(self, given: dict[str, Any]) -> None:
        for name, value in given.items():
            if name in DEFAULTS or name in self._get_param_names():
                setattr(self, name, value)
            else:
                check_name(name, DEFAULTS)
                self.__dict__.setdefault("kwargs", {})[name] = value

    def set_params(self, **params: Any) -> Self:
        self._set(params)
        if self.__sklearn_is_fitted__():
            self._Booster.set_param({name: params[name] for name in params.keys() & {"n_jobs", "nthread"}})
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in DEFAULTS}
        return own | super().get_params(deep) | vars(self).get("kwargs", {})

    def get_xgb_params(self) -> dict[str, Any]:
        """The parameters that `train` takes."""
        names = (name for name in DEFAULTS if name not in OF_THE_WRAPPER)
        params = {name: getattr(self, name) for name in names} | vars(self).get("kwargs", {})
        return {name: value for name, value in params.items() if not callable(value)}

    def get_num_boosting_rounds(self) -> int:
        return ROUNDS if self.n_estimators is None else self.n_estimators

    def _matrix(self, X: Any, **more: Any) -> DMatrix:
        if len(getattr(X, "shape", ())) == 1:
            raise ValueError("X must have 2 dimensions. Reshape your data with X.reshape(-1, 1) or X.reshape(1, -1)")
        reading = {name: getattr(self, name) for name in ("missing", "enable_categorical", "feature_types")}
        return BorrowedMatrix(X, **reading, **more)

    def _task_parameters(self, data: DMatrix, params: dict[str, Any]) -> dict[str, Any]:
        return params

    def _measure(self, function: Callable[..., Any], predicted: Array, data: DMatrix) -> float:
        return float(labels_first(function, predicted, data))

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        base_margin: Any = None,
        eval_set: Any = None,
        verbose: bool | int | None = True,
        xgb_model: Any = None,
        sample_weight_eval_set: Any = None,
        base_margin_eval_set: Any = None,
        feature_weights: Any = None,
    ) -> Self:
        """Train anew, or add `n_estimators` rounds to `xgb_model`."""
        extras = {"weight": sample_weight, "base_margin": base_margin, "feature_weights": feature_weights}
        eval_extras = {"weight": sample_weight_eval_set, "base_margin": base_margin_eval_set}
        return self._fit(X, y, extras, eval_set, eval_extras, verbose, xgb_model)

    def _fit(
        self,
        X: Any,
        y: Any,
        extras: dict[str, Any],
        eval_set: Any,
        eval_extras: dict[str, Any],
        verbose: Any,
        xgb_model: Any,
    ) -> Self:
        if y is None:
            raise ValueError("fitting requires y to be passed, but the target y is None")
        data, evals = self._matrix(X, label=y, **extras), []
        data.set_info(feature_weights=self.feature_weights)
        for name, values in eval_extras.items():
            if values is not None and len(values) != len(eval_set or ()):
                raise ValueError(f"{name} is given for {len(values)} evaluation sets, but not as many are in eval_set")
        for number, (X_eval, y_eval) in enumerate(eval_set or ()):
            own = {name: values[number] for name, values in eval_extras.items() if values is not None}
            same = X_eval is X and y_eval is y and all(own.get(name) is extras[name] for name in extras)
            evals.append((data if same else self._matrix(X_eval, label=y_eval, **own), f"validation_{number}"))

        params = self.get_xgb_params()
        params["objective"] = params.get("objective") or self._default_objective
        metrics = self.eval_metric if isinstance(self.eval_metric, list | tuple) else [self.eval_metric]
        params["eval_metric"] = [each for each in metrics if each is not None and not callable(each)]
        functions, log = list(filter(callable, metrics)), Log()

        def measure(predicted: Array, rows: DMatrix) -> list[tuple[str, float]]:
            return [(getattr(each, "__name__", "custom"), self._measure(each, predicted, rows)) for each in functions]

        self._Booster = train(
            self._task_parameters(data, params),
            data,
            self.get_num_boosting_rounds(),
            evals,
            (lambda margin, rows: labels_first(self.objective, margin, rows)) if callable(self.objective) else None,
            early_stopping_rounds=self.early_stopping_rounds,
            evals_result=log,
            verbose_eval=verbose,
            xgb_model=xgb_model.get_booster() if isinstance(xgb_model, XGBModel) else xgb_model,
            callbacks=self.callbacks,
            custom_metric=measure if functions else None,
        )
        self.evals_result_ = log
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_Booster" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def get_booster(self) -> Booster:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit or load_model first")
        return self._Booster

    def _predict(
        self, X: Any, iteration_range: Any, base_margin: Any = None, validate: bool = True, **how: Any
    ) -> Array:
        booster, data = self.get_booster(), self._matrix(X, base_margin=base_margin)
        if (iteration_range is None or not iteration_range[1]) and hasattr(booster, "best_iteration"):
            iteration_range = (iteration_range[0] if iteration_range else 0, booster.best_iteration + 1)
        validate = validate and data.feature_names is not None
        return booster.predict(data, validate_features=validate, iteration_range=iteration_range, **how)

    def predict(
        self,
        X: Any,
        output_margin: bool = False,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: Any = None,
    ) -> Array:
        """After early stopping, from the rounds up to the best one."""
        found = self._predict(X, iteration_range, base_margin, validate_features, output_margin=output_margin)
        return found if output_margin else self._answers(found)

    def _answers(self, predicted: Array) -> Array:
        return predicted

    def apply(self, X: Any, iteration_range: Any = None) -> Array:
        """The id of each row's leaf in each tree."""
        return self._predict(X, iteration_range, pred_leaf=True)

    def evals_result(self) -> Log:
        if not getattr(self, "evals_result_", None):
            raise ValueError("there is no evaluation result, because fit was given no eval_set")
        return self.evals_result_

    def _booster_with_kind(self) -> Booster:
        booster = self.get_booster().copy()
        booster.set_attr(scikit_learn=json.dumps({"_estimator_type": self._kind}))
        return booster

    def save_model(self, fname: Any) -> None:
        self._booster_with_kind().save_model(fname)

    def load_model(self, fname: Any) -> None:
        booster = Booster({"n_jobs": self.get_params()["n_jobs"]}, model_file=fname)
        kind = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type") or self._kind
        if kind != self._kind:
            raise TypeError(f"the file holds a {kind}, which {type(self).__name__} cannot load")
        booster.set_attr(scikit_learn=None)
        self._Booster, self.objective = booster, booster.fitted.objective

    def to_hedgerow(self) -> Any:
        """The same model as one of hedgerow's own estimators."""
        if self.missing is not None and not np.isnan(self.missing):
            message = f"missing={self.missing} holds only in hedgerow.xgboost; elsewhere, give NaN in its place"
            warnings.warn(message, stacklevel=2)
        return self._booster_with_kind().to_hedgerow()

    @property
    def best_iteration(self) -> int:
        return self.get_booster().best_iteration

    @property
    def best_score(self) -> float:
        return self.get_booster().best_score

    @property
    def n_features_in_(self) -> int:
        return self.get_booster().num_features()

    @property
    def feature_names_in_(self) -> Array:
        if (names := self.get_booster().feature_names) is None:
            raise AttributeError("feature_names_in_ is defined only when the features have names")
        return np.array(names)

    @property
    def intercept_(self) -> Array:
        return self.get_booster().fitted.base_score.copy()

    @property
    def feature_importances_(self) -> Array:
        """Each feature's `importance_type`, by default its mean gain, scaled to sum to 1."""
        booster = self.get_booster()
        scores = booster.get_score(importance_type=self.importance_type or "gain")
        values = np.array([scores.get(name, 0.0) for name in booster.fitted.features.shown_names])
        return np.asarray(values / (values.sum() or 1.0), np.float32)
