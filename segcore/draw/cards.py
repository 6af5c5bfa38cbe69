"""What the report keeps of a photo: a small JSON-able card, and its share of each part's colours."""

import json
import math
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from segcore.draw.page import jpeg_uri, png_uri
from segcore.draw.paint import hex_colour, overlay_layer, paletted, resize_labels, thumbnail
from segcore.model.records import Segmentation

Card = dict[str, Any]

LARGE_BUDGET = 32_000
MAX_AREA = 320 * 240
_MIN_AREA = 64
_PIXELS_PER_CHARACTER = 3.0
_HEADERS = 900  # characters that the three pictures take at any size
_LARGE_AREA = 160 * 120
_MAX_NAME = 160

# From "sure", which dims the photo, to "a toss-up". Lightness rises all the way, so hue is not needed.
_DOUBT_COLOURS = np.array(
    [(12, 10, 32, 190), (87, 16, 110, 215), (188, 55, 84, 235), (249, 142, 9, 250), (252, 255, 164, 255)]
)
_COLOUR_LEVELS = 4
N_COLOUR_BINS = _COLOUR_LEVELS**3


@dataclass(frozen=True)
class Entry:
    """A photo's part in the report: a card with its figures if it is sampled, and a large one if doubtful."""

    large_card: Card | None
    card: Card | None = None
    colours: np.ndarray | float = 0.0
    diagnostics: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    """Asks a worker for an entry: a card of `budget` characters, if any, and a large one below `bar`."""

    index: int
    budget: int
    bar: float
    n_labels: int

    def fill(self, segmentation: Segmentation) -> Entry:
        doubtful = _confidence(segmentation) < self.bar
        large_card = make_card(segmentation, self.index, LARGE_BUDGET) if doubtful else None
        if not self.budget:
            return Entry(large_card)
        return Entry(
            large_card,
            make_card(segmentation, self.index, self.budget),
            colour_sums(segmentation, self.n_labels),
            {name: float(value) for name, value in segmentation.diagnostics.items() if math.isfinite(value)},
        )


def make_card(segmentation: Segmentation, index: int, budget: int) -> Card:
    """A card with pictures as large as fit in `budget` characters of JSON."""
    name = segmentation.name
    card = {
        "index": index,
        "name": name if len(name) <= _MAX_NAME else "…" + name[-_MAX_NAME:],
        "aspect": round(segmentation.preview.shape[1] / segmentation.preview.shape[0], 1),
        "v": np.nan_to_num(segmentation.v).astype(float).round(2).tolist(),
        "confidence": _confidence(segmentation),
    }
    room = max(budget - len(json.dumps(card)), 1)
    area = max(_MIN_AREA, min(MAX_AREA, (room - _HEADERS) * _PIXELS_PER_CHARACTER))
    while True:
        layers = _layers(segmentation, area)
        length = sum(map(len, layers.values()))
        if length <= room or area <= _MIN_AREA:
            return card | layers
        area *= max(0.4, 0.8 * (room / length) ** 1.5)  # with headers, length falls more slowly than area


def _confidence(segmentation: Segmentation) -> float:
    return round(float(np.nan_to_num(segmentation.confidence)), 4)


def _layers(segmentation: Segmentation, area: float) -> dict[str, str]:
    photo = thumbnail(segmentation.preview, area)
    return {
        "photo": jpeg_uri(photo, 78 if area > _LARGE_AREA else 50),
        "parts": png_uri(overlay_layer(resize_labels(segmentation.labels, photo.size))),
        "doubt": png_uri(paletted(_doubt_levels(segmentation.preview_proba, photo.size), _DOUBT_COLOURS)),
    }


def _doubt_levels(proba: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The chance that the likeliest label is wrong, in steps of 0.1 up to 0.4 or more."""
    best = reduce(np.maximum, np.moveaxis(proba, -1, 0))  # several times faster than max over a short axis
    return resize_labels((10 * (1 - best)).clip(0, len(_DOUBT_COLOURS) - 1), size)


def colour_sums(segmentation: Segmentation, n_labels: int) -> np.ndarray:
    """(n_labels, N_COLOUR_BINS, 4): each bin's share of the photo, and that times its mean R, G and B."""
    stride = max(1, min(segmentation.preview.shape[:2]) // 32)
    rgb = segmentation.preview[stride // 2 :: stride, stride // 2 :: stride]
    labels = resize_labels(segmentation.labels, (rgb.shape[1], rgb.shape[0])).ravel().astype(int)
    colours = rgb.reshape(-1, 3)
    bins = labels * N_COLOUR_BINS + (colours // (256 // _COLOUR_LEVELS)) @ _COLOUR_LEVELS ** np.arange(3)
    sums = [np.bincount(bins, weights, n_labels * N_COLOUR_BINS) for weights in (None, *colours.T)]
    return np.stack(sums, axis=-1).reshape(n_labels, N_COLOUR_BINS, 4) / len(labels)


def main_colours(sums: np.ndarray, n: int = 10) -> list[tuple[str, float]]:
    """The commonest colours in one label's (N_COLOUR_BINS, 4) sums, each with its share of the label."""
    common = [row for row in sums[np.argsort(-sums[:, 0])[:n]] if row[0] > 0]
    return [(hex_colour((row[1:] / row[0]).round()), row[0] / sums[:, 0].sum()) for row in common]
