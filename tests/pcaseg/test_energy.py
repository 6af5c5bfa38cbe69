import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from pcaseg import Settings
from pcaseg.energy import edge_term, flip_costs, pairwise_term, unary_term
from segcore.model.cut import GridCut


def test_the_potentials_of_figure_b2():
    edges = np.zeros((5, 7), bool)
    edges[:, 3] = True
    across, along = edge_term(edges)
    assert not along.any()
    np.testing.assert_allclose(across[2, :6], -np.exp([-2, -1, 0, 0, -1, -2]), rtol=1e-6)


@pytest.mark.parametrize("density", [0, 0.01, 0.2])
def test_the_edge_term_follows_scipys_distance_transform(density):
    edges = np.random.default_rng(0).random((9, 31)) < density
    edges[0, 0] = True
    distance = distance_transform_edt(~edges)
    above, below = distance[:-1], distance[1:]
    np.testing.assert_allclose(
        edge_term(edges)[1, :-1], -np.exp(-np.minimum(above, below)) * (above != below), rtol=1e-5
    )


def test_the_boundary_is_free_at_an_edge_but_the_padding_makes_no_edge(make_view):
    rgb, valid = np.zeros((20, 20, 3)), np.ones((20, 20), bool)
    rgb[:, 10:], valid[:, 10:] = 255, False
    assert pairwise_term(make_view(rgb), Settings())[0, 10, 8:11].min() == 0
    np.testing.assert_array_equal(pairwise_term(make_view(rgb, valid=valid), Settings()), 1)


def test_unary_terms_are_the_likelihood_or_its_ml_estimate():
    u = np.array([0.1, 0.5, 0.7])
    log_odds = np.log(u / (1 - u))
    np.testing.assert_allclose(unary_term(log_odds, Settings(unary="ml")), [-0.8, -0.8, 0.8])
    np.testing.assert_allclose(unary_term(log_odds, Settings(unary="likelihood")), 0.8 * (2 * u - 1))


@pytest.mark.parametrize("n_directions", [2, 4])
def test_no_single_pixel_gains_by_leaving_the_cut(n_directions):
    rng = np.random.default_rng(0)
    weights, unary, valid = (
        rng.random((n_directions, 12, 9)),
        rng.normal(size=(12, 9)),
        rng.random((12, 9)) < 0.9,
    )
    figure = GridCut(weights, valid).solve(unary)
    assert (figure != (unary > 0) & valid).any()
    np.testing.assert_array_equal((flip_costs(figure, unary, weights, valid) > 0) & valid, figure)
