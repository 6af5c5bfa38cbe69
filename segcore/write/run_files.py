"""The files of a run: how each is written, and `read_run`, which reads them back."""

import csv
import os
import zlib
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from PIL import Image

from segcore.draw.palette import PALETTE
from segcore.errors import InputError
from segcore.model.records import Segmentation
from segcore.place.placement import Placement
from segcore.read.decode import open_picture
from segcore.read.lazy import Lazy
from segcore.read.photos import Photo, load_images
from segcore.read.tables import guard, unguard
from segcore.write.atomic import write_bytes
from segcore.write.run_folder import MASKS, MODEL, TABLE, is_finished, read_info

_PLACEMENT = ["x", "y", "scale_x", "scale_y", "flip"]


def mask_png(labels: np.ndarray) -> bytes:
    """A paletted PNG whose indices are the labels."""
    image = Image.fromarray(labels)
    image.putpalette(PALETTE.tobytes())
    return _png(image)


def cutout_png(photo: Photo, labels: np.ndarray) -> bytes:
    """An RGBA PNG that keeps nothing of the background."""
    image = Image.new("RGBA", labels.shape[::-1])
    image.paste(Image.fromarray(photo.read()), mask=Image.fromarray(labels > 0))
    return _png(image)


def _png(image: Image.Image) -> bytes:
    buffer = BytesIO()
    image.save(buffer, "png", compress_type=zlib.Z_RLE)
    return buffer.getvalue()


def write_mask(path: Path, labels: np.ndarray) -> None:
    write_bytes(path, mask_png(labels))


def read_mask(path: Path) -> np.ndarray:
    with open_picture(path) as image:
        return np.array(image)


def open_table(path: Path, mode: str) -> TextIO:
    return path.open(mode, newline="", encoding="utf-8", errors="surrogateescape")  # type: ignore[return-value]


def table_header(n_latent: int, n_parts: int) -> list[str]:
    latents = [f"v{axis + 1}" for axis in range(n_latent)]
    return ["image", *latents, *(f"area{part + 1}" for part in range(n_parts)), "confidence", *_PLACEMENT]


def table_row(segmentation: Segmentation, n_parts: int) -> list[str]:
    labels = segmentation.labels
    areas = [np.count_nonzero(labels == part + 1) / labels.size for part in range(n_parts)]
    numbers = [*segmentation.v, *areas, segmentation.confidence, *astuple(segmentation.placement)]
    return [guard(segmentation.name), *(f"{float(number):.7g}" for number in numbers)]


@dataclass(frozen=True)
class Run:
    """A finished run, with one entry per photo that was not skipped.

    Attributes
    ----------
    folder
    info
        The content of `run.json`.
    names
    v : (n_photos, n_latent)
    areas : (n_photos, n_parts)
        Each part's share of the photo.
    confidence : (n_photos,)
    placements
    """

    folder: Path
    info: dict[str, Any]
    names: list[str]
    v: np.ndarray
    areas: np.ndarray
    confidence: np.ndarray
    placements: list[Placement]

    @property
    def masks(self) -> Sequence[np.ndarray]:
        """A label map per photo, read on access."""
        return Lazy(read_mask, [self.folder / MASKS / f"{name}.png" for name in self.names])

    @property
    def model_path(self) -> Path:
        return self.folder / MODEL

    def photos(self) -> list[Photo]:
        """The photos in the order of `names`, from the folder in which the run found them."""
        if not self.info.get("photo_folder"):
            raise InputError(f"The photos of {self.folder} did not come from a folder.")
        found = {photo.name: photo for photo in load_images(self.info["photo_folder"])}
        if lost := [name for name in self.names if name not in found]:
            raise InputError(f"{lost[0]} is no longer in {self.info['photo_folder']}.")
        return [found[name] for name in self.names]


def finished_info(folder: Path) -> dict[str, Any]:
    """The content of `run.json`, if the folder holds a finished run."""
    info = read_info(folder)
    if not info:
        raise InputError(f"{folder} is not a run. Give the folder that `fit` or `segment` wrote.")
    if not is_finished(info):
        raise InputError(f"The run in {folder} is unfinished. Repeat its command with --resume.")
    return info


def read_run(folder: str | os.PathLike) -> Run:
    """Read what `fit` or `segment` wrote."""
    folder = Path(folder)
    info = finished_info(folder)
    try:
        with open_table(folder / TABLE, "r") as file:
            header, *rows = csv.reader(file)
        numbers = np.array([row[1:] for row in rows], dtype=float)
        first_area, confidence = header.index("area1") - 1, header.index("confidence") - 1
        v, areas, rest = np.split(numbers, [first_area, confidence], axis=1)
        placements = [
            Placement(x, y, across, down, bool(flip)) for _, x, y, across, down, flip in rest.tolist()
        ]
    except (OSError, ValueError, IndexError, csv.Error) as error:
        raise InputError(f"{folder / TABLE} is missing or was changed. Write the run again.") from error
    return Run(folder, info, [unguard(row[0]) for row in rows], v, areas, rest[:, 0], placements)
