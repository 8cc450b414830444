"""Boosting on a Dask cluster of two one-thread workers: beside its peers, and what it sends and holds."""

import ctypes
import gc
from pathlib import Path
from typing import Any
from unittest.mock import patch

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from sklearn.metrics import log_loss

import libraries
from hedgerow.grow.dask.crew import Crew
from libraries import Shape
from measure import _status, in_turns
from tables import Split, synthetic_rows

ROWS, COLUMNS, PARTITION_ROWS, WORKERS = 5_000_000, 28, 125_000, 2
SHAPE = Shape(trees=100, depth=6)


def lazy_table(rows: int) -> tuple[Any, Any]:
    parts = [dask.delayed(synthetic_rows)(PARTITION_ROWS, COLUMNS, 2 + part) for part in range(rows // PARTITION_ROWS)]
    X = da.concatenate([da.from_delayed(part[0], (PARTITION_ROWS, COLUMNS), np.float32) for part in parts])
    return X, da.concatenate([da.from_delayed(part[1], (PARTITION_ROWS,), np.int8) for part in parts])


def ours(split: Split, shape: Shape = SHAPE, threads: int | None = None, **more: Any) -> Any:
    return libraries.hedgerow(shape, split, threads).set_params(**more).fit(split.X, split.y)


def xgboost(split: Split, shape: Shape = SHAPE) -> Any:
    from xgboost.dask import DaskXGBClassifier

    model = DaskXGBClassifier(**libraries.xgboost(shape, split, 1).get_params()).fit(split.X, split.y)
    return model.get_booster().inplace_predict


def lightgbm(split: Split, shape: Shape = SHAPE) -> Any:
    from lightgbm.dask import DaskLGBMClassifier

    settings = libraries.lightgbm(shape, split).get_params() | {"n_jobs": None, "tree_learner": "data"}
    return DaskLGBMClassifier(**settings).fit(split.X, split.y).booster_.predict


def speed(client: Client, rows: int) -> None:
    """The partitions are in the workers' memory before the clock starts."""
    X, y = client.persist(lazy_table(rows))
    wait([X, y])
    X_test, y_test = synthetic_rows(200_000, COLUMNS, 1)
    spread, whole = Split(X, y, X_test, y_test, 2), Split(X.compute(), y.compute(), X_test, y_test, 2)
    fits = {
        "hedgerow, cluster": lambda shape=SHAPE: ours(spread, shape),
        "hedgerow, two threads": lambda shape=SHAPE: ours(whole, shape, WORKERS),
        "xgboost.dask": lambda shape=SHAPE: xgboost(spread, shape),
        "lightgbm.dask": lambda shape=SHAPE: lightgbm(spread, shape),
    }
    for fit in fits.values():
        fit(Shape(1))  # Imports and compiles on the workers.
    timings = in_turns(fits)
    chances = {
        name: timing.result(X_test) if callable(timing.result) else timing.result.predict_proba(X_test)[:, 1]
        for name, timing in timings.items()
    }
    for name, timing in timings.items():
        print(f"  {name:22} {timing.best:6.2f} s  log loss {log_loss(y_test, chances[name]):.5f}")
    cluster, local, *peers = (timing.best for timing in timings.values())
    print(
        f"times as fast as the faster peer: {min(peers) / cluster:.2f}; time over two threads': {cluster / local:.2f}"
    )
    print("the same predictions as on one machine:", np.array_equal(*list(chances.values())[:2]))


def traffic(client: Client, rows: int) -> None:
    """The messages between the client and the actors, without Dask's envelopes."""
    trips, exchange = [], Crew.exchange

    def counted(crew: Crew, message: bytes) -> Any:
        answers = list(exchange(crew, message))
        trips.append((len(message), sum(map(len, answers)) / len(answers)))
        return iter(answers)

    with patch.object(Crew, "exchange", counted):
        ours(Split(*lazy_table(rows), None, None, 2))
    sent, received = np.sum(trips, axis=0) / SHAPE.trees / 1000
    print(f"a tree: {len(trips) / SHAPE.trees:.2f} round trips; {sent:.0f} kB to each worker, {received:.0f} kB back")


def _megabytes(reset_peak: bool = False) -> list[float]:
    """Held now, and at the peak."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    if reset_peak:
        Path("/proc/self/clear_refs").write_text("5")
    return [_status("VmRSS"), _status("VmHWM")]


def memory(client: Client, rows: int) -> None:
    """On Linux. The partitions are made as they are needed, as they would be read from files."""

    def everywhere(reset_peak: bool = False) -> np.ndarray:
        return np.array([np.sum(list(client.run(_megabytes, reset_peak).values()), axis=0), _megabytes(reset_peak)])

    ours(Split(*lazy_table(2 * PARTITION_ROWS), None, None, 2), Shape(1))
    for size in (rows // 5, rows):
        before, during = everywhere(reset_peak=True), []
        ours(Split(*lazy_table(size), None, None, 2), Shape(3), callback=lambda _: during.append(everywhere()))  # noqa: B023
        (held, peak), (_, on_client) = during[-1] - before
        held, peak = (each * 2**20 / size for each in (held, peak))
        print(f"{size:,} rows: {held:.0f} bytes a row on a worker, {peak:.0f} at most; client {on_client:.0f} MB")


def main(data: Path | None, only: list[str]) -> None:
    """`only` may also give a number of rows."""
    rows = next((int(word) for word in only if word.isdecimal()), ROWS)
    parts = [part for part in (memory, traffic, speed) if part.__name__ in only] or [memory, traffic, speed]
    settings = {"n_workers": WORKERS, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    print(f"{rows:,} x {COLUMNS}, {SHAPE}")
    with LocalCluster(**settings) as cluster, Client(cluster) as client:
        for part in parts:
            part(client, rows)
