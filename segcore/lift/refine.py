"""Cut the boundary again at the photo's own resolution, coarse to fine."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from segcore.describe.colour import colour_bins, to_lab
from segcore.model.cut import GridCut, edge_weights
from segcore.model.records import Posterior
from segcore.place.cues import MAX_SHAPE_ODDS, STRAY_PENALTY, BandedColours, Weights, band_positions
from segcore.place.finder import Found
from segcore.place.placement import Placement, Shape
from segcore.place.resample import blur, resize
from segcore.place.subject import Subject
from segcore.place.template import extent_of

EDGE_AREA = 1_000_000
"""The most pixels that are cut. The boundary in a larger photo is interpolated from there."""
COARSE_EDGES, FINE_EDGES = 5.0, 3.0
"""The strength of the first cut's edges, and of the later ones'. Stronger ones would shave off legs."""
MAX_ZOOM = 2.6
"""From one level to the next."""


@dataclass(frozen=True)
class Refined:
    """A figure over the whole photo.

    Attributes
    ----------
    figure : bool
        At the photo's size, up to `EDGE_AREA` pixels.
    odds
        Calibrated log-odds of figure, at a lower resolution.
    agreement
        The IoU of the figure with what the cues say pixel by pixel, before the cut.
    """

    figure: np.ndarray
    odds: np.ndarray
    agreement: float


class Refiner:
    """Joins a model's shape, the class's evidence and the photo's own colours in one cut after another."""

    def __init__(self, subject: Subject, found: Found, posterior: Posterior, weights: Weights) -> None:
        grid, canvas = found.grid, (posterior.proba.shape[0], posterior.proba.shape[1])
        inside = found.placement.footprint(grid, canvas)
        shape = found.placement.lift(posterior.shape_odds, grid).clip(-MAX_SHAPE_ODDS, MAX_SHAPE_ODDS)
        shape = np.where(inside, shape, np.minimum(shape, 0) - STRAY_PENALTY)
        belief = found.placement.lift(1 - posterior.proba[..., 0], grid)
        belief = np.where(inside, belief, found.figure).clip(0.01, 0.99)
        self._subject, self._found, self._canvas = subject, found, canvas
        self._odds = 1.3 * weights.shape * shape + weights.evidence * found.evidence + 0.1 * logit(belief)
        self._colours = BandedColours.fit(
            found.colour_bins, (belief + found.figure) / 2, band_positions(found.placement, canvas, grid[0])
        )

    def refine(self) -> Refined:
        """Cut everything at twice the grid's resolution, then a band along the boundary at finer ones."""
        first, *finer = self._sizes()
        lab, odds = self._terms(first, np.s_[0 : first[0], 0 : first[1]])
        figure = coarse = GridCut(edge_weights(lab, COARSE_EDGES)).solve(odds)
        for size in finer:
            figure = self._cut_band(resize(blur(figure, 2), size))
        return Refined(figure, _calibrated(coarse, odds), soft_iou(coarse, expit(odds)))

    def _cut_band(self, soft: np.ndarray) -> np.ndarray:
        """Decide the pixels that an enlarged, blurred figure leaves in doubt."""
        band, figure = (soft > 0.01) & (soft < 0.99), soft >= 0.99
        if band.any():
            left, top, right, bottom = extent_of(band, 1)
            window = np.s_[top:bottom, left:right]
            lab, odds = self._terms((soft.shape[0], soft.shape[1]), window)
            band = band[window]
            odds[band] += 1.2 * logit(soft[window][band])  # holds the band's rims to the pixels beyond them
            figure[window] |= GridCut(edge_weights(lab, FINE_EDGES, valid=band), band).solve(odds)
        return figure

    def _sizes(self) -> list[Shape]:
        height, width = self._subject.shape
        last = min(1, (EDGE_AREA / (height * width)) ** 0.5)
        first = min(2 / self._found.frame.scale_x, last)
        zooms = np.geomspace(first, last, 1 + int(np.ceil(np.log(last / first) / np.log(MAX_ZOOM))))
        return [(max(1, round(height * zoom)), max(1, round(width * zoom))) for zoom in zooms]

    def _terms(self, size: Shape, window: tuple[slice, slice]) -> tuple[np.ndarray, np.ndarray]:
        """Lab and the unary term, in a window of the photo at `size`."""
        subject, found, (rows, columns) = self._subject, self._found, window
        lab = to_lab(subject.resized(size, window))
        shape = lab.shape[0], lab.shape[1]
        part = Placement.over((columns.start, rows.start, columns.stop, rows.stop), shape)
        on_grid = part.resized(size, subject.shape).within(found.frame, subject.shape, found.grid)
        bands = band_positions(found.in_photo.resized(subject.shape, size), self._canvas, size[0])
        odds = on_grid.take(self._odds, shape)
        self._colours.add_odds(odds, colour_bins(lab), bands[rows])
        odds[~on_grid.covered(found.grid, shape)] = -100
        return lab, odds


def soft_iou(first: np.ndarray, second: np.ndarray) -> float:
    """Intersection over union of two soft masks, and 0 if both are empty."""
    return float(np.minimum(first, second).sum() / (np.maximum(first, second).sum() + 1e-6))


def _calibrated(figure: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """A logistic regression of the truth on the cut's neighbourhood and its unary term, over five classes."""
    return 1.2 * (2 * blur(figure, 10) - 1) + 0.48 * odds.clip(-10, 10) - 0.3
