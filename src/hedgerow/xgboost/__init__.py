"""XGBoost's names, defaults and arithmetic on hedgerow's engine: `import hedgerow.xgboost as xgb`."""

from hedgerow.xgboost import callback
from hedgerow.xgboost.booster import Booster
from hedgerow.xgboost.cross_validation import cv
from hedgerow.xgboost.estimator_base import XGBModel
from hedgerow.xgboost.matrix import DMatrix, QuantileDMatrix
from hedgerow.xgboost.plotting import plot_importance, plot_tree, to_graphviz
from hedgerow.xgboost.sklearn import XGBClassifier, XGBRanker, XGBRegressor
from hedgerow.xgboost.training import train

__version__ = "3.4.1"  # The release of XGBoost that is followed, since scripts test this to choose their calls.
__all__ = [
    "Booster",
    "DMatrix",
    "QuantileDMatrix",
    "XGBClassifier",
    "XGBModel",
    "XGBRanker",
    "XGBRegressor",
    "callback",
    "cv",
    "plot_importance",
    "plot_tree",
    "to_graphviz",
    "train",
]
