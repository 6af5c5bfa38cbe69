"""Each kernel against a naive float64 version, and each derivative against finite differences."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import chisquare, norm

from fsa.colours import N_CELLS, colour_cells
from fsa.information import observed_information
from fsa.labels import draw_counts, pixel_likelihood
from fsa.latent import fit_laplace, log_posterior_gradient
from fsa.shape import EMPTY_MASK, newton_step, penalty_matrix, prior_precision, shape_gradient
from fsa.softmax import LOWEST_LOGIT, ellipse_log_likelihood, label_probabilities
from segcore.describe.colour import to_lab


def naive_log_prior(masks):
    masks = np.pad(masks.astype(float), ((0, 0), (1, 0), (0, 0)))
    return masks - logsumexp(masks, axis=1, keepdims=True)


def naive_log_likelihood(masks, likelihood):
    return logsumexp(naive_log_prior(masks), b=likelihood.astype(float), axis=1).sum(axis=1)


def naive_at(shape, v, likelihood):
    masks = np.tensordot(v, shape.loadings.astype(float), 1) + shape.mean_mask
    return naive_log_likelihood(masks.reshape(*masks.shape[:2], -1), likelihood)


def random_likelihood(rng, *shape):
    return np.exp(-rng.uniform(0, 12, shape)).astype(np.float32)


@pytest.mark.parametrize("scale", [0.1, 3, 30, 1000])
@pytest.mark.parametrize(("n_parts", "n_pixels"), [(1, 1), (3, 1300), (8, 512)])
def test_softmax_kernels_match_float64(rng, scale, n_parts, n_pixels):
    centre, first, second = scale * rng.standard_normal((3, 3, n_parts, n_pixels), np.float32)
    likelihood = random_likelihood(rng, 3, n_parts + 1, n_pixels)
    chains, angles = np.array([2, 0]), np.array([0.3, -2.0])
    cos, sin = np.cos(angles), np.sin(angles)
    masks = centre[chains] + cos[:, None, None] * first[chains] + sin[:, None, None] * second[chains]
    tolerance = 1e-6 * max(scale, 1) * n_pixels
    found = ellipse_log_likelihood(centre, first, second, likelihood, chains, cos, sin)
    np.testing.assert_allclose(found, naive_log_likelihood(masks, likelihood[chains]), rtol=0, atol=tolerance)

    prior, posterior, found = label_probabilities(centre, likelihood)
    np.testing.assert_allclose(found, naive_log_likelihood(centre, likelihood), rtol=0, atol=tolerance)
    np.testing.assert_allclose(prior, np.exp(naive_log_prior(centre)), atol=1e-6)
    np.testing.assert_allclose(
        posterior, softmax(naive_log_prior(centre) + np.log(likelihood), axis=1), atol=2e-6
    )


def test_a_mask_that_contradicts_an_extreme_shape_costs_the_floor():
    masks, only_background = np.full((1, 1, 600), 1e4, np.float32), np.zeros((1, 2, 600), np.float32)
    only_background[:, 0] = 1e-9
    _, posterior, total = label_probabilities(masks, only_background)
    np.testing.assert_allclose(posterior[0, 0], 1, rtol=1e-6)
    assert total[0] == pytest.approx(600 * (LOWEST_LOGIT + np.log(1e-9)))


@pytest.mark.parametrize("n_latent", [1, 4, 5])
def test_gradient_and_information_of_v_match_finite_differences(rng, make_model, n_latent):
    shape = make_model((20, 25), n_parts=3, n_latent=n_latent).shape
    v, likelihood = rng.standard_normal((2, n_latent)), random_likelihood(rng, 2, 4, 500)
    prior, posterior, _ = label_probabilities(shape.masks(v), likelihood)
    steps = 1e-4 * np.eye(n_latent)

    def slope(v):
        return (
            np.array(
                [naive_at(shape, v + h, likelihood) - naive_at(shape, v - h, likelihood) for h in steps]
            ).T
            / 2e-4
        )

    curvature = np.stack([slope(v - h) - slope(v + h) for h in steps], axis=1) / 2e-4
    np.testing.assert_allclose(log_posterior_gradient(shape, v, prior, posterior), slope(v) - v, atol=1e-3)
    information = observed_information(shape.flat_loadings, prior, posterior)
    np.testing.assert_allclose(np.tril(information), np.tril(curvature), atol=1e-2)


def test_newton_steps_climb_to_the_mode(rng, make_model):
    shape = make_model((20, 25), n_latent=3).shape
    truth = rng.standard_normal((4, 3))
    labels = (np.log(shape.proba(truth)) + rng.gumbel(size=(4, 3, 500))).argmax(axis=1)
    likelihood, v = np.eye(3, dtype=np.float32)[labels].swapaxes(1, 2).copy(), np.full((4, 3), 3.0)
    for _ in range(12):
        v = fit_laplace(shape, v, likelihood).centre
    prior, posterior, _ = label_probabilities(shape.masks(v), likelihood)
    assert np.abs(log_posterior_gradient(shape, v, prior, posterior)).max() < 0.1
    np.testing.assert_allclose(v, truth, atol=0.4)


def test_gradient_of_the_shape_matches_finite_differences(rng, make_model):
    shape = make_model((3, 4), n_latent=2).shape
    v, likelihood = rng.standard_normal((5, 2)), random_likelihood(rng, 5, 3, 12)
    direction = rng.standard_normal(shape.stacked.shape)
    ahead, behind = (
        naive_at(shape.with_stacked(shape.stacked + h * direction), v, likelihood) for h in (1e-3, -1e-3)
    )
    gradient = shape_gradient(v, *label_probabilities(shape.masks(v), likelihood)[:2])
    assert gradient.ravel() @ direction.ravel() == pytest.approx((ahead - behind).sum() / 2e-3, rel=1e-3)


def test_the_prior_is_shrinkage_and_squared_differences(make_model):
    shape = make_model((5, 7), n_latent=2).shape
    shape.mean_mask[:] = EMPTY_MASK
    precision = prior_precision(shape, 0.3, 2.0)
    roughness = sum((np.diff(shape.loadings, axis=axis) ** 2).sum() for axis in (2, 3))
    assert -penalty_matrix(shape, precision).trace() / 2 == pytest.approx(
        -(0.3 * (shape.loadings**2).sum() + 2 * roughness) / 2, 1e-5
    )
    without_photos = newton_step(shape, np.zeros_like(shape.stacked), 0, precision)
    np.testing.assert_allclose(without_photos, [*-shape.loadings, 0 * shape.mean_mask], atol=1e-5)


def test_pixel_likelihood_is_the_tempered_mixture(rng, make_model):
    colours = make_model(temper=0.7).observer.colours
    rgb = 8 * rng.integers(32, size=(50, 3), dtype=np.uint8) + 4
    cells, table = colour_cells(rgb)[None], colours.table
    cells[0, -1] = N_CELLS
    weights, evidence = rng.random((1, 2, 3), np.float32), rng.random((1, 2, 50), np.float32)
    densities = norm.pdf(to_lab(rgb)[:, None], colours.means, colours.variances**0.5).prod(axis=2)
    expected = weights[0] @ densities.T**0.7 * evidence[0]
    expected[:, -1] = evidence[0, :, -1]
    found = pixel_likelihood(cells, table.components, table.densities, weights, evidence)
    np.testing.assert_allclose(found[0] * np.exp(table.log_scales[cells]), expected, rtol=1e-4)


def test_counts_follow_the_joint_of_label_and_gaussian(rng):
    cells = np.tile(np.uint16([0, 0, 0, N_CELLS]), (1, 20_000))
    components, densities = np.zeros((N_CELLS + 1, 3), np.uint8), np.zeros((N_CELLS + 1, 3), np.float32)
    components[0], densities[0] = [2, 0, 1], [0.5, 0.3, 0.2]
    weights, proba = rng.uniform(0.2, 1, (1, 4, 3)).astype(np.float32), np.float32([0.2, 0.5, 0, 0.3])
    posterior = np.tile(proba[:, None], (1, 1, cells.size))
    counts = draw_counts(
        cells, components, densities, weights, posterior, rng.bit_generator.random_raw(cells.shape)
    )
    given_label = weights[0].astype(float) * [0.3, 0.2, 0.5]
    expected = (proba[:, None] * given_label / given_label.sum(axis=1, keepdims=True))[[0, 1, 3]].ravel()
    assert counts.sum() == 60_000
    assert not counts[0, 2].any()
    assert chisquare(counts[0, [0, 1, 3]].ravel(), 60_000 * expected / expected.sum()).pvalue > 1e-3
