"""How many threads to use, and running long independent jobs on them."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import joblib
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@functools.lru_cache(1)
def _cpu_count(affinity: frozenset[int]) -> int:
    """Cores that affinity and the cgroup quota allow. Reading the quota is slow, so it is kept."""
    return int(joblib.cpu_count(only_physical_cores=False))


def thread_count(n_jobs: int | None) -> int:
    """`n_jobs` as scikit-learn reads it, except that None means every core that we may use."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cores = _cpu_count(frozenset(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()))
    # joblib and Dask tell their workers their part of the machine through this variable.
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal() and int(limit) > 0:
        cores = min(cores, int(limit))
    return max(1, cores + 1 + (n_jobs or -1))


@contextmanager
def results_in_order(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Iterator[Iterator[Result]]:
    """After an error or Ctrl-C, items not yet started are dropped and no thread is left."""
    if min(threads, len(items)) < 2:
        yield map(function, items)
        return
    pool = ThreadPoolExecutor(min(threads, len(items)), "hedgerow")
    try:
        yield pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)


def map_in_threads(function: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """The caller works too, so a helper that is slow to start costs little."""
    if (n_helpers := min(threads, len(items)) - 1) < 1:
        return list(map(function, items))
    pending, results = enumerate(items), {}

    def work() -> None:
        try:
            for place, item in pending:
                results[place] = function(item)
        finally:
            deque(pending, 0)  # After an error or Ctrl-C, no thread starts another item.

    with ThreadPoolExecutor(n_helpers, "hedgerow") as pool:
        helpers = [pool.submit(work) for _ in range(n_helpers)]
        work()
    for helper in helpers:
        helper.result()
    return [results[place] for place in range(len(items))]


_blas, _blas_lock = functools.cache(ThreadpoolController), threading.RLock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """After a small product, the threads of the linear algebra library would spin on the cores that the fit needs."""
    with _blas_lock, _blas().limit(limits=1, user_api="blas"):
        yield


def spans(count: int, longest: int, threads: int) -> list[tuple[int, int]]:
    """Cut `range(count)` into equal pieces of at most `longest`, the same number for each thread."""
    pieces = max(1, -(-count // longest))
    pieces += -pieces % threads if pieces > 1 else 0
    return [(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)]
