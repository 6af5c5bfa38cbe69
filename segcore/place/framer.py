"""Placement as the papers assume it: by a given box, with no search."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segcore.place.placement import Box, Placement, Shape
from segcore.place.resample import shape_with_area
from segcore.place.subject import Subject


@dataclass(frozen=True)
class Framer:
    """Lays the canvas over each photo's box.

    Attributes
    ----------
    square
        Whether to take a square about the box, rather than stretch the canvas over it.
    usual_box : (4,)
        Stands in for a missing box: the mean training box, as fractions of the photo.
    """

    canvas: tuple[int, int]
    square: bool
    usual_box: np.ndarray

    def place(self, subject: Subject) -> Placement:
        """Where the canvas lies in the photo."""
        size = np.tile(subject.shape[::-1], 2)
        box = self.usual_box * size if subject.box is None else np.array(subject.box, float)
        stretched = Placement.over(tuple(box.tolist()), self.canvas)
        if not self.square:
            return stretched
        scale = max(stretched.scale_x, stretched.scale_y)
        return Placement(stretched.x, stretched.y, scale, scale)


def fit_framer(extents: Sequence[tuple[Shape, Box | None]], area: int, square: bool) -> Framer:
    """From each training photo's size and box."""
    sizes = np.array([np.tile(shape[::-1], 2) for shape, _ in extents])
    known = [np.divide(box, size) for (_, box), size in zip(extents, sizes, strict=True) if box is not None]
    usual = np.mean(known, axis=0) if known else np.array([0.0, 0.0, 1.0, 1.0])
    aspect = float(np.median(sizes[:, 0] / sizes[:, 1]) * (usual[2] - usual[0]) / (usual[3] - usual[1]))
    return Framer(shape_with_area(1 if square else aspect, area), square, usual)
