import numpy as np
import pytest
from sklearn.decomposition import PCA

from pcaseg.shape import fit_shapes, update_shapes


def low_rank_shapes(n, noise):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(n, 3)) * [9, 4, 2]) @ rng.normal(size=(3, 77)) + rng.normal(1, noise, (n, 77))
    return rows.reshape(n, 7, 11).astype(np.float32)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("n", [40, 1200], ids=["gram", "truncated"])
def test_bases_and_variances_match_scikit_learn(n, binary):
    shapes = low_rank_shapes(n, 0.1) > 1 if binary else low_rank_shapes(n, 0.1)
    model, oracle = fit_shapes(shapes, 3), PCA(3, svd_solver="full").fit(shapes.reshape(n, -1).astype(float))
    np.testing.assert_allclose(model.mean.ravel(), oracle.mean_, atol=1e-4)
    np.testing.assert_allclose(model.matrix, oracle.components_, atol=2e-3)
    np.testing.assert_allclose(model.variances, oracle.explained_variance_ * (n - 1) / n, rtol=1e-3)
    np.testing.assert_allclose(model.project(shapes).var(axis=0), model.variances, rtol=1e-3)


def test_surplus_bases_are_zero_and_the_rest_reconstruct_exactly():
    shapes = np.random.default_rng(0).random((4, 5, 5)) < 0.5
    model = fit_shapes(shapes, 6)
    assert (model.variances > 0).tolist() == [True] * 3 + [False] * 3
    assert not model.bases[3:].any()
    np.testing.assert_allclose(model.reconstruct(model.project(shapes)), shapes, atol=1e-5)


@pytest.mark.parametrize("n_bases", [0, 2])
def test_equal_shapes_are_their_mean(n_bases):
    shapes = np.stack([np.eye(4, dtype=bool)] * 3)
    model = fit_shapes(shapes, n_bases)
    np.testing.assert_array_equal(model.reconstruct(model.project(shapes)), shapes)


def test_batches_give_the_same_model_as_all_shapes_at_once():
    shapes = low_rank_shapes(60, 0)
    whole, pieces = fit_shapes(shapes, 3), fit_shapes(shapes[:20], 3)
    for batch in shapes[20:21], shapes[21:]:
        pieces = update_shapes(pieces, batch, 3)
    assert pieces.n_shapes == 60
    for name in "mean", "bases", "variances":
        np.testing.assert_allclose(getattr(pieces, name), getattr(whole, name), rtol=1e-3, atol=1e-4)
