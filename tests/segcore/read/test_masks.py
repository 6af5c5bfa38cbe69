import pickle
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageFilter

from segcore.draw.palette import PALETTE
from segcore.errors import InputError
from segcore.read.cars import make_cars
from segcore.read.masks import as_masks, load_masks, mask_files
from segcore.read.photos import as_photos, load_images

CARS = make_cars(2)
PARTS, PHOTOS = list(CARS.masks), [photo.read() for photo in CARS.photos]
PARTS[1][PARTS[1] == 2] = 1
FIGURES = [(labels > 0).astype(np.uint8) for labels in PARTS]
COLOURS = np.array([(0, 0, 0), (0, 0, 255), (0, 128, 0), (255, 0, 0)], np.uint8)
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=40)


def picture(mask):
    return mask if isinstance(mask, Image.Image) else Image.fromarray(mask)


def paletted(labels, palette=PALETTE):
    image = Image.fromarray(labels)
    image.putpalette(np.asarray(palette, np.uint8).tobytes())
    return image


def with_own_palette(labels):
    used = np.unique(labels)
    return paletted(used.searchsorted(labels).astype(np.uint8), COLOURS[used])


def through_files(folder, masks, ending=".png"):
    for index, mask in enumerate(masks):
        picture(mask).save(Path(folder) / f"{index}{ending}")
    return load_masks(folder, PHOTOS)


def agreement(masks, truth):
    return min(np.mean(mask == labels) for mask, labels in zip(masks, truth, strict=True))


FIGURE_FORMS = {
    "0 and 1": (lambda m: m, ".png"),
    "0 and 255": (lambda m: m * 255, "_mask.PNG"),
    "one bit": (lambda m: m > 0, ".png"),
    "sixteen bits": (lambda m: m * np.uint16(65535), ".png"),
    "float": (lambda m: m.astype(np.float32), ".tif"),
    "three channels": (lambda m: np.dstack([m * 255] * 3), ".bmp"),
    "gif": (lambda m: m * 255, ".gif"),
    "jpeg": (lambda m: m * 255, ".jpg"),
    "white first in the palette": (lambda m: paletted(1 - m, [255] * 3 + [0] * 3), ".png"),
    "red index 255": (lambda m: paletted(m * 255, [0] * 765 + [90, 0, 0]), ".png"),
    "dark red": (lambda m: m[..., None] * np.uint8([100, 0, 0]), ".png"),
    "one grey": (lambda m: m * 100, ".png"),
    "black on transparent": (lambda m: np.dstack([0 * m] * 3 + [m * 255]), ".png"),
    "cut-out": (lambda m: np.dstack([PHOTOS[0], m * 255]), ".png"),
    "twice the size": (lambda m: m.repeat(2, 0).repeat(2, 1) * 255, "-seg.png"),
}
PART_FORMS = {
    "numbers": (lambda m: m, ".png"),
    "sixteen bits": (lambda m: m.astype(np.uint16), ".png"),
    "three channels": (lambda m: np.dstack([m] * 3), ".png"),
    "our own": (paletted, ".png"),
    "blank palette": (lambda m: paletted(m, [0] * 768), ".png"),
    "grey palette": (lambda m: paletted(m, np.repeat([0, 255, 128, 70], 3)), ".png"),
    "gif": (lambda m: m, ".gif"),
    "colours": (lambda m: COLOURS[m], ".png"),
    "colours on white": (lambda m: np.where(m[..., None], COLOURS[m], np.uint8(255)), ".png"),
    "colours on transparent": (lambda m: np.dstack([COLOURS[m], (m > 0) * np.uint8(100)]), ".png"),
    "colours with a palette each": (with_own_palette, ".png"),
    "spread greys": (lambda m: m * 85, ".png"),
    "three times the size": (lambda m: m.repeat(3, 0).repeat(3, 1), ".png"),
}


@pytest.mark.parametrize("form", FIGURE_FORMS)
def test_figure_and_ground(tmp_path, form):
    encode, ending = FIGURE_FORMS[form]
    masks = through_files(tmp_path, map(encode, FIGURES), ending)
    assert (agreement(masks, FIGURES), masks.n_parts, masks[0].dtype) == (1, 1, np.uint8)


@pytest.mark.parametrize("form", PART_FORMS)
def test_parts_keep_their_numbers_though_one_mask_lacks_a_part(tmp_path, form):
    encode, ending = PART_FORMS[form]
    masks = through_files(tmp_path, map(encode, PARTS), ending)
    assert (agreement(masks, PARTS), masks.n_parts) == (1, 3)


@pytest.mark.parametrize("ending", [".png", ".gif"])
@pytest.mark.parametrize("radius", [0.4, 2])
def test_anti_aliased_grey_is_split_at_127(tmp_path, ending, radius):
    soft = [np.array(picture(m * 255).filter(ImageFilter.GaussianBlur(radius))) for m in FIGURES]
    masks = through_files(tmp_path, soft, ending)
    assert agreement(masks, [grey > 127 for grey in soft]) == 1
    assert "split at 127" in masks.rule


def test_anti_aliased_colours_invent_no_part(tmp_path):
    masks = through_files(tmp_path, [picture(COLOURS[m]).resize((768, 432)) for m in PARTS])
    assert agreement(masks, PARTS) > 0.99
    assert "1 is #0000ff, 2 is #008000, 3 is #ff0000" in masks.rule


def test_255_is_unlabelled_even_in_a_mask_that_has_nothing_else(tmp_path):
    written = [PARTS[0], FIGURES[1] * 255]
    masks = through_files(tmp_path, written)
    assert agreement(masks, written) == 1
    assert "255 is not labelled" in masks.rule
    assert np.array_equal(as_masks(masks[1:], as_photos(PHOTOS[1:]))[0], written[1])


@pytest.mark.parametrize("orientation", [6, 8])
@pytest.mark.parametrize("drawn", ["as shown", "as stored", "with the tag"])
def test_masks_of_a_turned_photo(tmp_path, orientation, drawn):
    tags, turns = Image.Exif(), {6: 1, 8: -1}[orientation]
    tags[0x0112] = orientation
    picture(np.rot90(PHOTOS[0], turns)).save(tmp_path / "a.jpg", exif=tags)
    mask = picture(PARTS[0] if drawn == "as shown" else np.rot90(PARTS[0], turns))
    mask.save(tmp_path / "a_mask.png", exif=tags if drawn == "with the tag" else b"")
    assert agreement(load_masks(tmp_path, load_images(tmp_path, exclude=[tmp_path])), PARTS[:1]) == 1


def test_a_missing_mask_or_a_damaged_photo_gives_none(tmp_path):
    (tmp_path / "masks").mkdir()
    for name in ("a.png", "b.png", "masks/a.png", "masks/c.png"):
        picture(PARTS[0]).save(tmp_path / name)
    (tmp_path / "c.png").touch()
    masks = pickle.loads(
        pickle.dumps(load_masks(tmp_path / "masks", load_images(tmp_path, [tmp_path / "masks"])))
    )
    assert masks.present == [mask is not None for mask in masks] == [True, False, False]
    assert masks.rule.startswith("Masks for 1 of 3 photos")


def test_a_run_is_a_folder_of_masks_and_names_need_no_photos(tmp_path):
    (tmp_path / "masks").mkdir()
    (tmp_path / "run.json").touch()
    for name in ("a_mask", "face", "face_mask"):
        paletted(PARTS[0]).save(tmp_path / "masks" / f"{name}.png")
    assert list(mask_files(tmp_path)) == ["a", "face", "face_mask"]
    assert agreement(load_masks(tmp_path, list(mask_files(tmp_path))), PARTS[:1] * 3) == 1


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no masks"),
        ({"other.png": PARTS[0]}, "Nothing in .* matches"),
        ({"0.png": PARTS[0], "0_mask.png": PARTS[0]}, "Both .*0.png and .*0_mask.png"),
        ({"0.png": PARTS[0][:, :250]}, "0.png is 250 × 144.*256 × 144"),
        ({"0.png": PARTS[0], "1.jpg": FIGURES[1] * 255}, "two kinds"),
        ({"0.jpg": PARTS[0]}, "save the masks as PNG"),
        ({"0.png": PHOTOS[0]}, "not photos"),
        ({"0.jpg": PHOTOS[0]}, "not photos"),
    ],
)
def test_bad_folders(tmp_path, files, message):
    for name, mask in files.items():
        picture(mask).save(tmp_path / name)
    with pytest.raises(InputError, match=message):
        load_masks(tmp_path, PHOTOS)


@pytest.mark.parametrize(
    "encode",
    [
        lambda m: m > 0,
        lambda m: m * 255.0,
        lambda m: 0.2 + m * 0.5,
        lambda m: m[..., None],
        np.ndarray.tolist,
        picture,
    ],
)
def test_masks_from_python(encode):
    masks = as_masks([encode(FIGURES[0]), None], as_photos(PHOTOS))
    assert np.array_equal(masks[0], FIGURES[0])
    assert masks[1] is None


def test_loaded_masks_follow_photos_of_another_size(tmp_path):
    masks = as_masks(through_files(tmp_path, PARTS), as_photos([np.zeros((288, 512))] * 2))
    assert np.array_equal(masks[0][::2, ::2], PARTS[0])


def test_minus_one_is_unlabelled():
    assert as_masks([[[-1, 0, 2]]], as_photos([np.zeros((1, 3))]))[0].tolist() == [[255, 0, 2]]


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ([PARTS[0]], "1 masks for 2 photos"),
        ([None, PARTS[0] * np.nan], "mask 1"),
        ([3, 4], "mask 0"),
        ({}, "list"),
    ],
)
def test_bad_masks_from_python(masks, message):
    with pytest.raises(InputError, match=message):
        as_masks(masks, as_photos(PHOTOS))


LABEL_MAPS = arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9)), elements=st.integers(0, 64))


@SEEDED
@given(st.lists(LABEL_MAPS, min_size=1, max_size=3), st.sampled_from([picture, paletted]))
def test_any_label_maps_read_back_as_written(maps, encode):
    with tempfile.TemporaryDirectory() as folder:
        for index, labels in enumerate(maps):
            encode(labels).save(f"{folder}/{index}.png")
        assert agreement(load_masks(folder, maps), maps) == 1


@SEEDED
@given(LABEL_MAPS, st.integers(1, 7), st.integers(1, 7))
def test_resizing_invents_no_label(labels, mask_scale, photo_scale):
    photo = np.zeros(np.multiply(labels.shape, photo_scale))
    (mask,) = as_masks([labels.repeat(mask_scale, 0).repeat(mask_scale, 1)], as_photos([photo]))
    assert mask.shape == photo.shape
    assert set(mask.flat) == set(labels.flat)


@SEEDED
@given(arrays(np.uint8, st.tuples(st.just(6), st.just(7), st.integers(1, 4))))
def test_any_pixels_give_labels_within_the_rule_or_a_message(pixels):
    try:
        masks = as_masks([pixels], as_photos([np.zeros((12, 14))]))
    except InputError as error:
        assert "mask 0" in str(error)
    else:
        assert set(masks[0].flat) <= {*range(masks.n_parts + 1), 255}
