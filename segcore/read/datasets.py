"""Public data sets with true masks, in their original layouts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image, ImageDraw
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from segcore.errors import InputError
from segcore.model.records import UNLABELLED
from segcore.read.download import Source, locate
from segcore.read.lazy import Lazy
from segcore.read.masks import load_masks
from segcore.read.photos import Photo, Photos, load_images

HORSES = Source(
    "weizmann_horse_db",
    (("rgb", "figure_ground"), ("horse", "mask")),
    url="https://www.msri.org/people/members/eranb/weizmann_horse_db.tar.gz",
    archive="weizmann_horse_db.tar.gz",
)
CALTECH = Source(
    "caltech101",
    (("101_ObjectCategories", "Annotations"),),
    url="https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip?download=1",
    checksum="md5:3138e1922a9193bfa496528edbbc45d0",
    archive="caltech-101.zip",
)
PEOPLE = Source("people", (("images", "masks"),))

_ANNOTATION_FOLDERS = {
    "Faces": "Faces_2",
    "Faces_easy": "Faces_3",
    "Motorbikes": "Motorbikes_16",
    "airplanes": "Airplanes_Side_2",
}


@dataclass(frozen=True)
class Dataset:
    """Photos with their truth, all in one order.

    Attributes
    ----------
    photos
    masks
        A uint8 label map per photo, at the photo's size, made on access.
    labels
        A class per photo, or None.
    """

    photos: Photos
    masks: Sequence[np.ndarray]
    labels: Sequence[str] | None = None

    @property
    def boxes(self) -> Sequence[tuple[int, int, int, int] | None]:
        """The tight (xmin, ymin, xmax, ymax) of each mask, the maxima exclusive, made on access."""
        return Lazy(bounding_box, self.masks)


def bounding_box(mask: np.ndarray) -> tuple[int, int, int, int] | None:
    """The tight (xmin, ymin, xmax, ymax) of a label map's figure, or None if it has none."""
    figure = (mask > 0) & (mask != UNLABELLED)
    rows, columns = np.flatnonzero(figure.any(axis=1)), np.flatnonzero(figure.any(axis=0))
    return (int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1) if len(rows) else None


def load_horses(folder: str | os.PathLike | None = None) -> Dataset:
    """The 327 Weizmann horses, without the one photo that is all black."""
    images, masks = locate(HORSES, folder)
    return _with_masks(Photos((p for p in load_images(images) if p.name != "horse318"), images), masks)


def load_people(folder: str | os.PathLike | None = None) -> Dataset:
    """Clothing Co-Parsing, merged into 1 hair, 2 skin, 3 upper clothes, 4 lower clothes and 5 shoes."""
    images, masks = locate(PEOPLE, folder)
    return _with_masks(load_images(images), masks)


def _with_masks(photos: Photos, folder: Path) -> Dataset:
    masks = load_masks(folder, photos)
    if not all(masks.present):
        raise InputError(
            f"{folder} has no mask for {photos[masks.present.index(False)].name}. Copy it again."
        )
    return Dataset(photos, cast(Sequence[np.ndarray], masks))


def load_caltech(name: str, folder: str | os.PathLike | None = None) -> Dataset:
    """One class of Caltech-101, such as "car_side", without the photos whose outline encloses nothing."""
    images, annotations = locate(CALTECH, folder)
    classes = sorted(path.name for path in images.iterdir() if path.is_dir())
    if name not in classes:
        raise InputError(f"Caltech-101 has no class {name!r}. Choose from {', '.join(classes)}.")
    photos, annotations = load_images(images / name), annotations / _ANNOTATION_FOLDERS.get(name, name)
    outlines = [_outline(annotations / f"{p.name.replace('image', 'annotation')}.mat") for p in photos]
    pairs = [(photo, outline) for photo, outline in zip(photos, outlines, strict=True) if len(outline) >= 3]
    return Dataset(Photos((photo for photo, _ in pairs), photos.folder), Lazy(_fill_outline, pairs))


def _outline(path: Path) -> np.ndarray:
    """(n, 2) x and y in the photo. The file counts the box, and the outline within it, from 1."""
    try:
        annotation = loadmat(str(path))
    except (OSError, ValueError, MatReadError) as error:
        raise InputError(f"Cannot read the outline {path} ({error}). Copy it again.") from error
    top, _, left, _ = annotation["box_coord"].ravel().astype(int)
    return annotation["obj_contour"].T + np.array([left - 2, top - 2])


def _fill_outline(pair: tuple[Photo, np.ndarray]) -> np.ndarray:
    """The pixels on the outline belong to the figure."""
    photo, outline = pair
    mask = Image.new("L", photo.shape[::-1])
    ImageDraw.Draw(mask).polygon(outline.ravel().tolist(), 1)
    return np.array(mask)
