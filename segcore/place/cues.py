"""The cues that tell figure from ground in one scene, and how much each one counts."""

from dataclasses import astuple, dataclass

import numpy as np

from segcore.describe.colour import banded_odds, colour_odds
from segcore.model.jit import kernel
from segcore.place.placement import Placement, Shape

N_BANDS = 4
MAX_SHAPE_ODDS = 4.0
"""A bound on the log-odds of the class's shape, so that an unusual photo can overrule it."""
STRAY_PENALTY = 3.0
"""Log-odds against a figure where no training photo had one."""
GIVEN = 100.0
"""The log-odds of what the user says."""
f32 = np.float32


@dataclass(frozen=True)
class Weights:
    """Multipliers of each cue's log-odds beside colour's, and the strength of the cut's edges on the grid."""

    shape: float
    evidence: float
    texture: float
    edges: float

    def towards(self, other: "Weights", share: float) -> "Weights":
        """`share` of the way from these weights to `other`."""
        return Weights(*(a + share * (b - a) for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class BandedColours:
    """One photo's colour odds, in bands from the top of the object to its foot.

    Backgrounds are layered, so a plane need only differ from the sky where there is sky, and from the runway
    where there is runway.

    Attributes
    ----------
    tables : (N_BANDS, n_bins)
    """

    tables: np.ndarray

    @classmethod
    def fit(cls, bins: np.ndarray, figure: np.ndarray, bands: np.ndarray) -> "BandedColours":
        """From p(figure) (h, w), and each row's `band_positions`."""
        return cls(banded_odds(bins, figure, _row_weights(bands)))

    def add_odds(self, odds: np.ndarray, bins: np.ndarray, bands: np.ndarray) -> None:
        """Add log p(colour | figure) - log p(colour | ground) to `odds` (h, w)."""
        _add_odds(odds, self.tables, bins, bands)


def band_positions(placement: Placement, canvas: Shape, n_rows: int) -> np.ndarray:
    """Where each row of the frame that `placement` refers to lies among the bands, from 0 to N_BANDS - 1."""
    down = (np.arange(n_rows) + 0.5 - placement.y) / (placement.scale_y * canvas[0])
    return ((1.3 * down + 0.5).clip(0, 1) * (N_BANDS - 1)).astype(np.float32)


def histogram_odds(bins: np.ndarray, figure: np.ndarray, weight: float) -> np.ndarray:
    """The weighted odds of each pixel's bin, from the whole scene's histograms under p(figure)."""
    return (f32(weight) * colour_odds(bins, figure, 1 - figure)).take(bins)


@kernel
def prior_terms(
    prior: np.ndarray, evidence: np.ndarray, known: np.ndarray, shape_weight: float, evidence_weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """What the class's shape and evidence and the user say: p(figure), and their share of the cut's odds."""
    belief, odds = np.empty(prior.shape, f32), np.empty(prior.shape, f32)
    lowest = f32(1 / (1 + np.exp(MAX_SHAPE_ODDS)))
    for y in range(prior.shape[0]):
        for x in range(prior.shape[1]):
            p, shape = prior[y, x], f32(-MAX_SHAPE_ODDS)
            if p > lowest:
                shape = np.log(p / (f32(1) - p)) if p < 1 - lowest else f32(MAX_SHAPE_ODDS)
            rest = f32(evidence_weight) * evidence[y, x] + f32(GIVEN) * f32(known[y, x])
            belief[y, x] = f32(1) / (f32(1) + np.exp(min(-shape - rest, f32(40))))
            odds[y, x] = f32(shape_weight) * shape + rest - f32(STRAY_PENALTY) * f32(p < 0.002)
    return belief, odds


@kernel
def _row_weights(bands: np.ndarray) -> np.ndarray:
    """How much each row counts in each band's histogram of the figure, and of the ground."""
    weights = np.empty((len(bands), 2, N_BANDS), f32)
    for y in range(len(bands)):
        for band in range(N_BANDS):
            share = max(0, 1 - abs(bands[y] - band))
            weights[y, 0, band], weights[y, 1, band] = share + 0.1, share + 0.02
    return weights


@kernel
def _add_odds(odds: np.ndarray, tables: np.ndarray, bins: np.ndarray, bands: np.ndarray) -> None:
    for y in range(bins.shape[0]):
        band = min(int(bands[y]), N_BANDS - 2)
        upper, lower, share = tables[band], tables[band + 1], f32(bands[y] - band)
        for x in range(bins.shape[1]):
            odds[y, x] += upper[bins[y, x]] + share * (lower[bins[y, x]] - upper[bins[y, x]])
