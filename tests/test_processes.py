"""Threads, processes and the cache of compiled code."""

import _thread
import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import pytest
from numpy.testing import assert_array_equal

from hedgerow.runtime.threads import thread_count
from made_up import curve, mixed, regressor


def fit_and_predict(_=None):
    X, y = mixed(20_000)
    return regressor(10, subsample=0.7, max_features=0.5, n_jobs=2).fit(X, y).predict(X)


def python(code, **environment):
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    environment = os.environ | {"PYTHONPATH": path} | environment
    return subprocess.Popen(
        [sys.executable, "-c", code], env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def test_a_new_process_gives_the_same_bits_in_silence():
    expected = fit_and_predict()
    code = "import sys, test_processes; sys.stdout.buffer.write(test_processes.fit_and_predict().tobytes())"
    assert python(code, PYTHONHASHSEED="7").communicate() == (expected.tobytes(), b"")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_children_can_fit():
    expected = fit_and_predict()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert_array_equal(pool.map_async(fit_and_predict, range(2)).get(120), [expected] * 2)


def test_threads_predict_while_another_fits():
    X, y = curve(20_000)
    model, fitted = regressor().fit(X, y), fit_and_predict()
    with ThreadPoolExecutor(9) as pool:
        fitting, predictions = pool.submit(fit_and_predict), list(pool.map(model.predict, [X] * 24))
    assert_array_equal(predictions, [model.predict(X)] * 24)
    assert_array_equal(fitting.result(), fitted)


def test_the_default_thread_count_respects_limits(monkeypatch):
    assert joblib.Parallel(joblib.cpu_count() + 1)([joblib.delayed(thread_count)(None)]) == [1]
    if hasattr(os, "sched_setaffinity"):
        allowed = os.sched_getaffinity(0)
        os.sched_setaffinity(0, [min(allowed)])
        try:
            assert thread_count(None) == 1
        finally:
            os.sched_setaffinity(0, allowed)
    assert thread_count(5) == 5


def test_ctrl_c_keeps_the_previous_model_and_leaves_no_thread(request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores the signal.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    X, y = curve(20_000)
    model = regressor(5, n_jobs=2).fit(X, y)
    before, threads = model.predict(X), threading.active_count()
    model.set_params(n_estimators=1000, callback=lambda history: history.round == 9 and _thread.interrupt_main())
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert threading.active_count() == threads
    assert_array_equal(model.predict(X), before)
    assert model.set_params(n_estimators=7).fit(X, y).n_estimators_ == 7


def test_fits_leave_nothing_behind_and_models_hold_no_rows():
    X, y = curve(20_000)
    regressor(2).fit(X, y)
    threads = threading.active_count()
    gc.disable()
    tracemalloc.start()
    try:
        models = [regressor(2).fit(X, y) for _ in range(30)]
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held / len(models) < y.nbytes / 2
    assert threading.active_count() == threads


ONE_KERNEL = """
import numpy as np
from hedgerow.losses.survival import _count_pairs, concordance
print(concordance(np.array([[1.0, 2, 3], [1, 1, 1]]), np.array([3.0, 2, 1]), None), len(_count_pairs.stats.cache_hits))
"""


def test_a_cold_damaged_or_unwritable_cache_only_costs_time(tmp_path):
    def run(folder, processes=1):
        started = [python(ONE_KERNEL, NUMBA_CACHE_DIR=str(folder)) for _ in range(processes)]
        return {tuple(process.communicate()[0].split()) for process in started}

    assert {result for result, _ in run(tmp_path, processes=2)} == {b"1.0"}
    assert run(tmp_path) == {(b"1.0", b"1")}
    (stored,) = (tmp_path / "hedgerow").iterdir()
    stored.write_bytes(stored.read_bytes()[:-100])
    assert run(tmp_path) == {(b"1.0", b"0")}
    assert run(stored / "below a file") == {(b"1.0", b"0")}


def test_a_progress_bar_shows_when_asked_for(capsys):
    regressor(7, verbose=True).fit(*curve(100))
    assert "7/7" in capsys.readouterr().err
