"""Opening picture files, and turning any picture or array into 8-bit sRGB as it is shown."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from segcore.errors import InputError
from segcore.limits import MAX_PIXELS

with suppress(ImportError):
    import pi_heif

    pi_heif.register_heif_opener()

# Pillow's own threshold is lower, and would warn of an attack for a photo from a 100-megapixel camera.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)

DEEP_MODES = {"I", "I;16", "I;16B", "I;16L", "I;16N", "F"}
"""Pillow's modes of more than 8 bits, which its `convert` would clip to white."""

_HEIC = {".heic", ".heif", ".hif"}
_NOT_STILL_PICTURES = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_TOO_LARGE = f"it has more than {MAX_PIXELS:,} pixels. Save a smaller copy"


@cache
def _formats() -> tuple[str, ...]:
    Image.init()
    return tuple(name for name in Image.ID if name not in _NOT_STILL_PICTURES)


@cache
def picture_extensions() -> frozenset[str]:
    """In lower case, with the dot."""
    known = {suffix for suffix, name in Image.registered_extensions().items() if name in _formats()}
    return frozenset(known | _HEIC | {".mpo"})


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    """Open a file without decoding it. Whatever fails in the block becomes an InputError that names it."""
    try:
        with path.open("rb") as file, Image.open(file, formats=_formats()) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except MemoryError:
        raise
    except Exception as error:  # On damaged files, decoders raise anything from OSError to IndexError.
        raise InputError(f"Cannot read {path}: {_cause(error, path)}.") from error


def _cause(error: Exception, path: Path) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return _TOO_LARGE
    if isinstance(error, UnidentifiedImageError):
        if path.suffix.lower() in _HEIC and "HEIF" not in _formats():
            return "HEIC needs a decoder. Install it with: pip install pi-heif"
        return "it is damaged, or not a picture"
    if isinstance(error, InputError):
        return str(error)
    return getattr(error, "strerror", None) or f"it is damaged ({error})"


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation that is still to be applied, from 1 to 8. Pillow turns a TIFF by itself."""
    value = 1 if image.format == "TIFF" else image.getexif().get(ExifTags.Base.Orientation)
    return int(value) if value in _TURNS else 1


def shown_shape(image: Image.Image) -> tuple[int, int]:
    """(height, width) after EXIF rotation."""
    return (image.width, image.height) if orientation_of(image) > 4 else (image.height, image.width)


def turned(image: Image.Image, orientation: int) -> Image.Image:
    """Apply an EXIF orientation. Unlike `exif_transpose`, this does not trip over a camera's other tags."""
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def picture_pixels(image: Image.Image, min_area: int | None = None) -> np.ndarray:
    """(height, width, 3) uint8 as shown, with a fourth channel only if some pixel is transparent.

    With `min_area`, the picture shrinks by the largest whole factor that leaves that many pixels.
    """
    profile = image.info.get("icc_profile")
    image = turned(_eight_bit(image), orientation_of(image))
    if image.mode == "RGBA" and image.getchannel("A").getextrema() == (255, 255):
        image = image.convert("RGB")
    if image.mode == "CMYK":
        image, profile = _in_srgb(image, profile), None
    if (factor := reduction(image, min_area)) > 1:
        image = image.reduce(factor)
    pixels = np.array(_in_srgb(image, profile))
    if image.mode == "RGBA":
        pixels[pixels[..., 3] == 0, :3] = 255  # Formats differ in what they keep under transparent pixels.
    return pixels


def reduction(image: Image.Image, min_area: int | None) -> int:
    """The largest whole factor to shrink by that leaves `min_area` pixels."""
    return max(1, math.isqrt(int(image.width * image.height / min_area))) if min_area else 1


def _eight_bit(image: Image.Image) -> Image.Image:
    """In mode L, RGB, RGBA or CMYK."""
    if image.mode in DEEP_MODES:
        values = np.asarray(image)
        if getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample) == (12,):
            values = values << 4
        return array_picture(values)
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile and (transform := _to_srgb(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode in ("RGB", "RGBA") else image.convert("RGB")


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB itself, for grey, and for a profile that is damaged or not of this mode."""
    with suppress(OSError, ImageCms.PyCMSError):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if mode != "L" and "srgb" not in ImageCms.getProfileDescription(source).lower():
            target = "RGBA" if mode == "RGBA" else "RGB"
            return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, target)
    return None


def check_array(array: np.ndarray) -> None:
    """Refuse what cannot be a picture, by its type and shape. The message is a clause about "it"."""
    laid_out = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)
    if array.dtype.kind not in "biuf" or not laid_out or not array.size:
        raise InputError(
            f"it is {array.dtype} of shape {array.shape}. "
            "Give numbers of shape (height, width), or (height, width, channels) with up to 4 channels"
        )
    if array.shape[0] * array.shape[1] > MAX_PIXELS:
        raise InputError(_TOO_LARGE)


def array_picture(array: np.ndarray) -> Image.Image:
    """An 8-bit picture from a (height, width[, channels]) array of any type."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.dtype != np.uint8:
        white = _white(array)
        array = array // 256 if white == 65535 else np.rint(array * np.float32(255 / white))
        array = array.clip(0, 255).astype(np.uint8)
    return Image.fromarray(np.ascontiguousarray(array))


def _white(array: np.ndarray) -> int:
    """The value that stands for white. The range may be overshot, as it is after sharpening or resampling."""
    if array.dtype.kind == "u" and array.itemsize == 2:
        return 65535
    low, high = float(array.min()), float(array.max())
    whites = (1, 255, 65535) if array.dtype.kind in "bf" else (255, 65535)
    white = next((white for white in whites if high <= 1.5 * white), None)
    if white is None or not low >= -0.5 * white:
        raise InputError(f"its values run from {low:g} to {high:g}. Scale them to 0 to 1, or to 0 to 255")
    return white
