import numpy as np
import pytest

from segcore import make_cars
from segcore.model.placers import learn_finder
from segcore.place import matching
from segcore.place.placement import Placement
from segcore.place.subject import Source
from segcore.read.photos import as_photos
from segcore.score.metrics import iou

CARS = make_cars(12, seed=3, clutter=True)
PIXELS = [photo.read() for photo in CARS.photos]


def learn(arrays):
    return learn_finder([Source(photo) for photo in as_photos(arrays)], "texture", True, True, 0, 1, 0)[0]


def find(finder, pixels):
    """The placement in the photo, and the figure at its size."""
    scene = finder.scene(Source(as_photos([pixels])[0]).read())
    found = finder.find(scene)
    figure = scene.frame.lift(found.figure, pixels.shape[:2], extend=False) > 0.5
    return scene.frame.then(found.placement, scene.grid), figure


@pytest.fixture(scope="module")
def finder():
    return learn(PIXELS)


def test_pooling_is_the_mean_of_each_cell():
    maps = np.random.default_rng(0).random((8, 12, 3), np.float32)
    pooled = matching.pool(matching.summed_areas(maps), 6.0, 4.0, 4.0, 2, 5)
    np.testing.assert_allclose(pooled[:, 1:4], maps.reshape(2, 4, 3, 4, 3).mean(axis=(1, 3)), atol=1e-5)
    np.testing.assert_allclose(pooled[:, [0, 4]], 0, atol=1e-5)


def test_a_dozen_cluttered_photos_are_enough(finder):
    overlaps = [iou(find(finder, pixels)[1], mask) for pixels, mask in zip(PIXELS, CARS.masks, strict=True)]
    assert np.mean(overlaps) > 0.7


def test_the_placement_follows_a_shift_and_a_change_of_scale(finder):
    before = find(finder, PIXELS[0])[0]
    moved = np.pad(PIXELS[0], ((30, 0), (70, 0), (0, 0)), mode="edge")
    after = find(finder, moved)[0]
    assert (after.x - 70, after.y - 30) == pytest.approx((before.x, before.y), abs=5)
    assert after.scale_x == pytest.approx(before.scale_x, rel=0.06)


def test_mirror_pairs_get_mirrored_figures():
    finder = learn(PIXELS + [pixels[:, ::-1] for pixels in PIXELS])
    for pixels in PIXELS[:4]:
        (first, figure), (second, mirrored) = find(finder, pixels), find(finder, pixels[:, ::-1])
        assert first.flip != second.flip
        assert iou(figure, mirrored[:, ::-1]) > 0.97


def test_a_white_border_changes_nothing_but_the_offset(finder):
    bordered = np.pad(PIXELS[1], ((40, 40), (25, 25), (0, 0)), constant_values=255)
    figure = find(finder, bordered)[1]
    assert iou(figure, np.pad(find(finder, PIXELS[1])[1], ((40, 40), (25, 25)))) > 0.9


def test_a_plain_backdrop_is_not_taken_for_a_border(finder):
    on_white = np.where(CARS.masks[2][..., None] > 0, PIXELS[2], np.uint8(255))
    scene = finder.scene(Source(as_photos([on_white])[0]).read())
    assert scene.frame == Placement.filling(on_white.shape[:2], scene.grid)
