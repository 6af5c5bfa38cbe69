import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from segcore.place.placement import Placement
from segcore.place.resample import blur, resize

shapes = st.tuples(st.integers(1, 60), st.integers(1, 60))
shifts, scales = st.floats(-50, 100), st.floats(0.1, 10)
placements = st.builds(Placement, shifts, shifts, scales, scales, st.booleans())
seeded = settings(derandomize=True, deadline=None)


@seeded
@given(placements, shapes, shapes, shifts, shifts)
def test_the_inverse_takes_a_point_back(placement, photo, canvas, x, y):
    back = placement.inverse(photo, canvas).to_photo(*placement.to_photo(x, y, canvas), photo)
    assert back == pytest.approx((x, y), abs=1e-6)


@seeded
@given(placements, placements, shapes, shapes, shifts, shifts)
def test_composing_is_one_map_after_the_other(outer, inner, middle, canvas, x, y):
    in_turn = outer.to_photo(*inner.to_photo(x, y, canvas), middle)
    assert outer.then(inner, middle).to_photo(x, y, canvas) == pytest.approx(in_turn, abs=1e-6)


@seeded
@given(placements, shapes, shapes)
def test_taking_labels_invents_none(placement, photo, canvas):
    labels = np.random.default_rng(0).choice(np.array([0, 3, 255], np.uint8), photo)
    assert set(np.unique(placement.take_labels(labels, canvas))) <= {0, 3, 255}


@seeded
@given(st.floats(25, 35), st.floats(0.8, 1.5), st.booleans())
def test_a_ramp_survives_the_round_trip(x, scale, flip):
    ramp = np.add.outer(2.0 * np.arange(50), np.arange(60))
    placement = Placement(x, 25, scale, scale, flip)
    back = placement.lift(placement.take(ramp, (30, 30)), ramp.shape)
    np.testing.assert_allclose(back[18:32, 27:33], ramp[18:32, 27:33], atol=0.3)


def test_a_flip_mirrors_exactly():
    image = np.random.default_rng(0).random((6, 9, 3), np.float32)
    np.testing.assert_array_equal(Placement(4.5, 3, 1, 1, True).take(image, (6, 9)), image[:, ::-1])


def test_padding_is_marked_and_never_coloured():
    placement = Placement(0, 2, 1, 1)
    covered = placement.covered((4, 4), (4, 4))
    assert covered.tolist() == [[False, False, True, True]] * 4
    np.testing.assert_array_equal(placement.take(np.ones((4, 4)), (4, 4), extend=False), covered)


@pytest.mark.parametrize("depth", [1, 12])
def test_enlarging_is_bilinear(depth):
    image = np.random.default_rng(0).random((5, 7, depth))
    spots = (np.indices((15, 21)) + 0.5) / 3 - 0.5
    expected = map_coordinates(image[..., -1], spots, order=1, mode="nearest")
    np.testing.assert_allclose(resize(image, (15, 21))[..., -1], expected, atol=1e-5)


def test_reducing_does_not_alias():
    stripes = np.tile([0.0, 1.0], (40, 20))
    np.testing.assert_allclose(resize(stripes, (10, 10))[:, 1:-1], 0.5, atol=1e-5)


def test_blur_is_a_triangle():
    np.testing.assert_allclose(blur(np.array([[0, 0, 4, 0, 0]]), 2), [[0, 1, 2, 1, 0]])


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize("scale", [0.03, 0.4, 1, 2.7])
def test_take_argmax_is_the_argmax_of_take(scale, flip):
    image = blur(np.random.default_rng(0).random((30, 40, 4)), 3)
    placement, canvas = Placement(17.3, 14.1, scale, 1.2 * scale, flip), (int(31 / scale), int(60 / scale))
    values = placement.take(image, canvas)
    chosen = np.take_along_axis(values, placement.take_argmax(image, canvas)[..., None], axis=2)
    np.testing.assert_allclose(chosen[..., 0], values.max(axis=2), atol=1e-6)
