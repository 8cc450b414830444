"""How each library fits a case of the sweep at equal settings, explains its model, and saves and loads it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import hedgerow
import libraries
from sweep_cases import QUANTILE, QUERY_ROWS, Case, Rows
from tables import Split

# Each peer's word for a loss. One that is absent has no such loss.
OBJECTIVES = {
    "squared_error": {"xgboost": "reg:squarederror", "lightgbm": "l2", "catboost": "RMSE", "bonsai": "mse"},
    "absolute_error": {"xgboost": "reg:absoluteerror", "lightgbm": "l1", "catboost": "MAE", "bonsai": "mae"},
    "huber": {"lightgbm": "huber", "catboost": "Huber:delta=1", "bonsai": "huber"},
    "quantile": {
        "xgboost": "reg:quantileerror",
        "lightgbm": "quantile",
        "catboost": f"Quantile:alpha={QUANTILE}",
        "bonsai": "quantile",
    },
    "poisson": {"xgboost": "count:poisson", "lightgbm": "poisson", "catboost": "Poisson", "bonsai": "poisson"},
    "gamma": {"xgboost": "reg:gamma", "lightgbm": "gamma"},
    "tweedie": {"xgboost": "reg:tweedie", "lightgbm": "tweedie", "catboost": "Tweedie:variance_power=1.5"},
    "ranking": {"xgboost": "rank:ndcg", "lightgbm": "lambdarank"},
    "survival": {"xgboost": "survival:cox"},
}


class Unable(Exception):
    """The library cannot run this case at equal settings."""


def _objective(case: Case, library: str, parameter: str = "objective") -> dict[str, str]:
    if case.classes:
        return {}
    if library not in OBJECTIVES[case.loss]:
        raise Unable
    return {parameter: OBJECTIVES[case.loss][library]}


def _booster(library: str, case: Case, train: Rows, **settings: Any) -> Any:
    model = libraries.BOOSTERS[library](case.shape, Split(train.X, train.y, None, None, case.classes), case.threads)
    return model.set_params(**settings)


def _recast(model: Any, kind: type) -> Any:
    """An estimator of another kind with those of the model's settings that it has."""
    known = kind().get_params()
    return kind(**{name: value for name, value in model.get_params().items() if name in known})


def fit_hedgerow(case: Case, train: Rows, validation: Rows | None) -> Any:
    model = _booster("hedgerow", case, train, subsample=case.row_share, max_features=case.column_share)
    given = {"X_val": validation.X, "y_val": validation.y} if validation else {}
    if case.loss == "ranking":
        model = _recast(model, hedgerow.GradientBoostingRanker)
        given |= {"groups": train.queries} | ({"groups_val": validation.queries} if validation else {})
    elif case.loss == "survival":
        model = _recast(model, hedgerow.GradientBoostingSurvival)
    else:
        extra = {"huber": {"huber_delta": 1.0}, "quantile": {"quantile": QUANTILE}}.get(case.loss, {})
        model.set_params(loss=case.loss, **extra)
    return model.set_params(early_stopping=False).fit(train.X, train.y, train.weight, **given)


def _fit_like_xgboost(model: Any, ranker: type, case: Case, train: Rows, validation: Rows | None) -> Any:
    def target(rows: Rows) -> np.ndarray:
        return rows.y[:, 0] * (2 * rows.y[:, 1] - 1) if case.loss == "survival" else rows.y

    model.set_params(subsample=case.row_share, colsample_bynode=case.column_share, **_objective(case, "xgboost"))
    given: dict[str, Any] = {"eval_set": [(validation.X, target(validation))]} if validation else {}
    if case.loss == "ranking":
        model = _recast(model, ranker)
        given |= {"qid": train.queries} | ({"eval_qid": [validation.queries]} if validation else {})
    return model.fit(train.X, target(train), sample_weight=train.weight, verbose=False, **given)


def fit_xgboost(case: Case, train: Rows, validation: Rows | None) -> Any:
    from xgboost import XGBRanker

    extra = {"quantile_alpha": QUANTILE} if case.loss == "quantile" else {}
    return _fit_like_xgboost(_booster("xgboost", case, train, **extra), XGBRanker, case, train, validation)


def fit_hessboost(case: Case, train: Rows, validation: Rows | None) -> Any:
    from hessboost.sklearn import HessboostRanker

    extra = {"params": {"quantile_alpha": QUANTILE}} if case.loss == "quantile" else {}
    return _fit_like_xgboost(_booster("hessboost", case, train, **extra), HessboostRanker, case, train, validation)


def fit_lightgbm(case: Case, train: Rows, validation: Rows | None) -> Any:
    from lightgbm import LGBMRanker

    def sizes(rows: Rows) -> np.ndarray:
        return np.full(len(rows.y) // QUERY_ROWS, QUERY_ROWS)

    model = _booster("lightgbm", case, train, **_objective(case, "lightgbm"))
    given: dict[str, Any] = {"eval_X": validation.X, "eval_y": validation.y} if validation else {}
    if case.loss == "ranking":
        model = LGBMRanker(**model.get_params())
        given |= {"group": sizes(train)} | ({"eval_group": [sizes(validation)]} if validation else {})
    model.set_params(subsample=case.row_share, subsample_freq=1, feature_fraction_bynode=case.column_share)
    model.set_params(alpha=QUANTILE if case.loss == "quantile" else 1.0)
    return model.fit(train.X, train.y, sample_weight=train.weight, **given)


def fit_catboost(case: Case, train: Rows, validation: Rows | None) -> Any:
    if (case.shape.leaves or 2**case.levels) > 4 * case.leaves:
        raise Unable  # It searches every node of a symmetric tree, however few the rows, which would take minutes.
    sampling = {"bootstrap_type": "Bernoulli", "subsample": case.row_share}
    model = _booster("catboost", case, train, **_objective(case, "catboost", "loss_function"))
    model.set_params(rsm=case.column_share, **sampling if case.row_share < 1 else {"bootstrap_type": "No"})
    model.set_params(leaf_estimation_iterations=1, use_best_model=False)
    return model.fit(train.X, train.y, sample_weight=train.weight, eval_set=validation and (validation.X, validation.y))


def fit_bonsai(case: Case, train: Rows, validation: Rows | None) -> Any:
    if case.columns == "text" or case.container == "csr" or case.column_share < 1:
        raise Unable
    settings = _objective(case, "bonsai") | ({"quantile_alpha": QUANTILE} if case.loss == "quantile" else {})
    model = _booster("bonsai", case, train, **settings, params={"tree.min_data_in_leaf": 1})
    model.set_params(subsample=case.row_share if case.row_share < 1 else None)
    return model.fit(train.X, train.y, train.weight, eval_set=validation and (validation.X, validation.y))


def _xgboost_shap(model: Any, X: Any) -> np.ndarray:
    from xgboost import DMatrix

    return model.get_booster().predict(DMatrix(X, enable_categorical=True), pred_contribs=True)


def _save_booster(model: Any, path: str) -> None:
    model.get_booster().save_model(path)


def _load_booster(model: Any, path: str) -> Any:
    return type(model.get_booster())(model_file=path)


@dataclass(frozen=True)
class Rival:
    fit: Callable[[Case, Rows, Rows | None], Any]
    shap: Callable[[Any, Any], Any] | None
    save: Callable[[Any, str], Any]
    load: Callable[[Any, str], Any]  # From the fitted model, which gives the class, and the path.
    suffix: str = ""


RIVALS = {
    "hedgerow": Rival(
        fit_hedgerow, hedgerow.shap_values, lambda model, path: model.save(path), lambda _, path: hedgerow.load(path)
    ),
    "xgboost": Rival(fit_xgboost, _xgboost_shap, _save_booster, _load_booster, ".ubj"),
    "hessboost": Rival(
        fit_hessboost, lambda model, X: model.get_booster().predict(X, pred_contribs=True), _save_booster, _load_booster
    ),
    "lightgbm": Rival(
        fit_lightgbm,
        lambda model, X: model.predict(X, pred_contrib=True),
        lambda model, path: model.booster_.save_model(path),
        lambda model, path: type(model.booster_)(model_file=path),
    ),
    # CatBoost explains other trees than the rest do, so its SHAP values are not timed.
    "catboost": Rival(
        fit_catboost,
        None,
        lambda model, path: model.save_model(path),
        lambda model, path: type(model)().load_model(path),
    ),
    "bonsai": Rival(
        fit_bonsai,
        lambda model, X: model.pred_contribs(X),
        lambda model, path: model.save(path),
        lambda model, path: type(model).from_file(path),
    ),
}
