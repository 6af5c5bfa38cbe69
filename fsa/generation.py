"""The model run forwards, from v to label maps and images."""

from dataclasses import dataclass

import numpy as np
from skimage.color import lab2rgb

from fsa.appearance import draw_classes, draw_weights
from fsa.model import Model


@dataclass(frozen=True)
class Samples:
    """Draws from the prior, on the canvas.

    Attributes
    ----------
    v : (n, n_latent)
    labels : (n, height, width) uint8
    images : (n, height, width, 3) uint8
        Pixels are independent given their labels and A, so a part is a speckle of its colours.
    """

    v: np.ndarray
    labels: np.ndarray
    images: np.ndarray


def decode(model: Model, v: np.ndarray) -> np.ndarray:
    """p(s_d = l | v), as (n, height, width, n_parts + 1)."""
    n_parts, height, width = model.shape.mean_mask.shape
    return np.ascontiguousarray(model.shape.proba(v).swapaxes(1, 2)).reshape(
        len(v), height, width, n_parts + 1
    )


def sample(model: Model, n_samples: int, rng: np.random.Generator) -> Samples:
    """Ancestral sampling of the untempered model: v, S, A, Z and then the colours."""
    appearance, colours = model.appearance, model.observer.colours
    v = rng.standard_normal((n_samples, len(model.shape.loadings)))
    labels = _draw_index(decode(model, v), rng).astype(np.uint8)
    no_counts = np.zeros((n_samples, len(appearance.class_counts), len(colours.means)))
    weights = draw_weights(appearance, draw_classes(appearance, no_counts, rng), no_counts, rng)
    components = np.stack([_draw_index(theta[s], rng) for theta, s in zip(weights, labels, strict=True)])
    lab = rng.normal(colours.means[components], np.sqrt(colours.variances[components]))
    return Samples(v, labels, to_rgb(lab))


def to_rgb(lab: np.ndarray) -> np.ndarray:
    """uint8 sRGB of Lab colours (..., 3), clipped to what sRGB can show."""
    lab = lab.copy()
    lab[..., 0] = lab[..., 0].clip(0, 100)
    lab[..., 2] = np.minimum(lab[..., 2], 1.72 * (lab[..., 0] + 16))  # beyond this, CIE Z is negative
    return np.rint(255 * lab2rgb(lab)).astype(np.uint8)


def _draw_index(proba: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (proba[..., :-1].cumsum(axis=-1) < rng.random((*proba.shape[:-1], 1))).sum(axis=-1)
