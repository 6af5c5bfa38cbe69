"""How every accuracy figure is measured: the data, the splits, the scores, and a store of finished cells.

Unsupervised methods fit and are scored on all of a class's photos, and see no mask. Supervised ones train on
the first half by file name and are scored on the rest. Scores are taken per photo, at its own size.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from segcore import load_caltech, load_horses, make_cars
from segcore.cli.workers import cluster
from segcore.read.datasets import Dataset
from segcore.score.metrics import accuracy, boundary_f, iou
from segcore.write.atomic import atomic_path

CLASSES: dict[str, Callable[[], Dataset]] = {
    "horses": load_horses,
    "cars": partial(load_caltech, "car_side"),
    "faces": partial(load_caltech, "Faces"),
    "bikes": partial(load_caltech, "Motorbikes"),
    "planes": partial(load_caltech, "airplanes"),
    "elephant": partial(load_caltech, "elephant"),
    "revolver": partial(load_caltech, "revolver"),
    "sunflower": partial(load_caltech, "sunflower"),
    "generated": partial(make_cars, 60, clutter=True),
}
PAPER_CLASSES = ["horses", "cars", "faces", "bikes", "planes"]
OTHER_CLASSES = ["elephant", "revolver", "sunflower"]


@dataclass(frozen=True)
class Method:
    """One row of a table.

    Attributes
    ----------
    title
    make
        `make(random_state=seed)` gives an object with `fit` and `segment`, as the estimators have them.
    supervised, boxed
        Whether it is given the training half's masks, and every photo's true box.
    n_seeds, n_scored
        Limits for a method that is deterministic or slow. Scored photos are evenly spaced.
    """

    title: str
    make: Callable[..., Any]
    supervised: bool = False
    boxed: bool = False
    n_seeds: int | None = None
    n_scored: int | None = None


def evenly_spaced(items: Sequence, n: int | None) -> list:
    n = len(items) if n is None else min(n, len(items))
    return [items[index] for index in np.linspace(0, len(items) - 1, n).round().astype(int)]


def split(n_photos: int, supervised: bool, most: int | None = None) -> tuple[list[int], list[int]]:
    """The indices of the photos to fit, and of those to score."""
    used = evenly_spaced(range(n_photos), most)
    return (used[: len(used) // 2], used[len(used) // 2 :]) if supervised else (used, used)


def evaluate(method: Method, class_name: str, seed: int, most: int | None = None) -> dict[str, Any]:
    """One cell: `fit_seconds`, and lists of each photo's name, accuracy, iou, boundary_f and confidence."""
    data = CLASSES[class_name]()
    train, test = split(len(data.photos), method.supervised, most)
    test = evenly_spaced(test, method.n_scored)

    def some(items: Sequence, indices: list[int], given: bool = True) -> list | None:
        return [items[index] for index in indices] if given else None

    masks, boxes = some(data.masks, train, method.supervised), some(data.boxes, train, method.boxed)
    start = time.process_time()
    model = method.make(random_state=seed).fit(some(data.photos, train), masks=masks, boxes=boxes)
    seconds = time.process_time() - start
    results = model.segment(some(data.photos, test), boxes=some(data.boxes, test, method.boxed))
    rows = [score(result, data.masks[index]) for index, result in zip(test, results, strict=True)]
    return {"fit_seconds": seconds} | as_columns(rows)


def as_columns(rows: Sequence[dict[str, Any]]) -> dict[str, list]:
    return {key: [row[key] for row in rows] for key in rows[0]}


def score(result: Any, truth: np.ndarray) -> dict[str, Any]:
    scores = {measure.__name__: measure(result.labels, truth) for measure in (accuracy, iou, boundary_f)}
    return {"name": result.name, "confidence": result.confidence} | scores


@dataclass(frozen=True)
class Store:
    """Finished cells, a JSON file each. `most` limits the photos of each class, and has cells of its own."""

    folder: Path
    most: int | None = None

    def path(self, row: str, class_name: str, seed: int) -> Path:
        size = "all" if self.most is None else f"{self.most}-photos"
        return self.folder / size / row / f"{class_name}-{seed}.json"

    def read(self, row: str, class_name: str, seeds: Sequence[int]) -> list[dict[str, Any]]:
        """The cells that are finished, of those asked for."""
        paths = [self.path(row, class_name, seed) for seed in seeds]
        return [json.loads(path.read_text()) for path in paths if path.exists()]

    def complete(
        self,
        methods: Mapping[str, Method],
        classes: Sequence[str],
        seeds: Sequence[int],
        n_jobs: int = 1,
        redo: bool = False,
    ) -> None:
        """Compute the missing cells, one process each, and store each as it ends."""
        cells = [cell for cell in _cells(methods, classes, seeds) if redo or not self.path(*cell).exists()]
        work = Parallel(n_jobs=n_jobs, batch_size=1, return_as="generator_unordered")
        for cell, result in work(delayed(_run_cell)(methods[cell[0]], cell, self.most) for cell in cells):
            with atomic_path(self.path(*cell)) as temporary:
                temporary.write_text(json.dumps(result))
            print(*cell, format_cell([result]), file=sys.stderr)


def _cells(methods: Mapping[str, Method], classes: Sequence[str], seeds: Sequence[int]) -> Iterator[tuple]:
    """Seed by seed, so that an unfinished table has every row."""
    for rank, seed in enumerate(seeds):
        for row, method in methods.items():
            if method.n_seeds is None or rank < method.n_seeds:
                yield from ((row, class_name, seed) for class_name in classes)


def _run_cell(method: Method, cell: tuple, most: int | None) -> tuple[tuple, dict[str, Any]]:
    return cell, evaluate(method, *cell[1:], most)


def format_cell(cells: Sequence[dict[str, Any]]) -> str:
    """Accuracy (IoU) in percent: the mean over seeds, ± the standard deviation if there are several."""

    def text(measure: str) -> str:
        means = [100 * np.mean(cell[measure]) for cell in cells]
        return f"{np.mean(means):.1f}" + (f" ± {np.std(means, ddof=1):.1f}" if len(means) > 1 else "")

    return f"{text('accuracy')} ({text('iou')})" if cells else "not run"


def make_parser(
    description: str | None, methods: Mapping[str, Method], store: str
) -> argparse.ArgumentParser:
    """The options that `complete_from` reads."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "--rows",
        nargs="+",
        choices=list(methods),
        default=list(methods),
        metavar="ROW",
        help=", ".join(methods),
    )
    add(
        "--classes",
        nargs="+",
        choices=list(CLASSES),
        default=PAPER_CLASSES + OTHER_CLASSES,
        metavar="CLASS",
        help=", ".join(CLASSES),
    )
    add("--seeds", nargs="+", type=int, default=[0, 1, 2])
    add("--photos", type=int, metavar="N", help="use N evenly spaced photos of each class")
    add("--store", type=Path, default=Path(store), help="where finished cells are kept")
    add("--jobs", type=int, default=-1, help="cells to compute at once")
    add("--scheduler", metavar="ADDRESS", help="a Dask cluster whose workers have the package and the data")
    add("--redo", action="store_true", help="compute stored cells again")
    add("--show", action="store_true", help="compute nothing, and print what is stored")
    return parser


def complete_from(arguments: argparse.Namespace, methods: Mapping[str, Method]) -> Store:
    """Compute what the command line asks for."""
    store = Store(arguments.store, arguments.photos)
    if not arguments.show:
        with cluster(arguments.scheduler) as client:
            for module in ("protocols.py", "baselines.py") if client else ():
                client.upload_file(str(Path(__file__).with_name(module)))
            chosen = {row: methods[row] for row in arguments.rows}
            store.complete(chosen, arguments.classes, arguments.seeds, arguments.jobs, arguments.redo)
    return store
