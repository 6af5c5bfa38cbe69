"""Figures of a model's shape space. Each draws on `ax`, or on a new figure, and returns the axes.

`part` is None for all the parts in their colours, 0 for the background, or a part's number.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from segcore.draw.decoder import ShapeModel
from segcore.draw.landmarks import draw_classes, draw_photos
from segcore.draw.paint import figure_window, paint_parts, thumbnail
from segcore.draw.sheet import draw_sheet, fit_extent, new_axes, remove_frame
from segcore.errors import InputError
from segcore.read.photos import as_photos

MAX_STEPS = 25
_PHOTO_AREA = 320 * 240
_FADED = 0.4


def plot_grid(
    model: ShapeModel,
    axes: Sequence[int] = (0, 1),
    part: int | None = None,
    *,
    photos: Any = None,
    v: np.ndarray | None = None,
    labels: Sequence[Any] | None = None,
    n_steps: int = 7,
    reach: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Shapes over a grid on two axes of v, the others being 0: Figure 2(b) of the FSA paper.

    Parameters
    ----------
    axes
        The axes of v to run across and up, counted from 0.
    photos
        Shown where they fall, as many as fit without overlap.
    v : (n_photos, n_latent)
        Shown as dots. Inferred from `photos` if it is not given.
    labels
        A class per photo. Each class then has one prototype, its mean shape, in place of the photos.
    reach
        The grid runs from -reach to reach. By default 2, or as far as nearly all of `v`.
    """
    axes = _checked_axes(model, axes)
    photos = None if photos is None else as_photos(photos)
    v = _checked_v(model, v, photos, labels)
    if reach is None:
        reach = 2.0 if v is None else max(2.0, np.ceil(2 * np.quantile(np.abs(v[:, axes]), 0.98)) / 2)
    steps = _steps(-reach, reach, n_steps)
    grid = np.zeros((n_steps**2, model.n_latent_))
    grid[:, axes] = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    classes, members = np.unique([] if labels is None else np.asarray(labels, str), return_inverse=True)
    means = [] if v is None else [v[members == index].mean(axis=0) for index in range(len(classes))]
    tiles = _shapes(model, np.vstack([grid, *means]), part)

    cell = steps[1] - steps[0]
    ax = _draw_grid(tiles[: len(grid)], steps, 1.0 if photos is None and labels is None else _FADED, ax)
    ax.set(xlabel=f"v{axes[0] + 1}", ylabel=f"v{axes[1] + 1}")
    if v is not None and labels is not None:
        draw_classes(ax, v[:, axes], members, classes, tiles[len(grid) :], cell)
    elif v is not None:
        draw_photos(ax, v[:, axes], photos, cell)
    return ax


def plot_sweep(
    model: ShapeModel,
    axes: Sequence[int] | None = None,
    part: int | None = None,
    *,
    n_steps: int = 7,
    reach: float = 2.0,
    ax: Axes | None = None,
) -> Axes:
    """A row of shapes along each of `axes`, by default the first eight. For PCASeg, these are its modes."""
    axes = range(min(model.n_latent_, 8)) if axes is None else axes
    _check_range(model, axes)
    steps = _steps(-reach, reach, n_steps)
    v = np.eye(model.n_latent_)[list(axes), None] * steps[:, None]
    ax = draw_sheet(_shapes(model, v.reshape(-1, model.n_latent_), part), n_steps, ax)
    ax.set_xticks(range(n_steps), _tick_labels(steps))
    ax.set_yticks(range(len(axes)), [f"v{axis + 1}" for axis in axes])
    return ax


def plot_morph(
    model: ShapeModel,
    start: Any,
    end: Any,
    part: int | None = None,
    *,
    n_steps: int = 6,
    ax: Axes | None = None,
) -> Axes:
    """The shapes on the straight line from one photo's v to another's, between the two photos."""
    photos = as_photos([start, end])
    first, last = model.transform(photos)
    shapes = _shapes(model, first + _steps(0, 1, n_steps)[:, None] * (last - first), part)
    ends = [np.asarray(thumbnail(photo.read(_PHOTO_AREA), _PHOTO_AREA)) for photo in photos]
    return draw_sheet([ends[0], *shapes, ends[1]], n_steps + 2, ax)


def plot_samples(
    model: ShapeModel,
    n_samples: int = 12,
    part: int | None = None,
    *,
    n_columns: int = 6,
    random_state: int | None = 0,
    ax: Axes | None = None,
) -> Axes:
    """Shapes at draws of v from its prior, N(0, I)."""
    v = np.random.default_rng(random_state).standard_normal((max(n_samples, 0), model.n_latent_))
    return draw_sheet(_shapes(model, v, part), n_columns, ax)


def _shapes(model: ShapeModel, v: np.ndarray, part: int | None) -> list[np.ndarray]:
    """An RGBA picture for each v, all cropped alike."""
    if part is not None and not 0 <= part <= model.n_parts_:
        raise InputError(f"There is no part {part}: choose 1 to {model.n_parts_}, or 0 for the background.")
    if not len(v):
        return []
    proba = model.inverse_transform(v)
    return list(paint_parts(proba[:, *figure_window(proba)], part))


def _draw_grid(tiles: Sequence[np.ndarray], steps: np.ndarray, alpha: float, ax: Axes | None) -> Axes:
    aspect = float(np.clip(tiles[0].shape[0] / tiles[0].shape[1], 0.6, 1.6))
    if ax is None:
        ax = new_axes(min(10, 9 / aspect), min(10 * aspect, 9))
    cell = steps[1] - steps[0]
    for index, tile in enumerate(tiles):
        row, column = divmod(index, len(steps))
        extent = fit_extent(tile, (steps[column], steps[row]), 0.94 * cell, aspect)
        ax.imshow(tile, extent=extent, alpha=alpha, interpolation="bilinear")
    limits = steps[0] - cell / 2, steps[-1] + cell / 2
    ax.set_xticks(steps, _tick_labels(steps))
    ax.set_yticks(steps, _tick_labels(steps))
    ax.set(xlim=limits, ylim=limits, aspect=aspect)
    remove_frame(ax)
    return ax


def _steps(low: float, high: float, n_steps: int) -> np.ndarray:
    if not 2 <= n_steps <= MAX_STEPS or not low < high < np.inf:
        raise InputError(f"n_steps must be from 2 to {MAX_STEPS}, and reach a number above 0.")
    return np.linspace(low, high, n_steps)


def _tick_labels(steps: np.ndarray) -> list[str]:
    return [f"{step:z.1f}" for step in steps]


def _check_range(model: ShapeModel, axes: Sequence[int]) -> None:
    for axis in axes:
        if not 0 <= axis < model.n_latent_:
            raise InputError(f"There is no axis v{axis + 1}: this model has v1 to v{model.n_latent_}.")


def _checked_axes(model: ShapeModel, axes: Sequence[int]) -> list[int]:
    if model.n_latent_ < 2:
        raise InputError("A grid needs two axes, and this model's v has one. Draw a sweep, or fit more.")
    if len(axes) != 2 or axes[0] == axes[1]:
        raise InputError("A grid needs two different axes of v.")
    _check_range(model, axes)
    return list(axes)


def _checked_v(model: ShapeModel, v: np.ndarray | None, photos: Any, labels: Any) -> np.ndarray | None:
    if v is None and photos is None:
        if labels is not None:
            raise InputError("To place the classes, give photos or v beside the labels.")
        return None
    v = model.transform(photos) if v is None else np.asarray(v, float)
    if v.shape[1:] != (model.n_latent_,) or not len(v) or not np.isfinite(v).all():
        raise InputError(f"v must be finite, of shape (n_photos, {model.n_latent_}). Its shape is {v.shape}.")
    if any(given is not None and len(given) != len(v) for given in (photos, labels)):
        raise InputError("photos, v and labels must be of one length.")
    return v
