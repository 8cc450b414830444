"""AdaBoost and random forests beside scikit-learn's, and YDF's forest, at equal settings."""

import pickle
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.metrics import root_mean_squared_error

import hedgerow
from libraries import THREADS
from measure import in_turns, summarise
from tables import Split, real

TABLES = {
    # AdaBoost.R2 with stumps ends after a few rounds in both libraries, which leaves little to time.
    "adaboost": ["spambase", "satimage", "magic_telescope", "letter", "credit_default", "adult", "covertype_binary"],
    "forest": ["ames_housing", "spambase", "letter", "california_housing", "adult", "diamonds", "covertype_binary"],
}


class YdfForest:
    def __init__(self, split: Split) -> None:
        self.split = split

    def _columns(self, X: np.ndarray) -> dict[str, np.ndarray]:
        return {f"x{index}": column for index, column in enumerate(X.T)}

    def fit(self, X: np.ndarray, y: np.ndarray) -> "YdfForest":
        import ydf

        self.model = ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.CLASSIFICATION if self.split.classes else ydf.Task.REGRESSION,
            num_trees=100,
            max_depth=-1,
            min_examples=1,
            num_candidate_attributes=int(X.shape[1] ** 0.5) if self.split.classes else -1,
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=THREADS,
        ).train(self._columns(X) | {"y": y}, verbose=0)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        rows = self._columns(X)
        return self.model.predict_class(rows).astype(int) if self.split.classes else self.model.predict(rows)


def adaboosts(split: Split) -> dict[str, Any]:
    return {
        "hedgerow": hedgerow.AdaBoostClassifier(n_estimators=200, n_jobs=THREADS, verbose=False),
        "scikit-learn": ensemble.AdaBoostClassifier(n_estimators=200, random_state=0),
    }


def forests(split: Split) -> dict[str, Any]:
    name = "RandomForestClassifier" if split.classes else "RandomForestRegressor"
    same = {"n_estimators": 100, "n_jobs": THREADS, "random_state": 0, "oob_score": False, "verbose": False}
    return {
        "hedgerow": getattr(hedgerow, name)(**same),
        "scikit-learn": getattr(ensemble, name)(**same),
        "ydf": YdfForest(split),
    }


def error(model: Any, split: Split) -> float:
    """The share of wrong labels, or the root mean squared error."""
    predicted = model.predict(split.X_test)
    return np.mean(predicted != split.y_test) if split.classes else root_mean_squared_error(split.y_test, predicted)


def saved_bytes(model: Any) -> int:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.hedgerow")
        return path.stat().st_size


def compare(method: str, data: Path, tables: list[str]) -> None:
    ratios: dict[str, dict[str, float]] = {}
    for table in tables:
        split = real(data, table)
        split.X, split.X_test = np.nan_to_num(split.X), np.nan_to_num(split.X_test)  # scikit-learn's AdaBoost needs it.
        models = (forests if method == "forest" else adaboosts)(split)
        models["hedgerow"].fit(split.X[:5000], split.y[:5000]).predict(split.X_test)
        fit = in_turns({name: partial(model.fit, split.X, split.y) for name, model in models.items()}, repeats=2)
        predict = in_turns({name: partial(model.predict, split.X_test) for name, model in models.items()}, repeats=2)
        errors = {name: error(model, split) for name, model in models.items()}
        print(f"{method} on {table}: {len(split.X):,} x {split.X.shape[1]}")
        for name in models:
            times = f"fit {fit[name].best:7.3f} s {fit[name].megabytes:5.0f} MB  predict {predict[name].best:6.3f} s"
            print(f"  {name:12} {times}  error {errors[name]:.5g}", flush=True)
        found = {
            "fit, times as fast as scikit-learn": fit["scikit-learn"].best / fit["hedgerow"].best,
            "predict, times as fast as scikit-learn": predict["scikit-learn"].best / predict["hedgerow"].best,
            "error, over scikit-learn's": errors["hedgerow"] / errors["scikit-learn"],
        }
        if method == "forest":
            fastest = min(fit["scikit-learn"].best, fit["ydf"].best)
            found["fit, times as fast as the faster peer"] = fastest / fit["hedgerow"].best
            found["file, over the pickle"] = saved_bytes(models["hedgerow"]) / len(pickle.dumps(models["scikit-learn"]))
        for what, ratio in found.items():
            ratios.setdefault(what, {})[table] = ratio
    for what, by_table in ratios.items():
        summarise(f"{method} {what}", by_table)


def main(data: Path | None, only: list[str]) -> None:
    if data is None:
        raise SystemExit("this benchmark needs --data")
    for method in [name for name in TABLES if name in only] or TABLES:
        compare(method, data, [table for table in TABLES[method] if table in only] or TABLES[method])
