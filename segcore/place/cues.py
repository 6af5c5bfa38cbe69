"""The cues that tell figure from ground in one scene, and how much each one counts."""

from dataclasses import astuple, dataclass

import numpy as np

from segcore.describe.colour import colour_odds
from segcore.model.jit import kernel
from segcore.place.placement import Placement, Shape

N_BANDS = 4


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
        shares = np.maximum(0, 1 - np.abs(bands - np.arange(N_BANDS, dtype=np.float32)[:, None]))[..., None]
        return cls(
            np.array([colour_odds(bins, figure * (s + 0.1), (1 - figure) * (s + 0.02)) for s in shares])
        )

    def odds(self, bins: np.ndarray, bands: np.ndarray) -> np.ndarray:
        """log p(colour | figure) - log p(colour | ground): (h, w) float32."""
        return _look_up(self.tables, bins, bands)


def band_positions(placement: Placement, canvas: Shape, n_rows: int) -> np.ndarray:
    """Where each row of the frame that `placement` refers to lies among the bands, from 0 to N_BANDS - 1."""
    down = (np.arange(n_rows) + 0.5 - placement.y) / (placement.scale_y * canvas[0])
    return ((1.3 * down + 0.5).clip(0, 1) * (N_BANDS - 1)).astype(np.float32)


def histogram_odds(bins: np.ndarray, figure: np.ndarray) -> np.ndarray:
    """The odds of each pixel's bin, from the whole scene's histograms under p(figure)."""
    return colour_odds(bins, figure, 1 - figure)[bins]


@kernel
def _look_up(tables: np.ndarray, bins: np.ndarray, bands: np.ndarray) -> np.ndarray:
    odds = np.empty(bins.shape, np.float32)
    for y in range(bins.shape[0]):
        band = min(int(bands[y]), N_BANDS - 2)
        upper, lower, share = tables[band], tables[band + 1], np.float32(bands[y] - band)
        for x in range(bins.shape[1]):
            odds[y, x] = upper[bins[y, x]] + share * (lower[bins[y, x]] - upper[bins[y, x]])
    return odds
