"""`hedgerow.xgboost` beside XGBoost, with the same calls: test error and time to fit, on real tables.

On a small table, the ratio of the errors moves by several percent from one split to the next. So each table is split
until the standard error of the mean ratio is small, or its time runs out.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from scipy.stats import sem
from sklearn.model_selection import train_test_split

import hedgerow.xgboost
from measure import held_out_loss, in_turns, summarise
from tables import REGRESSION, Split, real

LIBRARIES = {"hedgerow": hedgerow.xgboost, "xgboost": xgboost}
CLASSIFICATION = ["adult", "amazon_access", "covertype_20k", "covertype_binary", "credit_default", "fremtpl2"]
CLASSIFICATION += ["higgs_7k", "letter", "magic_telescope", "satimage", "spambase"]
HOUSE_PRICES = {"n_estimators": 1000, "reg_lambda": 1, "gamma": 0, "max_depth": 4}
FEWEST_SPLITS, MOST_SECONDS, WANTED_STANDARD_ERROR = 5, 45, 0.002


def house_prices(data: Path, seed: int) -> Split:
    """The rows of examples/house_prices.py."""
    listings = pd.read_parquet(data / "usa_real_estate.parquet").dropna().select_dtypes("number")
    X, X_test, y, y_test = train_test_split(listings.drop(columns="target"), listings["target"], random_state=seed)
    return Split(X, y, X_test, y_test, 0)


def fitted(library: Any, split: Split, params: dict[str, Any]) -> Any:
    return (library.XGBClassifier if split.classes else library.XGBRegressor)(**params).fit(split.X, split.y)


def log_ratios(draw_split: Callable[..., Split], params: dict[str, Any]) -> list[float]:
    """For each split, the logarithm of our test error over XGBoost's."""
    found: list[float] = []
    end = time.monotonic() + MOST_SECONDS
    while len(found) < FEWEST_SPLITS or (time.monotonic() < end and sem(found) > WANTED_STANDARD_ERROR):
        split = draw_split(seed=len(found))
        ours, theirs = (held_out_loss(fitted(library, split, params), split) for library in LIBRARIES.values())
        found.append(np.log(ours / theirs))
    return found


def main(data: Path | None, only: list[str]) -> None:
    if data is None:
        raise SystemExit("this benchmark needs --data")
    errors, speeds = {}, {}
    for case in only or ["house_prices", *sorted(REGRESSION), *CLASSIFICATION]:
        draw_split, params = partial(real, data, case, categories=True), {}
        if case == "house_prices":
            draw_split, params = partial(house_prices, data), HOUSE_PRICES
        ratios, split = log_ratios(draw_split, params), draw_split(seed=0)
        times = in_turns({name: partial(fitted, library, split, params) for name, library in LIBRARIES.items()})
        errors[case], speeds[case] = np.exp(np.mean(ratios)), times["xgboost"].best / times["hedgerow"].best
        print(
            f"{case:20} error x{errors[case]:.3f} +- {sem(ratios):.3f} over {len(ratios):3} splits;"
            f" fit {times['hedgerow'].best:6.3f} s, {speeds[case]:5.2f}x as fast",
            flush=True,
        )
    summarise("Test error over XGBoost's", errors)
    summarise("Fit, times as fast as XGBoost", speeds)
