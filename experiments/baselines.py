"""What a method must beat: no figure at all, one fixed mask, and OpenCV's GrabCut."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from segcore.read.photos import Photo

Box = tuple[int, int, int, int]


class Result(NamedTuple):
    name: str
    labels: np.ndarray
    confidence: None = None


@dataclass
class AllBackground:
    random_state: int = 0

    def fit(self, photos: Sequence[Photo], masks: Any = None, boxes: Any = None) -> Self:
        return self

    def segment(self, photos: Sequence[Photo], boxes: Sequence[Box] | None = None) -> Iterator[Result]:
        for photo, box in zip(photos, boxes or [None] * len(photos), strict=True):
            yield Result(photo.name, self.label(photo, box))

    def label(self, photo: Photo, box: Box | None) -> np.ndarray:
        return np.zeros(photo.shape, np.uint8)


class MeanMask(AllBackground):
    """The mean training mask, stretched over the box or else over the photo."""

    def fit(self, photos: Sequence[Photo], masks: Any = None, boxes: Any = None) -> Self:
        figures = [Image.fromarray((mask > 0).astype(np.float32)) for mask in masks]
        pairs = zip(figures, boxes or [None] * len(figures), strict=True)
        squares = [figure.resize((200, 200), Image.Resampling.BILINEAR, box) for figure, box in pairs]
        self.mean = Image.fromarray(np.mean(squares, axis=0))
        return self

    def label(self, photo: Photo, box: Box | None) -> np.ndarray:
        labels = np.zeros(photo.shape, np.uint8)
        xmin, ymin, xmax, ymax = box or (0, 0, *photo.shape[::-1])
        stretched = self.mean.resize((xmax - xmin, ymax - ymin), Image.Resampling.BILINEAR)
        labels[ymin:ymax, xmin:xmax] = np.asarray(stretched) > 0.5
        return labels


class GrabCut(AllBackground):
    """Five iterations at the photo's size, from the box or else from a rectangle 5% inside the frame."""

    def label(self, photo: Photo, box: Box | None) -> np.ndarray:
        import cv2

        cv2.setNumThreads(1)
        cv2.setRNGSeed(self.random_state)
        height, width = photo.shape
        across, down = round(0.05 * width), round(0.05 * height)
        xmin, ymin, xmax, ymax = box or (across, down, width - across, height - down)
        if (xmax - xmin, ymax - ymin) == (width, height):  # GrabCut needs some background to start from
            xmin, ymin, xmax, ymax = 1, 1, width - 1, height - 1
        state = np.zeros((height, width), np.uint8)
        rgb = np.ascontiguousarray(photo.read()[..., :3])
        cv2.grabCut(rgb, state, (xmin, ymin, xmax - xmin, ymax - ymin), None, None, 5, cv2.GC_INIT_WITH_RECT)
        return np.isin(state, (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.uint8)
