"""The page of a comparison: scores, differences, and the worst and most disputed photos side by side."""

import os
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image

from segcore.draw.page import jpeg_uri, png_uri, write_page
from segcore.draw.paint import overlay_layer, paletted, resize_labels, thumbnail
from segcore.errors import InputError
from segcore.model.records import UNLABELLED
from segcore.score.compare import MEASURES, Comparison

_AREA = 320 * 240
# Indexed by 2 * truth + predicted: right background, extra, missed, right figure.
_ERROR_COLOURS = np.array([(12, 10, 32, 150), (230, 159, 0, 235), (86, 180, 233, 235), (0, 0, 0, 0)])


def write_comparison(path: str | os.PathLike, comparison: Comparison, n_shown: int = 8) -> None:
    """Write one offline page, with `n_shown` photos in each of its two galleries."""
    disputed = comparison.disputed(n_shown) if len(comparison.methods) > 1 else []
    write_page(
        path,
        "comparison.html",
        comparison=comparison,
        measures=MEASURES,
        means={measure: comparison.mean(measure) for measure in MEASURES},
        n_missing=comparison.missing.sum(axis=1),
        pairs=_pairs(comparison),
        worst=[_strip(comparison, index) for index in comparison.worst(n_shown)],
        disputed=[_strip(comparison, index) for index in disputed],
    )


def _pairs(comparison: Comparison) -> dict[tuple[str, str], dict[str, Any]]:
    """For each pair of methods and each measure: the difference, and the largest one in its column."""
    differences = comparison.differences()
    reach = dict.fromkeys(MEASURES, 1e-9)
    for difference in differences:
        reach[difference.measure] = max(reach[difference.measure], -difference.low, difference.high)
    pairs: dict[tuple[str, str], dict[str, Any]] = {}
    for difference in differences:
        row = pairs.setdefault((difference.first, difference.second), {})
        row[difference.measure] = difference, reach[difference.measure]
    return pairs


def _strip(comparison: Comparison, index: int) -> dict[str, Any]:
    """One photo's pictures: the truth, then each method's mask and errors."""
    truth = comparison.truth[index]
    photo = _backdrop(comparison, index, truth)
    truth = resize_labels(truth, photo.size)
    masks = [resize_labels(masks[index], photo.size) for masks in comparison.masks]
    return {
        "index": index,
        "aspect": np.clip(photo.width / photo.height, 0.6, 2.5),
        "photo": jpeg_uri(photo),
        "truth": png_uri(overlay_layer(truth)),
        "masks": [png_uri(overlay_layer(mask)) for mask in masks],
        "errors": [png_uri(_error_layer(mask, truth)) for mask in masks],
    }


def _backdrop(comparison: Comparison, index: int, truth: np.ndarray) -> Image.Image:
    """The photo, or plain grey if it is not at hand or is damaged: the masks are scored either way."""
    if comparison.photos is not None:
        with suppress(InputError):
            return thumbnail(comparison.photos[index].read(_AREA), _AREA)
    return Image.new("RGB", thumbnail(truth.astype(np.uint8), _AREA).size, (205, 207, 211))


def _error_layer(mask: np.ndarray, truth: np.ndarray) -> Image.Image:
    figure = (mask > 0) & (mask != UNLABELLED)
    return paletted(np.where(truth == UNLABELLED, 0, 2 * (truth > 0) + figure), _ERROR_COLOURS)
