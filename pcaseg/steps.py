"""What one iteration does to one photo: steps 1 to 3 of figure 2.2.

A *guess* is the thesis's ŝ: the grey-level shape (height, width) float32 from which an iteration starts.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from pcaseg.appearance import Palette, choose_histogram
from pcaseg.energy import pairwise_term, shape_odds, unary_term
from pcaseg.settings import Settings
from segcore.model.cut import GridCut
from segcore.model.records import UNLABELLED, View
from segcore.place.resample import resize
from segcore.place.subject import CERTAIN

_KNOWN = np.float32(1e9)
"""The odds of a pixel that the user has labelled."""


@dataclass(frozen=True)
class Prepared:
    """What stays the same about a view from one iteration to the next.

    Attributes
    ----------
    view, palette
    evidence : (height, width), or None
        The view's evidence with its weight, unless that is 0 everywhere.
    known : (height, width) int8, or None
        1 where the user's mask says figure, -1 where it or certain evidence says ground, otherwise 0.
    weights : (n_directions, height, width), or None
        The pairwise term, if there is to be a cut.
    cut
        Keeps the last cut's flow, which saves time and never changes a result. None to build one each time.
    """

    view: View
    palette: Palette
    evidence: np.ndarray | None
    known: np.ndarray | None
    weights: np.ndarray | None
    cut: GridCut | None


@dataclass(frozen=True)
class Estimate:
    """One photo after step 3.

    Attributes
    ----------
    likelihoods : (n_palette_bins,)
        The likelihood image u (equation 2.2), which the palette can paint.
    odds : (height, width)
        The unary term if there was a cut, and otherwise the log odds.
    figure : (height, width) bool
        The segmentation s. False in the padding.
    shape
        What PCA is given: s, or u scaled down. The padding is missing data, which the guess has filled in.
    """

    likelihoods: np.ndarray
    odds: np.ndarray
    figure: np.ndarray
    shape: np.ndarray


def prepare_view(view: View, settings: Settings, keep_flow: bool = True) -> Prepared:
    weights = pairwise_term(view, settings) if settings.estimate == "map" else None
    cut = GridCut(weights, view.valid) if keep_flow and weights is not None else None
    evidence = np.float32(settings.evidence_weight) * view.evidence
    palette = Palette.of(view, choose_histogram(settings))
    return Prepared(view, palette, evidence if evidence.any() else None, _known_labels(view), weights, cut)


def first_guess(view: View, settings: Settings) -> np.ndarray:
    """A centred circle (section 2.5.2), or the figure that the search for the object left."""
    if _starts_from_search(view, settings):
        return view.figure.astype(np.float32)
    y, x = (((2 * np.arange(side, dtype=np.float32) + 1) / side - 1) ** 2 for side in view.valid.shape)
    squares = y[:, None] + x
    return (squares <= max(settings.radius**2, squares.min())).astype(np.float32)


def count_colours(photo: Prepared, guess: np.ndarray | None, settings: Settings) -> np.ndarray:
    """Step 1: the photo's figure and ground histograms, (2, n_palette_bins)."""
    guess = first_guess(photo.view, settings) if guess is None else guess
    return photo.palette.count(_obeying_mask(photo, guess), settings.binarise)


def estimate_view(
    photo: Prepared, guess: np.ndarray | None, class_odds: np.ndarray | None, settings: Settings
) -> Estimate:
    """Steps 1 to 3, with the photo's own histograms unless the log odds of the class's are given.

    With no guess yet, the first guess stands in. A circle then picks colours, but says nothing about shape.
    """
    knows_shape = settings.deformation and (guess is not None or _starts_from_search(photo.view, settings))
    guess = first_guess(photo.view, settings) if guess is None else guess
    if class_odds is None:
        colour_odds = choose_histogram(settings).log_odds(
            photo.palette.bins, count_colours(photo, guess, settings)
        )
    else:
        colour_odds = class_odds[photo.palette.bins]
    odds = _obeying_mask(photo, _pixel_odds(photo, colour_odds, guess if knows_shape else None, settings))
    figure = _segment(photo, odds)
    return Estimate(expit(colour_odds), odds, figure, _observed_shape(photo, odds, figure, guess, settings))


def likelihood_change(photo: Prepared, before: np.ndarray | None, after: np.ndarray) -> float:
    """The convergence test's measure: the mean absolute change of u over the pixels. 1 at the start."""
    return 1.0 if before is None else float(np.abs(after - before) @ photo.palette.shares)


def _starts_from_search(view: View, settings: Settings) -> bool:
    return settings.start == "search" and np.ptp(view.figure) > 0.01


def _known_labels(view: View) -> np.ndarray | None:
    known = -(view.evidence < 1 - CERTAIN).astype(np.int8)
    if view.labels is not None:
        known = np.select([view.labels == 0, view.labels != UNLABELLED], [np.int8(-1), np.int8(1)], known)
    return known if known.any() else None


def _pixel_odds(
    photo: Prepared, colour_odds: np.ndarray, shape: np.ndarray | None, settings: Settings
) -> np.ndarray:
    """Step 2, joined by the shared evidence and the shape where those have weight."""
    terms = [] if photo.evidence is None else [photo.evidence]
    if shape is not None and settings.shape_weight:
        terms.append(np.float32(settings.shape_weight) * shape_odds(shape))
    if terms:
        return unary_term(sum(terms, photo.palette.paint(colour_odds)), settings)
    return photo.palette.paint(unary_term(colour_odds, settings))  # the same, once for each colour


def _segment(photo: Prepared, odds: np.ndarray) -> np.ndarray:
    """Step 3: the ML estimate (equation 2.4), or the MAP estimate (equation 2.5)."""
    if photo.weights is None:
        return (odds > 0) & photo.view.valid
    return (photo.cut or GridCut(photo.weights, photo.view.valid)).solve(odds)


def _observed_shape(
    photo: Prepared, odds: np.ndarray, figure: np.ndarray, guess: np.ndarray, settings: Settings
) -> np.ndarray:
    if settings.estimate != "raw":
        return figure | (guess > 0.5) & ~photo.view.valid
    image = np.where(photo.view.valid, expit(odds), guess.clip(0, 1))
    height, width = (max(1, round(side * settings.raw_scale)) for side in image.shape)
    return resize(image, (height, width)) if settings.deformation else image


def _obeying_mask(photo: Prepared, image: np.ndarray) -> np.ndarray:
    return image if photo.known is None else np.where(photo.known, _KNOWN * photo.known, image)
