"""Inference for one photo: a warm-up that finds the mode, then exact Gibbs sweeps over A, v, S and Z."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

import numpy as np

from fsa.diagnostics import effective_sample_size, r_hat
from fsa.latent import Laplace, draw_latent, fit_laplace, log_posterior_gradient
from fsa.model import (
    Colouring,
    Model,
    Pixels,
    colouring_divergence,
    draw_colouring,
    draw_labels,
    first_counts,
    observe,
)
from fsa.softmax import label_probabilities
from segcore.errors import InputError
from segcore.model.records import Posterior, View

N_FIRST_STEPS = 2
N_WARM_UP = 4
N_CHAINS = 2
N_SWEEPS = 6

Batch = TypeVar("Batch", Pixels, Laplace)


@dataclass(frozen=True)
class Sweep:
    """Each chain's state after one Gibbs sweep, and what was computed on the way.

    Attributes
    ----------
    v : (n_chains, n_latent)
    u : (n_chains, n_latent)
        v in the coordinates of the Laplace approximation.
    colouring
        A.
    counts : (n_chains, n_parts + 1, n_colours)
        Of S and Z.
    prior, posterior : (n_chains, n_parts + 1, n_pixels)
        p(s_d | v) and p(s_d | v, A, x).
    log_likelihood : (n_chains,)
        log p(x | v, A).
    shrinks : (n_chains,)
    """

    v: np.ndarray
    u: np.ndarray
    colouring: Colouring
    counts: np.ndarray
    prior: np.ndarray
    posterior: np.ndarray
    log_likelihood: np.ndarray
    shrinks: np.ndarray


def finish_sweep(
    model: Model,
    pixels: Pixels,
    laplace: Laplace,
    u: np.ndarray,
    drawn: tuple[Colouring, np.ndarray],
    rng: np.random.Generator,
) -> Sweep:
    """Draw v | A and then S, Z | v, A, where `drawn` is from `draw_colouring`."""
    colouring, likelihood = drawn
    u, masks, shrinks = draw_latent(model.shape, laplace, u, likelihood, rng)
    prior, posterior, log_likelihood = label_probabilities(masks, likelihood)
    counts = draw_labels(model.observer.colours, pixels, colouring.tempered, posterior, rng)
    v = laplace.centre + laplace.offset(u)
    return Sweep(v, u, colouring, counts, prior, posterior, log_likelihood + pixels.log_scale, shrinks)


def sweeps(
    model: Model, pixels: Pixels, laplace: Laplace, counts: np.ndarray, rng: np.random.Generator
) -> Iterator[Sweep]:
    """Gibbs sweeps without end, from a draw of `laplace`. It stays fixed, so every sweep is exact."""
    u = rng.standard_normal(laplace.centre.shape)
    while True:
        drawn = draw_colouring(model.appearance, model.observer.colours, pixels, counts, rng)
        sweep = finish_sweep(model, pixels, laplace, u, drawn, rng)
        u, counts = sweep.u, sweep.counts
        yield sweep


def log_evidence(model: Model, pixels: Pixels, laplace: Laplace, sweep: Sweep) -> np.ndarray:
    """An estimate of log p(x) for each chain: the fit, less what v and A diverge from their priors."""
    paid = colouring_divergence(model.appearance, pixels, sweep.colouring, sweep.counts)
    return sweep.log_likelihood - paid - laplace.divergence


def begin(model: Model, pixels: Pixels, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A first v and first counts, from the evidence without the colours."""
    v = np.zeros((len(pixels.cells), len(model.shape.loadings)))
    for _ in range(N_FIRST_STEPS):
        v = fit_laplace(model.shape, v, pixels.evidence).centre
    _, posterior, _ = label_probabilities(model.shape.masks(v), pixels.evidence)
    return v, first_counts(model.observer.colours, pixels, posterior, rng)


def warm_up(
    model: Model, view: View, n_chains: int, rng: np.random.Generator
) -> tuple[Pixels, Laplace, np.ndarray]:
    """The arguments of `sweeps` for several chains on one view, from a short climb towards the mode."""
    if view.valid.shape != model.shape.mean_mask.shape[1:]:
        raise InputError("The view and the model have different canvases. Use the views of the same fit.")
    colours, pixels = model.observer.colours, observe(model.observer, [view], anchored=False)
    v, counts = begin(model, pixels, rng)
    for _ in range(N_WARM_UP):
        colouring, likelihood = draw_colouring(model.appearance, colours, pixels, counts, rng)
        laplace = fit_laplace(model.shape, v, likelihood)
        v = laplace.centre
        _, posterior, _ = label_probabilities(model.shape.masks(v), likelihood)
        counts = draw_labels(colours, pixels, colouring.tempered, posterior, rng)
    return _repeat(pixels, n_chains), _repeat(laplace, n_chains), counts.repeat(n_chains, axis=0)


def infer(model: Model, view: View) -> Posterior:
    """Posterior means of v and of the labels.

    Each draw of v is moved by a Newton step. The step has mean 0 under the posterior, and cancels the draw's
    noise as far as the posterior is Gaussian (Mira, Solgi and Imparato, 2013).
    """
    rng = np.random.default_rng(view.seed)
    pixels, laplace, counts = warm_up(model, view, N_CHAINS, rng)
    prior, proba, draws, shrinks = np.zeros_like(pixels.evidence), np.zeros_like(pixels.evidence), [], []
    for sweep in islice(sweeps(model, pixels, laplace, counts, rng), N_SWEEPS):
        proba += sweep.posterior
        prior += sweep.prior
        draws.append(sweep.v)
        shrinks.append(sweep.shrinks)
    v = np.mean(draws, axis=(0, 1))
    prior, proba = (total.mean(axis=0, keepdims=True) / N_SWEEPS for total in (prior, proba))
    v += laplace.covariance[0] @ log_posterior_gradient(model.shape, v[None], prior, proba)[0]  # it is linear
    diagnostics = {
        "shrinks": float(np.mean(shrinks)),
        "ess": float(effective_sample_size(np.array(draws)).mean()),
        "r_hat": float(r_hat(np.array(draws)).mean()),
    }
    prior, canvas = model.shape.proba(v[None])[0], view.valid.shape
    shape_odds = np.log(prior[1:].sum(axis=0) / prior[0]).reshape(canvas)
    return Posterior(v, np.ascontiguousarray(proba[0].T).reshape(*canvas, -1), shape_odds, diagnostics)


def draw_posterior(model: Model, n_draws: int, view: View) -> np.ndarray:
    """Successive draws of v from one chain, as (n_draws, n_latent)."""
    rng = np.random.default_rng(view.seed)
    chain = sweeps(model, *warm_up(model, view, 1, rng), rng)
    return np.array([sweep.v[0] for sweep in islice(chain, N_WARM_UP, N_WARM_UP + n_draws)])


def score(model: Model, view: View) -> float:
    """The estimated log evidence per valid pixel."""
    rng = np.random.default_rng(view.seed)
    pixels, laplace, counts = warm_up(model, view, N_CHAINS, rng)
    chain = islice(sweeps(model, pixels, laplace, counts, rng), N_SWEEPS)
    return float(
        np.mean([log_evidence(model, pixels, laplace, sweep) for sweep in chain]) / max(view.valid.sum(), 1)
    )


def _repeat(batch: Batch, times: int) -> Batch:
    return replace(batch, **{name: array.repeat(times, axis=0) for name, array in vars(batch).items()})
