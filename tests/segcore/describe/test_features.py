from dataclasses import replace

import numpy as np
import pytest
from skimage.color import rgb2lab

from segcore.describe.colour import colour_bins, colour_odds, to_lab
from segcore.describe.describers import Picture, choose_describer, describe_texture
from segcore.describe.evidence import fit_evidence, narrow, widen
from segcore.describe.gradients import MIRRORED_ORIENTATIONS, orientations
from segcore.errors import InputError

NOISE = np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8)


def test_lab_agrees_with_scikit_image():
    np.testing.assert_allclose(to_lab(NOISE), rgb2lab(NOISE), atol=0.3)


def test_colour_odds_favour_each_side_and_are_bounded():
    bins = colour_bins(to_lab(np.array([[200, 0, 0], [0, 0, 200], [0, 200, 0]], np.uint8)))
    odds = colour_odds(bins, np.array([1, 0, 0]), np.array([0, 1, 0]), floor=0.02)[bins]
    np.testing.assert_allclose(odds, [np.log(50), -np.log(50), 0], atol=0.01)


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
    np.testing.assert_allclose(widen(narrow(features)), features, atol=1 / 32 + 1e-6)


def test_evidence_is_the_likelihood_ratio_whatever_the_class_sizes():
    rng = np.random.default_rng(0)
    labels = (rng.random(40_000) < 0.1).astype(int)
    features = (rng.standard_normal(len(labels)) + labels - 0.5)[:, None].astype(np.float32)
    spots = np.linspace(-1, 1, 5, dtype=np.float32)[:, None]
    ratios = fit_evidence(features, labels, 2, rng).log_ratios(spots)
    np.testing.assert_allclose(ratios[:, 1] - ratios[:, 0], spots[:, 0], atol=0.15)


def test_evidence_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    features, labels = rng.standard_normal((20, 3)).astype(np.float32), rng.integers(3, size=20)
    evidence = fit_evidence(features, labels, 3, rng, n_steps=10)

    def loss(name, step):
        logits = replace(evidence, **{name: getattr(evidence, name) + step}).log_ratios(features)
        return np.mean(np.logaddexp.reduce(logits, axis=1) - logits[np.arange(20), labels])

    for name, gradient in zip(vars(evidence), evidence.gradients(features, labels), strict=True):
        step = 1e-5 * rng.standard_normal(gradient.shape)
        assert (loss(name, step) - loss(name, -step)) / 2 == pytest.approx((gradient * step).sum(), rel=0.1)
