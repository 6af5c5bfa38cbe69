"""Finds the picture files in a folder, without opening any."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from segcore.errors import InputError
from segcore.read.decode import picture_extensions
from segcore.read.names import split_extension

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
_RUN_PICTURES = ("masks", "cutouts")
_RAW = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2", ".srw"}


def is_run(folder: Path) -> bool:
    """Whether a folder is the output of a run."""
    return os.path.isfile(folder / "run.json")  # noqa: PTH113 (Path.is_file raises in an unreadable folder)


def list_pictures(folder: Path, exclude: Iterable[Path] = ()) -> tuple[list[str], dict[str, str]]:
    """Relative paths of the pictures in and below a folder, and the reason for each that cannot be used.

    Hidden files and folders, other kinds of file, the output of runs and `exclude` are passed over.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder." if folder.exists() else f"There is no folder {folder}.")
    own_output = [folder / name for name in _RUN_PICTURES if is_run(folder)]
    closed = frozenset(path.resolve() for path in (folder, *exclude, *own_output))
    files, raws, skipped = [], [], dict[str, str]()
    for file, entry in _walk(folder, "", closed, skipped):
        extension = split_extension(file)[1].lower()
        if extension in _RAW:
            raws.append(file)
        elif extension not in picture_extensions():
            continue
        elif (printable := file.encode(errors="replace").decode()) != file:
            skipped[printable] = "Its name is not valid Unicode. Rename it."
        elif not entry.is_file():
            skipped[file] = "It is a broken link, or not a regular file."
        else:
            files.append(file)
    developed = {split_extension(file)[0] for file in files} if raws else set()
    for file in raws:
        if split_extension(file)[0] not in developed:
            skipped[file] = "It is a camera raw file. Export it as JPEG or TIFF."
    return sorted(files), skipped


def _walk(
    folder: Path, prefix: str, closed: frozenset[Path], skipped: dict[str, str]
) -> Iterator[tuple[str, os.DirEntry]]:
    """Links are followed, but never into `closed`, which includes the folders above."""
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
                    continue
                if not entry.is_dir():
                    yield prefix + entry.name, entry
                elif (child := Path(entry).resolve()) not in closed and not is_run(child):
                    yield from _walk(child, f"{prefix}{entry.name}/", closed | {child}, skipped)
    except OSError as error:
        skipped[prefix or "."] = f"The folder cannot be listed: {error.strerror}."
