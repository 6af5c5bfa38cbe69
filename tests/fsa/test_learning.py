"""Learning from views of a known model."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from fsa import learning
from fsa.inference import infer, score
from fsa.learner import Learner, has_converged
from fsa.settings import Settings
from fsa.shape import Shape, assign_blocks, fix_axes, tilt

CANVAS = (16, 24)
SETTINGS = Settings(n_parts=2, n_latent=2, n_colours=8, smoothness=0.1, shrinkage=0.003, max_iter=25, tol=0)


@pytest.fixture
def truth():
    """Two discs, one of which grows along each axis of v."""
    y, x = np.indices(CANVAS)
    mean_mask = np.float32([2 * (5.5 - np.hypot(y - 7.5, x - 7)), 2 * (4 - np.hypot(y - 7.5, x - 17))])
    loadings = np.float32([[2, 0], [0, 1.3]])[:, :, None, None] * np.ones(CANVAS, np.float32)
    return Shape(loadings, mean_mask, assign_blocks(2, 2, local=False))


@pytest.fixture
def draw(truth, make_view, rng):
    def draw(n, known):
        v = rng.standard_normal((n, 2))
        v = np.linalg.qr(v - v.mean(axis=0))[0] * n**0.5
        noise = rng.gumbel(size=(n, 3, np.prod(CANVAS)))
        labels = (np.log(truth.proba(v)) + noise).argmax(axis=1).astype(np.uint8).reshape(n, *CANVAS)
        paint = np.array([[128, 128, 128], [200, 50, 50], [50, 50, 200]]) + rng.normal(0, 8, (n, 3, 3))
        images = [
            (colours[s] + rng.normal(0, 5, (*CANVAS, 3))) for colours, s in zip(paint, labels, strict=True)
        ]
        views = [
            make_view(rgb.astype(np.uint8), seed, **known(seed, labels[seed]))
            for seed, rgb in enumerate(images)
        ]
        return v, labels, views

    return draw


def fit(views, settings=SETTINGS, part_maps=False):
    learner = Learner(views, settings, part_maps, 0, 1)
    progress = learner.run()
    return learner.finish(progress), progress


def searched(labels):
    """A figure that is right but for its outline."""
    return gaussian_filter(np.float32(labels > 0), 0.5).clip(0.02, 0.98)


SUPERVISION = {
    "none": lambda n, labels: {"figure": searched(labels)},
    "figures": lambda n, labels: {"labels": np.minimum(labels, 1)},
    "parts": lambda n, labels: {"labels": labels},
    "some parts": lambda n, labels: {"labels": labels if n < 10 else None, "figure": searched(labels)},
}


@pytest.mark.parametrize("supervision", SUPERVISION)
def test_recovers_a_known_model_up_to_part_order_and_rotation(truth, draw, supervision):
    v, labels, views = draw(64, SUPERVISION[supervision])
    model, progress = fit(views, part_maps="parts" in supervision)
    posteriors = [infer(model, replace(view, labels=None)) for view in views]
    found = np.array([posterior.v for posterior in posteriors])
    left, _, right = np.linalg.svd(found.T @ v)
    assert np.corrcoef(found @ left @ right, v, rowvar=False).diagonal(2).min() > 0.9
    np.testing.assert_allclose(found.std(axis=0), 1, atol=0.2)

    orders = [(0, 1, 2)] if "parts" in supervision else [(0, *order) for order in permutations((1, 2))]
    proba, expected = model.shape.proba(v @ (left @ right).T), truth.proba(v)
    error_of_the_mean = np.abs(expected - expected.mean(axis=0)).mean()
    assert min(np.abs(proba[:, order] - expected).mean() for order in orders) < 0.5 * error_of_the_mean
    predicted = np.array([posterior.proba.argmax(axis=2) for posterior in posteriors])
    assert max((np.take(order, predicted) == labels).mean() for order in orders) > 0.98
    assert progress.history[-1] > progress.history[0]


def test_without_a_search_spare_parts_stay_out_of_the_background(draw):
    _, labels, views = draw(32, lambda n, labels: {})
    model, _ = fit(views, replace(SETTINGS, n_parts=4, max_iter=10))
    figures = np.array([infer(model, view).proba[..., 0] < 0.5 for view in views])
    assert (figures == (labels > 0)).mean() > 0.95


def test_the_local_model_gives_each_part_its_own_axis(draw):
    v, _, views = draw(48, SUPERVISION["parts"])
    model, _ = fit(views, replace(SETTINGS, local=True), part_maps=True)
    assert not model.shape.loadings[[0, 1], [1, 0]].any()
    found = np.array([infer(model, view).v for view in views])
    assert np.abs((found * v).mean(axis=0)).min() > 0.85


def test_mini_batches_catch_up_with_full_em(draw):
    _, _, views = draw(176, SUPERVISION["parts"])
    model = first = fit(views[:8], part_maps=True)[0]
    for start in 2 * list(range(0, 160, 16)):
        model = learning.update(model, views[start : start + 16], SETTINGS, 1).model
    full = fit(views[:160], part_maps=True)[0]
    before, after = (np.mean([score(m, view) for view in views[160:]]) for m in (first, model))
    assert after > before
    origin = np.zeros((1, 2))
    before, after = (np.abs(m.shape.proba(origin) - full.shape.proba(origin)).mean() for m in (first, model))
    assert after < 0.6 * before
    assert model.appearance.n_photos == pytest.approx(8 + 320)


def test_restarts_keep_the_start_with_the_highest_objective(draw, monkeypatch):
    _, _, views = draw(8, SUPERVISION["figures"])
    tried = []
    monkeypatch.setattr("fsa.start._trial_objective", lambda model, *_: tried.append(model) or len(tried) % 3)
    assert Learner(views, replace(SETTINGS, n_init=3), False, 0, 1).start().state.model is tried[1]
    monkeypatch.undo()
    assert np.isfinite(fit(views, replace(SETTINGS, n_init=2, max_iter=2))[1].history).all()


def test_axes_do_not_depend_on_the_rotation_they_were_learned_in(truth):
    turned = truth.reparametrised(np.array([[0.6, 0.8, 0], [0.8, -0.6, 0], [0, 0, 1]]))
    np.testing.assert_allclose(fix_axes(turned).loadings, truth.loadings, atol=0.2)


def test_the_tilted_prior_against_quadrature():
    penalty, v = np.array([[3.0, 1.0], [1.0, 2.0]]), np.linspace(-8, 8, 1601)
    density = np.exp(-(v**2 + 3 * v**2 + 2 * v + 2) / 2) * 0.01 / (2 * np.pi) ** 0.5
    mean = density @ v / density.sum()
    transform, log_mass = tilt(penalty)
    np.testing.assert_allclose(transform[0], [(density @ (v - mean) ** 2 / density.sum()) ** 0.5, mean])
    assert log_mass == pytest.approx(np.log(density.sum()))


def test_convergence_sees_through_noise():
    noise = 0.004 * (-1.0) ** np.arange(20)
    assert has_converged(noise, 1e-3)
    assert not has_converged(noise + 0.003 * np.arange(20), 1e-3)
    assert not has_converged(np.zeros(4), 1e-3)
