"""From a posterior on the canvas to labels and probabilities at the photo's size."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from segcore.model.records import Posterior
from segcore.place.placement import Placement, Shape
from segcore.place.resample import blur, resize


@dataclass(frozen=True)
class Lifted:
    """A result in the photo's frame.

    Attributes
    ----------
    figure : bool of the photo's shape
    odds : (h, w) float32
        The log-odds of figure over the whole photo, at any resolution.
    parts : (height, width, n_parts) float32
        p(part | figure) on the canvas, which `placement` lays over the photo.
    """

    figure: np.ndarray
    odds: np.ndarray
    parts: np.ndarray
    placement: Placement

    def labels(self) -> np.ndarray:
        """The likeliest part within the figure, and 0 elsewhere: uint8 of the photo's shape."""
        photo, canvas = self.figure.shape[:2], self.parts.shape[:2]
        labels = self.placement.inverse(photo, canvas).take_argmax(self.parts, photo)
        labels += 1
        labels *= self.figure.view(np.uint8)
        return labels

    def proba(self, shape: Shape) -> np.ndarray:
        """Label probabilities over the whole photo: (*shape, n_parts + 1) float32.

        Background is above one half exactly where the label is background.
        """
        photo = self.figure.shape[0], self.figure.shape[1]
        inside = Placement.filling(photo, shape).take_labels(self.figure, shape)
        odds = resize(self.odds, shape)
        odds = np.where(inside, np.maximum(odds, 0.1), np.minimum(odds, -0.1))
        figure = (0.5 + 0.5 * np.tanh(0.5 * odds))[..., None]
        parts = self.placement.resized(photo, shape).lift(self.parts, shape)
        return np.concatenate([1 - figure, figure * parts], axis=-1)


def part_shares(posterior: Posterior) -> np.ndarray:
    """p(part | figure) on the canvas."""
    parts = posterior.proba[..., 1:].astype(np.float32) + np.float32(1e-30)
    return parts / parts.sum(axis=-1, keepdims=True)


def plain_odds(posterior: Posterior, placement: Placement, shape: Shape) -> np.ndarray:
    """The posterior's log-odds of figure, interpolated to `shape`. Beyond the canvas is background."""
    canvas = posterior.proba.shape[0], posterior.proba.shape[1]
    covered = placement.footprint(shape, canvas)
    return logit((placement.lift(1 - posterior.proba[..., 0], shape) * covered).clip(1e-4, 1 - 1e-4))


def enlarged(figure: np.ndarray, shape: Shape) -> np.ndarray:
    """A mask at another size, with a smooth boundary rather than steps."""
    if figure.shape == shape:
        return figure
    soft = blur(figure, 1.5)
    sides = np.moveaxis(np.stack([1 - soft, soft]), 0, 2)
    return Placement.filling(figure.shape[:2], shape).take_argmax(sides, shape).view(bool)
