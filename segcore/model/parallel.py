"""Spread work over threads or processes, or over whatever backend `joblib.parallel_config` names."""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import chain, islice
from threading import Lock
from typing import Any, TypeVar

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from segcore.model import processes
from segcore.model.blas import serial_blas
from segcore.read.photos import Photo

Item = TypeVar("Item")
Result = TypeVar("Result")

CHUNK_SIZE = 16
_PER_TASK = 4
_TASKS_AHEAD = 4
"""For each worker. It bounds the results that wait for a slow consumer."""


def chunks(items: Iterable[Item], size: int = CHUNK_SIZE) -> Iterator[list[Item]]:
    """Consecutive runs whose size does not depend on `n_jobs`, so that sums over them do not either."""
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def n_workers(n_jobs: int | None) -> int:
    """What `n_jobs` stands for, by joblib's rules."""
    backend = get_active_backend(prefer="threads")[0]
    n_jobs = n_jobs or get_active_backend()[1] or backend.default_n_jobs
    return 1 if n_jobs == 1 else backend.effective_n_jobs(n_jobs)


def n_processes(n_jobs: int | None, photos: Sequence[Photo]) -> int:
    """How many more processes suit these photos. 0 if threads do, or if the caller has named a backend."""
    return 0 if _is_remote() or _uses_threads(None) else processes.pool_size(n_workers(n_jobs), photos)


def map_ordered(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """`map(function, items)` in parallel. `function` must be pure and picklable."""
    call, size = partial(_call, function), n_workers(n_jobs)
    if _is_remote():
        return _on_backend(Parallel(n_jobs=n_jobs, return_as="generator"), map(delayed(call), items), size)
    return map(call, items) if size == 1 else _on_threads(call, items, size)


def map_chunked(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """As `map_ordered`, for items too quick to be worth a task each."""
    tasks = chunks(items, _PER_TASK)
    return list(chain.from_iterable(map_ordered(partial(_map_list, function), tasks, n_jobs)))


def map_on_processes(
    function: Callable[[Item], Result], items: Iterable[Item], size: int
) -> Iterator[Result]:
    """As `map_ordered`, on this process and `size` others. This one works while they start."""
    pool, pickled, here = processes.pool(size), pickle.dumps(function), Lock()

    def run(task: Sequence[Item]) -> list[Result]:
        if not here.acquire(blocking=False):
            return submit(pool, _call_pickled, pickled, task).result()
        try:
            return _call(partial(_map_list, function), task)
        finally:
            here.release()

    # Each other process has two threads waiting on it, so that its next task is always there.
    return chain.from_iterable(_on_threads(run, chunks(items, _PER_TASK), 1 + 2 * size))


def beside(
    first: Callable[[], Item], second: Callable[[], Result], n_jobs: int | None
) -> tuple[Item, Result]:
    """The results of two independent calls, made at once in this process if there are several workers."""
    if n_workers(n_jobs) == 1:
        return first(), second()
    with ThreadPoolExecutor(1) as thread:
        future = submit(thread, second)
        return first(), future.result()


def submit(executor: Executor, call: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Executors refuse work once the main thread has ended, so a thread that outlives it does its own."""
    try:
        return executor.submit(call, *arguments)
    except BrokenExecutor:
        raise
    except RuntimeError:
        future = Future[Result]()
    future.set_result(call(*arguments))
    return future


def _is_remote() -> bool:
    """Whether the caller has named a backend whose workers are outside this process."""
    return not _uses_threads("threads")


def _uses_threads(prefer: str | None) -> bool:
    return getattr(get_active_backend(prefer=prefer)[0], "uses_threads", False)


def _on_backend(parallel: Parallel, tasks: Iterable, size: int) -> Iterator:
    # joblib runs ahead of a slow consumer without limit, so it is handed a window of tasks at a time.
    for window in chunks(tasks, 32 * size):
        yield from parallel(window)


def _on_threads(call: Callable[[Item], Result], items: Iterable[Item], size: int) -> Iterator[Result]:
    """Without joblib, which looks for results only every 10 ms: that is a tenth of an iteration."""
    threads = ThreadPoolExecutor(size)
    futures = (submit(threads, call, item) for item in items)
    try:
        pending = deque(islice(futures, _TASKS_AHEAD * size))
        while pending:
            pending.extend(islice(futures, 1))
            yield pending.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    with serial_blas():
        return function(item)


def _call_pickled(function: bytes, items: Sequence) -> list:
    return _call(partial(_map_list, _unpickled(function)), items)


@lru_cache(maxsize=2)
def _unpickled(function: bytes) -> Any:
    """Once for all the tasks of a call, so that a model keeps the tables that it derives."""
    return pickle.loads(function)


def _map_list(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [function(item) for item in items]
