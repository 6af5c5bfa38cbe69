"""Pictures laid out in rows and columns on one matplotlib axes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from segcore.errors import InputError

_FILL = 0.94
_MAX_INCHES = 10.0
_TILE_INCHES = 2.0


def new_axes(width: float, height: float) -> Axes:
    """The axes of a new pyplot figure, of this many inches."""
    from matplotlib import pyplot as plt  # callers who bring their own axes need no backend

    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def draw_sheet(tiles: Sequence[np.ndarray], n_columns: int, ax: Axes | None) -> Axes:
    """Draw pictures of any sizes, row by row. The one in column x and row y is centred on (x, y)."""
    if not len(tiles) or n_columns < 1:
        raise InputError("There is nothing to draw: give at least one photo, sample or step, and one column.")
    n_columns = min(n_columns, len(tiles))
    n_rows = -(-len(tiles) // n_columns)
    aspect = float(np.median([tile.shape[0] / tile.shape[1] for tile in tiles]))
    if ax is None:
        inches = min(_TILE_INCHES, _MAX_INCHES / n_columns, 2 * _MAX_INCHES / (n_rows * aspect))
        ax = new_axes(inches * n_columns + 0.6, inches * n_rows * aspect + 0.6)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, n_columns)
        left, right, top, bottom = fit_extent(tile, (column, row), _FILL, aspect)
        ax.imshow(tile, extent=(left, right, bottom, top), interpolation="bilinear")
    ax.set(xlim=(-0.5, n_columns - 0.5), ylim=(n_rows - 0.5, -0.5), aspect=aspect, xticks=[], yticks=[])
    remove_frame(ax)
    return ax


def fit_extent(
    picture: np.ndarray, centre: Sequence[float], side: float, aspect: float
) -> tuple[float, float, float, float]:
    """(xmin, xmax, ymin, ymax) of a picture, undistorted, within a square of data on axes of this aspect."""
    tallness = picture.shape[0] / picture.shape[1] / aspect
    half_width, half_height = side / 2 * min(1, 1 / tallness), side / 2 * min(1, tallness)
    return centre[0] - half_width, centre[0] + half_width, centre[1] - half_height, centre[1] + half_height


def remove_frame(ax: Axes) -> None:
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
