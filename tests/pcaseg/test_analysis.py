import numpy as np
import pytest

from pcaseg import align_by_centroid, cumulative_energy, fit_shapes, modes_of_variation
from segcore import InputError


def test_alignment_removes_position_and_scale():
    small, large = np.zeros((30, 50), np.uint8), np.zeros((90, 70), np.uint8)
    small[3:13, 20:40], large[50:70, 5:45] = 1, 2
    expected = np.zeros((20, 20), bool)
    expected[5:15] = True
    np.testing.assert_array_equal(align_by_centroid([small, large], 20), [expected, expected])


def test_the_centre_is_the_centroid_and_not_the_middle_of_the_box():
    mask = np.zeros((41, 41), np.uint8)
    mask[20], mask[:10, 20], mask[14:27, 14:27] = 1, 1, 1
    assert np.argwhere(align_by_centroid([mask], 41)[0]).mean(axis=0) == pytest.approx([20, 20], abs=0.5)


def test_cumulative_energy_of_known_variances():
    shapes = np.array([[3, 0], [-3, 0], [0, 1], [0, -1]]).reshape(4, 1, 2)
    np.testing.assert_allclose(cumulative_energy(shapes), [0.9, 1, 1, 1])


def test_modes_lie_either_side_of_the_mean(ellipses):
    model = fit_shapes(ellipses[1], 2)
    np.testing.assert_allclose(
        model.project(modes_of_variation(model, 30)), [30 * np.eye(2), -30 * np.eye(2)], atol=1e-3
    )


def test_masks_with_nothing_to_analyse_are_refused():
    with pytest.raises(InputError, match="no figure"):
        align_by_centroid([np.zeros((4, 4), np.uint8)])
    with pytest.raises(InputError, match="do not vary"):
        cumulative_energy(np.ones((3, 4, 4)))
