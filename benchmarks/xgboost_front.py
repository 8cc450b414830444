"""`hedgerow.xgboost` beside XGBoost, with the same calls: test error and time to fit, on real tables."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import xgboost
from sklearn.model_selection import train_test_split

import hedgerow.xgboost
from measure import held_out_loss, in_turns, summarise
from tables import REGRESSION, Split, real

LIBRARIES = {"hedgerow": hedgerow.xgboost, "xgboost": xgboost}
CLASSIFICATION = ["adult", "amazon_access", "covertype_20k", "covertype_binary", "credit_default", "fremtpl2"]
CLASSIFICATION += ["higgs_7k", "letter", "magic_telescope", "satimage", "spambase"]
HOUSE_PRICES = {"n_estimators": 1000, "reg_lambda": 1, "gamma": 0, "max_depth": 4}


def house_prices(data: Path) -> Split:
    """The rows of examples/house_prices.py."""
    listings = pd.read_parquet(data / "usa_real_estate.parquet").dropna().select_dtypes("number")
    X, X_test, y, y_test = train_test_split(listings.drop(columns="target"), listings["target"], random_state=0)
    return Split(X, y, X_test, y_test, 0)


def fitted(library: Any, split: Split, params: dict[str, Any]) -> Any:
    return (library.XGBClassifier if split.classes else library.XGBRegressor)(**params).fit(split.X, split.y)


def main(data: Path | None, only: list[str]) -> None:
    if data is None:
        raise SystemExit("this benchmark needs --data")
    errors, speeds = {}, {}
    for case in only or ["house_prices", *sorted(REGRESSION), *CLASSIFICATION]:
        is_script = case == "house_prices"
        split, params = (house_prices(data), HOUSE_PRICES) if is_script else (real(data, case, categories=True), {})
        fitted(hedgerow.xgboost, split, {"n_estimators": 2})  # Compiles.
        times = in_turns({name: partial(fitted, library, split, params) for name, library in LIBRARIES.items()})
        loss = {name: held_out_loss(timing.result, split) for name, timing in times.items()}
        errors[case], speeds[case] = loss["hedgerow"] / loss["xgboost"], times["xgboost"].best / times["hedgerow"].best
        shown = (f"  {name} {times[name].best:7.3f} s, error {loss[name]:<11.5g}" for name in LIBRARIES)
        print(f"{case:20}", *shown, f"{speeds[case]:5.2f}x as fast, error x{errors[case]:.3f}", flush=True)
    summarise("Test error over XGBoost's", errors)
    summarise("Fit, times as fast as XGBoost", speeds)
