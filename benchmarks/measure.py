"""Time rivals in turns, and print the results."""

import ctypes
import gc
import re
import statistics
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import log_loss, root_mean_squared_error

from tables import Split

REPEATS, LONG_SECONDS, NEAR = 3, 10, 1.3


@dataclass
class Timing:
    seconds: list[float] = field(default_factory=list)
    megabytes: float = float("nan")
    result: Any = None

    @property
    def best(self) -> float:
        return min(self.seconds)


def _status(name: str) -> float:
    return int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def timed(job: Callable[[], Any], timing: Timing) -> None:
    """Also notes how far the job raised the process's peak memory, on Linux."""
    timing.result, on_linux = None, Path("/proc/self/clear_refs").exists()
    gc.collect()
    if on_linux and not timing.seconds:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = _status("VmRSS")
    time.sleep(0.05)  # Lets the last rival's threads stop spinning.
    start = time.perf_counter()
    timing.result = job()
    timing.seconds.append(time.perf_counter() - start)
    if on_linux and len(timing.seconds) == 1:
        timing.megabytes = _status("VmHWM") - before


def in_turns(jobs: dict[str, Callable[[], Any]], repeats: int = REPEATS) -> dict[str, Timing]:
    """Run each job once, then each again, and so on. A job that takes long is not repeated."""
    timings = {name: Timing() for name in jobs}
    for _ in range(repeats):
        for name, job in jobs.items():
            if not timings[name].seconds or timings[name].best < LONG_SECONDS:
                timed(job, timings[name])
    return timings


def against_peers(
    jobs: dict[str, Callable[[], Any]], quiet_about: Any = (), always_again: Collection[str] = ()
) -> dict[str, Timing]:
    """Like `in_turns`, but a peer that fails is left out, and only those near the fastest run again."""
    timings = {name: Timing() for name in jobs}
    timed(jobs["hedgerow"], timings["hedgerow"])
    peers = [name for name in jobs if name != "hedgerow"]
    for name in peers:
        try:
            timed(jobs[name], timings[name])
        except quiet_about:
            del timings[name]
        except Exception as error:
            print(f"  {name} cannot: {str(error).splitlines()[0][:100]}")
            del timings[name]
    seconds = {name: timings[name].best for name in peers if name in timings}
    fastest = min((seconds[name] for name in seconds if name not in always_again), default=0)
    again = [name for name in seconds if name in always_again or seconds[name] <= NEAR * fastest]
    for name in ["hedgerow", *again, "hedgerow"]:  # Our first run may have compiled.
        timed(jobs[name], timings[name])
    return timings


def predictor(model: Any, split: Split) -> Callable[[Any], np.ndarray]:
    return model.predict_proba if split.classes else model.predict


def held_out_loss(model: Any, split: Split) -> float:
    """Log loss, or the root mean squared error."""
    return (log_loss if split.classes else root_mean_squared_error)(split.y_test, predictor(model, split)(split.X_test))


def summarise(what: str, ratios: dict[str, float]) -> None:
    low, high = min(ratios, key=ratios.get), max(ratios, key=ratios.get)
    mean = statistics.geometric_mean(ratios.values())
    print(f"{what}: geometric mean {mean:.3f}, from {ratios[low]:.3f} ({low}) to {ratios[high]:.3f} ({high})")
