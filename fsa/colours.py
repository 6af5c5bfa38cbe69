"""The one mixture of Gaussians over Lab colour, which is fitted to all pixels and then frozen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from segcore.describe.colour import to_lab

N_KEPT = 3
"""A colour keeps only its most probable Gaussians."""
N_CELLS = 32**3
"""Colours are looked up at five bits a channel. The cell after the last stands for no colour."""
MIN_VARIANCE = 4.0
N_ITERATIONS = 8


@dataclass(frozen=True)
class ColourTable:
    """The Gaussians that each cell of colour space keeps.

    Attributes
    ----------
    components : (N_CELLS + 1, N_KEPT) uint8
        Most probable first.
    densities : (N_CELLS + 1, N_KEPT) float32
        N(x | mu_w, Sigma_w)^temper, divided by its sum over the kept Gaussians.
    log_scales : (N_CELLS + 1,)
        The logarithm of that sum.
    """

    components: np.ndarray
    densities: np.ndarray
    log_scales: np.ndarray


@dataclass(frozen=True)
class Colours:
    """Gaussians with `means` and `variances` (n_colours, 3), and densities to the power `temper`."""

    means: np.ndarray
    variances: np.ndarray
    temper: float

    @cached_property
    def table(self) -> ColourTable:
        log_densities = self.temper * _log_densities(
            _cell_colours(np.arange(N_CELLS)), self.means, self.variances
        )
        components = np.argsort(-log_densities, axis=1)[:, :N_KEPT]
        kept = np.take_along_axis(log_densities, components, axis=1)
        log_scales = np.logaddexp.reduce(kept, axis=1)
        columns = components.astype(np.uint8), softmax(kept, axis=1).astype(np.float32), log_scales
        return ColourTable(*(np.concatenate([column, np.zeros_like(column[:1])]) for column in columns))


def colour_cells(rgb: np.ndarray) -> np.ndarray:
    """The cell of each uint8 colour (..., 3), flattened, as uint16."""
    coarse = (rgb.reshape(-1, 3) >> 3).astype(np.uint16)
    return coarse[:, 0] << 10 | coarse[:, 1] << 5 | coarse[:, 2]


def fit_colours(rgb: np.ndarray, n_colours: int, temper: float, rng: np.random.Generator) -> Colours:
    """Fit the mixture to uint8 colours (n, 3) by EM, with each occupied cell as one weighted point."""
    from sklearn.cluster import kmeans_plusplus  # slow to import, and workers never need it

    cells, counts = np.unique(colour_cells(rgb), return_counts=True)
    lab, weights = _cell_colours(cells), np.sqrt(counts)  # rare colours still earn Gaussians of their own
    n_seeds = min(n_colours, len(lab))
    seeds, _ = kmeans_plusplus(lab, n_seeds, sample_weight=weights, random_state=rng.integers(2**31))
    means = seeds[np.arange(n_colours) % n_seeds]
    variances = np.full(means.shape, 4 * MIN_VARIANCE)
    for _ in range(N_ITERATIONS):
        shares = softmax(_log_densities(lab, means, variances), axis=1).T * weights + 1e-12
        shares /= shares.sum(axis=1, keepdims=True)
        means = shares @ lab
        variances = shares @ lab**2 - means**2 + MIN_VARIANCE
    return Colours(means, variances, temper)


def _cell_colours(cells: np.ndarray) -> np.ndarray:
    coarse = np.stack([cells >> 10, cells >> 5 & 31, cells & 31], axis=1)
    return to_lab((8 * coarse + 4).astype(np.uint8)).astype(float)


def _log_densities(lab: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """log N(lab_i | mu_w, Sigma_w), as (n, n_colours)."""
    constant = (means**2 / variances + np.log(2 * np.pi * variances)).sum(axis=1)
    return lab @ (means / variances).T - 0.5 * (lab**2 @ (1 / variances).T + constant)
