"""Timers and inputs for `benchmark.py`."""

import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, NamedTuple

import numpy as np
import psutil
from joblib import Parallel, cpu_count, delayed
from PIL import Image

from fsa import FSA
from pcaseg import PCASeg
from segcore import make_cars
from segcore.write.atomic import atomic_path
from segcore.write.run_files import write_mask

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_SEED = 2718
"""Of cars that no setting was chosen on."""

_POLL_SECONDS = 0.05


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def python(*arguments: Any, env: dict[str, str] | None = None) -> Cost:
    """The wall time of a whole Python process, and the most memory that it and its workers held at once."""
    command, peak, start = [sys.executable, *map(str, arguments)], 0, time.perf_counter()
    with ThreadPoolExecutor(1) as thread:
        process = psutil.Popen(command, env=os.environ | (env or {}), stdout=DEVNULL, stderr=PIPE, text=True)
        ended = thread.submit(lambda: (process.communicate()[1], time.perf_counter()))
        for poll in takewhile(lambda _: not wait([ended], _POLL_SECONDS).done, count()):
            with suppress(psutil.Error):
                if poll % 20 == 0:  # listing them is the slow part
                    family = [process, *process.children()]
                peak = max(peak, sum(member.memory_info().rss for member in family))
    errors, end = ended.result()
    if process.returncode:
        sys.exit(f"python {' '.join(command[1:])} failed:\n{errors}")
    return Cost(end - start, peak / 1e6)


def timed(function: Callable, *arguments: Any, **options: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


@dataclass(frozen=True)
class Bench:
    """`inputs` keeps generated photos between runs, and `scratch` takes all output."""

    inputs: Path
    scratch: Path
    quick: bool
    counts: list[int] | None

    def run(self, program: str, *arguments: Any, output: str = "run", jobs: int = -1) -> Cost:
        """A command that writes a run to `scratch / output`."""
        options = ["-o", self.scratch / output, "--overwrite", "--jobs", jobs]
        return python("-m", program, *arguments, *options, env=ONE_THREAD if jobs == 1 else None)

    def warm_up(self) -> None:
        """Load and cache the kernels, so that only the start-up section pays for compiling."""
        photos = self.cars(5) / "photos"
        for model in (FSA(max_iter=2), PCASeg(max_iter=2)):
            model.fit(photos).predict(photos)

    def cars(self, n: int, size: tuple[int, int] = (256, 144)) -> Path:
        """A folder with `photos/TYPE/NAME.jpg` of cars in streets, and `masks/` for the first 3,000."""
        folder = self.inputs / f"{n}-cars-{size[0]}x{size[1]}"
        if not (folder / "complete").exists():
            n_jobs = cpu_count() if n > 50 else 1
            Parallel(n_jobs)(delayed(_write_cars)(folder, range(k, n, n_jobs), size) for k in range(n_jobs))
            (folder / "complete").touch()
        return folder


def _write_cars(folder: Path, indices: range, size: tuple[int, int]) -> None:
    cars = make_cars(indices.stop, _SEED, clutter=True)
    for index in indices:
        name = f"{cars.labels[index]}/{cars.photos[index].name}"
        image = Image.fromarray(cars.photos[index].read()).resize(size, Image.Resampling.BILINEAR)
        with atomic_path(folder / "photos" / f"{name}.jpg") as temporary:
            _with_grain(image, index).save(temporary, quality=90)
        if index < 3000:
            write_mask(folder / "masks" / f"{name}.png", cars.masks[index])


def _with_grain(image: Image.Image, seed: int) -> Image.Image:
    """An enlarged picture would be much quicker to decode than a camera's."""
    grain = np.random.default_rng(seed).integers(0, 8, (image.height, image.width, 1), dtype=np.uint8)
    return Image.fromarray(np.minimum(np.asarray(image), 248) + grain)
