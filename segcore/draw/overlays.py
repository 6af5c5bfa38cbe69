"""Photos with their masks over them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from segcore.draw.paint import paint_overlay
from segcore.draw.sheet import draw_sheet
from segcore.errors import InputError
from segcore.read.photos import as_photos

_AREA = 400 * 300


def plot_overlays(
    photos: Any, masks: Sequence[np.ndarray], *, n_columns: int = 4, ax: Axes | None = None
) -> Axes:
    """Each photo with the parts of its label map tinted and outlined."""
    photos = as_photos(photos)
    if len(photos) != len(masks):
        raise InputError(f"Give one mask for each photo, not {len(masks)} for {len(photos)}.")
    tiles = [paint_overlay(photo.read(_AREA), mask, _AREA) for photo, mask in zip(photos, masks, strict=True)]
    return draw_sheet(tiles, n_columns, ax)
