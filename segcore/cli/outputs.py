"""Guard the single files that `grid`, `modes`, `classify` and `compare` write."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from segcore.errors import InputError

_PICTURE_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")


def check_replaceable(path: Path, overwrite: bool, inputs: Iterable[Path | str | None]) -> None:
    """A file is replaced only on request, and never if it is one of `inputs` or lies in one."""
    if not path.exists():
        return
    if any(path.resolve().is_relative_to(Path(source).resolve()) for source in inputs if source):
        raise InputError(f"{path} is an input, so it is not replaced. Choose another name.")
    if not overwrite:
        raise InputError(f"{path} exists. Pass --overwrite to replace it, or choose another name.")


def check_picture(path: Path, overwrite: bool, run: Any) -> None:
    """Check that a picture about `run` can be written to `path`."""
    from segcore.write.run_folder import CUTOUTS, MASKS

    if path.suffix.lower() not in _PICTURE_SUFFIXES:
        raise InputError(
            f"The picture's name must end in one of {', '.join(_PICTURE_SUFFIXES)}, unlike {path}."
        )
    beside_run = path.resolve().parent == run.folder.resolve()
    sources = [] if beside_run else [run.info["photo_folder"], run.info["masks"]]
    check_replaceable(path, overwrite, [run.folder / MASKS, run.folder / CUTOUTS, *sources])


def save_picture(ax: Any, path: Path) -> None:
    from matplotlib import pyplot

    from segcore.write.atomic import atomic_path

    with atomic_path(path) as temporary:
        ax.figure.savefig(temporary, dpi=150)
    pyplot.close(ax.figure)
    print(f"Wrote {path}")
