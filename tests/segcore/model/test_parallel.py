import os
import signal
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from itertools import count

import joblib
import numpy as np
import pytest
from joblib import parallel_config
from threadpoolctl import threadpool_info, threadpool_limits

from segcore.model import processes
from segcore.model.blas import serial_blas
from segcore.model.parallel import beside, map_on_processes, map_ordered, n_processes, n_workers
from segcore.read.photos import ArrayPhoto

SMALL, LARGE = ([ArrayPhoto("a", np.zeros((side, side), np.uint8))] * 100 for side in (100, 2000))


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(processes, "cpu_count", lambda: 4)


def test_n_jobs_is_read_as_joblib_reads_it():
    assert [n_workers(n_jobs) for n_jobs in (None, 1, 3, -1)] == [1, 1, 3, joblib.cpu_count()]
    with parallel_config(n_jobs=5):
        assert (n_workers(None), n_workers(2)) == (5, 2)


def test_only_many_small_photos_get_processes_and_only_up_to_the_cores():
    assert [n_processes(n_jobs, SMALL) for n_jobs in (None, 1, 2, 64)] == [0, 0, 1, 3]
    assert n_processes(2, SMALL[1:]) == n_processes(2, LARGE) == 0


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_a_named_backend_is_obeyed(backend):
    with parallel_config(backend=backend):
        assert n_processes(2, SMALL) == 0
        pids = set(map_ordered(lambda _: os.getpid(), range(4), 2))
    assert (pids == {os.getpid()}) == (backend == "threading")


def test_a_fork_starts_no_processes():
    if (pid := os.fork()) == 0:
        os._exit(n_processes(2, SMALL))
    assert os.waitpid(pid, 0)[1] == 0


@pytest.mark.parametrize("spread", [map_ordered, map_on_processes])
def test_results_keep_their_order_and_workers_stay_near_the_consumer(spread):
    numbers = count()
    results = spread(str, numbers, 2)
    assert [next(results) for _ in range(200)] == list(map(str, range(200)))
    assert next(numbers) < 300


@pytest.mark.parametrize("spread", [map_ordered, map_on_processes])
def test_an_error_reaches_the_caller(spread):
    with pytest.raises(ValueError, match="'x'"):
        list(spread(int, ["1"] * 30 + ["x"], 2))


def blas_threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_has_one_thread_beside_ours_and_gets_its_own_back():
    with serial_blas():  # loads every BLAS
        pass
    with ThreadPoolExecutor(1) as thread:  # which ends, and so keeps no hold on the setting
        original = thread.submit(threadpool_limits, 2, "blas").result()
    for n_jobs in (1, 2, 1, 3):
        assert list(map_ordered(blas_threads, range(6), n_jobs)) == [{1}] * 6
        assert blas_threads() == {2}
    with original:
        pass


def test_a_killed_process_fails_one_call_and_not_the_next():
    pid = processes.pool(1).submit(os.getpid).result()
    results = map_on_processes(time.sleep, [0.01] * 100, 1)
    os.kill(pid, signal.SIGKILL)
    with pytest.raises(BrokenExecutor):
        list(results)
    assert list(map_on_processes(time.sleep, [0.01] * 100, 1)) == [None] * 100


OUTLIVING = """
import sys, threading
from segcore.model.parallel import beside, map_on_processes, map_ordered

def maps():
    return [spread(abs, range(200), 2) for spread in (map_ordered, map_on_processes)]

def work():
    threading.main_thread().join()
    print([sum(results) for results in begun + maps()], beside(int, float, 2))

begun = maps() if sys.argv[1] == "midway" else []
for results in begun:
    next(results)
threading.Thread(target=work).start()
"""


@pytest.mark.parametrize(("when", "n_maps"), [("before", 2), ("midway", 4)])
def test_a_thread_goes_on_when_the_main_one_ends(when, n_maps):
    done = subprocess.run(
        [sys.executable, "-c", OUTLIVING, when], capture_output=True, text=True, timeout=120
    )
    assert (done.stdout, done.stderr) == (f"{[sum(range(200))] * n_maps} (0, 0.0)\n", "")


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_beside_gives_both_results(n_jobs):
    assert beside(lambda: "first", lambda: "second", n_jobs) == ("first", "second")
