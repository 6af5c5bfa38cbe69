"""Where the work is done: on this machine's cores, or on a Dask cluster."""

import signal
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from segcore.errors import InputError


def start_early(images: Path, jobs: int) -> None:
    """Start the processes that a folder's first photos call for, to get ready while the model is imported."""
    from segcore.model import processes
    from segcore.model.parallel import n_processes
    from segcore.read.decode import picture_extensions
    from segcore.read.photos import FilePhoto

    extensions = picture_extensions()
    files = (path for path in images.rglob("*") if path.suffix.lower() in extensions and path.is_file())
    photos = [FilePhoto(path.parent, path.name) for path in islice(files, processes.MIN_PHOTOS)]
    if size := n_processes(jobs, photos):
        # They inherit this, and so print nothing if Ctrl-C comes while they start.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            processes.pool(size)
        finally:
            signal.signal(signal.SIGINT, handler)


@contextmanager
def cluster(scheduler: str | None) -> Iterator[Any]:
    """Send joblib's work to the Dask cluster at `scheduler`, if one is named, and give its client."""
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError(
            "--scheduler needs Dask. Install it with: pip install 'dask[distributed]'"
        ) from error
    from joblib import parallel_config

    try:
        client = Client(scheduler, timeout=15)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
    try:
        with client, parallel_config(backend="dask"):
            yield client
    except (KilledWorker, CancelledError) as error:
        raise InputError(f"The cluster at {scheduler} stopped working: {error}") from error
