"""The commands that draw a run's shape space: `grid` and `modes`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from segcore.cli import options
from segcore.cli.fitting import load_model
from segcore.cli.outputs import check_picture, save_picture
from segcore.cli.scoring import read_classes
from segcore.errors import InputError

if TYPE_CHECKING:
    from segcore.write.run_files import Run


def grid(
    context: Context,
    run: options.RunPath,
    axes: Annotated[
        tuple[int, int], Option(metavar="I J", help="Two axes of v, numbered from 1 as in latents.csv.")
    ] = (1, 2),
    part: options.Part = None,
    labels: options.Labels = None,
    output: options.Picture = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw the shapes over a grid of v, and the photos on it."""
    from segcore.draw.latents import plot_grid

    model = load_model(context.obj, run)
    results, path = _open(run, output, "grid.png", overwrite)
    if len(set(axes) & set(range(1, model.n_latent_ + 1))) < 2:
        raise InputError(
            f"--axes takes two different numbers from 1 to {model.n_latent_}, the length of v. "
            f"`{context.obj.name} modes` draws one axis at a time."
        )
    try:
        photos = results.photos()
    except InputError as error:
        warnings.warn(f"The photos are not drawn. {error}", stacklevel=1)
        photos = None
    classes = read_classes(results, labels)[0]
    marked = classes if len(set(classes)) > 1 else None
    ax = plot_grid(model, (axes[0] - 1, axes[1] - 1), part, v=results.v, photos=photos, labels=marked)
    save_picture(ax, path)


def modes(
    context: Context,
    run: options.RunPath,
    part: options.Part = None,
    output: options.Picture = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw how the shape changes along each axis of v."""
    from segcore.draw.latents import plot_sweep

    model = load_model(context.obj, run)
    _, path = _open(run, output, "modes.png", overwrite)
    save_picture(plot_sweep(model, part=part), path)


def _open(run: Path, output: Path | None, default: str, overwrite: bool) -> tuple["Run", Path]:
    """The run, and where its picture goes. The default picture is redrawn without asking."""
    from segcore.write.run_files import read_run

    results, path = read_run(run), output or run / default
    check_picture(path, overwrite or output is None, results)
    return results, path
