"""Label maps and part probabilities as pixels. Figures and pages both draw with these."""

import numpy as np
from PIL import Image

from segcore.draw.palette import PALETTE
from segcore.limits import MAX_PARTS

_FILL_ALPHA = 140
_OVERLAY_COLOURS = np.zeros((2 * MAX_PARTS + 2, 4), np.uint8)  # rows 2l and 2l + 1: part l and its outline
_OVERLAY_COLOURS[:, :3] = PALETTE[: MAX_PARTS + 1].repeat(2, axis=0)
_OVERLAY_COLOURS[3::2] = 0.6 * _OVERLAY_COLOURS[3::2] + 0.4 * 255  # paler, to show on dark photos
_OVERLAY_COLOURS[2:, 3] = [_FILL_ALPHA, 255] * MAX_PARTS
_BACKGROUND_GREY = (110, 116, 126)


def hex_colour(rgb: np.ndarray) -> str:
    return "#" + np.asarray(rgb, np.uint8).tobytes().hex()


def paint_parts(proba: np.ndarray, part: int | None = None) -> np.ndarray:
    """(..., n_parts + 1) probabilities as uint8 RGBA, as opaque as the figure or `part` is likely."""
    parts = list(range(1, proba.shape[-1])) if part is None else [part]
    colours = np.array([PALETTE[label] if label else _BACKGROUND_GREY for label in parts], np.float32)
    weights = proba[..., parts]
    alpha = weights.sum(axis=-1, keepdims=True)
    rgb = weights @ colours / np.maximum(alpha, 1e-6)
    return np.concatenate([rgb, 255 * alpha], axis=-1).round().clip(0, 255).astype(np.uint8)


def overlay_layer(labels: np.ndarray) -> Image.Image:
    """A paletted image that tints and outlines each part, and is clear elsewhere."""
    labels = np.where(labels > MAX_PARTS, 0, labels).astype(np.uint8)
    outline = np.zeros(labels.shape, bool)
    vertical, horizontal = labels[1:] != labels[:-1], labels[:, 1:] != labels[:, :-1]
    outline[1:] |= vertical
    outline[:-1] |= vertical
    outline[:, 1:] |= horizontal
    outline[:, :-1] |= horizontal
    return paletted(2 * labels + (outline & (labels > 0)), _OVERLAY_COLOURS)


def paletted(codes: np.ndarray, colours: np.ndarray) -> Image.Image:
    """(h, w) indices into (n, 4) RGBA colours, as an image with the shortest palette that will do."""
    image = Image.fromarray(codes.astype(np.uint8))
    image.putpalette(colours[: int(codes.max()) + 1].astype(np.uint8).tobytes(), "RGBA")
    return image


def paint_overlay(pixels: np.ndarray, labels: np.ndarray, area: int) -> np.ndarray:
    """A photo of at most `area` pixels with its label map over it, as (h, w, 4) uint8."""
    photo = thumbnail(pixels, area).convert("RGBA")
    layer = overlay_layer(resize_labels(labels, photo.size)).convert("RGBA")
    tinted = Image.alpha_composite(photo.convert("L").convert("RGBA"), layer)  # on grey, a part keeps its hue
    return np.where(np.asarray(layer)[..., 3:] > 0, np.asarray(tinted), np.asarray(photo))


def thumbnail(pixels: np.ndarray, area: float) -> Image.Image:
    """An RGB image of at most about `area` pixels, white where the photo is transparent."""
    image = Image.fromarray(pixels)
    scale = min(1.0, (area / (image.width * image.height)) ** 0.5)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    image = image.resize(size, Image.Resampling.HAMMING, reducing_gap=2.0)
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", size, "white"), image)
    return image.convert("RGB")


def resize_labels(labels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A label map at `size`, which is (width, height)."""
    return np.asarray(Image.fromarray(np.asarray(labels, np.uint8)).resize(size, Image.Resampling.NEAREST))


def figure_window(proba: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns that hold the figure in any of (n, h, w, n_parts + 1) shapes, with a margin."""
    likely = (proba[..., 0] < 0.8).any(axis=0)
    if not likely.any():
        return slice(None), slice(None)
    margin = max(likely.shape) // 25 + 1
    rows, columns = np.nonzero(likely)
    return (
        slice(max(0, rows.min() - margin), rows.max() + margin + 1),
        slice(max(0, columns.min() - margin), columns.max() + margin + 1),
    )
