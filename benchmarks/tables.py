"""The tables that the benchmarks run on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

PREDICTED_ROWS = 200_000


@dataclass
class Split:
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    classes: int  # 0 for regression

    def rows_to_predict(self) -> Any:
        """The test rows, repeated up to a size at which timing is steady."""
        wanted = min(PREDICTED_ROWS, 40_000_000 // self.X.shape[1])
        rows = np.arange(wanted) % len(self.X_test)
        return self.X_test.iloc[rows] if isinstance(self.X_test, pd.DataFrame) else self.X_test[rows]


def synthetic_rows(rows: int, width: int, seed: int, missing: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Normal columns; the log-odds are a linear part, a product, a wave and a kink."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, width), dtype=np.float32)
    slope = np.random.default_rng(99).standard_normal(width) / np.sqrt(width)
    signal = X @ slope.astype(np.float32) + X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + np.abs(X[:, 3]) - 0.8
    y = (random.random(rows) < 1 / (1 + np.exp(-1.5 * signal))).astype(np.int8)
    if missing:
        X[random.random(X.shape) < missing] = np.nan
    return X, y


def synthetic(rows: int, width: int, missing: float = 0.0) -> Split:
    return Split(*synthetic_rows(rows, width, 0, missing), *synthetic_rows(PREDICTED_ROWS, width, 1, missing), 2)


TARGETS = {
    "fremtpl2": lambda y: y > 0,
    "mnist_5k": lambda y: y.astype(int) > 4,
    "usa_real_estate": np.log1p,
}
REGRESSION = {"abalone", "ames_housing", "california_housing", "diamonds", "usa_real_estate"}


def real(folder: Path, name: str, categories: bool = False, seed: int = 0) -> Split:
    """A shuffled 80/20 split. Text columns stay categories, or else become codes in a float32 array."""
    frame = pd.read_parquet(folder / f"{name}.parquet").sample(frac=1, random_state=seed)
    y = TARGETS.get(name, lambda y: y)(frame.pop("target").to_numpy())
    classes = 0
    if name not in REGRESSION:
        labels, y = np.unique(y, return_inverse=True)
        classes = len(labels)
    text = [column for column in frame if not pd.api.types.is_numeric_dtype(frame[column])]
    frame = frame.astype(dict.fromkeys(text, "category"))
    cut = len(frame) * 4 // 5
    if categories:
        return Split(frame.iloc[:cut], y[:cut], frame.iloc[cut:], y[cut:], classes)
    coded = frame.assign(**{column: frame[column].cat.codes for column in text})
    X = np.ascontiguousarray(coded.to_numpy(np.float32))
    return Split(X[:cut], y[:cut], X[cut:], y[cut:], classes)
