"""Learn from edges alone where the object is, how far it extends, and which way it faces."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segcore.place.placement import Placement, Shape
from segcore.place.resample import resize
from segcore.place.scene import Scene
from segcore.place.template import cells_of, mirrored, window

RIDGE = 0.3
"""Added to the covariance of edge histograms, as a fraction of their variance."""
DOUBT = 12.0
"""The squared signal-to-noise ratio at which an edge filter gets half its weight."""


def windows_of(scenes: Sequence[Scene], placements: Sequence[Placement], canvas: Shape) -> np.ndarray:
    """Each scene's edge histograms on the canvas: (n, rows, columns, orientations)."""
    pairs = zip(scenes, placements, strict=True)
    return np.array([window(scene.edges, placement, cells_of(canvas)) for scene, placement in pairs])


def edge_filters(windows: np.ndarray) -> np.ndarray:
    """For each window, the filter that the others give, scaled so that a typical response is up to 1.

    Their mean is the class's filter. A photo that was matched against a filter that holds its own edges would
    never move. The filter of a few photos, or of a floppy class, is mostly noise, and is weakened to match.
    """
    each = _whitened(windows)
    others = (each.sum(axis=0) - each) / (len(each) - 1)
    typical = max(float((others * windows).sum()) / len(each), 0)
    shifted = [np.roll(windows, (down, across), (1, 2)) for down in (-3, 3) for across in (-3, 3)]
    noise = np.mean([np.einsum("nijk,nijk->n", others, wrong) ** 2 for wrong in shifted])
    return others * np.float32(typical / (typical**2 + DOUBT * noise + 1e-6))


def first_mask(canvas: Shape, windows: np.ndarray | None = None) -> np.ndarray:
    """A soft blob in the middle, averaged with one over the place where the windows' edges agree."""
    y, x = np.meshgrid(*((np.arange(n) + 0.5) / n * 2 - 1 for n in canvas), indexing="ij")
    squared_radii = [(x * x + y * y) / 0.5]
    if windows is not None:
        agreement = np.maximum((edge_filters(windows) * windows).mean(axis=0).sum(axis=-1), 0)
        mass = resize(np.maximum(agreement - agreement.mean(), 0), canvas) + 1e-9
        offsets = [(axis - np.average(axis, weights=mass)) ** 2 for axis in (x, y)]
        squared_radii.append(sum(offset / np.average(offset, weights=mass) for offset in offsets) / 4)
    return (0.75 * np.exp(-np.square(squared_radii))).mean(axis=0).astype(np.float32)


def faced_alike(placements: Sequence[Placement], windows: np.ndarray) -> list[Placement]:
    """Flip the minority, if the leading eigenvector of the windows' asymmetries splits them in two.

    A template of objects that face both ways is symmetric, and so could not tell them apart by itself.
    """
    asymmetries = windows - mirrored(windows)
    agreement = asymmetries.reshape(len(windows), -1) @ _whitened(asymmetries).reshape(len(windows), -1).T
    np.fill_diagonal(agreement, 0)
    signs = np.where(np.linalg.eigh(agreement)[1][:, -1] < 0, -1, 1)
    if signs @ agreement @ signs < 1.5 * agreement.sum():
        return list(placements)
    minority = signs == (-1 if signs.sum() >= 0 else 1)
    return [replace(placement, flip=bool(flip)) for placement, flip in zip(placements, minority, strict=True)]


def _whitened(windows: np.ndarray) -> np.ndarray:
    """Each window times the inverse of their covariance, taken to be the same at every position.

    Without this the filter would be mostly what all photos have, such as long level edges.
    """
    spectra = np.fft.rfft2(windows, axes=(1, 2), norm="ortho").transpose(1, 2, 3, 0)
    covariance = spectra @ spectra.conj().swapaxes(-1, -2) / len(windows)
    ridge = (RIDGE * windows.var() + 1e-6) * np.eye(windows.shape[-1], dtype=np.float32)
    solved = (np.linalg.inv(covariance + ridge) @ spectra).transpose(3, 0, 1, 2)
    return np.fft.irfft2(solved, windows.shape[1:3], axes=(1, 2), norm="ortho").astype(np.float32)
