"""A mask's pixels as one integer code each, whatever its file or array was like, and before any meaning."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from segcore.errors import InputError
from segcore.read.decode import DEEP_MODES, check_array, open_picture, orientation_of, turned
from segcore.read.photos import naming

COLOUR = 1 << 24
"""A grey's code is its level, from 0 to 255. Any other colour's is `COLOUR` + 0xRRGGBB."""

CLEAR = 1 << 25
"""The code of a transparent pixel."""


@dataclass(frozen=True)
class MaskPixels:
    """One mask as it is shown.

    Attributes
    ----------
    values : (height, width) integers
        Codes, or indices into the palette if there is one.
    palette : (256,) codes, or None
    lossy
        Whether it was a JPEG.
    """

    values: np.ndarray
    palette: np.ndarray | None = None
    lossy: bool = False

    def codes(self) -> np.ndarray:
        """(height, width): how each pixel looks."""
        return self.values if self.palette is None else self.palette.take(self.values)


def read_mask_pixels(source: Any, name: str) -> MaskPixels:
    """From a path, a Pillow image or an array. `name` is for messages."""
    if isinstance(source, str | os.PathLike):
        with open_picture(Path(source)) as image:
            return _from_picture(image)
    with naming(name):
        return _from_picture(source) if isinstance(source, Image.Image) else _from_array(np.asarray(source))


def channels(codes: np.ndarray) -> np.ndarray:
    """(..., 3) uint8 RGB of codes. Transparent is black."""
    packed = np.where(codes < 256, codes.astype(np.int32) * 0x010101, codes)
    return np.stack([(packed >> shift).astype(np.uint8) for shift in (16, 8, 0)], axis=-1)


def brightness(codes: np.ndarray) -> np.ndarray:
    """uint8: the strongest channel, so that pure red is as bright as white."""
    return codes if codes.dtype == np.uint8 else channels(codes).max(axis=-1)


def _from_picture(image: Image.Image) -> MaskPixels:
    lossy = image.format in ("JPEG", "MPO")
    image = turned(image, orientation_of(image))
    if image.mode == "P":
        swatch = image.resize((256, 1))
        swatch.putdata(range(256))
        return MaskPixels(np.asarray(image), _codes(np.asarray(swatch.convert("RGBA")))[0])
    if image.mode not in DEEP_MODES and (image.mode != "L" or image.has_transparency_data):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return replace(_from_array(np.asarray(image)), lossy=lossy)


def _from_array(array: np.ndarray) -> MaskPixels:
    check_array(array)
    return MaskPixels(_codes(_levels(array)))


def _levels(array: np.ndarray) -> np.ndarray:
    """As uint8. Whole numbers up to 255 stay as they are, and -1 becomes 255, "not labelled"."""
    if array.dtype in (np.uint8, np.bool_):
        return array.astype(np.uint8, copy=False)
    low, high = float(array.min()), float(array.max())
    whole = array.dtype.kind != "f" or np.array_equal(array, np.rint(array))
    if not (low >= (-1 if whole else -0.01) and high <= 65535):
        raise InputError(f"its values run from {low:g} to {high:g}. Give part numbers, or values from 0 to 1")
    if not whole:
        return np.rint(array * (255 if high <= 1.01 else 1)).clip(0, 255).astype(np.uint8)
    array = array.astype(np.int32)
    sixteen_bit = ((array > 255) & (array < 65535)).any()
    return (array >> 8 if sixteen_bit else array).astype(np.uint8)


def _codes(levels: np.ndarray) -> np.ndarray:
    """(height, width), uint8 if all are grey. Transparent means under half of the greatest opacity."""
    if levels.ndim == 2:
        return levels
    codes = levels[..., 0]
    if levels.shape[2] >= 3:
        red, green, blue = (levels[..., channel] for channel in range(3))
        if (coloured := (red != green) | (green != blue)).any():
            packed = COLOUR | red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue
            codes = np.where(coloured, packed, red)
    if levels.shape[2] in (2, 4) and (clear := levels[..., -1] <= levels[..., -1].max() // 2).any():
        codes = np.where(clear, np.int32(CLEAR), codes)
    return codes
