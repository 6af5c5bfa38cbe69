"""Photos, from files or from memory. None is decoded until it is read."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from segcore.errors import InputError
from segcore.read.decode import (
    array_picture,
    check_array,
    open_picture,
    orientation_of,
    picture_pixels,
    reduction,
    shown_shape,
)
from segcore.read.listing import list_pictures
from segcore.read.names import split_extension, without_mask_affix


class Photo(ABC):
    """One photo: small, picklable, and decoded anew on each `read`.

    Attributes
    ----------
    name
        NAME: the path within the photos' folder, with forward slashes and no extension.
    """

    __slots__ = ("name",)

    name: str

    @property
    def path(self) -> Path | None:
        """The file, if there is one."""
        return None

    @property
    def file_name(self) -> str:
        """NAME with the file's extension."""
        return self.name + (self.path.suffix if self.path else "")

    @property
    def orientation(self) -> int:
        """The EXIF orientation that turns the stored pixels into those that are shown."""
        return 1

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """(height, width) as shown."""

    @abstractmethod
    def read(self, min_area: int | None = None) -> np.ndarray:
        """(height, width, 3) uint8 as shown, with an alpha channel only if some pixel is transparent.

        With `min_area`, a cheap reduction of the whole photo that has at least that many pixels.
        Raises InputError if the photo is damaged.
        """

    def __repr__(self) -> str:
        return f"Photo({self.name!r})"


class FilePhoto(Photo):
    """A photo in a file, at a relative path within a folder."""

    __slots__ = ("_extension", "_folder", "_shape")

    def __init__(self, folder: Path, file: str) -> None:
        self.name, self._extension = split_extension(file)
        self._folder = folder
        self._shape: tuple[int, int] | None = None

    @property
    def path(self) -> Path:
        return self._folder / (self.name + self._extension)

    @property
    def orientation(self) -> int:
        with open_picture(self.path) as image:
            return orientation_of(image)

    @property
    def shape(self) -> tuple[int, int]:
        if self._shape is None:
            with open_picture(self.path) as image:
                self._shape = shown_shape(image)
        return self._shape

    def read(self, min_area: int | None = None) -> np.ndarray:
        with open_picture(self.path) as image:
            self._shape = shown_shape(image)
            if (factor := reduction(image, min_area)) > 1 and image.format in ("JPEG", "MPO"):
                image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))
            return picture_pixels(image, min_area)


class ArrayPhoto(Photo):
    """A (height, width[, channels]) array, which is neither copied nor changed."""

    __slots__ = ("array",)

    def __init__(self, name: str, array: np.ndarray) -> None:
        self.name, self.array = name, array
        with naming(f"photo {name}"):
            check_array(array)

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape[0], self.array.shape[1]

    def read(self, min_area: int | None = None) -> np.ndarray:
        with naming(f"photo {self.name}"):
            return picture_pixels(array_picture(self.array), min_area)


@contextmanager
def naming(subject: str) -> Iterator[None]:
    """Complete the message about an array, which has no file name, with what it is."""
    try:
        yield
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {subject}: {error}.") from error


class Photos(list[Photo]):
    """The photos of a folder, sorted by name. `skipped` gives the reason for each file that is left out."""

    def __init__(
        self, photos: Iterable[Photo] = (), folder: Path | None = None, skipped: dict[str, str] | None = None
    ) -> None:
        super().__init__(photos)
        self.folder, self.skipped = folder, skipped or {}


def load_images(folder: str | os.PathLike, exclude: Iterable[str | os.PathLike] = ()) -> Photos:
    """List the photos in a folder and its sub-folders, without opening any.

    `exclude` names folders of masks. If it names `folder` itself, `a_mask.png` beside `a.jpg` is no photo.
    """
    folder, excluded = Path(folder), [Path(path).resolve() for path in exclude]
    files, skipped = list_pictures(folder, excluded)
    root = folder.absolute()
    photos = sorted((FilePhoto(root, file) for file in files), key=lambda photo: photo.name)
    if folder.resolve() in excluded:
        names = {photo.name for photo in photos}
        photos = [p for p in photos if (bare := without_mask_affix(p.name)) == p.name or bare not in names]
    if not photos:
        reason = next((f" {file} is skipped: {why}" for file, why in skipped.items()), "")
        raise InputError(f"There are no photos in {folder}.{reason or ' Give a folder of picture files.'}")
    for first, second in pairwise(photos):
        if first.name == second.name:
            raise InputError(
                f"{first.file_name} and {second.file_name} in {folder} share the name {first.name!r}, "
                "so their masks would too. Rename or move one."
            )
    return Photos(photos, folder, skipped)


def as_photos(X: Any) -> list[Photo]:
    """Photos from a folder, or from a sequence of photos, paths, arrays or Pillow images.

    Paths are named from the folder that they have in common, and the rest by their position.
    """
    if isinstance(X, str | os.PathLike):
        return as_photos([X]) if Path(X).is_file() else load_images(X)
    if isinstance(X, Photos) and X:
        return X
    items = _items(X)
    parents = {_absolute(item).parent for item in items if isinstance(item, str | os.PathLike)}
    folder = Path(os.path.commonpath(list(parents))) if parents else Path()
    return [_as_photo(item, str(index), folder) for index, item in enumerate(items)]


def _items(X: Any) -> list:
    numeric = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
    one_array = numeric and (X.ndim < 3 or (X.ndim == 3 and X.shape[2] <= 4))
    if one_array or isinstance(X, Mapping) or not isinstance(X, Iterable):
        given = f"an array of shape {X.shape}" if numeric else f"a {type(X).__name__}"
        raise InputError(f"Expected a folder or a list of photos, not {given}. Put a single photo in a list.")
    if not (items := list(X)):
        raise InputError("There are no photos. Give at least one.")
    return items


def _as_photo(item: Any, name: str, folder: Path) -> Photo:
    if isinstance(item, Photo):
        return item
    if isinstance(item, str | os.PathLike):
        return FilePhoto(folder, _absolute(item).relative_to(folder).as_posix())
    with naming(f"photo {name}"):
        array = picture_pixels(item) if isinstance(item, Image.Image) else np.asarray(item)
    return ArrayPhoto(name, array)


def _absolute(path: str | os.PathLike) -> Path:
    return Path(os.path.normpath(Path(path).absolute()))


def names_of(photos: Sequence[Photo | str]) -> list[str]:
    """The NAME of each photo. A string is its own."""
    return [photo.name if isinstance(photo, Photo) else photo for photo in photos]


def as_photos_or_names(X: Any) -> Sequence[Photo | str]:
    """As `as_photos`, but a list of strings that are not files is a list of NAMEs, and stays so."""
    strings = isinstance(X, list | tuple) and X and all(isinstance(item, str) for item in X)
    return X if strings and not all(Path(item).is_file() for item in X) else as_photos(X)
