from dataclasses import replace

import numpy as np
import pytest

from pcaseg import PRESETS, Settings
from pcaseg.steps import estimate_view, first_guess, likelihood_change, prepare_view
from segcore.place.subject import CERTAIN


@pytest.mark.parametrize("binarise", [False, True])
def test_likelihood_images_follow_equation_2_2(make_view, binarise):
    rng = np.random.default_rng(0)
    rgb, valid = rng.integers(0, 256, (30, 30, 3)), rng.random((30, 30)) < 0.8
    guess = rng.uniform(-0.3, 1.3, valid.shape).astype(np.float32)
    settings = Settings(estimate="ml", n_bins=5, binarise=binarise)
    photo = prepare_view(make_view(rgb, valid=valid), settings)
    estimate = estimate_view(photo, guess, None, settings)

    share = (guess > 0.5 if binarise else guess.clip(0, 1))[valid].astype(float)
    histograms = [
        np.histogramdd(rgb[valid], 5, [(0, 256)] * 3, True, weights)[0] for weights in (share, 1 - share)
    ]
    figure, ground = (histogram[tuple(rgb[valid].T * 5 // 256)] for histogram in histograms)
    np.testing.assert_allclose(
        photo.palette.paint(estimate.likelihoods)[valid], figure / (figure + ground), atol=1e-4
    )
    np.testing.assert_array_equal(estimate.figure[valid], figure > ground)
    assert not estimate.figure[~valid].any()
    np.testing.assert_array_equal(estimate.shape[~valid], guess[~valid] > 0.5)


def test_the_start_is_a_circle_of_15_pixels(make_view):
    guess = first_guess(make_view(np.zeros((100, 100, 3))), Settings())
    np.testing.assert_array_equal(guess, np.hypot(*(np.indices((100, 100)) - 49.5)) <= 15)


def test_the_change_is_a_mean_over_pixels(make_view):
    rgb = np.zeros((1, 4, 3))
    rgb[0, 3] = 255
    photo = prepare_view(make_view(rgb), Settings(estimate="ml"))
    assert likelihood_change(photo, np.array([0.5, 0.5]), np.array([0.4, 1])) == pytest.approx(0.8 / 4)


def test_raw_shapes_are_scaled_down(make_view):
    view, settings = make_view(np.zeros((100, 100, 3))), Settings(estimate="raw")
    assert estimate_view(
        prepare_view(view, settings), first_guess(view, settings), None, settings
    ).shape.shape == (8, 8)


def test_certain_evidence_overrules_colour_and_shape(ellipses):
    views, masks, _ = ellipses
    evidence = np.zeros(masks[0].shape, np.float32)
    evidence[14, 20] = -CERTAIN
    photo = prepare_view(replace(views[0], evidence=evidence), PRESETS["default"])
    figure = estimate_view(photo, masks[0].astype(np.float32), None, PRESETS["default"]).figure
    assert np.argwhere(figure != masks[0]).tolist() == [[14, 20]]
