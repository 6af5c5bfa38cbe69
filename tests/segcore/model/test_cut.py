import itertools
import pickle

import maxflow
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from segcore.errors import InputError
from segcore.model.cut import STEPS, GridCut, edge_weights


def edges(weights, valid):
    """(pixel, neighbour, distance) of each edge between valid pixels, with its index into the weights."""
    _, height, width = weights.shape
    for d, y, x in np.ndindex(weights.shape):
        v, u = y + STEPS[d][0], x + STEPS[d][1]
        if v < height and 0 <= u < width and valid[y, x] and valid[v, u]:
            yield y * width + x, v * width + u, (d, y, x)


def energy(figures, weights, valid, odds):
    figures = figures.reshape(-1, valid.size)
    boundary = sum(
        float(weights[at]) * (figures[:, p] != figures[:, q]) for p, q, at in edges(weights, valid)
    )
    return boundary - figures @ np.where(valid, odds, 0).ravel()


def pymaxflow_cut(weights, valid, odds):
    graph = maxflow.GraphFloat()
    nodes = graph.add_grid_nodes(valid.shape)
    for p, q, at in edges(weights, valid):
        graph.add_edge(p, q, weights[at], weights[at])
    graph.add_grid_tedges(nodes, np.maximum(-odds, 0), np.maximum(odds, 0))
    graph.maxflow()
    return graph.get_grid_segments(nodes) & valid


@pytest.mark.parametrize("n_directions", [2, 4])
@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (7, 1), (5, 2), (3, 4)])
def test_the_cut_is_the_smallest_best_figure_by_brute_force(shape, n_directions):
    rng = np.random.default_rng(0)
    figures = np.array(list(itertools.product([False, True], repeat=shape[0] * shape[1])))
    for _ in range(30):
        weights, valid = rng.integers(0, 4, (n_directions, *shape)), rng.random(shape) < 0.85
        cut = GridCut(weights, valid)
        for odds in rng.integers(-6, 7, (3, *shape)):
            energies = energy(figures, weights, valid, odds)
            smallest = figures[energies == energies.min()].all(axis=0)
            np.testing.assert_array_equal(cut.solve(odds).ravel(), smallest)


@settings(deadline=None, max_examples=120, derandomize=True)
@given(
    shape=st.tuples(st.integers(1, 24), st.integers(1, 24)),
    n_directions=st.sampled_from([2, 4]),
    scale=st.sampled_from([1e-20, 1.0, 1e20]),
    smoothness=st.sampled_from([0, 0.01, 0.3, 1, 5, 100]),
    density=st.sampled_from([0.03, 0.1, 0.7, 1]),
    dtype=st.sampled_from([np.float32, np.float64]),
    seed=st.integers(0, 2**32 - 1),
)
def test_cold_and_warm_cuts_reach_pymaxflows_energy(
    shape, n_directions, scale, smoothness, density, dtype, seed
):
    rng = np.random.default_rng(seed)
    weights = (scale * smoothness * rng.random((n_directions, *shape)) ** 2).astype(dtype)
    valid = rng.random(shape) < max(density, 0.7)
    warm, odds = GridCut(weights, valid), np.zeros(shape, dtype)
    for _ in range(4):
        odds = np.where(rng.random(shape) < density, scale * rng.normal(size=shape), odds).astype(dtype)
        figure = warm.solve(odds)
        np.testing.assert_array_equal(figure, GridCut(weights, valid).solve(odds))
        ours, theirs = energy(
            np.stack([figure, pymaxflow_cut(weights, valid, odds)]), weights, valid, odds.astype(float)
        )
        assert ours == pytest.approx(theirs, abs=1e-6 * scale)


@pytest.mark.parametrize("n_directions", [2, 4])
def test_mended_trees_give_the_cold_cut_over_many_small_changes(n_directions):
    rng = np.random.default_rng(0)
    weights, valid = rng.integers(0, 4, (n_directions, 20, 20)), rng.random((20, 20)) < 0.95
    warm, odds = GridCut(weights, valid), np.zeros((20, 20))
    for _ in range(1000):
        odds = np.where(rng.random(odds.shape) < 0.04, rng.integers(-7, 8, odds.shape), odds)
        np.testing.assert_array_equal(warm.solve(odds), GridCut(weights, valid).solve(odds))


def test_long_paths_through_weak_odds():
    rng = np.random.default_rng(0)
    weights, valid = rng.random((4, 60, 70)), np.ones((60, 70), bool)
    odds = gaussian_filter(rng.normal(size=valid.shape), 6)
    odds[:, 0], odds[:, -1] = 1e30, -1e30
    np.testing.assert_array_equal(GridCut(weights).solve(odds), pymaxflow_cut(weights, valid, odds))


def test_a_huge_weight_does_not_drown_small_ones():
    weights = np.zeros((2, 1, 3))
    weights[0, 0, :2] = 1e9, 1e-3
    assert GridCut(weights).solve(np.array([[2e-2, -1e-2, -9e-4]])).all()


def test_invalid_pixels_are_never_read_and_separate_their_neighbours():
    weights = np.full((2, 1, 3), np.nan)
    figure = GridCut(weights, np.array([[True, False, True]])).solve(np.array([[1, np.nan, -1]]))
    assert figure.tolist() == [[True, False, False]]


def test_a_pickled_cut_carries_on():
    rng = np.random.default_rng(0)
    cut, (first, second) = GridCut(rng.random((2, 9, 9))), rng.normal(size=(2, 9, 9))
    cut.solve(first)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(cut)).solve(second), cut.solve(second))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, -1e-9])
def test_bad_weights_are_refused(bad):
    weights = np.ones((2, 3, 3))
    weights[0, 1, 1] = bad
    with pytest.raises(InputError, match="finite and at least 0"):
        GridCut(weights)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_bad_odds_are_refused_and_leave_the_cut_usable(bad):
    cut = GridCut(np.ones((2, 1, 2)))
    with pytest.raises(InputError, match="finite"):
        cut.solve(np.array([[bad, 1]]))
    assert cut.solve(np.array([[-2, 2]])).tolist() == [[False, True]]


@pytest.mark.parametrize(
    "call",
    [
        lambda: GridCut(np.ones((3, 4, 4))),
        lambda: GridCut(np.ones((2, 4, 4)), np.ones((4, 5), bool)),
        lambda: GridCut(np.ones((2, 4, 4))).solve(np.ones((5, 4))),
        lambda: edge_weights(np.ones((4, 4)), 1),
        lambda: edge_weights(np.ones((4, 4, 3)), -1),
        lambda: edge_weights(np.ones((4, 4, 3)), 1, connectivity=6),
        lambda: edge_weights(np.full((4, 4, 3), np.nan), 1),
    ],
)
def test_malformed_arguments_are_refused(call):
    with pytest.raises(InputError, match="must"):
        call()


@pytest.mark.parametrize("connectivity", [4, 8])
@pytest.mark.parametrize("n_channels", [1, 3])
def test_edge_weights_match_their_formula(connectivity, n_channels):
    rng = np.random.default_rng(0)
    lab, valid = rng.normal(size=(6, 7, n_channels)), rng.random((6, 7)) < 0.8
    expected, colours = np.zeros((connectivity // 2, 6, 7)), lab.reshape(-1, n_channels)
    contrasts = {at: np.sum((colours[p] - colours[q]) ** 2) for p, q, at in edges(expected, valid)}
    for at, contrast in contrasts.items():
        expected[at] = 3 * np.exp(-contrast / (2 * np.mean([*contrasts.values()]))) / np.hypot(*STEPS[at[0]])
    np.testing.assert_allclose(edge_weights(lab, 3, connectivity, valid), expected, rtol=1e-5)


def test_a_flat_image_gets_the_full_strength():
    np.testing.assert_array_equal(edge_weights(np.zeros((3, 3, 3)), 2)[:2, :2, :2], 2)
