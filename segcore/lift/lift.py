"""From a posterior on the canvas to labels and probabilities at the photo's size."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.special import logit

from segcore.model.records import Posterior
from segcore.place.placement import Placement, Shape
from segcore.place.resample import blur, resize

_STRIP = 256
"""Rows that are labelled at once, which bounds the memory for a large photo."""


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
        labels = self.figure.astype(np.uint8)
        if self.parts.shape[-1] > 1:
            for top in range(0, len(labels), _STRIP):
                self._label_strip(labels[top : top + _STRIP], top)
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

    def _label_strip(self, strip: np.ndarray, top: int) -> None:
        columns = np.flatnonzero(strip.any(axis=0))
        if len(columns):
            strip = strip[:, columns[0] : columns[-1] + 1]
            window = Placement(columns[0] + strip.shape[1] / 2, top + len(strip) / 2, 1, 1)
            on_canvas = window.within(self.placement, self.figure.shape, self.parts.shape[:2])
            strip *= on_canvas.take(self.parts, strip.shape).argmax(axis=-1).astype(np.uint8) + 1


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
    soft = Image.fromarray((blur(figure, 1.5) * 255).astype(np.uint8))
    return np.asarray(soft.resize(shape[::-1], Image.Resampling.BILINEAR)) > 127
