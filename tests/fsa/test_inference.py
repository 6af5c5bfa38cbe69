"""The Gibbs sampler against exact answers. Tolerances are in Monte Carlo standard errors."""

from dataclasses import replace
from itertools import islice, product

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp, softmax

from fsa.colours import N_CELLS, colour_cells
from fsa.inference import finish_sweep, infer, score, sweeps, warm_up
from fsa.latent import Laplace
from fsa.model import draw_colouring, draw_labels, observe
from segcore.model.records import UNLABELLED

RGB = np.uint8([[[200, 40, 40], [120, 120, 120]], [[30, 90, 200], [140, 160, 60]]])
GRID = np.linspace(-6, 6, 121)


def log_shape_prior(shape, v):
    masks = np.tensordot(v, shape.loadings.astype(float), 1) + shape.mean_mask
    masks = np.pad(masks.reshape(*masks.shape[:2], -1), ((0, 0), (1, 0), (0, 0)))
    return masks - logsumexp(masks, axis=1, keepdims=True)


def log_colour_term(appearance, counts):
    """log E[prod theta^counts] under the prior of A."""
    phi, alpha, counts = appearance.class_weights, appearance.concentration, counts[:, None]
    if alpha is None:
        per_class = (counts * np.log(phi)).sum(axis=2)
    else:
        per_class = (gammaln(alpha * phi + counts) - gammaln(alpha * phi)).sum(axis=2)
        per_class += gammaln(alpha) - gammaln(alpha + counts.sum(axis=2))
    return logsumexp(per_class, b=appearance.class_prior, axis=1).sum()


def exact_posterior(model, view):
    """E[v], E[v^2], p(s_d) and log p(x), by enumerating S and Z and by quadrature over v."""
    colours, places = model.observer.colours, np.arange(4)
    cells, table = colour_cells(view.rgb), colours.table
    log_labels = log_shape_prior(model.shape, GRID[:, None])
    log_labels[:, 1:] += view.evidence.ravel()
    states, log_joint = list(product(range(3), repeat=4)), []
    for s in states:
        terms = []
        for ranks in product(range(3), repeat=4):
            counts = np.zeros((3, 3))
            np.add.at(counts, (s, table.components[cells, ranks]), colours.temper)
            terms.append(
                np.log(table.densities[cells, ranks]).sum() + log_colour_term(model.appearance, counts)
            )
        log_joint.append(logsumexp(terms) + log_labels[:, s, places].sum(axis=1) - GRID**2 / 2)
    joint = softmax(log_joint)
    log_evidence = logsumexp(log_joint) + np.log(0.1 / (2 * np.pi) ** 0.5) + table.log_scales[cells].sum()
    proba = np.tensordot(joint.sum(axis=1), np.eye(3)[states], 1).T
    return joint.sum(axis=0) @ GRID, joint.sum(axis=0) @ GRID**2, proba, log_evidence


def assert_mean(samples, expected):
    error = np.abs(samples.mean(axis=0) - expected)
    np.testing.assert_array_less(error, 4.5 * samples.std(axis=0) / len(samples) ** 0.5 + 1e-6)


@pytest.mark.parametrize(("concentration", "temper"), [(None, 1.0), (2.0, 0.7)])
def test_gibbs_matches_enumeration_and_quadrature(rng, make_model, make_view, concentration, temper):
    model = make_model(concentration=concentration, temper=temper)
    view = make_view(RGB, evidence=np.float32([[2, -1], [0, 1]]))
    mean, square, proba, log_evidence = exact_posterior(model, view)
    pixels, _, counts = warm_up(model, view, 5000, rng)
    off_centre = Laplace(np.full((5000, 1), 0.8), np.full((5000, 1, 1), 1.2))
    sweep = next(islice(sweeps(model, pixels, off_centre, counts, rng), 25, None))
    assert_mean(sweep.v, mean)
    assert_mean(sweep.v**2, square)
    assert_mean(sweep.posterior.astype(float), proba)

    views = [replace(view, seed=seed) for seed in range(40)]
    assert_mean(np.array([infer(model, view).v for view in views]), mean)
    assert log_evidence - 1 < 4 * np.mean([score(model, view) for view in views]) < log_evidence + 0.3


@pytest.mark.parametrize("concentration", [None, 3.0])
def test_sweeps_and_fresh_data_keep_the_prior(rng, make_model, make_view, concentration):
    """Geweke (2004). Photos are drawn from the model given (v, A), over three possible colours."""
    model, n = make_model((2, 3), n_latent=2, concentration=concentration), 4000
    colours, appearance = model.observer.colours, model.appearance
    emission = np.float32([[0.7, 0.1, 0.2], [0.2, 0.8, 0.1], [0.1, 0.1, 0.7]])
    colours.table.components[:3], colours.table.densities[:3] = np.arange(3), emission
    pixels = observe(model.observer, [make_view(np.zeros((2, 3, 3), np.uint8))] * n, anchored=False)
    laplace = Laplace(np.full((n, 2), 0.4), np.tile([[0.8, 0.3], [0, 1.1]], (n, 1, 1)))
    v = rng.standard_normal((n, 2))
    colouring, _ = draw_colouring(appearance, colours, pixels, np.zeros((n, 3, 3)), rng)
    for _ in range(25):
        log_colour = np.log(colouring.weights @ emission.T)
        log_joint = log_shape_prior(model.shape, v).swapaxes(1, 2)[..., None] + log_colour[:, None]
        labels, cells = np.divmod(
            (log_joint + rng.gumbel(size=log_joint.shape)).reshape(n, 6, 9).argmax(axis=2), 3
        )
        pixels = replace(pixels, cells=cells.astype(np.uint16))
        one_hot = np.eye(3, dtype=np.float32)[labels].swapaxes(1, 2).copy()
        counts = draw_labels(colours, pixels, colouring.tempered, one_hot, rng)
        u = np.linalg.solve(laplace.scale, (v - laplace.centre)[..., None])[..., 0]
        drawn = draw_colouring(appearance, colours, pixels, counts, rng)
        sweep = finish_sweep(model, pixels, laplace, u, drawn, rng)
        v, colouring = sweep.v, sweep.colouring
    mean_weights = (appearance.class_prior[..., None] * appearance.class_weights).sum(axis=1)
    mean_labels = np.exp(log_shape_prior(model.shape, rng.standard_normal((100_000, 2)))).mean(axis=(0, 2))
    assert_mean(v, 0)
    assert_mean(v[:, :, None] * v[:, None], np.eye(2))
    assert_mean(colouring.classes, appearance.class_prior[:, 1])
    assert_mean(colouring.weights, mean_weights)
    assert_mean(sweep.counts, 6 * mean_labels[:, None] * mean_weights)


def test_masks_clamp_labels_and_padding_follows_the_shape(make_model, make_view):
    model = make_model()
    view = make_view(RGB, labels=np.uint8([[0, 1], [UNLABELLED, 2]]), valid=np.array([[1, 1], [1, 0]], bool))
    proba = infer(model, view).proba
    np.testing.assert_allclose(proba[0], np.eye(3)[:2], atol=1e-6)
    assert proba[1].min() > 0
    assert observe(model.observer, [view], anchored=False).cells[0, 3] == N_CELLS

    any_part = replace(model, observer=replace(model.observer, part_maps=False))
    background, first, second = infer(any_part, view).proba[0, 1]
    assert background == 0
    assert min(first, second) > 0


def test_the_mean_of_v_has_less_noise_than_a_draw(rng, make_model, make_view):
    model = make_model((30, 30), n_latent=3, scale=0.5)
    labels = (np.log(model.shape.proba(np.ones((1, 3))))[0] + rng.gumbel(size=(3, 900))).argmax(axis=0)
    view = make_view(np.zeros((30, 30, 3), np.uint8), labels=labels.reshape(30, 30).astype(np.uint8))
    posteriors = [infer(model, replace(view, seed=seed)) for seed in range(10)]
    spread = warm_up(model, view, 1, rng)[1].covariance[0].diagonal() ** 0.5
    assert (np.std([posterior.v for posterior in posteriors], axis=0) < 0.05 * spread).all()
    assert np.mean([posterior.diagnostics["shrinks"] for posterior in posteriors]) < 0.3
