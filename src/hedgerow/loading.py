"""Open a saved model."""

import os
from pathlib import Path
from typing import Any

from hedgerow.estimators.adaboost import AdaBoostClassifier, AdaBoostRegressor
from hedgerow.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from hedgerow.estimators.forest import RandomForestClassifier, RandomForestRegressor
from hedgerow.estimators.ranking import GradientBoostingRanker
from hedgerow.estimators.saved_parameters import parameters_from_plain
from hedgerow.estimators.survival import GradientBoostingSurvival
from hedgerow.formats.xgboost_estimator import estimator_from
from hedgerow.model.file import read_file
from hedgerow.model.plain import from_plain

ESTIMATORS = {
    estimator.__name__: estimator
    for estimator in (
        AdaBoostClassifier,
        AdaBoostRegressor,
        GradientBoostingClassifier,
        GradientBoostingRanker,
        GradientBoostingRegressor,
        GradientBoostingSurvival,
        RandomForestClassifier,
        RandomForestRegressor,
    )
}


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator in a file from `save` or from XGBoost. A file holds only data, so loading runs no code."""
    try:
        with Path(path).open("rb") as file:
            if file.read(1) == b"{":  # Both of XGBoost's encodings begin so.
                return estimator_from(b"{" + file.read())
        header, arrays = read_file(path)
        estimator = ESTIMATORS[header["estimator"]](**parameters_from_plain(header["parameters"]))
        estimator.model_ = from_plain(header, arrays)
    except ValueError as error:
        raise ValueError(f"cannot load {os.fspath(path)}: {error}") from None
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"cannot load {os.fspath(path)}: it is damaged, or from a newer hedgerow ({error})") from None
    return estimator
