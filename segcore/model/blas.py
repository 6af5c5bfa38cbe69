"""Keep BLAS from competing with our own workers, and its sums in one order on every machine size."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Event, Lock, Thread

from threadpoolctl import ThreadpoolController


class _SerialBlas:
    """Holds BLAS to one thread while any caller is inside.

    Some libraries have a limit for each thread, which each caller sets. Others have one for the process,
    which only the thread that set it may lift. Callers leave in any order, so a keeper thread holds that one.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._n_inside = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        pools = _thread_pools()
        with self._lock:
            if self._n_inside == 0:
                held, self._done = Event(), Event()
                self._keeper = Thread(target=_keep, args=(pools, held, self._done), daemon=True)
                self._keeper.start()
                held.wait()
            self._n_inside += 1
        try:
            with pools.limit(limits=1):
                yield
        finally:
            with self._lock:
                self._n_inside -= 1
                if self._n_inside == 0:
                    self._done.set()
                    self._keeper.join()


def _keep(pools: ThreadpoolController, held: Event, done: Event) -> None:
    with pools.limit(limits=1):
        held.set()
        done.wait()


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


serial_blas = _SerialBlas()
