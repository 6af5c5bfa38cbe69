"""Shape: the factor model m_l = F_l v + c_l, its priors and its M-step.

Each image x of F, and of c - EMPTY_MASK, has the log prior -(shrinkage |x|^2 + smoothness |grad x|^2) / 2,
which the discrete cosine transform makes diagonal.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.fft import dctn, idctn
from scipy.linalg import block_diag

from fsa.softmax import label_probabilities

CURVATURE = 0.25
"""The most that one photo's log-likelihood curves in one pixel's mask: the maximum of p (1 - p)."""
EMPTY_MASK = -5.0
"""The prior mean of c, so that a place which no photo covers is background."""
MOMENTUM = 0.7
N_PROBES = 128


@dataclass(frozen=True)
class Shape:
    """What is learned about shape.

    Attributes
    ----------
    loadings : (n_latent, n_parts, height, width) float32
        F.
    mean_mask : (n_parts, height, width) float32
        c, less the background's constant mask.
    blocks : (n_latent,) int
        In the local model, the part that each axis of v moves, from 0. In the global model, all -1.
    """

    loadings: np.ndarray
    mean_mask: np.ndarray
    blocks: np.ndarray

    @property
    def flat_loadings(self) -> np.ndarray:
        """(n_latent, n_parts * n_pixels)."""
        return self.loadings.reshape(len(self.loadings), self.mean_mask.size)

    @property
    def stacked(self) -> np.ndarray:
        """F, then c as one more row: the regression weights for (v, 1)."""
        return np.concatenate([self.loadings, self.mean_mask[None]])

    def with_stacked(self, stacked: np.ndarray) -> "Shape":
        """The inverse of `stacked`, with the local model's zeros put back."""
        moves = (self.blocks[:, None] < 0) | (self.blocks[:, None] == np.arange(len(self.mean_mask)))
        stacked = stacked.astype(np.float32)
        return replace(self, loadings=stacked[:-1] * moves[:, :, None, None], mean_mask=stacked[-1])

    def reparametrised(self, transform: np.ndarray) -> "Shape":
        """The shape whose masks at (u, 1) are this one's at `transform` (u, 1)."""
        return self.with_stacked(reparametrise(self.stacked, transform))

    def offsets(self, v: np.ndarray) -> np.ndarray:
        """F v, from (n, n_latent) to (n, n_parts, n_pixels) float32."""
        return (v.astype(np.float32) @ self.flat_loadings).reshape(
            len(v), len(self.mean_mask), self.mean_mask[0].size
        )

    def masks(self, v: np.ndarray) -> np.ndarray:
        """F v + c, shaped as `offsets`."""
        masks = self.offsets(v)
        masks += self.mean_mask.reshape(len(self.mean_mask), -1)
        return masks

    def proba(self, v: np.ndarray) -> np.ndarray:
        """p(s_d = l | v), as (n, n_parts + 1, n_pixels) float32."""
        masks = self.masks(v)
        return label_probabilities(masks, np.ones((len(v), masks.shape[1] + 1, masks.shape[2]), np.float32))[
            0
        ]


def assign_blocks(n_latent: int, n_parts: int, local: bool) -> np.ndarray:
    """`Shape.blocks`, with the axes shared out in order and as evenly as they go."""
    return np.arange(n_latent) * n_parts // n_latent if local else np.full(n_latent, -1)


def prior_precision(shape: Shape, shrinkage: float, smoothness: float) -> np.ndarray:
    """Of each cosine coefficient of an image of F or c, as (height, width)."""
    rows, columns = (2 - 2 * np.cos(np.pi * np.arange(size) / size) for size in shape.mean_mask.shape[1:])
    return (shrinkage + smoothness * (rows[:, None] + columns)).astype(np.float32)


def penalty_matrix(shape: Shape, precision: np.ndarray) -> np.ndarray:
    """R for which the masks at v have the log prior -(v, 1)' R (v, 1) / 2. log p(F, c) is -trace(R) / 2."""
    rows = (_deviations(shape) * np.sqrt(precision)).reshape(len(shape.loadings) + 1, -1)
    return (rows @ rows.T).astype(float)


def tilt(penalty: np.ndarray) -> tuple[np.ndarray, float]:
    """The Gaussian N(v | 0, I) exp(-(v, 1)' penalty (v, 1) / 2).

    Returns T such that (v, 1) = T (u, 1) for standard normal u, and the logarithm of the Gaussian's mass.
    """
    covariance = np.linalg.inv(np.eye(len(penalty) - 1) + penalty[:-1, :-1])
    mean = -covariance @ penalty[:-1, -1]
    log_mass = np.linalg.slogdet(covariance)[1] - penalty[-1, -1] - mean @ penalty[:-1, -1]
    return _from_standard(mean, covariance), log_mass / 2


def shape_gradient(v: np.ndarray, prior: np.ndarray, posterior: np.ndarray) -> np.ndarray:
    """Of these photos' log-likelihood in `Shape.stacked`, as (n_latent + 1, n_parts * n_pixels)."""
    inputs = np.column_stack([v, np.ones(len(v))]).astype(np.float32)
    return inputs.T @ (posterior[:, 1:] - prior[:, 1:]).reshape(len(v), -1)


def newton_step(shape: Shape, gradient: np.ndarray, n_photos: float, precision: np.ndarray) -> np.ndarray:
    """The change in `shape.stacked` that maximises a quadratic model of the log posterior.

    With v white, n_photos * CURVATURE stands for the likelihood's curvature at every pixel (after Böhning,
    1992), so the step is exact in the prior and costs two transforms.
    """
    deviations = _deviations(shape)
    slope = _to_cosines(gradient.reshape(deviations.shape)) - precision * deviations
    return idctn(slope / (np.float32(n_photos * CURVATURE) + precision), axes=(2, 3), norm="ortho")


def whitening(shape: Shape, moments: np.ndarray) -> np.ndarray:
    """The matrix T for which (v, 1) = T (u, 1) and u is white, within each block.

    `moments` is the mean over photos of E[(v, 1) (v, 1)'].
    """
    mean = moments[:-1, -1]
    covariance = (moments[:-1, :-1] - np.outer(mean, mean)) * (shape.blocks[:, None] == shape.blocks)
    return _from_standard(mean, covariance)


def reparametrise(stacked: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """The weights that give for (u, 1) the masks that `stacked` gives for `transform` (u, 1)."""
    return np.tensordot(transform.T.astype(np.float32), stacked, 1)


def fix_axes(shape: Shape) -> Shape:
    """Rotate v so that, within each block, its axes explain less and less variance of the labels.

    Each axis points the way in which the figure grows.
    """
    probes = np.random.default_rng(0).standard_normal((N_PROBES + len(shape.loadings), len(shape.loadings)))
    probes = np.linalg.qr(probes)[0] * len(probes) ** 0.5
    slopes = np.tensordot(probes.T.astype(np.float32), shape.proba(probes) - shape.proba(-probes), 1)
    flat = slopes.reshape(len(slopes), -1)
    blocks = [flat[shape.blocks == block] for block in np.unique(shape.blocks)]
    rotation = block_diag(*(np.linalg.eigh(rows @ rows.T)[1][:, ::-1] for rows in blocks))
    rotation *= np.where(slopes[:, 0].sum(axis=1) @ rotation > 0, -1, 1)
    return shape.reparametrised(block_diag(rotation, 1))


def _from_standard(mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariance)
    transform = block_diag((vectors * np.sqrt(values)) @ vectors.T, 1)
    transform[:-1, -1] = mean
    return transform


def _deviations(shape: Shape) -> np.ndarray:
    """`shape.stacked` less its prior mean, in cosines."""
    return _to_cosines(replace(shape, mean_mask=shape.mean_mask - EMPTY_MASK).stacked)


def _to_cosines(images: np.ndarray) -> np.ndarray:
    return dctn(images, axes=(2, 3), norm="ortho")
