"""Finds a data set: in a given folder, in SEGCORE_DATA, or in the cache, where it is downloaded once."""

import os
import shutil
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pooch

from segcore.cache import cache_folder
from segcore.errors import InputError


@dataclass(frozen=True)
class Source:
    """Where a data set comes from.

    Attributes
    ----------
    name
        Its folder within SEGCORE_DATA or the cache.
    layouts
        The folders that it holds, for each layout in which it is found.
    url, checksum, archive
        The download, pooch's form of its hash, and its file name. The url is empty if there is none.
    """

    name: str
    layouts: tuple[tuple[str, ...], ...]
    url: str = ""
    checksum: str | None = None
    archive: str = ""

    def layout_of(self, folder: Path) -> list[Path]:
        """The data set's sub-folders, or nothing if this folder does not hold them."""
        layouts = ([folder / name for name in layout] for layout in self.layouts)
        return next((layout for layout in layouts if all(path.is_dir() for path in layout)), [])


def locate(source: Source, folder: str | os.PathLike | None) -> list[Path]:
    """The data set's sub-folders. `folder` or SEGCORE_DATA is the data set's folder, or the one above it."""
    cached = cache_folder() / "data" / source.name
    given = folder or os.environ.get("SEGCORE_DATA")
    places = [Path(given).expanduser() / name for name in (source.name, "")] if given else []
    for place in places if folder else [*places, cached]:
        if layout := source.layout_of(place):
            return layout
    home = places[0] if places else cached
    wanted = f"the folders {' and '.join(source.layouts[0])} in {home}"
    if folder or not source.url:
        raise InputError(f"Cannot find the data set {source.name}. Put {wanted}.")
    try:
        _download(source, cached)
    except (OSError, ValueError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Cannot download {source.url} ({error}). Fetch it by hand, unpack it, and put {wanted}."
        ) from error
    return source.layout_of(cached)


def _download(source: Source, target: Path) -> None:
    """Unpack beside the target and then rename, so that it never holds half a data set."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        unpacked = Path(scratch) / "unpacked"
        _unpack(Path(pooch.retrieve(source.url, source.checksum, source.archive, scratch)), unpacked)
        for inner in [path for path in unpacked.rglob("[!.]*") if path.name.endswith((".tar", ".tar.gz"))]:
            _unpack(inner, inner.parent)
        root = next((path for path in (unpacked, *unpacked.iterdir()) if source.layout_of(path)), None)
        if root is None:
            raise ValueError("the archive holds something else")
        root.rename(target)


def _unpack(archive: Path, folder: Path) -> None:
    if archive.suffix == ".zip":
        shutil.unpack_archive(archive, folder)
    else:
        shutil.unpack_archive(archive, folder, filter="data")
    archive.unlink()
