"""Prediction of one row and of batches, beside peers with trees of the same size."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd

import hedgerow
from libraries import BOOSTERS, THREADS, Shape
from measure import in_turns, summarise
from tables import Split, synthetic_rows

# Rows to predict, columns, depth, trees, and whether they come as a frame.
BATCHES = [
    (100, 20, 6, 200, False),
    (100, 20, 6, 200, True),
    (10_000, 20, 4, 200, False),
    (10_000, 200, 6, 100, True),
    (100_000, 200, 6, 50, False),
    (100_000, 20, 8, 100, True),
    (100_000, 20, 12, 50, False),
    (1_000_000, 20, 6, 100, False),
]
CALLS = 2_000


def fitted(width: int, depth: int, trees: int, libraries: list[str], as_frame: bool = False) -> dict[str, Any]:
    X = synthetic_rows(20_000, width, 0)[0]
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:].mean(axis=1) + np.random.default_rng(0).normal(size=len(X))
    split = Split(framed(X) if as_frame else X, y, None, None, 0)
    return {name: BOOSTERS[name](Shape(trees, depth), split).fit(split.X, y) for name in libraries}


def framed(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x")


def onnx_session(model: Any, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    with tempfile.TemporaryDirectory() as folder:
        hedgerow.to_onnx(model, path := Path(folder) / "model.onnx")
        return onnxruntime.InferenceSession(path, options)


def onnx_inputs(session: Any, X: np.ndarray) -> dict[str, np.ndarray]:
    return {given.name: np.array(column, np.float64) for given, column in zip(session.get_inputs(), X.T, strict=True)}


def repeated(function: Any, arguments: list[Any]) -> None:
    for argument in arguments:
        function(argument)


def one_row() -> None:
    models, X = fitted(20, 6, 200, ["hedgerow", "xgboost"]), synthetic_rows(CALLS, 20, 1)[0]
    session, rows = onnx_session(models["hedgerow"], 1), list(X[:, None])
    jobs = {
        "hedgerow, dict": partial(
            repeated, models["hedgerow"].predict_row, [dict(enumerate(row)) for row in X.tolist()]
        ),
        "hedgerow, array": partial(repeated, models["hedgerow"].predict, rows),
        "xgboost, array": partial(repeated, models["xgboost"].predict, rows),
        "onnx runtime": partial(repeated, partial(session.run, None), [onnx_inputs(session, row) for row in rows]),
    }
    print("one row: " + "; ".join(f"{name} {each.best / CALLS * 1e6:.1f} us" for name, each in in_turns(jobs).items()))


def batches() -> None:
    speeds = {}
    for rows, width, depth, trees, as_frame in BATCHES:
        models, X = (
            fitted(width, depth, trees, ["hedgerow", "xgboost", "lightgbm", "hessboost"], as_frame),
            synthetic_rows(rows, width, 1)[0],
        )
        session, calls = onnx_session(models["hedgerow"], THREADS), max(1, 20_000 // rows)
        jobs = {
            name: partial(repeated, model.predict, [framed(X) if as_frame else X] * calls)
            for name, model in models.items()
        }
        jobs["onnx"] = partial(repeated, partial(session.run, None), [onnx_inputs(session, X)] * calls)
        seconds = {name: each.best / calls for name, each in in_turns(jobs, repeats=2).items()}
        case = f"{rows:,} x {width} {'frame' if as_frame else 'array'}, depth {depth}"
        speeds[case] = min(value for name, value in seconds.items() if name != "hedgerow") / seconds["hedgerow"]
        print(
            f"{case:34} {speeds[case]:4.1f}x  "
            + "  ".join(f"{name} {value * 1e3:.2f} ms" for name, value in seconds.items())
        )
    summarise("batches, times as fast as the fastest peer", speeds)


def main(data: Path | None, only: list[str]) -> None:
    for part in (one_row, batches):
        if not only or part.__name__ in only:
            part()
