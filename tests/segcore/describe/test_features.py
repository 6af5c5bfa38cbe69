import numpy as np
import pytest
from skimage.color import rgb2lab

from segcore.describe.colour import banded_odds, colour_bins, colour_odds, to_lab
from segcore.describe.describers import Picture, choose_describer, describe_texture
from segcore.describe.evidence import Evidence, fit_evidence, narrow
from segcore.describe.gradients import MIRRORED_ORIENTATIONS, orientations
from segcore.describe.network import UNIT, gradient_of
from segcore.errors import InputError

NOISE = np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8)


def test_lab_agrees_with_scikit_image():
    np.testing.assert_allclose(to_lab(NOISE), rgb2lab(NOISE), atol=0.3)


def test_colour_odds_favour_each_side_and_are_bounded():
    bins = colour_bins(to_lab(np.array([[200, 0, 0], [0, 0, 200], [0, 200, 0]], np.uint8)))
    odds = colour_odds(bins, np.array([1, 0, 0]), np.array([0, 1, 0]))[bins]
    np.testing.assert_allclose(odds, [np.log(50), -np.log(50), 0], atol=0.01)


def test_banded_odds_are_the_odds_of_each_weighting():
    rng, bins = np.random.default_rng(0), colour_bins(to_lab(NOISE))
    figure, rows = rng.random(bins.shape), rng.random((len(bins), 2, 3), np.float32)
    expected = [colour_odds(bins, figure * rows[:, :1, k], (1 - figure) * rows[:, 1:, k]) for k in range(3)]
    np.testing.assert_allclose(banded_odds(bins, figure, rows), expected, atol=1e-4)


def test_a_mirrored_photo_has_the_same_texture():
    (plain,), (mirrored,) = (describe_texture(Picture.of(rgb)) for rgb in (NOISE, NOISE[:, ::-1]))
    np.testing.assert_allclose(mirrored[:, ::-1], plain, atol=0.02)


def test_a_mirrored_photo_has_mirrored_orientations():
    plain, mirrored = (orientations(to_lab(rgb), 2) for rgb in (NOISE, NOISE[:, ::-1]))
    np.testing.assert_allclose(mirrored[:, ::-1, MIRRORED_ORIENTATIONS], plain, atol=0.01)


def test_an_unknown_describer_is_named():
    with pytest.raises(InputError, match="'sift'"):
        choose_describer("sift")


def test_narrowing_keeps_features_to_half_a_step():
    features = np.linspace(-7, 7, 999, dtype=np.float32)
    np.testing.assert_allclose(UNIT * narrow(features), features, atol=1 / 32 + 1e-6)


def test_evidence_is_the_likelihood_ratio_whatever_the_class_sizes():
    rng = np.random.default_rng(0)
    labels = (rng.random(40_000) < 0.1).astype(int)
    features = narrow(rng.standard_normal(len(labels)) + labels - 0.5)[:, None]
    spots = np.linspace(-1, 1, 5, dtype=np.float32)[:, None]
    ratios = fit_evidence(features, labels, 2, rng).log_ratios(narrow(spots))
    np.testing.assert_allclose(ratios[1] - ratios[0], spots[:, 0], atol=0.15)


def test_the_network_and_its_gradient_match_plain_numpy():
    rng = np.random.default_rng(0)
    features, labels = narrow(rng.standard_normal((300, 3))), rng.integers(3, size=300)
    evidence = fit_evidence(features, labels, 3, rng, n_steps=10)
    weights, sizes = evidence.flat()

    def logits(weights):
        net = Evidence.of(weights.astype(float), sizes)
        hidden = np.maximum(UNIT * features @ net.hidden_weights + net.hidden_bias, 0)
        return hidden @ net.output_weights + net.output_bias

    def loss(weights):
        return np.mean(np.logaddexp.reduce(logits(weights), axis=1) - logits(weights)[np.arange(300), labels])

    np.testing.assert_allclose(evidence.log_ratios(features).T, logits(weights), atol=1e-5)
    slopes = [(loss(weights + step) - loss(weights - step)) / 2e-6 for step in 1e-6 * np.eye(len(weights))]
    gradient = gradient_of(weights, sizes, features, labels, np.arange(300))
    np.testing.assert_allclose(gradient, slopes, atol=1e-5)


def test_a_network_of_mismatched_arrays_is_refused():
    with pytest.raises(ValueError, match="disagree"):
        Evidence(np.zeros((3, 4)), np.zeros(5), np.zeros((4, 2)), np.zeros(2))
