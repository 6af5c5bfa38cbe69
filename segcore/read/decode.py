"""Opening picture files, and turning any picture or array into 8-bit RGB as it is shown."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from segcore.errors import InputError
from segcore.limits import MAX_PIXELS

with suppress(ImportError):
    import pi_heif

    pi_heif.register_heif_opener()

_DEEP_MODES = {"I", "I;16", "I;16B", "I;16L", "I;16N", "F"}


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    """Open a file without decoding it. Whatever fails within the block becomes an InputError that names it."""
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise InputError(f"it has more than {MAX_PIXELS:,} pixels. Save a smaller copy")
            yield image
    except UnidentifiedImageError as error:
        raise InputError(f"Cannot read {path}: it is damaged, or not a picture.") from error
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def shown_shape(image: Image.Image) -> tuple[int, int]:
    """(height, width) after EXIF rotation."""
    on_its_side = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return (image.width, image.height) if on_its_side else (image.height, image.width)


def picture_pixels(image: Image.Image, min_area: int | None = None) -> np.ndarray:
    """(height, width, 3) uint8 as shown, with a fourth channel only if some pixel is transparent."""
    image = ImageOps.exif_transpose(image)
    if image.mode in _DEEP_MODES:
        image = array_picture(np.asarray(image))
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    if image.mode == "RGBA" and image.getchannel("A").getextrema() == (255, 255):
        image = image.convert("RGB")
    if min_area:
        image = image.reduce(max(1, math.isqrt(image.width * image.height // min_area)))
    return np.array(image)


def array_picture(array: np.ndarray) -> Image.Image:
    """An 8-bit picture from a (height, width[, channels]) array."""
    if array.dtype == np.uint16:
        array = array >> 8
    elif array.dtype.kind in "fb" and array.max() <= 1:
        array = np.rint(array * 255.0)
    return Image.fromarray(array.astype(np.uint8))
