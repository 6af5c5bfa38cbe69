"""The thesis's protocol: a square about each true box at 100 x 100, scored on all but the padding."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np
from protocols import evenly_spaced

from pcaseg import PCASeg, Settings, learn
from segcore.model.records import View
from segcore.read.datasets import Dataset
from segcore.score.metrics import iou


@dataclass(frozen=True)
class Framed:
    """Photos on the canvas. The views carry no labels; `truth` and `valid` are (n, 100, 100) bool."""

    views: list[View]
    truth: np.ndarray
    valid: np.ndarray

    def scores(self, figures: np.ndarray) -> tuple[float, float]:
        """Accuracy (equation 3.1) and the mean of the photos' IoU, in percent."""
        overlaps = [
            iou(figure & valid, truth)
            for figure, valid, truth in zip(figures, self.valid, self.truth, strict=True)
        ]
        return 100 * float(np.mean((figures == self.truth)[self.valid])), 100 * float(np.mean(overlaps))


def run(framed: Framed, settings: Settings) -> np.ndarray:
    """The segmentations that learning ends with."""
    return deque(learn(framed.views, settings, n_jobs=1), maxlen=1)[0].figures


def frame(data: Dataset, most: int | None = None) -> Framed:
    photos, masks, boxes = (evenly_spaced(items, most) for items in (data.photos, data.masks, data.boxes))
    framer = PCASeg(preset="paper", estimate="ml", n_latent=1, max_iter=1).fit(photos[:2], boxes=boxes[:2])
    views = framer.views(photos, masks=masks, boxes=boxes)
    truth, valid = np.stack([view.labels == 1 for view in views]), np.stack([view.valid for view in views])
    return Framed([replace(view, labels=None) for view in views], truth, valid)
