"""Public data sets with true masks, in their original layouts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import loadmat
from skimage.draw import polygon2mask

from segcore.model.records import UNLABELLED
from segcore.read.decode import open_picture
from segcore.read.lazy import Lazy
from segcore.read.photos import Photo, Photos, load_images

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
    root = Path(folder or os.environ["SEGCORE_DATA"]) / "weizmann_horse_db"
    photos = Photos((p for p in load_images(root / "rgb") if p.name != "horse318"), root / "rgb")
    return Dataset(photos, Lazy(_horse, [(root / "figure_ground" / f"{p.name}.jpg", p) for p in photos]))


def _horse(source: tuple[Path, Photo]) -> np.ndarray:
    with open_picture(source[0]) as image:
        grey = image.convert("L").resize(source[1].shape[::-1], Image.Resampling.BILINEAR)
    return (np.asarray(grey) > 127).astype(np.uint8)


def load_caltech(name: str, folder: str | os.PathLike | None = None) -> Dataset:
    """One class of Caltech-101, without the photos whose outline encloses nothing."""
    root = Path(folder or os.environ["SEGCORE_DATA"]) / "caltech101"
    annotations = root / "Annotations" / _ANNOTATION_FOLDERS.get(name, name)
    photos = load_images(root / "101_ObjectCategories" / name)
    outlines = [_outline(annotations / f"{p.name.replace('image', 'annotation')}.mat") for p in photos]
    pairs = [(photo, outline) for photo, outline in zip(photos, outlines, strict=True) if len(outline) >= 3]
    return Dataset(Photos((photo for photo, _ in pairs), photos.folder), Lazy(_fill_outline, pairs))


def _outline(path: Path) -> np.ndarray:
    """(n, 2) rows and columns in the photo. The file counts both the box and the outline within it from 1."""
    annotation = loadmat(path)
    top, _, left, _ = annotation["box_coord"].ravel().astype(int)
    return annotation["obj_contour"][::-1].T + np.array([top - 2, left - 2])


def _fill_outline(pair: tuple[Photo, np.ndarray]) -> np.ndarray:
    photo, outline = pair
    return polygon2mask(photo.shape, outline).astype(np.uint8)


def load_people(folder: str | os.PathLike | None = None) -> Dataset:
    """Clothing Co-Parsing: 1 hair, 2 skin, 3 upper clothes, 4 lower clothes, 5 shoes."""
    root = Path(folder or os.environ["SEGCORE_DATA"]) / "people"
    photos = load_images(root / "images")
    return Dataset(photos, Lazy(_parts, [root / "masks" / f"{p.name}.png" for p in photos]))


def _parts(path: Path) -> np.ndarray:
    with open_picture(path) as image:
        return np.array(image)
