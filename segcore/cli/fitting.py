"""The commands that write a run: `demo`, `fit` and `segment`."""

import ast
import errno
import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option, echo

from segcore.cli import options
from segcore.cli.program import Program
from segcore.cli.workers import cluster, start_early
from segcore.errors import InputError

if TYPE_CHECKING:
    from segcore.write.run_files import Run

_MOST_WARNINGS = 20


def demo(
    context: Context,
    output: options.Output = Path("runs/demo"),
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    overwrite: options.Overwrite = False,
    resume: options.Resume = False,
    quiet: options.Quiet = False,
) -> None:
    """Fit the built-in cars and write the report."""
    from segcore.write.run import fit_run
    from segcore.write.run_examples import write_cars
    from segcore.write.run_folder import RunFolder

    RunFolder(output).check_free(may_replace=overwrite or resume)
    photos, truth = write_cars(output / "demo-cars", n=20)
    model = context.obj.model_class()(n_latent=2, random_state=seed, n_jobs=jobs, verbose=not quiet)
    with _resumable():
        _summarise(fit_run(model, photos, output, overwrite=overwrite, resume=resume))
    echo(f"Now try:\n  {context.obj.name} grid {output}\n  {context.obj.name} classify {output}")
    echo(f"  {context.obj.name} compare {output} --truth {truth}")


def fit(
    context: Context,
    images: options.Images,
    output: options.Output,
    masks: Annotated[
        Path | None, Option(metavar="DIR", help="True masks for some or all of the photos, or a COCO file.")
    ] = None,
    boxes: options.Boxes = None,
    parts: Annotated[
        int | None, Option(metavar="L", help="The number of parts. [default: as in the masks, or 3]")
    ] = None,
    latent: Annotated[int | None, Option(metavar="H", help="The length of the shape vector v.")] = None,
    features: Annotated[
        str | None, Option(metavar="NAME", help="colour, texture, dino or dino:MODEL_OR_FOLDER.")
    ] = None,
    preset: Annotated[
        str, Option(metavar="NAME", help="default, or paper: the method as published.")
    ] = "default",
    iterations: Annotated[int | None, Option(metavar="N", help="The most iterations to run.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any other parameter of the estimator. May be repeated."),
    ] = None,
    seed: options.Seed = 0,
    cutouts: options.Cutouts = False,
    coco: options.Coco = False,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    resume: options.Resume = False,
    quiet: options.Quiet = False,
) -> None:
    """Learn masks, parts and shapes from a folder of photos."""
    if scheduler is None and "dino" not in (features or ""):
        start_early(images, jobs)
    from segcore.write.run import fit_run

    named = {"n_parts": parts, "n_latent": latent, "features": features, "max_iter": iterations}
    parameters = {name: value for name, value in named.items() if value is not None}
    parameters |= {"preset": preset, "random_state": seed, "n_jobs": jobs, "verbose": not quiet}
    model = _make_model(context.obj, parameters | dict(map(_parse_setting, settings or ())))
    flags = {"cutouts": cutouts, "coco": coco, "overwrite": overwrite, "resume": resume}
    with _resumable(), cluster(scheduler):
        _summarise(fit_run(model, images, output, masks=masks, boxes=boxes, **flags))


def segment(
    context: Context,
    run: options.RunPath,
    images: options.Images,
    output: options.Output,
    boxes: options.Boxes = None,
    cutouts: options.Cutouts = False,
    coco: options.Coco = False,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    resume: options.Resume = False,
    quiet: options.Quiet = False,
) -> None:
    """Segment other photos with a run's model."""
    if scheduler is None:
        start_early(images, jobs)
    from segcore.write.run import segment_run

    model = load_model(context.obj, run).set_params(n_jobs=jobs, verbose=not quiet)
    flags = {"cutouts": cutouts, "coco": coco, "overwrite": overwrite, "resume": resume}
    with _resumable(), cluster(scheduler):
        _summarise(segment_run(model, images, output, boxes=boxes, **flags))


def load_model(program: Program, run: Path) -> Any:
    """The model of a run, or in a model file."""
    from segcore.write.run_files import finished_info
    from segcore.write.run_folder import MODEL

    path = run if run.is_file() else run / MODEL
    if not path.exists() and finished_info(run)["command"] == "segment":
        raise InputError(
            f"{run} was written by `segment`, and holds no model. Give the folder that `fit` wrote."
        )
    return program.model_class().load(path)


def _make_model(program: Program, parameters: dict[str, Any]) -> Any:
    model = program.model_class()()
    if unknown := sorted(parameters.keys() - model.get_params().keys()):
        raise InputError(
            f"{program.estimator} has no parameter {unknown[0]}. It has {', '.join(model.get_params())}."
        )
    return model.set_params(**parameters)


def _parse_setting(setting: str) -> tuple[str, Any]:
    """NAME=VALUE, where VALUE is a Python literal, true, false or none in any letter case, or else text."""
    name, equals, text = (piece.strip() for piece in setting.partition("="))
    if not equals:
        raise InputError(f"--set takes NAME=VALUE, such as flip=false, and not {setting}.")
    try:
        value = ast.literal_eval(text.title() if text.isalpha() else text)
    except (ValueError, TypeError, SyntaxError):
        value = text
    return name.replace("-", "_"), value


@contextmanager
def _resumable() -> Iterator[None]:
    """Say how to go on after Ctrl-C or a full disk."""
    remedy = "Repeat the command with --resume to continue."
    try:
        yield
    except KeyboardInterrupt:
        echo(f"Interrupted. {remedy}", err=True)
        raise SystemExit(130) from None
    except BrokenExecutor as error:
        raise InputError(f"A worker process was killed, perhaps for lack of memory. {remedy}") from error
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise InputError(f"{error.strerror}. Nothing is lost, but make room first. {remedy}") from error


def _summarise(run: "Run") -> None:
    reasons = list(run.info["skipped"].items())
    for name, reason in reasons[:_MOST_WARNINGS]:
        warnings.warn(f"Skipped {name}. {reason}", stacklevel=1)
    skipped = f" and skipped {len(reasons)}, which run.json lists" if reasons else ""
    echo(f"Segmented {len(run.names)} photos{skipped}. Open {run.folder / 'report.html'}")
