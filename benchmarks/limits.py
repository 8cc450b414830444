"""Large tables, a busy machine and the first fit. Each measurement runs in processes of its own."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PRELUDE = """
import time, numpy as np
from libraries import *; from measure import *; from tables import *
def report(job):
    timed(job, timing := Timing())
    print(timing.best, timing.megabytes)
    return timing.result
"""
LARGE = """
split = synthetic({rows}, 28)
hedgerow(Shape(2), split).fit(split.X[:50_000], split.y[:50_000])
report(lambda: hedgerow(Shape(), split).fit(split.X, split.y))
"""
SPARSE = """
from scipy import sparse
X = sparse.random_array((100_000, 100_000), density=5e-4, rng=0, format="csr")
y = X @ np.random.default_rng(0).normal(size=100_000) ** 3
model = hedgerow(Shape(20), Split(X, y, X, y, 0)).fit(X[:2000, :5000], y[:2000])
report(lambda: model.fit(X, y))
"""
DEFAULTS = """
from hedgerow import GradientBoostingClassifier as hedgerow
from xgboost import XGBClassifier as xgboost
split = synthetic(1_000_000, 28)
{library}().fit(split.X[:2000], split.y[:2000])
print(held_out_loss(report(lambda: {library}().fit(split.X, split.y)), split))
"""
BUSY = """
split = synthetic({rows}, 28)
model = {library}(Shape(), split, threads=None).fit(split.X, split.y)
time.sleep(max(0, {start} - time.time()))
fits, start = 0, time.perf_counter()
while time.perf_counter() - start < 2:
    model.fit(split.X, split.y)
    fits += 1
print((time.perf_counter() - start) / fits)
"""
SMALL_FIT = """
import numpy as np, hedgerow
X = np.random.default_rng(0).normal(size=(1000, 10))
hedgerow.GradientBoostingRegressor(n_estimators={rounds!r}).fit(X, X[:, 0] * X[:, 1]).predict(X)
"""
BASELINE = "import numba, sklearn.base\n@numba.njit(cache=True)\ndef one(x):\n    return x + 1\none(1)\n"


def in_processes(code: str, count: int = 1) -> list[list[float]]:
    command = [sys.executable, "-c", PRELUDE + code]
    started = [subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE) for _ in range(count)]
    return [list(map(float, process.communicate()[0].split())) for process in started]


def large() -> None:
    (small, _), (seconds, megabytes) = (in_processes(LARGE.format(rows=rows))[0] for rows in (10**6, 10**7))
    share = megabytes / (10**7 * 28 * 4 / 2**20)
    print(f"10 million x 28: {seconds:.1f} s, {seconds / small:.1f}x a million")
    print(f"  adds {megabytes:.0f} MB, {share:.2f} of the input")
    print("100,000 x 100,000 sparse, 20 rounds: {:.1f} s, adds {:.0f} MB".format(*in_processes(SPARSE)[0]))


def defaults() -> None:
    for library in ("hedgerow", "xgboost"):
        seconds, _, loss = in_processes(DEFAULTS.format(library=library))[0]
        print(f"a million x 28 with {library}'s defaults: {seconds:.1f} s, log loss {loss:.4f}")


def busy() -> None:
    for rows in (5_000, 100_000):
        for library in ("hedgerow", "xgboost"):
            runs = (
                in_processes(BUSY.format(rows=rows, library=library, start=time.time() + 2 + count), count)
                for count in (1, 2)
            )
            alone, together = (max(found)[0] for found in runs)
            print(
                f"{rows:,} rows, {library}: alone {alone:.3f} s, two at once {together:.3f} s ({together / alone:.2f}x)"
            )


def start() -> None:
    def seconds(code: str, folder: str) -> float:
        script, began = Path(folder) / f"{abs(hash(code))}.py", time.perf_counter()
        if not script.exists():
            script.write_text(code)
        subprocess.run(
            [sys.executable, script], env=os.environ | {"NUMBA_CACHE_DIR": folder}, check=True, capture_output=True
        )
        return time.perf_counter() - began

    for rounds in (100, "auto"):
        with tempfile.TemporaryDirectory() as folder:
            fit = SMALL_FIT.format(rounds=rounds)
            cold = seconds(fit, folder)
            warm, bare = (min(seconds(code, folder) for _ in range(3)) for code in (fit, BASELINE))
            print(
                f"n_estimators={rounds!r}: first script {cold:.1f} s; later {warm:.2f} s, against a bare {bare:.2f} s"
            )


def main(data: Path | None, only: list[str]) -> None:
    for part in (start, busy, large, defaults):
        if not only or part.__name__ in only:
            part()
