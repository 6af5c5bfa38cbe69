"""Photos, from files or arrays. None is decoded until it is read."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from segcore.errors import InputError
from segcore.read.decode import array_picture, open_picture, picture_pixels, shown_shape


class Photo(ABC):
    """One photo: small, picklable, and decoded anew on each `read`.

    Attributes
    ----------
    name
        NAME: the path within the photos' folder, with forward slashes and no extension.
    path
        The file, or None.
    """

    __slots__ = ("name",)

    name: str
    path: Path | None = None

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """(height, width) as shown."""

    @abstractmethod
    def read(self, min_area: int | None = None) -> np.ndarray:
        """(height, width, 3) uint8, with an alpha channel only if some pixel is transparent."""

    def __repr__(self) -> str:
        return f"Photo({self.name!r})"


class FilePhoto(Photo):
    """A photo in a file."""

    path: Path

    def __init__(self, name: str, path: Path) -> None:
        self.name, self.path = name, path

    @property
    def shape(self) -> tuple[int, int]:
        with open_picture(self.path) as image:
            return shown_shape(image)

    def read(self, min_area: int | None = None) -> np.ndarray:
        with open_picture(self.path) as image:
            return picture_pixels(image, min_area)


class ArrayPhoto(Photo):
    """A photo in memory."""

    def __init__(self, name: str, array: np.ndarray) -> None:
        self.name, self.array = name, array

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape[0], self.array.shape[1]

    def read(self, min_area: int | None = None) -> np.ndarray:
        return picture_pixels(array_picture(self.array), min_area)


class Photos(list[Photo]):
    """The photos of a folder, sorted by name. `skipped` gives the reason for each file that is left out."""

    def __init__(
        self, photos: Iterable[Photo] = (), folder: Path | None = None, skipped: dict[str, str] | None = None
    ) -> None:
        super().__init__(photos)
        self.folder, self.skipped = folder, skipped or {}


def load_images(folder: str | os.PathLike) -> Photos:
    """List the photos in a folder and its sub-folders."""
    folder = Path(folder)
    paths = [path for path in folder.rglob("*") if path.suffix.lower() in Image.registered_extensions()]
    if not paths:
        raise InputError(f"There are no photos in {folder}.")
    photos = [FilePhoto(path.relative_to(folder).with_suffix("").as_posix(), path) for path in paths]
    return Photos(sorted(photos, key=lambda photo: photo.name), folder)


def as_photos(X: Any) -> list[Photo]:
    """Photos from a folder, or from a sequence of photos, paths or arrays."""
    if isinstance(X, str | os.PathLike):
        return load_images(X)
    return [_as_photo(item, index) for index, item in enumerate(X)]


def _as_photo(item: Any, index: int) -> Photo:
    if isinstance(item, Photo):
        return item
    if isinstance(item, str | os.PathLike):
        return FilePhoto(Path(item).stem, Path(item))
    return ArrayPhoto(str(index), np.asarray(item))
