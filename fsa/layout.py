"""A first division of the figure into parts, the same in every photo.

Two places on the canvas belong together if, within each photo, they look alike: a car's doors and bonnet
share their paint whatever the paint is. So places are clustered by k-means on their looks in all the photos
at once, each photo counting where its figure covers the place.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import softmax

from segcore.describe.colour import to_lab
from segcore.model.records import View

N_STARTS = 8
N_ITERATIONS = 12
MAX_PHOTOS = 48
N_COMPONENTS = 8
"""Features are reduced to this many principal components."""
POSITION = 0.25
"""The variance given to position, where colour and features each have 1."""
LIGHTNESS = 0.7
"""Shading changes lightness within a part, so it is scaled down beside hue and chroma."""
SHARPNESS = 20.0
BLUR = 1.5


def cluster_places(
    views: Sequence[View], figures: np.ndarray, n_parts: int, rng: np.random.Generator
) -> np.ndarray:
    """p(part | figure) as (n_parts, n_pixels), largest part first, from `figures` (n, n_pixels)."""
    chosen, canvas = rng.permutation(len(views))[:MAX_PHOTOS], views[0].valid.shape
    cover = figures[chosen].mean(axis=0) + 1e-4
    places = np.flatnonzero(cover >= 0.05 * cover.max())
    weights = (figures[chosen][:, places] + 1e-4).astype(np.float32)
    cost = np.zeros((n_parts, len(cover)))
    cost[:, places] = _k_means(_looks([views[n] for n in chosen], places, weights), weights, n_parts, rng)
    spread = gaussian_filter(np.vstack([cost / len(chosen), cover]).reshape(-1, *canvas), BLUR, axes=(1, 2))
    layout = softmax(-SHARPNESS * spread[:-1] / (spread[-1] + 0.01), axis=0).reshape(n_parts, -1)
    return layout[np.argsort(-layout @ cover, kind="stable")]


def _looks(views: Sequence[View], places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Colour, position and features, as (n, n_channels, n_places), centred within each figure."""

    def gather(images: list[np.ndarray]) -> np.ndarray:
        channels = np.stack([image.reshape(-1, image.shape[2])[places] for image in images], dtype=np.float32)
        return _standardise(channels.swapaxes(1, 2), weights)

    height, width = views[0].valid.shape
    position = (np.indices((height, width)).transpose(1, 2, 0) / (height, width)).astype(np.float32)
    groups = [
        gather([to_lab(view.rgb) * np.array([LIGHTNESS, 1, 1], np.float32) for view in views]),
        POSITION**0.5 * gather([position] * len(views)),
    ]
    if views[0].features.size:
        groups.append(_leading_components(gather([view.features for view in views]), weights))
    return np.concatenate(groups, axis=1)


def _standardise(channels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Mean 0 within each figure, and a total variance of 1 over all of them."""
    centred = channels - channels @ (weights / weights.sum(axis=1, keepdims=True))[:, :, None]
    return centred / np.sqrt((centred**2 @ weights[:, :, None]).sum() / weights.sum() + 1e-6)


def _leading_components(channels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scatter = ((channels * weights[:, None]) @ channels.swapaxes(1, 2)).sum(axis=0)
    return np.linalg.eigh(scatter)[1][:, -N_COMPONENTS:].T @ channels


def _k_means(looks: np.ndarray, weights: np.ndarray, n_parts: int, rng: np.random.Generator) -> np.ndarray:
    """Each place's weighted squared distance from each cluster, less a term common to all clusters.

    The starts run side by side, and the best is returned, as (n_parts, n_places).
    """
    weighted = (looks * weights[:, None]).reshape(-1, weights.shape[1])
    cover = weights.sum(axis=0, dtype=float) ** 2
    seeds = rng.choice(len(cover), N_STARTS * n_parts, p=cover / cover.sum())
    centres = weighted[:, seeds].T.reshape(len(seeds), *looks.shape[:2])
    for _ in range(N_ITERATIONS):
        cost = (centres**2).sum(axis=2) @ weights - 2 * centres.reshape(len(seeds), -1) @ weighted
        cost = cost.reshape(N_STARTS, n_parts, -1)
        members = cost.argmin(axis=1)[:, None] == np.arange(n_parts)[:, None]
        members = members.reshape(len(seeds), -1).astype(np.float32)
        centres = (members @ weighted.T).reshape(centres.shape) / (members @ weights.T + 1e-3)[:, :, None]
    return cost[cost.min(axis=1).sum(axis=1).argmin()]
