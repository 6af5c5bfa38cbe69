import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from segcore.errors import InputError
from segcore.read.cars import make_cars
from segcore.read.coco import write_coco
from segcore.read.datasets import bounding_box
from segcore.read.masks import load_masks
from segcore.read.photos import load_images
from segcore.read.tables import load_boxes

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

PHOTOS = [np.zeros((10, 20)), np.zeros((10, 20))]
SQUARE = {"segmentation": [[2, 1, 8, 1, 8, 5, 2, 5]], "bbox": [2, 1, 6, 4]}


@pytest.fixture
def export(tmp_path):
    def export(*annotations, **image):
        content = {
            "images": [{"id": 7, "file_name": "images/0.jpg", "height": 10, "width": 20} | image],
            "annotations": [{"image_id": 7, "category_id": 18} | entry for entry in annotations],
            "categories": [{"id": 0, "name": "all"}, {"id": 18, "name": "body"}, {"id": 5, "name": "eye"}],
        }
        (path := tmp_path / "coco.json").write_text(json.dumps(content), encoding="utf-8-sig")
        return path

    return export


def test_what_we_write_is_read_back_by_us_and_by_pycocotools(tmp_path):
    cars = make_cars(3)
    written = [cars.masks[0], (cars.masks[1] == 3) * np.uint8(3), 0 * cars.masks[2]]
    write_coco(
        path := tmp_path / "coco.json", zip((f"{p.name}.png" for p in cars.photos), written, strict=True)
    )
    assert np.array_equal(list(load_masks(path, cars.photos)), written)
    assert load_boxes(path, cars.photos) == [bounding_box(labels) for labels in written]
    coco = COCO(path)
    assert np.array_equal(sum(coco.annToMask(a) * a["category_id"] for a in coco.imgToAnns[1]), written[0])


@pytest.mark.parametrize(
    "annotation",
    [SQUARE, {"segmentation": {"size": [10, 20], "counts": [21, *[4, 6] * 5, 4, 125]}}],
    ids=["polygon", "run lengths"],
)
def test_one_category_is_the_figure(export, annotation):
    masks = load_masks(export(annotation), PHOTOS)
    assert (bounding_box(masks[0]), masks[0].sum(), masks[1]) == ((2, 1, 8, 5), 24, None)
    assert load_boxes(export(annotation), PHOTOS) == [(2, 1, 8, 5), None]


def test_categories_within_one_image_are_parts_with_the_smaller_on_top(export):
    masks = load_masks(export({"category_id": 5, "segmentation": [[3, 2, 5, 2, 5, 4, 3, 4]]}, SQUARE), PHOTOS)
    assert np.bincount(masks[0].ravel()).tolist() == [176, 4, 20]
    assert "1 is eye, 2 is body" in masks.rule


def test_annotations_follow_a_resized_photo(export):
    photos = [np.zeros((30, 60))]
    assert load_boxes(export(SQUARE), photos)[0] == (6, 3, 24, 15)
    assert bounding_box(load_masks(export(SQUARE), photos)[0]) == (6, 3, 24, 15)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_annotations_of_the_stored_pixels_turn_with_the_photo(tmp_path, export, orientation):
    stored, tags = np.zeros((10, 20), np.uint8), Image.Exif()
    stored[1:5, 2:8], tags[0x0112] = 255, orientation
    Image.fromarray(stored).save(tmp_path / "0.png", exif=tags)
    shown = load_images(tmp_path)[0].read()[..., 0] // 255
    assert np.array_equal(load_masks(export(SQUARE), tmp_path)[0], shown)
    assert load_boxes(export(SQUARE), tmp_path) == [bounding_box(shown)]


@pytest.mark.parametrize(
    ("annotation", "image", "message"),
    [
        ({"bbox": [2, 1, 6, 4]}, {}, "file of boxes"),
        ({"segmentation": [[0, 0, 1e9, 0, 5, 5]]}, {}, "far outside"),
        ({"segmentation": [[0, 0, 1, 0, 5, 5, 3]]}, {}, "not valid COCO"),
        ({"segmentation": {"size": [10, 20], "counts": [5, 900]}}, {}, "not of the image's size"),
        ({"segmentation": {"size": [10, 20], "counts": "55"}}, {}, "not of the image's size"),
        ({"segmentation": {"size": [10, 20], "counts": "5ooo1"}}, {}, "not of the image's size"),
        (SQUARE, {"height": 10**6, "width": 2 * 10**6}, "150,000,000 pixels"),
        (SQUARE, {"width": 30}, "aspect ratios"),
        (SQUARE, {"file_name": "other.jpg"}, "matches a photo"),
    ],
)
def test_bad_annotations(export, annotation, image, message):
    with pytest.raises(InputError, match=message):
        load_masks(export(annotation, **image), PHOTOS)


@pytest.mark.parametrize("text", ["", "[]", '{"images": []}', '{"images": [], "annotations": [3]'])
def test_other_json(tmp_path, text):
    (path := tmp_path / "other.json").write_text(text)
    with pytest.raises(InputError, match="not valid COCO JSON"):
        load_boxes(path, PHOTOS)
