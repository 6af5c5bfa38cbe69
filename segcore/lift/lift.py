"""From a posterior on the canvas to labels and probabilities at the photo's size."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from segcore.model.records import Posterior
from segcore.place.placement import Placement, Shape


@dataclass(frozen=True)
class Lifted:
    """A result in the photo's frame.

    Attributes
    ----------
    odds : (h, w) float32
        The log-odds of figure over the whole photo, at any resolution.
    parts : (height, width, n_parts) float32
        p(part | figure) on the canvas.
    """

    shape: Shape
    placement: Placement
    odds: np.ndarray
    parts: np.ndarray

    def labels(self) -> np.ndarray:
        """Figure where it is more likely than not, and there the likeliest part: `shape` uint8."""
        labels = (self._odds_at(self.shape) > 0).view(np.uint8)
        if self.parts.shape[-1] > 1:
            for start in range(0, self.shape[0], 256):  # strips bound the memory of a large photo
                strip = labels[start : start + 256]
                if strip.any():
                    window = Placement(self.shape[1] / 2, start + len(strip) / 2, 1, 1)
                    canvas = self.parts.shape[0], self.parts.shape[1]
                    parts = window.within(self.placement, self.shape, canvas).take(self.parts, strip.shape)
                    strip *= parts.argmax(axis=-1).astype(np.uint8) + 1
        return labels

    def proba(self, shape: Shape) -> np.ndarray:
        """Label probabilities over the whole photo: (*shape, n_parts + 1) float32."""
        figure = (0.5 + 0.5 * np.tanh(0.5 * self._odds_at(shape)))[..., None]
        parts = self.placement.resized(self.shape, shape).lift(self.parts, shape)
        return np.concatenate([1 - figure, figure * parts], axis=-1)

    def _odds_at(self, shape: Shape) -> np.ndarray:
        return np.asarray(Image.fromarray(self.odds).resize(shape[::-1], Image.Resampling.BILINEAR))


def part_shares(posterior: Posterior) -> np.ndarray:
    """p(part | figure) on the canvas."""
    parts = posterior.proba[..., 1:].astype(np.float32) + np.float32(1e-30)
    return parts / parts.sum(axis=-1, keepdims=True)


def plain_odds(posterior: Posterior, placement: Placement, shape: Shape) -> np.ndarray:
    """The posterior's log-odds of figure, interpolated to `shape`. Beyond the canvas is background."""
    covered = placement.inverse(shape, posterior.shape_odds.shape).covered(posterior.shape_odds.shape, shape)
    figure = (placement.lift(1 - posterior.proba[..., 0], shape) * covered).clip(1e-4, 1 - 1e-4)
    return np.log(figure / (1 - figure))
