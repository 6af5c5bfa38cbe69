"""Fits a mask that was drawn at another size, or on the unrotated pixels, to its photo."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from segcore.errors import InputError
from segcore.place.placement import Box
from segcore.read.decode import turned
from segcore.read.photos import Photo


@dataclass(frozen=True)
class Frame:
    """A mask is resized to `shape`, and then turned by an EXIF `orientation`, which is 1 or 5 to 8."""

    shape: tuple[int, int]
    orientation: int = 1

    @property
    def shown_shape(self) -> tuple[int, int]:
        """(height, width) once turned."""
        return self.shape if self.orientation == 1 else self.shape[::-1]

    def turn(self, labels: np.ndarray) -> np.ndarray:
        """From (height, width) uint8 of `shape` to the photo as it is shown."""
        return (
            labels if self.orientation == 1 else np.array(turned(Image.fromarray(labels), self.orientation))
        )

    def box(self, points: np.ndarray, shape: tuple[int, int]) -> Box:
        """The box in the shown photo around (n, 2) points x, y of a (height, width) grid."""
        size = np.array(self.shape[::-1])
        points = points * (size / shape[::-1])
        if self.orientation > 4:
            points, size = points[:, ::-1], size[::-1]
        points = np.where([self.orientation in (6, 7), self.orientation in (7, 8)], size - points, points)
        (xmin, ymin), (xmax, ymax) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        return xmin, ymin, xmax, ymax


def frame_for(shape: tuple[int, ...], photo: Photo | str, name: str) -> Frame | None:
    """The frame for a mask of this shape, called `name` in messages.

    A bare NAME leaves the mask as it is. A damaged photo gives None: it is reported where it is read.
    """
    if isinstance(photo, str):
        return Frame((shape[0], shape[1]))
    try:
        height, width = photo.shape
    except InputError:
        return None
    if _same_aspect(shape, (height, width)):
        return Frame((height, width))
    if _same_aspect(shape, (width, height)) and (orientation := photo.orientation) > 4:
        return Frame((width, height), orientation)
    raise InputError(
        f"The size of {name} is {shape[1]} × {shape[0]}, and of the photo {photo.file_name} "
        f"{width} × {height}. Their aspect ratios must agree within 1%: was one cropped or rotated?"
    )


def _same_aspect(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether two (height, width) are within 1% of one aspect ratio."""
    return abs(first[1] * second[0] - first[0] * second[1]) <= 0.01 * first[0] * second[1]
