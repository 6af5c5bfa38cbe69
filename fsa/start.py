"""The model that EM starts from: figure and ground first, then parts within the figure, then shape."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter

from fsa.appearance import Appearance, appearance_statistics, start_appearance
from fsa.colours import fit_colours
from fsa.layout import cluster_places
from fsa.learning import first_state, prepare, step
from fsa.model import (
    Model,
    Observer,
    PartEvidence,
    allowed_labels,
    draw_colouring,
    draw_labels,
    first_counts,
    has_figure,
    observe,
    pure_pixels,
)
from fsa.settings import Settings
from fsa.shape import Shape, assign_blocks
from fsa.softmax import label_probabilities
from segcore.describe.evidence import fit_evidence
from segcore.model.records import UNLABELLED, View

MAX_PHOTOS = 128
N_FIGURE_ROUNDS, N_PART_ROUNDS = 12, 4
N_TRIAL_ITERATIONS = 5
N_EVIDENCE_PIXELS = 60_000
N_EVIDENCE_STEPS = 300
BLOB = 0.87
"""The first figure's radius without a search, where the canvas's is 1."""
FLOOR = 0.02
"""Added to mean label probabilities before their logarithm is taken."""
LOGIT_RANGE = 6.0
"""About how far a mask moves between a pixel's being surely out of a part and surely in it."""


def start_model(
    views: Sequence[View], settings: Settings, part_maps: bool, rng: np.random.Generator, n_jobs: int | None
) -> Model:
    """Start from a sample of the views, those with masks first. Of several starts, a short run picks one."""
    order = sorted(rng.permutation(len(views)), key=lambda n: views[n].labels is None)
    views = [views[n] for n in order[:MAX_PHOTOS]]
    rgb = np.concatenate([view.rgb[view.valid] for view in views])
    colours = fit_colours(rgb, settings.n_colours, settings.temper, rng)
    observer = Observer(colours, None, settings.n_parts, part_maps)
    models = [_one_start(views, observer, settings, rng) for _ in range(settings.n_init)]
    if len(models) == 1:
        return models[0]
    return max(models, key=lambda model: _trial_objective(model, views, settings, n_jobs))


def _one_start(
    views: Sequence[View], observer: Observer, settings: Settings, rng: np.random.Generator
) -> Model:
    figures = _first_figures(views)
    pure = np.stack([pure_pixels(observer, view).ravel() for view in views])
    layout = (
        _mean_parts(views, observer)
        if observer.part_maps
        else cluster_places(views, figures * pure, settings.n_parts, rng)
    )
    proba = _clamp(np.concatenate([1 - figures[:, None], figures[:, None] * layout], axis=1), views, observer)
    observer = replace(observer, part_evidence=_fit_part_evidence(views, proba * pure[:, None], rng))
    proba, appearance = _settle(views, observer, proba, settings, rng)
    if not observer.part_maps:
        observer = replace(observer, part_evidence=_fit_part_evidence(views, proba * pure[:, None], rng))
    return Model(_principal_shapes(proba, views[0].valid.shape, settings, rng), appearance, observer)


def _trial_objective(model: Model, views: Sequence[View], settings: Settings, n_jobs: int | None) -> float:
    batches = prepare(model.observer, views, n_jobs)
    state = first_state(model, batches, n_jobs)
    for _ in range(N_TRIAL_ITERATIONS):
        state = step(state, batches, settings, n_jobs)
    return state.objective


def _first_figures(views: Sequence[View]) -> np.ndarray:
    """p(figure), as (n, n_pixels): the masks, else the search's, else a central blob."""
    figures = np.stack([view.figure.ravel() for view in views])
    if not any(map(has_figure, views)):
        y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in views[0].valid.shape), indexing="ij")
        figures[:] = np.clip(0.5 + 2 * (BLOB - np.hypot(x, y).ravel()), FLOOR, 1 - FLOOR)
    for figure, view in zip(figures, views, strict=True):
        if view.labels is not None:
            np.copyto(figure, view.labels.ravel() > 0, where=view.labels.ravel() != UNLABELLED)
    return figures


def _mean_parts(views: Sequence[View], observer: Observer) -> np.ndarray:
    """p(part | figure) at each place, from the part maps."""
    maps = np.stack([view.labels for view in views if view.labels is not None])
    totals = [
        gaussian_filter((maps == part + 1).mean(axis=0), 2).ravel() + 1e-6 for part in range(observer.n_parts)
    ]
    return totals / np.sum(totals, axis=0)


def _clamp(proba: np.ndarray, views: Sequence[View], observer: Observer) -> np.ndarray:
    proba = proba.astype(np.float32) + 1e-6
    for labels, view in zip(proba, views, strict=True):
        if view.labels is not None:
            labels *= allowed_labels(observer, view.labels)
    return proba / proba.sum(axis=1, keepdims=True)


def _settle(
    views: Sequence[View], observer: Observer, proba: np.ndarray, settings: Settings, rng: np.random.Generator
) -> tuple[np.ndarray, Appearance]:
    """A few rounds of EM for the model without v, which fit the labels to each photo."""
    pixels, colours = observe(observer, views, anchored=True), observer.colours
    counts = first_counts(colours, pixels, proba, rng)
    appearance = start_appearance(counts + pixels.known, settings.n_classes, settings.concentration, rng)
    for _ in range(N_FIGURE_ROUNDS if observer.n_parts == 1 else N_PART_ROUNDS):
        colouring, likelihood = draw_colouring(appearance, colours, pixels, counts, rng)
        proba = label_probabilities(np.stack([_mean_mask(proba)] * len(views)), likelihood)[1]
        counts = draw_labels(colours, pixels, colouring.tempered, proba, rng)
        appearance = appearance_statistics(appearance, colouring.classes, counts + pixels.known)
    return proba, appearance


def _mean_mask(proba: np.ndarray) -> np.ndarray:
    log_mean = np.log(proba.mean(axis=0) + np.float32(FLOOR))
    return log_mean[1:] - log_mean[0]


def _fit_part_evidence(
    views: Sequence[View], proba: np.ndarray, rng: np.random.Generator
) -> PartEvidence | None:
    """Train on the figure's pixels, labelled by their most probable part, if there are parts and features."""
    n_parts = proba.shape[1] - 1
    if n_parts == 1 or not views[0].features.size:
        return None
    features, parts = [], []
    for view, labels in zip(views, proba.argmax(axis=1), strict=True):
        inside = rng.permutation(np.flatnonzero(labels))[: N_EVIDENCE_PIXELS // len(views)]
        features.append(view.features.reshape(len(labels), -1)[inside])
        parts.append(labels[inside] - 1)
    shares = np.bincount(np.concatenate(parts), minlength=n_parts) + 1
    network = fit_evidence(np.concatenate(features), np.concatenate(parts), n_parts, rng, N_EVIDENCE_STEPS)
    return PartEvidence(network, shares / shares.sum())


def _principal_shapes(
    proba: np.ndarray, canvas: tuple[int, ...], settings: Settings, rng: np.random.Generator
) -> Shape:
    """F from the principal components of the label maps. Axes that the photos do not span start at 0."""
    blocks = assign_blocks(settings.n_latent, settings.n_parts, settings.local)
    centred = gaussian_filter((proba - proba.mean(axis=0)).reshape(*proba.shape[:2], *canvas), 1, axes=(2, 3))
    scores = np.zeros((len(proba), settings.n_latent), np.float32)
    for block in np.unique(blocks):
        maps = (centred if block < 0 else centred[:, block + 1]).reshape(len(proba), -1)
        axes = np.flatnonzero(blocks == block)[: len(proba)]
        scores[:, axes] = np.linalg.eigh(maps @ maps.T)[1][:, ::-1][:, : len(axes)]
    slopes = np.tensordot(scores.T, centred, 1) / len(proba) ** 0.5
    loadings = LOGIT_RANGE / 2 * (slopes[:, 1:] - slopes[:, :1])
    shape = Shape(loadings, _mean_mask(proba).reshape(-1, *canvas), blocks)
    return shape.with_stacked(shape.stacked)
