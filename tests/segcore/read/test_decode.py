"""The same photo, saved another way, gives the same pixels."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

from segcore.errors import InputError
from segcore.read import decode
from segcore.read.photos import as_photos

RGB = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)
GREY = RGB[..., 0]
STORED = {
    1: RGB,
    2: RGB[:, ::-1],
    3: RGB[::-1, ::-1],
    4: RGB[::-1],
    5: RGB.transpose(1, 0, 2),
    6: np.rot90(RGB),
    7: RGB[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(RGB, -1),
}


def read(item, min_area=None):
    return as_photos([item])[0].read(min_area)


@pytest.fixture
def save(tmp_path):
    def save(picture, extension, **options):
        picture = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
        picture.save(path := tmp_path / f"photo.{extension}", lossless=True, **options)
        return path

    return save


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


@pytest.mark.parametrize("extension", ["png", "TIF", "bmp", "webp", "ppm", "tga", "jp2"])
@pytest.mark.parametrize("min_area", [None, 200])
def test_lossless_formats_match_the_array(save, extension, min_area):
    assert np.array_equal(read(save(RGB, extension), min_area), read(RGB, min_area) if min_area else RGB)


@pytest.mark.parametrize("extension", ["png", "tif", "webp"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation(save, extension, orientation):
    (photo,) = as_photos([save(STORED[orientation], extension, exif=exif(orientation))])
    assert photo.shape == RGB.shape[:2]
    assert np.array_equal(photo.read(), RGB)
    assert np.array_equal(photo.read(200), read(RGB, 200))
    assert np.array_equal(read(Image.open(photo.path)), RGB)


@pytest.mark.parametrize("min_area", [1, 900, 5000, 20_000, 10**6])
def test_a_turned_jpeg_is_reduced_but_not_below_the_area(save, min_area):
    ramp = np.linspace(0, 255, 403).astype(np.uint8) * np.ones((301, 1), np.uint8)
    (photo,) = as_photos([save(np.rot90(ramp), "jpg", exif=exif(6))])
    pixels = photo.read(min_area)
    assert photo.shape == (301, 403)
    assert min(min_area, ramp.size) <= pixels[..., 0].size <= 4.5 * min_area
    assert np.all(np.diff(pixels[0, :, 0].astype(int)) >= -2)


@pytest.mark.parametrize("extension", ["png", "tif", "pgm"])
def test_sixteen_bits_are_scaled_by_depth(save, extension):
    dark = GREY // 4
    assert np.array_equal(read(save(dark.astype(np.uint16) * 257, extension)), read(dark))


@pytest.mark.parametrize("extension", ["png", "gif", "tif"])
def test_grey_as_one_channel_or_three(save, extension):
    three = np.dstack([GREY] * 3)
    assert np.array_equal(read(save(GREY, extension)), three)
    assert np.array_equal(read(save(GREY, extension), 200), read(three, 200))


def test_cmyk_palette_float_and_bilevel_files(save):
    assert np.array_equal(read(save(Image.fromarray(RGB).convert("CMYK"), "tif"), 200), read(RGB, 200))
    paletted = Image.fromarray(RGB).quantize(16)
    assert np.array_equal(read(save(paletted, "png")), paletted.convert("RGB"))
    assert np.array_equal(read(save(GREY / np.float32(255), "tif")), read(GREY))
    assert np.array_equal(read(save(GREY > 127, "png"))[..., 1], (GREY > 127) * 255)


def test_colour_profiles(save):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert np.array_equal(read(save(RGB, "png", icc_profile=srgb)), RGB)
    assert np.array_equal(read(save(RGB, "png", icc_profile=b"damaged")), RGB)
    swapped = srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "xBGR".encode("utf-16-be"))
    assert np.abs(read(save(RGB[..., ::-1], "png", icc_profile=swapped)) - RGB.astype(int)).max() <= 2


@pytest.mark.parametrize("extension", ["png", "webp", "tif"])
def test_alpha_is_kept_only_if_something_is_transparent(save, extension):
    rgba = np.dstack([RGB, np.full_like(GREY, 255)])
    assert np.array_equal(read(save(rgba, extension)), RGB)
    rgba[:5, :, 3] = 0
    pixels = read(save(rgba, extension))
    assert np.array_equal(pixels[5:], rgba[5:])
    assert (pixels[:5] == (255, 255, 255, 0)).all()


@pytest.mark.parametrize(
    "array",
    [RGB / 255, RGB / np.float16(255), RGB * 1.0, RGB * np.uint16(257), RGB.astype(int), RGB.tolist()],
)
def test_arrays_of_any_type(array):
    assert np.array_equal(read(array), RGB)


def test_grey_and_boolean_arrays():
    assert np.array_equal(read(GREY[..., None]), np.dstack([GREY] * 3))
    assert np.array_equal(read(GREY > 127)[..., 2], (GREY > 127) * 255)


@pytest.mark.parametrize(
    "array", [RGB * np.nan, RGB - 200.0, RGB * 1e9, RGB.transpose(2, 0, 1), RGB[:0], GREY[0], None, [[1], []]]
)
def test_arrays_that_are_no_picture(array):
    with pytest.raises(InputError, match="photo 0"):
        read(array)


@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "webp", "gif", "bmp"])
@pytest.mark.parametrize("share", [0, 0.02, 0.6])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_truncated_file_is_named(save, extension, share):
    path = save(RGB, extension)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"photo.{extension}: it is damaged"):
        read(path)


@pytest.mark.parametrize("side", [13_000, 60_000])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_too_many_pixels_are_refused_from_the_header(save, side):
    data = (path := save(GREY, "png")).read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(InputError, match="more than 150,000,000 pixels"):
        read(path)
    with pytest.raises(InputError, match="more than 150,000,000 pixels"):
        read(np.broadcast_to(0.5, (side, side, 3)))


def test_heic_is_read_upright():
    pytest.importorskip("pi_heif")
    (photo,) = as_photos([Path(__file__).with_name("white_top_left.heic")])
    upright = np.zeros((32, 64), bool)
    upright[:16, :32] = True
    assert photo.shape == upright.shape
    assert np.array_equal(photo.read()[..., 0] > 127, upright)


def test_heic_without_its_decoder_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(decode, "_formats", lambda: ("JPEG", "PNG"))
    (path := tmp_path / "IMG.HEIC").write_bytes(b"\0\0\0\x18ftypheic" + bytes(40))
    with pytest.raises(InputError, match="pip install pi-heif"):
        read(path)
