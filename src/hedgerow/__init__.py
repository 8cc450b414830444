"""Gradient boosting, AdaBoost and random forests for tables."""

from hedgerow.estimators.adaboost import AdaBoostClassifier, AdaBoostRegressor
from hedgerow.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from hedgerow.estimators.forest import RandomForestClassifier, RandomForestRegressor
from hedgerow.loading import load

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "load",
]
