"""Time every feature, through Python and through the command line, and print Markdown.

    python experiments/benchmark.py                   every section, in about 90 minutes
    python experiments/benchmark.py grabcut cores     these sections
    python experiments/benchmark.py --quick           every section on small inputs

Times are wall-clock, so run it on an idle machine. Commands are timed as whole processes, on all cores unless
stated. `grabcut`, `minibatch`, `cut` and `sampler` read photos from SEGCORE_DATA. The rest generate theirs.
"""

import argparse
import inspect
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from baselines import GrabCut, Result
from benchmark_tools import Bench, python, timed
from joblib import cpu_count
from matplotlib import pyplot
from PIL import Image
from protocols import CLASSES, as_columns, evenly_spaced, format_cell, score
from sklearn.base import clone

from fsa import FSA
from pcaseg import PCASeg
from segcore import classify, compare, load_horses, load_images, read_run
from segcore.cli.scoring import format_table
from segcore.draw.latents import plot_grid
from segcore.draw.report import Report
from segcore.read.masks import mask_files
from segcore.write.run_files import Run, read_mask

Table = Iterator[list[str]]
"""The header, then the rows."""


def startup(bench: Bench) -> Table:
    """Start-up. Imports and help are the best of five."""
    yield ["Process", "Seconds"]
    for title, arguments in {
        "Python alone": ("-c", "pass"),
        "`fsa --help`": ("-m", "fsa", "--help"),
        "`import fsa`": ("-c", "import fsa"),
        "`from fsa import FSA`": ("-c", "from fsa import FSA"),
    }.items():
        yield [title, f"{min(python(*arguments).seconds for _ in range(5)):.2f}"]
    cache = {"NUMBA_CACHE_DIR": str(bench.scratch / "numba")}
    for title in ("first run, with compilation", "second run"):
        cost = python("-m", "fsa", "demo", "-o", bench.scratch / "demo", "--overwrite", env=cache)
        yield [f"`fsa demo`, {title}", f"{cost.seconds:.1f}"]


def grabcut(bench: Bench) -> Table:
    """Weizmann horses from JPEGs to masks and report, beside GrabCut on one core each, then on two.

    GrabCut is timed between the commands, on one photo from each twelfth of the range of sizes.
    """
    horses, folder = load_horses(), bench.scratch / "horses"
    photos = evenly_spaced(horses.photos, 12 if bench.quick else None)
    folder.mkdir()
    for photo in photos:
        shutil.copy(photo.path, folder)
    sample = evenly_spaced(sorted(photos, key=lambda photo: np.prod(photo.shape)), 25)[1::2]
    sample = sample[:3] if bench.quick else sample
    commands = {
        "fsa": ("fsa", "fit", folder),
        "segmented": ("fsa", "segment", bench.scratch / "fsa", folder),
        "pcaseg": ("pcaseg", "fit", folder),
    }
    seconds, peer = {}, []
    for turn, (output, command) in enumerate(commands.items()):
        peer += [timed(GrabCut().label, photo, None)[0] for photo in sample[turn::3]]
        seconds[output] = [bench.run(*command, output=output, jobs=jobs).seconds for jobs in (1, 2)]
    found = compare([bench.scratch / output for output in commands], horses.masks, horses.photos, n_jobs=-1)
    peer_seconds = np.mean(peer) * len(photos)
    yield [f"{len(photos)} horses", "Accuracy (IoU)", "Seconds", "Times as fast", "Two cores", "Against one"]
    yield [f"OpenCV GrabCut, from {len(peer)} photos", "", f"{peer_seconds:.0f}", "1", "", ""]
    for index, (output, command) in enumerate(commands.items()):
        cell = format_cell([{measure: scores[index] for measure, scores in found.scores.items()}])
        one, two = seconds[output]
        times = [f"{one:.1f}", f"{peer_seconds / one:.1f}", f"{two:.1f}", f"{one / two:.2f}"]
        yield [f"`{command[0]} {command[1]}`", cell, *times]


def features(bench: Bench) -> Table:
    """Each feature, in seconds. The commands also start Python and write their files."""
    columns = {}
    for n in (20,) if bench.quick else (20, 3000):
        columns[f"{n:,} photos, Python"] = _in_python(bench, bench.cars(n))
        columns[f"{n:,} photos, command"] = _as_commands(bench, bench.cars(n))
    yield ["Feature", *columns]
    for feature in next(iter(columns.values())):
        yield [feature, *(f"{times[feature]:.2f}" if feature in times else "" for times in columns.values())]


def _in_python(bench: Bench, cars: Path) -> dict[str, float]:
    times = {}
    times["list photos"], photos = timed(load_images, cars / "photos")
    times["decode photos"] = sum(timed(photo.read)[0] for photo in photos)
    times["pcaseg fit"], _ = timed(PCASeg(n_jobs=-1, random_state=0).fit, photos)
    times["fit"], model = timed(FSA(n_jobs=-1, random_state=0).fit, photos)
    times["save model"], _ = timed(model.save, bench.scratch / "model.npz")
    times["load model"], _ = timed(FSA.load, bench.scratch / "model.npz")
    times["segment"], results = timed(lambda: list(model.segment(photos)))
    times["transform"], v = timed(model.transform, photos)
    times["grid"], _ = timed(
        lambda: plot_grid(model, v=v, photos=photos).figure.savefig(bench.scratch / "grid.png")
    )
    pyplot.close()
    times["classify"], _ = timed(classify, v, [photo.name.split("/")[0] for photo in photos])
    masks = {"FSA": [result.labels for result in results]}
    times["compare"], _ = timed(compare, masks, cars / "masks", photos, n_jobs=-1)
    report = Report(model, len(photos))
    adding = sum(timed(report.add, result)[0] for result in results)
    times["report"] = adding + timed(report.write, bench.scratch / "report.html")[0]
    return times


def _as_commands(bench: Bench, cars: Path) -> dict[str, float]:
    run = bench.scratch / "run"
    costs = {
        "pcaseg fit": bench.run("pcaseg", "fit", cars / "photos"),
        "fit": bench.run("fsa", "fit", cars / "photos"),
        "segment": bench.run("fsa", "segment", run, cars / "photos", output="segmented"),
        "grid": python("-m", "fsa", "grid", run),
        "classify": python("-m", "fsa", "classify", run),
        "compare": bench.run("fsa", "compare", run, "--truth", cars / "masks", output="compared"),
    }
    return {feature: cost.seconds for feature, cost in costs.items()}


def sizes(bench: Bench) -> Table:
    """FSA in Python, by the number of parts L and the length H of v."""
    photos = load_images(bench.cars(10 if bench.quick else 100) / "photos")
    yield [f"{len(photos)} photos", "`fit`, seconds", "`predict`, ms a photo"]
    for n_parts, n_latent in [(1, 2), (3, 2), (8, 2), (1, 32), (3, 8), (3, 32), (8, 32)][
        :: 3 if bench.quick else 1
    ]:
        fitting, model = timed(FSA(n_parts=n_parts, n_latent=n_latent, n_jobs=-1, random_state=0).fit, photos)
        each = timed(model.predict, photos)[0] / len(photos)
        yield [f"L = {n_parts}, H = {n_latent}", f"{fitting:.1f}", f"{1000 * each:.0f}"]


def cores(bench: Bench) -> Table:
    """Two cores against one, in seconds. Commands are whole processes, and Python's calls are not."""
    yield ["Work", "Photos", "One core", "Two cores", "Times as fast"]
    for n in bench.counts or ((20,) if bench.quick else (300, 3000)):
        photos, rows = bench.cars(n) / "photos", {}
        for output, command in {
            "fsa": ("fsa", "fit", photos),
            "segmented": ("fsa", "segment", bench.scratch / "fsa", photos),
            "pcaseg": ("pcaseg", "fit", photos),
        }.items():
            rows[" ".join(command[:2])] = [
                bench.run(*command, output=output, jobs=jobs).seconds for jobs in (1, 2)
            ]
        model = FSA.load(bench.scratch / "fsa" / "model.npz")
        if n <= 300:
            rows["FSA.fit"] = [timed(clone(model).set_params(n_jobs=jobs).fit, photos)[0] for jobs in (1, 2)]
            rows["FSA.predict"] = [timed(model.set_params(n_jobs=jobs).predict, photos)[0] for jobs in (1, 2)]
        for work, (one, two) in rows.items():
            yield [f"`{work}`", f"{n:,}", f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}"]


def scale(bench: Bench) -> Table:
    """`fsa fit` by the number of photos."""
    counts = bench.counts or ((30, 100) if bench.quick else (300, 3000, 30_000, 100_000))
    return _fit_costs(bench, {f"{n:,}": bench.cars(n) for n in counts})


def megapixels(bench: Bench) -> Table:
    """`fsa fit` by the size of the photos."""
    n = bench.counts[0] if bench.counts else 4 if bench.quick else 300
    shapes = [(64, 36), (256, 144), (1920, 1080), (6528, 3672)]
    return _fit_costs(
        bench, {f"{n} of {width} × {height}": bench.cars(n, (width, height)) for width, height in shapes}
    )


def _fit_costs(bench: Bench, folders: dict[str, Path]) -> Table:
    yield ["Photos", "Seconds", "ms a photo", "Peak memory, MB", "Accuracy (IoU)"]
    for title, cars in folders.items():
        seconds, megabytes = bench.run("fsa", "fit", cars / "photos")
        run = read_run(bench.scratch / "run")
        each = 1000 * seconds / len(run.names)
        yield [title, f"{seconds:.1f}", f"{each:.0f}", f"{megabytes:.0f}", _score_sample(run, cars / "masks")]


def _score_sample(run: Run, truth: Path) -> str:
    """On up to 300 of the photos that have a true mask, at the size at which the cars were drawn."""
    rows = []
    for name, path in evenly_spaced(list(mask_files(truth).items()), 300):
        true_mask = read_mask(path)
        with Image.open(run.folder / "masks" / f"{name}.png") as mask:
            labels = np.asarray(mask.resize(true_mask.shape[::-1], Image.Resampling.NEAREST))
        rows.append(score(Result(name, labels), true_mask))
    return format_cell([as_columns(rows)])


def minibatch(bench: Bench) -> Table:
    """Full EM against one pass of `partial_fit` over four batches, on whole photos."""
    yield ["Photos", "Full EM, seconds", "Accuracy (IoU)", "Mini-batches, seconds", "Accuracy (IoU)"]
    for class_name in ("horses",) if bench.quick else ("horses", "bikes"):
        data = CLASSES[class_name]()
        used = evenly_spaced(range(len(data.photos)), 24 if bench.quick else None)
        photos = [data.photos[index] for index in used]
        row = [f"{len(photos)} {class_name}"]
        for batches in ([photos], [photos[start::4] for start in range(4)]):
            model = FSA(n_jobs=-1, random_state=0)
            seconds = sum(timed(model.partial_fit, batch)[0] for batch in batches)
            rows = [
                score(result, data.masks[index])
                for index, result in zip(used, model.segment(photos), strict=True)
            ]
            row += [f"{seconds:.1f}", format_cell([as_columns(rows)])]
        yield row


TABLES = {
    section.__name__: section
    for section in (startup, grabcut, features, sizes, cores, scale, megapixels, minibatch)
}
SCRIPTS = {"cut": ("--photos", "12"), "sampler": ("--draws", "2000")}
"""`bench_NAME.py` times a kernel beside its peer, and prints its own table. With each, its quick options."""


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", default=[*TABLES, *SCRIPTS], help=", ".join(TABLES | SCRIPTS))
    parser.add_argument("--quick", action="store_true", help="small inputs")
    parser.add_argument(
        "--counts",
        nargs="+",
        type=int,
        metavar="N",
        help="photos in `cores`, `scale` and `megapixels`",
    )
    parser.add_argument(
        "--inputs", type=Path, default=Path("runs/benchmark"), help="where generated photos are kept"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - {*TABLES, *SCRIPTS}:
        parser.error(f"there is no section {unknown.pop()}")
    print(f"{platform.machine()}, {cpu_count()} cores, Python {platform.python_version()}")
    arguments.inputs.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.inputs) as scratch:
        bench = Bench(arguments.inputs, Path(scratch), arguments.quick, arguments.counts)
        bench.warm_up()
        for name in dict.fromkeys(arguments.sections):
            print(f"\n## {name}\n", flush=True)
            if name in SCRIPTS:
                script = Path(__file__).with_name(f"bench_{name}.py")
                subprocess.run([sys.executable, script, *(SCRIPTS[name] if bench.quick else ())], check=True)
            else:
                header, *rows = TABLES[name](bench)
                print(f"{inspect.getdoc(TABLES[name])}\n\n{format_table(header, rows)}", flush=True)


if __name__ == "__main__":
    main()
