"""Worker processes on this machine, which stay for the next call.

A small photo takes hundreds of short NumPy calls, and threads would spend a third of their time waiting for
the GIL. A process takes about a second to start, so only many photos are worth it.
"""

import gc
import multiprocessing
import os
import signal
import time
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Executor
from contextlib import suppress
from math import prod
from threading import Lock, Thread

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from segcore.errors import InputError
from segcore.read.photos import Photo

MIN_PHOTOS = 100
MAX_AREA = 1_500_000
"""Of the mean photo. Larger ones give results that are slow to send, and calls long enough for threads."""
IDLE_SECONDS = 300

_FIRST_PID = os.getpid()
_pools: dict[int, ProcessPoolExecutor] = {}
_lock = Lock()


def pool_size(n_workers: int, photos: Sequence[Photo]) -> int:
    """How many processes should join this one. One that is itself a worker or a fork starts none."""
    is_child = multiprocessing.parent_process() is not None or os.getpid() != _FIRST_PID
    size = min(n_workers, cpu_count()) - 1
    if is_child or size < 1 or len(photos) < MIN_PHOTOS:
        return 0
    areas = []
    for photo in photos[:: 1 + len(photos) // 16]:
        with suppress(InputError):
            areas.append(prod(photo.shape))
    return size if sum(areas) <= MAX_AREA * len(areas) else 0


def pool(size: int) -> Executor:
    """Processes that are running or starting. They are not joblib's, which any caller may resize or stop."""
    with _lock:
        with suppress(KeyError, BrokenExecutor):
            return _woken(_pools[size])
        _pools[size] = ProcessPoolExecutor(
            size,
            timeout=IDLE_SECONDS,
            initializer=_settle,
            initargs=(os.getpid(),),
            env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )
        return _woken(_pools[size])


def _woken(executor: Executor) -> Executor:
    try:
        executor.submit(int)
    except BrokenExecutor:
        raise
    except RuntimeError:  # the main thread has ended, so nothing else would stop the processes
        executor.shutdown()
    return executor


def _settle(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's business
    Thread(target=_follow, args=(parent,), daemon=True).start()
    gc.disable()
    from segcore.model.stages import warm_up

    with suppress(OSError):  # a full disk is reported by the first task
        warm_up()
    gc.freeze()  # the pool collects garbage every second, and need not look through the libraries
    gc.enable()


def _follow(parent: int) -> None:
    """End with the parent, even if it was killed."""
    if os.name == "nt" and (process := multiprocessing.parent_process()):
        process.join()
    else:
        while os.getppid() == parent:
            time.sleep(0.5)
    os._exit(1)
