"""`hedgerow predict` on a large CSV file, beside a script of pandas and XGBoost. Each is a whole process."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from libraries import Shape, hedgerow, xgboost
from measure import in_turns
from tables import Split, synthetic_rows

ROWS, PART_ROWS, TRAINING_ROWS, WIDTH, SHAPE = 5_000_000, 250_000, 100_000, 20, Shape(trees=200, depth=6)
TEXT_COLUMNS = {"numbers": 0, "mixed": 4}
TOWNS = np.array([f"town {number}" for number in range(60)])

SCRIPT = """
import sys, pandas, xgboost
model = xgboost.XGBRegressor()
model.load_model(sys.argv[1])
text = [name for name, kind in zip(model.feature_names_in_, model.feature_types) if kind == "c"]
table = pandas.read_csv(sys.argv[2], dtype=dict.fromkeys(text, "category"))
pandas.DataFrame({"prediction": model.predict(table)}).to_csv(sys.argv[3], index=False)
"""
# A child starts with its parent's peak memory, so a small process stands between this one and the one measured.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""


def table(rows: int, text_columns: int, seed: int) -> tuple[pl.DataFrame, np.ndarray]:
    X, y = synthetic_rows(rows, WIDTH, seed)
    frame = pl.DataFrame(X.astype(np.float64).round(4))
    towns = [TOWNS[(np.abs(X[:, -1 - i]) * 20).astype(int) % len(TOWNS)] for i in range(text_columns)]
    return frame.with_columns(pl.Series(frame.columns[-1 - i], names) for i, names in enumerate(towns)), y


def prepare(folder: Path, text_columns: int) -> None:
    frame, y = table(TRAINING_ROWS, text_columns, 0)
    X = frame.cast({pl.String: pl.Enum(sorted(TOWNS))}).to_pandas()
    split = Split(X, y, X, y, classes=0)
    hedgerow(SHAPE, split).fit(X, y).save(folder / "model.hedgerow")
    xgboost(SHAPE, split).fit(X, y).save_model(folder / "model.ubj")
    with (folder / "rows.csv").open("wb") as file:
        for part in range(ROWS // PART_ROWS):
            table(PART_ROWS, text_columns, part + 1)[0].write_csv(file, include_header=not part)


def peak_megabytes(folder: Path, *arguments: str) -> float:
    command = [sys.executable, "-c", PEAK, sys.executable, *arguments]
    return float(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout)


def main(data: Path | None, only: list[str]) -> None:
    commands = {
        "hedgerow": ["-m", "hedgerow", "predict", "model.hedgerow", "rows.csv", "--out", "ours.csv"],
        "pandas + xgboost": ["-c", SCRIPT, "model.ubj", "rows.csv", "theirs.csv"],
    }
    for case in only or TEXT_COLUMNS:
        with tempfile.TemporaryDirectory() as name:
            prepare(folder := Path(name), TEXT_COLUMNS[case])
            timings = in_turns({rival: partial(peak_megabytes, folder, *line) for rival, line in commands.items()})
            ours, theirs = (pd.read_csv(folder / file)["prediction"] for file in ("ours.csv", "theirs.csv"))
            print(f"{case}: {len(ours):,} x {WIDTH}, {(folder / 'rows.csv').stat().st_size / 1e6:.0f} MB, {SHAPE}")
        for rival, timing in timings.items():
            print(f"  {rival:17} {timing.best:6.2f} s {timing.result:6.0f} MB")
        ratio = timings["pandas + xgboost"].best / timings["hedgerow"].best
        print(f"  {ratio:.2f} times as fast; the predictions correlate at {ours.corr(theirs):.3f}", flush=True)
