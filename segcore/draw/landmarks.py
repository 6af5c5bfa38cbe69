"""Real photos and class prototypes, placed where they fall on a latent grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from segcore.draw.paint import thumbnail
from segcore.draw.sheet import fit_extent
from segcore.read.photos import Photo

_MAX_PHOTOS = 24
_PHOTO_AREA = 200 * 150
_INK = "#30353c"
_MARKERS = "os^DvPX*<>"
_MARKER_STYLE: dict[str, Any] = {"color": _INK, "edgecolors": "white", "linewidths": 0.5, "zorder": 5}
_LABEL_STYLE: dict[str, Any] = {
    "ha": "center",
    "va": "bottom",
    "color": "white",
    "fontsize": 9,
    "bbox": {"facecolor": _INK, "edgecolor": "none", "pad": 1.5},
}


def draw_photos(ax: Axes, points: np.ndarray, photos: Sequence[Photo] | None, side: float) -> None:
    """A dot for each of the (n, 2) points, and the photos of a few that lie well apart."""
    ax.scatter(points[:, 0], points[:, 1], s=_dot_size(points), color=_INK, alpha=0.7, linewidths=0, zorder=2)
    if photos is not None:
        inside = np.flatnonzero(np.abs(points).max(axis=1) <= ax.get_xlim()[1] - 0.4 * side)
        for index in inside[_spread_out(points[inside], 0.85 * side)]:
            picture = np.asarray(thumbnail(photos[index].read(_PHOTO_AREA), _PHOTO_AREA))
            _draw_framed(ax, picture, points[index], 0.8 * side)


def draw_classes(
    ax: Axes,
    points: np.ndarray,
    members: np.ndarray,
    classes: np.ndarray,
    shapes: Sequence[np.ndarray],
    side: float,
) -> None:
    """Each class's points and its shape at their mean. Markers tell classes apart, as colours mean parts."""
    markers = []
    for index, (name, shape) in enumerate(zip(classes, shapes, strict=True)):
        own = points[members == index]
        marker = _MARKERS[index % len(_MARKERS)]
        markers.append(
            ax.scatter(own[:, 0], own[:, 1], 2 * _dot_size(points), marker=marker, **_MARKER_STYLE)
        )
        centre = own.mean(axis=0)
        top = _draw_framed(ax, shape, centre, 0.9 * side)
        ax.text(centre[0], top, name, zorder=6, clip_on=True, parse_math=False, **_LABEL_STYLE)
    if len(classes) <= len(_MARKERS):
        names = [name.replace("$", r"\$") for name in classes]
        ax.legend(markers, names, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, frameon=False)


def _dot_size(points: np.ndarray) -> float:
    return float(np.clip(3000 / len(points), 2, 16))


def _spread_out(points: np.ndarray, gap: float) -> list[int]:
    """Indices of points at least `gap` apart on some axis, each as far as can be from those before it."""
    chosen: list[int] = []
    distances = np.abs(points).max(axis=1, initial=0) + gap
    while len(chosen) < min(_MAX_PHOTOS, len(points)) and distances.max() >= gap:
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.abs(points - points[chosen[-1]]).max(axis=1))
    return chosen


def _draw_framed(ax: Axes, picture: np.ndarray, centre: np.ndarray, side: float) -> float:
    """Draw a picture on a white card, and return the height of its top."""
    aspect = float(ax.get_aspect())
    left, right, bottom, top = extent = fit_extent(picture, centre.tolist(), side, aspect)
    corner, size = (left, bottom), (right - left, top - bottom)
    ax.add_patch(Rectangle(corner, *size, facecolor="white", zorder=3))
    ax.imshow(picture, extent=extent, aspect=aspect, interpolation="bilinear", zorder=3)
    ax.add_patch(Rectangle(corner, *size, fill=False, edgecolor=_INK, linewidth=0.8, zorder=3))
    return top
