"""The model's one target distribution, the records that hold it, and its Gibbs updates.

    p(v) p(A) prod_d sum_l p(s_d = l | v) e_dl sum_w (theta_lw N(x_d | mu_w, Sigma_w))^temper

e_dl is frozen evidence from the pixel's features, and a mask sets it to 0 for the labels that it rules out.
The sums are over each pixel's label s_d and Gaussian z_d. With e = 1, temper = 1 and theta = phi, this is the
published model.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fsa.appearance import Appearance, draw_classes, draw_weights, log_marginal
from fsa.colours import N_CELLS, N_KEPT, Colours, colour_cells
from fsa.labels import draw_counts, pixel_likelihood
from fsa.shape import Shape
from segcore.describe.evidence import Evidence
from segcore.model.records import UNLABELLED, View

LOWEST_EVIDENCE = -12.0
ANCHOR, HOLD = 3.0, 0.6
"""The power to which the search's p(figure) enters e: while learning, and at inference."""
RIM = 0.9


@dataclass(frozen=True)
class PartEvidence:
    """A classifier of the figure's pixels, and the parts' `shares` (n_parts,) of the figure."""

    network: Evidence
    shares: np.ndarray

    def log_ratios(self, features: np.ndarray) -> np.ndarray:
        """log p(features | part) - log p(features | figure), as (n_parts, n_pixels)."""
        logits = self.network.log_ratios(features).reshape(len(self.shares), -1)
        logits -= logits.max(axis=0)
        return logits - np.log(self.shares.astype(np.float32) @ np.exp(logits))


@dataclass(frozen=True)
class Observer:
    """The frozen half of the model, which turns views into `Pixels`.

    `part_maps` says whether label 1 in a mask is part 1 or any part.
    """

    colours: Colours
    part_evidence: PartEvidence | None
    n_parts: int
    part_maps: bool


@dataclass(frozen=True)
class Model:
    """Everything that FSA learns."""

    shape: Shape
    appearance: Appearance
    observer: Observer

    def __post_init__(self) -> None:
        """Kernels do not check their bounds, and a model may come from a file."""
        shape, appearance, colours = self.shape, self.appearance, self.observer.colours
        n_parts, n_colours = self.observer.n_parts, len(colours.means)
        if not (
            shape.loadings.shape == (len(shape.blocks), n_parts, *shape.mean_mask.shape[-2:])
            and shape.mean_mask.shape == shape.loadings.shape[1:]
            and appearance.colour_counts.shape == (*appearance.class_counts.shape, n_colours)
            and appearance.colour_counts.shape[:-2] == (n_parts + 1,)
            and colours.means.shape == colours.variances.shape == (max(n_colours, N_KEPT), 3)
        ):
            raise ValueError("the sizes of its arrays disagree")


@dataclass(frozen=True)
class Pixels:
    """A batch of views, as the sampler reads them.

    Attributes
    ----------
    cells : (n, n_pixels) uint16
        Each pixel's cell of colour space, or N_CELLS where its colour is not seen.
    evidence : (n, n_parts + 1, n_pixels) float32
        e_dl, divided by its largest value at each pixel.
    known : (n, n_parts + 1, n_colours)
        Counts from the background beyond the canvas, on which p(A) is conditioned.
    log_scale : (n,)
        What the divisions here and in the colour table took from the log-likelihood.
    seeds : (n,) uint64
    """

    cells: np.ndarray
    evidence: np.ndarray
    known: np.ndarray
    log_scale: np.ndarray
    seeds: np.ndarray

    @property
    def n_valid(self) -> np.ndarray:
        return (self.cells != N_CELLS).sum(axis=1)


@dataclass(frozen=True)
class Colouring:
    """A draw of A: `classes` (n, n_parts + 1), theta as `weights`, and theta^temper as float32 `tempered`."""

    classes: np.ndarray
    weights: np.ndarray
    tempered: np.ndarray


def observe(observer: Observer, views: Sequence[View], anchored: bool) -> Pixels:
    """The views as one batch. Anchoring holds figure and ground near where the search left them."""
    return Pixels(*map(np.stack, zip(*(_observe(observer, view, anchored) for view in views), strict=True)))


def has_figure(view: View) -> bool:
    """Whether figure and ground have been settled in this view."""
    return bool((view.figure != 0.5).any())


def pure_pixels(observer: Observer, view: View) -> np.ndarray:
    """The valid pixels from which looks are learned, as (height, width) bool.

    The figure's rim mixes its colours with the ground's, and would gather into a part of its own.
    """
    if observer.part_maps or observer.n_parts == 1 or not has_figure(view):
        return view.valid
    figure = np.pad(view.figure, 1, mode="edge")
    around = (figure[:-2, 1:-1] + figure[2:, 1:-1] + figure[1:-1, :-2] + figure[1:-1, 2:]) / 4
    return view.valid & ((view.figure < 0.5) | (around > RIM))


def allowed_labels(observer: Observer, labels: np.ndarray) -> np.ndarray:
    """Which labels a mask leaves open at each pixel, as bool (n_parts + 1, n_pixels)."""
    labels, options = labels.ravel(), np.arange(observer.n_parts + 1)[:, None]
    return (labels == UNLABELLED) | (
        labels == options if observer.part_maps else (labels > 0) == (options > 0)
    )


def draw_colouring(
    appearance: Appearance, colours: Colours, pixels: Pixels, counts: np.ndarray, rng: np.random.Generator
) -> tuple[Colouring, np.ndarray]:
    """Draw A | S, Z. Returns it, and what each pixel then says for each label."""
    counts = counts + pixels.known
    classes = draw_classes(appearance, counts, rng)
    weights = draw_weights(appearance, classes, counts, rng)
    tempered, table = (weights**colours.temper).astype(np.float32), colours.table
    likelihood = pixel_likelihood(pixels.cells, table.components, table.densities, tempered, pixels.evidence)
    return Colouring(classes, weights, tempered), likelihood


def draw_labels(
    colours: Colours, pixels: Pixels, tempered: np.ndarray, posterior: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw S from `posterior` and Z | S, A. Only their counts matter, which come back times the temper."""
    table, noise = colours.table, rng.bit_generator.random_raw(pixels.cells.shape)
    return colours.temper * draw_counts(
        pixels.cells, table.components, table.densities, tempered, posterior, noise
    )


def first_counts(colours: Colours, pixels: Pixels, proba: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As `draw_labels`, before there is any A."""
    return draw_labels(colours, pixels, np.ones(pixels.known.shape, np.float32), proba, rng)


def colouring_divergence(
    appearance: Appearance, pixels: Pixels, colouring: Colouring, counts: np.ndarray
) -> np.ndarray:
    """log p(A | S, Z) - log p(A), as (n,): what the log evidence pays for fitting A."""
    marginal = log_marginal(appearance, counts + pixels.known) - log_marginal(appearance, pixels.known)
    return (counts * np.log(colouring.weights)).sum(axis=(1, 2)) - marginal


def _observe(observer: Observer, view: View, anchored: bool) -> tuple:
    seen = (pure_pixels(observer, view) if anchored else view.valid).ravel()
    cells = np.where(seen, colour_cells(view.rgb), N_CELLS)
    log_evidence = _figure_evidence(observer, view, ANCHOR if anchored else HOLD)
    if observer.part_evidence is not None:
        log_evidence[1:] += observer.part_evidence.log_ratios(view.features) * seen
    top = log_evidence.max(axis=0)
    evidence = np.exp(np.maximum(log_evidence - top, LOWEST_EVIDENCE)) * np.isfinite(log_evidence)
    log_scale = observer.colours.table.log_scales[cells].sum() + top.sum(dtype=float)
    return cells, evidence, _surround_counts(observer, view), log_scale, np.uint64(view.seed)


def _figure_evidence(observer: Observer, view: View, power: float) -> np.ndarray:
    """log e_dl from the search and the mask, as (n_parts + 1, n_pixels) float32, and 0 on padding."""
    log_evidence = np.empty((observer.n_parts + 1, view.valid.size), np.float32)
    figure = view.figure.ravel().clip(1e-3, 1 - 1e-3)
    log_evidence[0] = power * np.log(2 - 2 * figure)
    log_evidence[1:] = power * np.log(2 * figure) + view.evidence.ravel()
    if view.labels is not None:
        log_evidence *= view.labels.ravel() == UNLABELLED
        log_evidence[~allowed_labels(observer, view.labels)] = -np.inf
    return np.where(view.valid.ravel(), log_evidence, 0)


def _surround_counts(observer: Observer, view: View) -> np.ndarray:
    """Each colour counts for its most probable Gaussian, and together they weigh no more than the canvas."""
    colours = observer.colours
    counts = np.zeros((observer.n_parts + 1, len(colours.means)))
    counts[0] = np.bincount(
        colours.table.components[colour_cells(view.surround), 0], minlength=counts.shape[1]
    )
    return counts * colours.temper * view.valid.size / max(view.valid.size, len(view.surround))
