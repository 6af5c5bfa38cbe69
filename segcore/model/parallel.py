"""Spread work over threads, or over whatever backend `joblib.parallel_config` names."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain, islice
from threading import Lock
from typing import TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

CHUNK_SIZE = 16


class _SerialBlas:
    """Holds BLAS to one thread while any caller is inside: the limit is the whole process's."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._n_inside = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._n_inside == 0:
                self._limit = _thread_pools().limit(limits=1, user_api="blas")
            self._n_inside += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_inside -= 1
                if self._n_inside == 0:
                    self._limit.restore_original_limits()


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController()


serial_blas = _SerialBlas()
"""Keeps BLAS from competing with our threads, and its sums in one order on every machine size."""


def chunks(items: Sequence[Item], size: int = CHUNK_SIZE) -> list[Sequence[Item]]:
    """Consecutive slices whose size does not depend on `n_jobs`, so that sums over them do not either."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def map_ordered(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """`map(function, items)` in parallel. `function` must be pure and picklable."""
    parallel = Parallel(n_jobs=n_jobs, prefer="threads", return_as="generator")
    # joblib runs ahead of a slow consumer without limit, so it is handed a window of items at a time.
    remaining = iter(items)
    while window := list(islice(remaining, 32 * effective_n_jobs(n_jobs))):
        yield from parallel(delayed(_call)(function, item) for item in window)


def map_chunked(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """As `map_ordered`, for items too quick to be worth a task each."""
    return list(chain.from_iterable(map_ordered(partial(_map_list, function), chunks(items, 8), n_jobs)))


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    with serial_blas():
        return function(item)


def _map_list(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [function(item) for item in items]
