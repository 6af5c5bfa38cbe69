"""Draws of v given A, with S summed out.

Thousands of pixels make v's posterior far narrower than its prior, so a slice sampler on the prior's ellipses
would shrink many times for a tiny move. Ours lie on a Laplace approximation instead, and the sampler sees
only what that misses (Nishihara, Murray and Adams, 2014).
"""

from dataclasses import dataclass

import numpy as np

from fsa.elliptical_slice import slice_angles
from fsa.information import observed_information
from fsa.shape import Shape
from fsa.softmax import ellipse_log_likelihood, label_probabilities

MAX_STEP = 2.0
MAX_HALVINGS = 6


@dataclass(frozen=True)
class Laplace:
    """Each chain's Gaussian v = centre + scale u, for u ~ N(0, I). `centre` is (n_chains, n_latent)."""

    centre: np.ndarray
    scale: np.ndarray

    @property
    def covariance(self) -> np.ndarray:
        return self.scale @ self.scale.swapaxes(1, 2)

    @property
    def divergence(self) -> np.ndarray:
        """KL(this || p(v)), as (n_chains,)."""
        spread = (self.scale**2).sum(axis=(1, 2)) + (self.centre**2 - 1).sum(axis=1)
        return 0.5 * spread - np.linalg.slogdet(self.scale)[1]

    def offset(self, u: np.ndarray) -> np.ndarray:
        return (self.scale @ u[:, :, None])[:, :, 0]


def log_posterior_gradient(
    shape: Shape, v: np.ndarray, prior: np.ndarray, posterior: np.ndarray
) -> np.ndarray:
    """Of log p(v | A, x), from the label probabilities at v."""
    return (posterior[:, 1:] - prior[:, 1:]).reshape(len(v), -1) @ shape.flat_loadings.T - v


def fit_laplace(shape: Shape, v: np.ndarray, likelihood: np.ndarray) -> Laplace:
    """One damped Newton step from v towards the mode of p(v | A, x), and the curvature that it used.

    Away from the mode the likelihood may curve upwards, so the curvature's eigenvalues are taken unsigned.
    """
    masks = shape.masks(v)
    prior, posterior, log_likelihood = label_probabilities(masks, likelihood)
    values, vectors = np.linalg.eigh(observed_information(shape.flat_loadings, prior, posterior))
    scale = vectors / np.sqrt(1 + np.abs(values))[:, None]
    gradient = log_posterior_gradient(shape, v, prior, posterior)
    step = (scale @ (scale.swapaxes(1, 2) @ gradient[:, :, None]))[:, :, 0]
    step *= MAX_STEP / np.maximum(np.linalg.norm(step, axis=1, keepdims=True), MAX_STEP)

    offsets, level = shape.offsets(step), log_likelihood - _half_square(v)
    chains, lengths = np.arange(len(v)), np.ones(len(v))
    for _ in range(MAX_HALVINGS):
        length = lengths[chains]
        reached = ellipse_log_likelihood(masks, offsets, offsets, likelihood, chains, length, 0 * length)
        chains = chains[reached - _half_square(v[chains] + length[:, None] * step[chains]) < level[chains]]
        if not len(chains):
            break
        lengths[chains] /= 2
    return Laplace(v + lengths[:, None] * step, scale)


def draw_latent(
    shape: Shape, laplace: Laplace, u: np.ndarray, likelihood: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One slice update of v = laplace.centre + laplace.offset(u), which leaves p(v | A, x) as it is.

    Returns the new u, the masks there, and the number of shrinks of each chain.
    """
    nu = rng.standard_normal(u.shape)
    along_u, along_nu = laplace.offset(u), laplace.offset(nu)
    centre, first, second = np.split(shape.offsets(np.concatenate([laplace.centre, along_u, along_nu])), 3)
    centre += shape.mean_mask.reshape(centre.shape[1:])

    def log_residual(chains: np.ndarray, angles: np.ndarray) -> np.ndarray:
        cos, sin = np.cos(angles), np.sin(angles)
        point = cos[:, None] * u[chains] + sin[:, None] * nu[chains]
        v = laplace.centre[chains] + cos[:, None] * along_u[chains] + sin[:, None] * along_nu[chains]
        log_likelihood = ellipse_log_likelihood(centre, first, second, likelihood, chains, cos, sin)
        return log_likelihood - _half_square(v) + _half_square(point)

    angles, shrinks = slice_angles(log_residual, len(u), rng)
    u = np.cos(angles)[:, None] * u + np.sin(angles)[:, None] * nu
    return u, shape.masks(laplace.centre + laplace.offset(u)), shrinks


def _half_square(x: np.ndarray) -> np.ndarray:
    return 0.5 * (x * x).sum(axis=1)
