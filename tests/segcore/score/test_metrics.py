from statistics import harmonic_mean

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

from segcore.errors import InputError
from segcore.score.metrics import accuracy, ari, boundary_f, iou, nmi, part_iou

TRUTH = np.array([[0, 0, 1, 1, 2, 2, 255, 255]], np.uint8)
PREDICTED = np.array([[0, 1, 1, 2, 2, 2, 0, 3]], np.uint8)


def square(shift=0):
    labels = np.zeros((40, 40), np.uint8)
    labels[10:20, 10 + shift : 20 + shift] = 1
    return labels


def test_figure_scores_ignore_parts_and_unlabelled_pixels():
    assert (accuracy(PREDICTED, TRUTH), iou(PREDICTED, TRUTH)) == (5 / 6, 4 / 5)


def test_part_iou():
    np.testing.assert_allclose(part_iou(PREDICTED, TRUTH, 4), [1 / 2, 1 / 3, 2 / 3, np.nan])
    assert len(part_iou(PREDICTED, TRUTH)) == 3


@pytest.mark.parametrize("score", [nmi, ari])
def test_clustering_scores_ignore_numbering(score):
    assert score(np.array([[2, 2, 0, 0, 1, 1, 0, 1]]), TRUTH) == pytest.approx(1)
    assert score(np.zeros_like(TRUTH), TRUTH) == 0


def test_boundary_f_forgives_a_shift_within_the_tolerance():
    assert boundary_f(square(1), square()) == 1
    assert boundary_f(square(5), square()) == pytest.approx(14 / 36)
    assert boundary_f(square(15), square()) == 0


def test_boundary_f_matches_morphology_and_all_distances():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((3, 150, 220)), (0, 6, 6))
    predicted, truth = noise[0] + noise[1] > 0, np.where(noise[2] > 0.06, 255, noise[0] > 0)
    known = ~ndimage.binary_dilation(truth == 255)
    outlines = (f & ~ndimage.binary_erosion(f, border_value=1) & known for f in (predicted, truth > 0))
    near = cdist(*map(np.argwhere, outlines)) <= 3
    expected = harmonic_mean([near.any(axis=0).mean(), near.any(axis=1).mean()])
    assert boundary_f(predicted, truth) == pytest.approx(expected)


@pytest.mark.parametrize("score", [iou, boundary_f])
def test_empty_figures(score):
    empty = 0 * square()
    assert (score(empty, empty), score(empty, square()), score(square(), empty)) == (1, 0, 0)


def test_sizes_must_agree():
    with pytest.raises(InputError, match="shape"):
        accuracy(square(), TRUTH)
