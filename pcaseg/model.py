"""What learning leaves behind, and how it segments a photo by itself."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from pcaseg.appearance import class_odds
from pcaseg.energy import flip_costs, shape_odds
from pcaseg.settings import Settings
from pcaseg.shape import ShapeModel
from pcaseg.steps import Estimate, Prepared, estimate_view, likelihood_change, prepare_view
from segcore.model.records import Posterior, View
from segcore.place.resample import resize

_MOST_ITERATIONS = 12


@dataclass(frozen=True)
class Model:
    """Everything that is learned.

    Attributes
    ----------
    settings
    canvas : (height, width)
    shapes
        The deformation model: at the canvas's size, or smaller for the raw variation.
    colours : (2, n_colour_bins), or None
        The class's figure and ground histograms, for the global variation.
    """

    settings: Settings
    canvas: tuple[int, int]
    shapes: ShapeModel
    colours: np.ndarray | None

    @property
    def class_odds(self) -> np.ndarray | None:
        """The log odds of each colour bin, for the global variation."""
        return None if self.colours is None else class_odds(self.colours, self.settings)


def restrict(model: Model, shapes: np.ndarray) -> np.ndarray:
    """Step 4: the guesses (n, height, width) nearest to `shapes` in the bases' span (equation 2.3)."""
    if not model.settings.deformation:
        return shapes.astype(np.float32)
    return _on_canvas(model.shapes.reconstruct(model.shapes.project(shapes)), model.canvas)


def fit_view(model: Model, photo: Prepared) -> tuple[Estimate, int]:
    """Iterate on one photo with the model held fixed. Returns the last estimate and the iterations run."""
    settings, colour_odds = model.settings, model.class_odds
    guess, likelihoods, change, n_iter = None, None, np.inf, 0
    while change >= settings.tol and n_iter < _MOST_ITERATIONS:
        estimate = estimate_view(photo, guess, colour_odds, settings)
        change = likelihood_change(photo, likelihoods, estimate.likelihoods)
        guess, likelihoods = restrict(model, estimate.shape[None])[0], estimate.likelihoods
        n_iter += 1
    return estimate, n_iter


def infer(model: Model, view: View) -> Posterior:
    """Segment one view. v is its coefficients, scaled to unit variance over the training masks."""
    photo = prepare_view(view, model.settings)
    estimate, n_iter = fit_view(model, photo)
    spread = np.sqrt(model.shapes.variances)
    v = model.shapes.project(estimate.shape) / np.where(spread > 0, spread, 1)
    prior_odds = shape_odds(_reconstruct(model, v[None])[0])
    odds = np.where(view.valid, _figure_odds(photo, estimate, model.settings), prior_odds)
    return Posterior(v, _both_labels(expit(odds)), prior_odds, {"Iterations": n_iter})


def decode(model: Model, v: np.ndarray) -> np.ndarray:
    """The shapes that v (n, n_latent) stands for, clipped to probabilities: (n, height, width, 2)."""
    return _both_labels(_reconstruct(model, v).clip(0, 1))


def _figure_odds(photo: Prepared, estimate: Estimate, settings: Settings) -> np.ndarray:
    """Log odds that are positive just where the segmentation has the figure."""
    odds = estimate.odds
    if photo.weights is not None:
        odds = flip_costs(estimate.figure, odds, photo.weights, photo.view.valid)
        odds /= 2 * max(settings.smoothness, 1)  # given its neighbours, a pixel is far too sure of itself
    return np.where(estimate.figure, np.maximum(odds, 1e-3), np.minimum(odds, -1e-3))


def _reconstruct(model: Model, v: np.ndarray) -> np.ndarray:
    coefficients = (v * np.sqrt(model.shapes.variances)).astype(np.float32)
    return _on_canvas(model.shapes.reconstruct(coefficients), model.canvas)


def _on_canvas(shapes: np.ndarray, canvas: tuple[int, int]) -> np.ndarray:
    return shapes if shapes.shape[1:] == canvas else np.stack([resize(shape, canvas) for shape in shapes])


def _both_labels(figure: np.ndarray) -> np.ndarray:
    return np.stack([1 - figure, figure], axis=-1, dtype=np.float32)
