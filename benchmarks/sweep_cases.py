"""Random cases for the sweep, and their tables."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse, special
from sklearn import metrics

from hedgerow.losses.survival import concordance
from libraries import Shape

ROWS = (200, 500, 1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000, 2_000_000, 5_000_000)
WIDTHS = (3, 5, 8, 15, 30, 60, 100, 200, 500, 1_000, 2_000, 5_000)
COLUMNS = ("dense", "mostly zero", "few-valued", "missing", "text")
CLASSES = (3, 5, 10, 30, 100)
LEVELS = (3, 12, 60, 500)
QUERY_ROWS, QUANTILE = 20, 0.9
# Work is counted in histogram updates on one thread. These keep a case to about a second for each library.
MOST_WORK, MOST_CELLS, FEWEST_TREES, MOST_TREES = 2e8, 20_000_000, 5, 300


def _ndcg_loss(y: np.ndarray, scores: np.ndarray) -> float:
    return 1 - metrics.ndcg_score(2 ** y.reshape(-1, QUERY_ROWS) - 1, scores.reshape(-1, QUERY_ROWS), k=10)


def _log_loss(y: np.ndarray, chances: np.ndarray) -> float:
    return -np.log(chances[np.arange(len(y)), y].clip(1e-15)).mean()


def _censored(random: np.random.Generator, signal: np.ndarray) -> np.ndarray:
    time = random.exponential(np.exp(-signal)) + 1e-3
    return np.column_stack([np.minimum(time, 2), time <= 2])


def _noisy(random: np.random.Generator, signal: np.ndarray) -> np.ndarray:
    return signal + random.exponential(size=len(signal))


def _labels(random: np.random.Generator, signal: np.ndarray, classes: int) -> np.ndarray:
    ranks = (signal + random.normal(scale=0.3, size=len(signal))).argsort().argsort()
    return ranks * classes // len(signal)


# For each loss but the log loss: how to draw a target from a signal, and how to measure predictions.
LOSSES = {
    "squared_error": (_noisy, metrics.root_mean_squared_error),
    "absolute_error": (_noisy, metrics.mean_absolute_error),
    "huber": (_noisy, lambda y, predicted: special.huber(1, y - predicted).mean()),
    "quantile": (_noisy, partial(metrics.mean_pinball_loss, alpha=QUANTILE)),
    "poisson": (lambda random, signal: random.poisson(np.exp(signal)), metrics.mean_poisson_deviance),
    "gamma": (lambda random, signal: random.gamma(2, np.exp(signal) / 2), metrics.mean_gamma_deviance),
    "tweedie": (
        lambda random, signal: random.gamma(random.poisson(np.exp(signal))),
        partial(metrics.mean_tweedie_deviance, power=1.5),
    ),
    "ranking": (partial(_labels, classes=4), _ndcg_loss),
    "survival": (_censored, lambda y, risk: 1 - concordance(y.T, risk.astype(float), None)),
}


@dataclass(frozen=True)
class Case:
    seed: int
    number: int
    rows: int
    width: int
    columns: str
    container: str
    shape: Shape
    loss: str
    classes: int  # 0 unless the loss is the log loss
    weighted: bool
    row_share: float
    column_share: float
    validated: bool
    threads: int

    def __str__(self) -> str:
        growth = f"{self.shape.leaves} leaves" if self.shape.leaves else f"depth {self.shape.depth}"
        parts = {
            f"{self.rows:,} x {self.width:,} {self.columns} {self.container}": True,
            f"{self.classes} classes" if self.classes else self.loss: True,
            f"{self.shape.trees} rounds, {growth}": True,
            "weights": self.weighted,
            f"{self.row_share:.0%} of rows": self.row_share < 1,
            f"{self.column_share:.0%} of columns": self.column_share < 1,
            "validation": self.validated,
            "one thread" if self.threads == 1 else "two threads": True,
        }
        return f"{self.number}: " + ", ".join(part for part, applies in parts.items() if applies)

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1

    @property
    def levels(self) -> int:
        return self.shape.depth or self.shape.leaves.bit_length() + 2

    @property
    def leaves(self) -> int:
        return min(self.shape.leaves or 2**self.levels, self.rows // 4)

    def affordable_trees(self) -> int:
        row_work = self.rows * (self.width * (self.levels + 2) / 8 + 8 + self.levels)
        scan_work = self.leaves * self.width * 256
        return int(MOST_WORK * self.threads / (self.outputs * (row_work + scan_work)))

    def is_affordable(self) -> bool:
        has_room = self.rows * self.width <= MOST_CELLS and self.rows >= 10 * self.classes
        return has_room and self.affordable_trees() >= FEWEST_TREES

    def with_trees(self, trees: int) -> "Case":
        return replace(self, shape=replace(self.shape, trees=trees))

    def test_loss(self, y: np.ndarray, predicted: np.ndarray) -> float:
        return (_log_loss if self.classes else LOSSES[self.loss][1])(y, predicted)


def draw_case(seed: int, number: int) -> Case:
    """The rows or the width is drawn first, and all else again until the case is affordable, so extremes do occur."""
    random = np.random.default_rng([seed, number])

    def pick(choices: Any) -> Any:
        return choices[random.integers(len(choices))]

    fixed = pick([{"rows": pick(ROWS)}, {"width": pick(WIDTHS)}])
    columns, loss = pick(COLUMNS), pick([*LOSSES, "squared_error", *["log_loss"] * 6])
    arrays = {"text": [], "mostly zero": ["float32", "float64", "csr", "csr"]}.get(columns, ["float32", "float64"])
    while True:
        case = Case(
            seed,
            number,
            **{"rows": pick(ROWS), "width": pick(WIDTHS)} | fixed,
            columns=columns,
            container=pick([*arrays, "pandas", "polars"]),
            shape=Shape(0, None, pick((7, 31, 127, 511))) if random.random() < 0.25 else Shape(0, pick(range(1, 13))),
            loss=loss,
            classes=pick([2, pick(CLASSES)]) if loss == "log_loss" else 0,
            weighted=random.random() < 0.25 and loss not in ("ranking", "survival"),
            row_share=pick((1.0, 1.0, 1.0, 0.8, 0.5)),
            column_share=pick((1.0, 1.0, 1.0, 1.0, 0.5)),
            validated=random.random() < 0.25,
            threads=pick((1, 2)),
        )
        if case.is_affordable():
            return case.with_trees(min(case.affordable_trees(), MOST_TREES))


@dataclass(frozen=True)
class Rows:
    X: Any
    y: np.ndarray
    weight: np.ndarray | None

    @property
    def queries(self) -> np.ndarray:
        return np.arange(len(self.y)) // QUERY_ROWS

    def for_peers(self) -> "Rows":
        """Not every peer reads polars, so they are handed pandas, outside the timing."""
        return replace(self, X=self.X.to_pandas()) if isinstance(self.X, pl.DataFrame) else self


def _values(case: Case, random: np.random.Generator, count: int) -> np.ndarray:
    X = random.standard_normal((count, case.width), dtype=np.float32)
    if case.columns == "mostly zero":
        X *= random.random(X.shape, dtype=np.float32) < max(0.02, 1 / case.width)
    if case.columns == "few-valued":
        highest = np.resize(np.float32([1, 1, 2, 4, 9]), case.width)
        X = np.clip(np.rint(X * (highest + 1) / 3 + highest / 2), 0, highest)
    return X


def _signal(case: Case, X: np.ndarray) -> np.ndarray:
    slope = np.random.default_rng([case.seed, case.number]).standard_normal(case.width) / np.sqrt(case.width)
    signal = X @ slope.astype(np.float32) + X[:, 0] * (X[:, 1] > 0) + np.sin(2 * X[:, 2])
    return (signal - signal.mean(dtype=float)) / (1.5 * signal.std(dtype=float) + 1e-9)


def _as_text(values: np.ndarray, levels: int) -> pd.Categorical:
    """Levels in a scrambled order, so that splitting on their codes would not do."""
    codes = np.random.default_rng(0).permutation(levels)[(special.ndtr(values) * (levels - 1e-3)).astype(int)]
    return pd.Categorical.from_codes(codes, [f"level {code}" for code in range(levels)])


def _contained(case: Case, X: np.ndarray) -> Any:
    if case.container == "csr":
        return sparse.csr_matrix(X)
    if case.container in ("float32", "float64"):
        return X.astype(case.container, copy=False)
    columns = {f"x{index}": values.astype(np.float64) for index, values in enumerate(X.T)}
    if case.columns == "text":
        for index in range(0, case.width, 3):
            columns[f"x{index}"] = _as_text(X[:, index], LEVELS[index % len(LEVELS)])
    frame = pd.DataFrame(columns)
    if case.container == "pandas":
        return frame
    levels = {name: pl.Enum(list(frame[name].cat.categories)) for name in frame.select_dtypes("category")}
    return pl.from_pandas(frame).cast(levels)


def draw_rows(case: Case, count: int, part: int) -> Rows:
    """About `count` rows, in whole queries. Each `part` number gives other rows of the same problem."""
    random = np.random.default_rng([case.seed, case.number, part + 1])
    count = max(count // QUERY_ROWS, 1) * QUERY_ROWS
    X = _values(case, random, count)
    signal = _signal(case, X).clip(-4, 4)
    y = _labels(random, signal, case.classes) if case.classes else LOSSES[case.loss][0](random, signal)
    if case.columns == "missing":
        X[random.random(X.shape, dtype=np.float32) < 0.3] = np.nan
    return Rows(_contained(case, X), y, random.uniform(0.5, 2, count) if case.weighted else None)
