"""Where a canvas lies in a photo."""

from dataclasses import dataclass

import numpy as np

from segcore.place.resample import resample, resample_argmax

Shape = tuple[int, int]
"""(height, width)"""
Box = tuple[float, float, float, float]
"""(xmin, ymin, xmax, ymax), in pixels from 0, the maxima exclusive."""


@dataclass(frozen=True)
class Placement:
    """A shift, scale and flip that lay a canvas over a photo.

    Attributes
    ----------
    x, y
        The canvas's centre in the photo, whose pixel edges lie at whole numbers.
    scale_x, scale_y
        Photo pixels per canvas pixel.
    flip
        Whether the canvas shows the photo mirrored left to right.
    """

    x: float
    y: float
    scale_x: float
    scale_y: float
    flip: bool = False

    @classmethod
    def over(cls, box: Box, canvas: Shape) -> "Placement":
        """The canvas stretched over `box`."""
        xmin, ymin, xmax, ymax = box
        return cls((xmin + xmax) / 2, (ymin + ymax) / 2, (xmax - xmin) / canvas[1], (ymax - ymin) / canvas[0])

    @classmethod
    def filling(cls, photo: Shape, canvas: Shape) -> "Placement":
        """The canvas stretched over the whole photo."""
        return cls.over((0, 0, photo[1], photo[0]), canvas)

    @property
    def _step_x(self) -> float:
        return -self.scale_x if self.flip else self.scale_x

    def to_photo(self, x: float, y: float, canvas: Shape) -> tuple[float, float]:
        """The photo's (x, y) under a point of the canvas."""
        return self.x + self._step_x * (x - canvas[1] / 2), self.y + self.scale_y * (y - canvas[0] / 2)

    def then(self, inner: "Placement", canvas: Shape) -> "Placement":
        """Where a second canvas lies in the photo, if `inner` places it on this one."""
        x, y = self.to_photo(inner.x, inner.y, canvas)
        return Placement(
            x, y, self.scale_x * inner.scale_x, self.scale_y * inner.scale_y, self.flip != inner.flip
        )

    def inverse(self, photo: Shape, canvas: Shape) -> "Placement":
        """Where the photo lies on the canvas."""
        x = canvas[1] / 2 + (photo[1] / 2 - self.x) / self._step_x
        y = canvas[0] / 2 + (photo[0] / 2 - self.y) / self.scale_y
        return Placement(x, y, 1 / self.scale_x, 1 / self.scale_y, self.flip)

    def within(self, other: "Placement", photo: Shape, other_canvas: Shape) -> "Placement":
        """Where this canvas lies on another canvas of the same photo."""
        return other.inverse(photo, other_canvas).then(self, photo)

    def resized(self, photo: Shape, new: Shape) -> "Placement":
        """The same placement in a copy of the photo at another size."""
        return self.within(Placement.filling(photo, new), photo, new)

    def take(self, image: np.ndarray, canvas: Shape, extend: bool = True) -> np.ndarray:
        """`image` (h, w, ...) on the canvas, as float32. Beyond it lie its edges if `extend`, or zeros."""
        return resample(image, canvas, (self.y, self.x), (self.scale_y, self._step_x), extend)

    def take_argmax(self, image: np.ndarray, canvas: Shape) -> np.ndarray:
        """The highest channel of `take(image, canvas)`, as uint8."""
        return resample_argmax(image, canvas, (self.y, self.x), (self.scale_y, self._step_x))

    def lift(self, image: np.ndarray, photo: Shape, extend: bool = True) -> np.ndarray:
        """The reverse of `take`: a canvas `image` in the photo's frame."""
        return self.inverse(photo, (image.shape[0], image.shape[1])).take(image, photo, extend)

    def take_labels(self, labels: np.ndarray, canvas: Shape) -> np.ndarray:
        """`labels` (h, w) on the canvas, each pixel from its nearest, so that no label is invented."""
        rows, columns = self._nearest(canvas)
        return labels[np.ix_(rows.clip(0, labels.shape[0] - 1), columns.clip(0, labels.shape[1] - 1))]

    def covered(self, photo: Shape, canvas: Shape) -> np.ndarray:
        """Which canvas pixels have their centre in the photo: (height, width) bool."""
        rows, columns = self._nearest(canvas)
        return np.outer((rows >= 0) & (rows < photo[0]), (columns >= 0) & (columns < photo[1]))

    def footprint(self, photo: Shape, canvas: Shape) -> np.ndarray:
        """Which photo pixels have their centre on the canvas: bool of the photo's shape."""
        return self.inverse(photo, canvas).covered(canvas, photo)

    def _nearest(self, canvas: Shape) -> tuple[np.ndarray, np.ndarray]:
        rows = self.y + self.scale_y * (np.arange(canvas[0]) + 0.5 - canvas[0] / 2)
        columns = self.x + self._step_x * (np.arange(canvas[1]) + 0.5 - canvas[1] / 2)
        return np.floor(rows).astype(np.intp), np.floor(columns).astype(np.intp)
