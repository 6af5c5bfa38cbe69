"""A photo that has been read, with what the user says about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

import numpy as np
from PIL import Image

from segcore.errors import InputError
from segcore.model.records import UNLABELLED, View
from segcore.place.placement import Box, Placement, Shape
from segcore.read.photos import Photo

READ_AREA = 120_000
"""Photos are decoded at no more than the reduction that keeps this many pixels."""
CERTAIN = 12.0
"""Log-odds that leave no doubt."""


@dataclass(frozen=True)
class Subject:
    """One photo's pixels, mask and box.

    Attributes
    ----------
    shape
        The photo's full size, to which `box` and all placements refer.
    rgb : (h, w, 3) uint8
        The photo, perhaps reduced. Transparent pixels are white.
    clear : (h, w) bool, or None
        The transparent pixels, if any.
    labels : uint8 of `shape`, or None
    """

    shape: Shape
    rgb: np.ndarray
    clear: np.ndarray | None
    labels: np.ndarray | None
    box: Box | None
    _image: Image.Image = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_image", Image.fromarray(self.rgb))

    def rgb_on(self, placement: Placement, canvas: Shape) -> np.ndarray:
        """The photo on a canvas: (height, width, 3) uint8."""
        return (self._reduced(placement).take(self.rgb, canvas) + np.float32(0.5)).astype(np.uint8)

    def crop(self, box: Box, size: Shape) -> np.ndarray:
        """A box that lies within the photo, at `size`: (height, width, 3) uint8."""
        x, y = self.rgb.shape[1] / self.shape[1], self.rgb.shape[0] / self.shape[0]
        reduced = np.minimum(np.multiply(box, (x, y, x, y)), self.rgb.shape[1::-1] * 2)
        return np.array(
            self._image.resize(size[::-1], Image.Resampling.BILINEAR, tuple(reduced), reducing_gap=2)
        )

    def resized(self, size: Shape, window: tuple[slice, slice] = np.s_[:, :]) -> np.ndarray:
        """The photo at `size`, or a window of that: (height, width, 3) uint8."""
        if self.rgb.shape[:2] == size:
            return self.rgb[window]
        (top, bottom, _), (left, right, _) = (span.indices(n) for span, n in zip(window, size, strict=True))
        x, y = self.shape[1] / size[1], self.shape[0] / size[0]
        return self.crop((left * x, top * y, right * x, bottom * y), (bottom - top, right - left))

    def clear_on(self, placement: Placement, canvas: Shape) -> np.ndarray:
        """Which pixels of a canvas are transparent."""
        if self.clear is None:
            return np.zeros(canvas, bool)
        return self._reduced(placement).take_labels(self.clear, canvas)

    def opaque(self, figure: np.ndarray) -> np.ndarray:
        """A mask of the photo's shape, less the transparent pixels."""
        if self.clear is None:
            return figure
        return figure & ~self.clear_on(Placement.filling(self.shape, self.shape), self.shape)

    def in_box(self, figure: np.ndarray) -> np.ndarray:
        """A mask of the photo's shape, less the pixels outside the user's box."""
        return figure if self.box is None else figure & touched(self.box, self.shape)

    def labels_on(self, placement: Placement, canvas: Shape) -> np.ndarray | None:
        """The user's mask on a canvas."""
        if self.labels is None:
            return None
        covered = placement.covered(self.shape, canvas)
        return np.where(covered, placement.take_labels(self.labels, canvas), np.uint8(UNLABELLED))

    def view(self, placement: Placement, canvas: Shape, seed: int) -> View:
        """The view that colour alone gives."""
        rgb = self.rgb_on(placement, canvas)
        digest = blake2b(rgb.tobytes(), digest_size=4, key=str(seed).encode()).digest()
        return View(
            rgb=rgb,
            valid=placement.covered(self.shape, canvas),
            features=np.empty((*canvas, 0), np.int8),
            evidence=self.clear_on(placement, canvas) * np.float32(-CERTAIN),
            figure=np.full(canvas, 0.5, np.float32),
            surround=np.empty((0, 3), np.uint8),
            labels=self.labels_on(placement, canvas),
            seed=int.from_bytes(digest),
        )

    def _reduced(self, placement: Placement) -> Placement:
        return placement.resized(self.shape, (self.rgb.shape[0], self.rgb.shape[1]))


@dataclass(frozen=True)
class Source:
    """A photo not yet read, with its mask and box as the user gave them.

    `mask` is a sequence of one item, so that a lazy sequence of masks stays lazy.
    """

    photo: Photo
    mask: Sequence | None = None
    box: Any = None

    def read(self, min_area: int = READ_AREA) -> Subject:
        """Decode the photo and check the rest against it."""
        pixels, shape = self.photo.read(min_area), self.photo.shape
        labels = None if self.mask is None else self.mask[0]
        if pixels.shape[-1] == 3:
            return Subject(shape, pixels, None, labels, self.checked_box())
        flat = Image.alpha_composite(Image.new("RGBA", pixels.shape[1::-1], "white"), Image.fromarray(pixels))
        return Subject(shape, np.array(flat.convert("RGB")), pixels[..., 3] < 128, labels, self.checked_box())

    def checked_box(self) -> Box | None:
        """The part of the box that lies in the photo."""
        if self.box is None:
            return None
        name, (height, width) = self.photo.name, self.photo.shape
        try:
            xmin, ymin, xmax, ymax = (float(value) for value in self.box)
        except (TypeError, ValueError):
            raise InputError(
                f"The box of {name} must be (xmin, ymin, xmax, ymax), not {self.box!r}."
            ) from None
        xmin, ymin, xmax, ymax = max(xmin, 0), max(ymin, 0), min(xmax, width), min(ymax, height)
        if not (xmin < xmax and ymin < ymax):
            raise InputError(
                f"The box of {name}, {tuple(self.box)}, is empty or outside the photo's {width} x {height} "
                "pixels. Give it as (xmin, ymin, xmax, ymax)."
            )
        return xmin, ymin, xmax, ymax


def touched(box: Box, shape: Shape) -> np.ndarray:
    """Which pixels lie at least partly in a box."""
    rows, columns = (np.arange(n) for n in shape)
    return np.outer((rows + 1 > box[1]) & (rows < box[3]), (columns + 1 > box[0]) & (columns < box[2]))
