"""A first division of the figure into parts, the same in every photo.

Two places on the canvas belong together if, within each photo, they look alike: a car's doors and bonnet share
their paint whatever the paint is. So places are clustered by k-means on their looks in all the photos at once,
each photo counting where its figure covers the place.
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
POSITION = 0.1
FEATURES = 1.0
SHARPNESS = 20.0
BLUR = 1.5


def cluster_places(
    views: Sequence[View], figures: np.ndarray, n_parts: int, rng: np.random.Generator
) -> np.ndarray:
    """p(part | figure) at each place, as (n_parts, n_pixels), largest part first. `figures` is (n, n_pixels)."""
    chosen = rng.permutation(len(views))[:MAX_PHOTOS]
    weights = (figures[chosen] + 1e-4).astype(np.float32)
    looks = _looks([views[n] for n in chosen], weights)
    weighted = (looks * weights[:, None]).reshape(-1, weights.shape[1])
    costs = [_k_means(looks, weighted, weights, n_parts, rng) for _ in range(N_STARTS)]
    cost = min(costs, key=lambda cost: cost.min(axis=0).sum())
    cover = weights.sum(axis=0)
    spread = gaussian_filter(np.vstack([cost, cover]).reshape(-1, *views[0].valid.shape), BLUR, axes=(1, 2))
    layout = softmax(-SHARPNESS * spread[:-1] / (spread[-1] + 0.01 * len(chosen)), axis=0).reshape(
        n_parts, -1
    )
    return layout[np.argsort(-layout @ cover, kind="stable")]


def _looks(views: Sequence[View], weights: np.ndarray) -> np.ndarray:
    """Colour, position and features, as (n, n_channels, n_pixels), centred within each figure."""
    position = np.indices(views[0].valid.shape, np.float32).reshape(2, -1)
    colour = _standardise(np.stack([to_lab(view.rgb).reshape(-1, 3).T for view in views]), weights)
    groups = [colour, POSITION**0.5 * _standardise(np.stack([position] * len(views)), weights)]
    if views[0].features.size:
        features = np.stack([view.features.reshape(view.valid.size, -1).T for view in views]).astype(
            np.float32
        )
        groups.append(FEATURES**0.5 * _leading_components(_standardise(features, weights), weights))
    return np.concatenate(groups, axis=1)


def _standardise(channels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Mean 0 within each figure, and a total variance of 1 over all of them."""
    centred = channels - channels @ (weights / weights.sum(axis=1, keepdims=True))[:, :, None]
    return centred / np.sqrt((centred**2 @ weights[:, :, None]).sum() / weights.sum() + 1e-6)


def _leading_components(channels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scatter = ((channels * weights[:, None]) @ channels.swapaxes(1, 2)).sum(axis=0)
    return np.linalg.eigh(scatter)[1][:, -N_COMPONENTS:].T @ channels


def _k_means(
    looks: np.ndarray, weighted: np.ndarray, weights: np.ndarray, n_parts: int, rng: np.random.Generator
) -> np.ndarray:
    """Each place's weighted squared distance from each cluster, less a term common to all: (n_parts, n_pixels)."""
    cover = weights.sum(axis=0, dtype=float) ** 2
    seeds = rng.choice(len(cover), n_parts, p=cover / cover.sum())
    centres = (looks[:, :, seeds] * weights[:, None, seeds]).transpose(2, 0, 1)
    for _ in range(N_ITERATIONS):
        cost = (centres**2).sum(axis=2) @ weights - 2 * centres.reshape(n_parts, -1) @ weighted
        members = (cost.argmin(axis=0) == np.arange(n_parts)[:, None]).astype(np.float32)
        centres = (members @ weighted.T).reshape(centres.shape) / (members @ weights.T + 1e-3)[:, :, None]
    return cost
