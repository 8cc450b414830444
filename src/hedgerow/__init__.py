"""Gradient boosting, AdaBoost and random forests for tables."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hedgerow.estimators.adaboost import AdaBoostClassifier as AdaBoostClassifier
    from hedgerow.estimators.adaboost import AdaBoostRegressor as AdaBoostRegressor
    from hedgerow.estimators.boosting import GradientBoostingClassifier as GradientBoostingClassifier
    from hedgerow.estimators.boosting import GradientBoostingRegressor as GradientBoostingRegressor
    from hedgerow.estimators.forest import RandomForestClassifier as RandomForestClassifier
    from hedgerow.estimators.forest import RandomForestRegressor as RandomForestRegressor
    from hedgerow.estimators.ranking import GradientBoostingRanker as GradientBoostingRanker
    from hedgerow.estimators.survival import GradientBoostingSurvival as GradientBoostingSurvival
    from hedgerow.explain.shap import shap_values as shap_values
    from hedgerow.formats.onnx import to_onnx as to_onnx
    from hedgerow.loading import load as load
    from hedgerow.pages.report import report as report
    from hedgerow.pages.step_through import step_through as step_through

# Each name is imported when it is first used, so that the command line starts without scikit-learn or Numba.
_MODULES = {
    "AdaBoostClassifier": "estimators.adaboost",
    "AdaBoostRegressor": "estimators.adaboost",
    "GradientBoostingClassifier": "estimators.boosting",
    "GradientBoostingRanker": "estimators.ranking",
    "GradientBoostingRegressor": "estimators.boosting",
    "GradientBoostingSurvival": "estimators.survival",
    "RandomForestClassifier": "estimators.forest",
    "RandomForestRegressor": "estimators.forest",
    "load": "loading",
    "report": "pages.report",
    "shap_values": "explain.shap",
    "step_through": "pages.step_through",
    "to_onnx": "formats.onnx",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hedgerow' has no attribute {name!r}")
    return getattr(importlib.import_module(f"hedgerow.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
