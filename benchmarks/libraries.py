"""Each library's booster at equal settings: rate 0.1, 255 or 256 bins, L2 of 1 and a hessian of 1 in a leaf."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from tables import Split

THREADS = 2


@dataclass(frozen=True)
class Shape:
    trees: int = 100
    depth: int | None = 6
    leaves: int | None = None  # Grown leaf-wise.


def hedgerow(shape: Shape, split: Split, threads: int | None = THREADS) -> Any:
    import hedgerow

    kind = hedgerow.GradientBoostingClassifier if split.classes else hedgerow.GradientBoostingRegressor
    sizes = {"n_estimators": shape.trees, "max_depth": shape.depth, "max_leaf_nodes": shape.leaves}
    return kind(**sizes, learning_rate=0.1, l2_regularization=1.0, min_child_weight=1.0, n_jobs=threads, verbose=False)


def _like_xgboost(shape: Shape, threads: int | None) -> dict[str, Any]:
    growth = {"grow_policy": "lossguide", "max_leaves": shape.leaves} if shape.leaves else {}
    return {
        "n_estimators": shape.trees,
        "max_depth": shape.depth or 0,
        "learning_rate": 0.1,
        "n_jobs": threads,
    } | growth


def xgboost(shape: Shape, split: Split, threads: int | None = THREADS) -> Any:
    from xgboost import XGBClassifier, XGBRegressor

    return (XGBClassifier if split.classes else XGBRegressor)(**_like_xgboost(shape, threads), enable_categorical=True)


def hessboost(shape: Shape, split: Split, threads: int = THREADS) -> Any:
    from hessboost.sklearn import HessboostClassifier, HessboostRegressor

    return (HessboostClassifier if split.classes else HessboostRegressor)(**_like_xgboost(shape, threads))


def lightgbm(shape: Shape, split: Split, threads: int = THREADS) -> Any:
    from lightgbm import LGBMClassifier, LGBMRegressor

    sizes = {"n_estimators": shape.trees, "max_depth": shape.depth or -1, "num_leaves": shape.leaves or 2**shape.depth}
    same = {"learning_rate": 0.1, "min_child_samples": 1, "min_child_weight": 1, "reg_lambda": 1}
    return (LGBMClassifier if split.classes else LGBMRegressor)(**sizes, **same, n_jobs=threads, verbose=-1)


def _categories(split: Split) -> list[str]:
    return list(split.X.select_dtypes("category")) if isinstance(split.X, pd.DataFrame) else []


def catboost(shape: Shape, split: Split, threads: int = THREADS) -> Any:
    from catboost import CatBoostClassifier, CatBoostRegressor

    growth = {"grow_policy": "Lossguide", "max_leaves": shape.leaves} if shape.leaves else {}
    quiet = {"thread_count": threads, "verbose": 0, "allow_writing_files": False, "cat_features": _categories(split)}
    kind = CatBoostClassifier if split.classes else CatBoostRegressor
    return kind(n_estimators=shape.trees, depth=shape.depth or 16, learning_rate=0.1, l2_leaf_reg=1, **growth, **quiet)


def bonsai(shape: Shape, split: Split, threads: int = THREADS) -> Any:
    from bonsai import BonsaiClassifier, BonsaiRegressor

    if _categories(split):
        return None  # It has no category splits.
    sizes = {"n_iters": shape.trees, "max_depth": shape.depth or 30, "max_leaves": shape.leaves or 2**shape.depth}
    grower = "leafwise" if shape.leaves else "depthwise"
    kind = BonsaiClassifier if split.classes else BonsaiRegressor
    return kind(**sizes, learning_rate=0.1, grower=grower, n_threads=threads)


BOOSTERS = {each.__name__: each for each in (hedgerow, xgboost, lightgbm, catboost, hessboost, bonsai)}
