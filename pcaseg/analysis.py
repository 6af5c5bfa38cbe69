"""What PCA finds in true masks (section 3.3)."""

from collections.abc import Iterable

import numpy as np

from pcaseg.shape import ShapeModel
from segcore.errors import InputError
from segcore.model.records import UNLABELLED
from segcore.place.resample import resample


def align_by_centroid(masks: Iterable[np.ndarray], size: int = 100) -> np.ndarray:
    """Centre each figure on its centre of mass, with its box's longer side as long as the canvas's.

    Returns (n, size, size) bool.
    """
    return np.stack([_centred((mask > 0) & (mask != UNLABELLED), size) for mask in masks])


def cumulative_energy(shapes: np.ndarray) -> np.ndarray:
    """The share of the variance of `shapes` (n, height, width) in the first 1, 2, ..., n bases."""
    rows = shapes.reshape(len(shapes), -1)
    energies = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False) ** 2
    if not energies.any():
        raise InputError("The masks do not vary: give at least two different ones.")
    return np.cumsum(np.pad(energies, (0, len(rows) - len(energies)))) / energies.sum()


def modes_of_variation(model: ShapeModel, strength: float = 30) -> np.ndarray:
    """The mean plus and minus `strength` times each basis, (2, n_bases, height, width)."""
    return np.stack([model.mean + strength * model.bases, model.mean - strength * model.bases])


def _centred(figure: np.ndarray, size: int) -> np.ndarray:
    y, x = np.nonzero(figure)
    if not len(y):
        raise InputError("A mask has no figure, so it has no centroid: leave it out.")
    step = (max(np.ptp(y), np.ptp(x)) + 1) / size
    return resample(figure, (size, size), (y.mean() + 0.5, x.mean() + 0.5), (step, step), False) > 0.5
