"""Monte Carlo EM. Each photo's chain carries on between iterations, and makes one sweep in each.

The prior on F and c alone would shrink F and inflate v. So EM is constrained to keep v white over the photos.
The constraint's multiplier charges each photo its share of that prior on its own masks, which tilts p(v) in
the E-step.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fsa.appearance import Appearance, appearance_m_step, appearance_statistics
from fsa.inference import begin, finish_sweep, log_evidence
from fsa.latent import fit_laplace
from fsa.model import Model, Observer, Pixels, draw_colouring, observe
from fsa.settings import Settings
from fsa.shape import (
    MOMENTUM,
    newton_step,
    penalty_matrix,
    prior_precision,
    reparametrise,
    shape_gradient,
    tilt,
    whitening,
)
from fsa.softmax import label_probabilities
from segcore.model.parallel import chunks, map_ordered
from segcore.model.records import View

N_SETTLING_SWEEPS = 3
N_RELEASING_SWEEPS = 2
MEMORY = 2000
"""Online EM weighs what it has learned as at most this many photos, so its steps never vanish."""


@dataclass(frozen=True)
class Chains:
    """Where the chains of one chunk of photos stand: the mode of `v`, and the `counts` of S and Z."""

    v: np.ndarray
    counts: np.ndarray

    def moved(self, transform: np.ndarray) -> "Chains":
        """With (v, 1) multiplied by `transform`."""
        return Chains(self.v @ transform[:-1, :-1].T + transform[:-1, -1], self.counts)


@dataclass(frozen=True)
class State:
    """All that one iteration hands to the next.

    `velocity` is the last change in `Shape.stacked`. `objective` is the log evidence of the photos and the
    log prior of F and c, per valid pixel, before the last M-step.
    """

    model: Model
    chains: list[Chains]
    velocity: np.ndarray
    n_sweeps: int
    objective: float


@dataclass(frozen=True)
class Statistics:
    """What the M-step needs, summed over photos. `moments` is of (v, 1), so its last entry counts them."""

    gradient: np.ndarray
    moments: np.ndarray
    appearance: Appearance
    log_evidence: float
    n_pixels: int

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(
            self.gradient + other.gradient,
            self.moments + other.moments,
            appearance_m_step(self.appearance, other.appearance, keep=1),
            self.log_evidence + other.log_evidence,
            self.n_pixels + other.n_pixels,
        )


def prepare(observer: Observer, views: Iterable[View], n_jobs: int | None) -> list[Pixels]:
    """The views in fixed chunks, anchored. They stay the same for a whole fit."""
    return list(map_ordered(partial(observe, observer, anchored=True), chunks(views), n_jobs))


def first_state(model: Model, batches: Sequence[Pixels], n_jobs: int | None) -> State:
    chains = list(map_ordered(partial(_first_chains, model), batches, n_jobs))
    return State(model, chains, np.zeros_like(model.shape.stacked), 0, 0.0)


def e_step(model: Model, iteration: int, job: tuple[Pixels, Chains]) -> tuple[Statistics, Chains]:
    """One sweep of one chunk's chains, on ellipses that follow the mode as the model changes."""
    pixels, chains = job
    rng = np.random.default_rng([iteration + 1, *pixels.seeds])
    drawn = draw_colouring(model.appearance, model.observer.colours, pixels, chains.counts, rng)
    laplace = fit_laplace(model.shape, chains.v, drawn[1])
    sweep = finish_sweep(model, pixels, laplace, rng.standard_normal(chains.v.shape), drawn, rng)
    inputs = np.column_stack([laplace.centre, np.ones(len(sweep.v))])
    statistics = Statistics(
        shape_gradient(sweep.v, sweep.prior, sweep.posterior),
        inputs.T @ inputs + np.pad(laplace.covariance.sum(axis=0), (0, 1)),
        appearance_statistics(model.appearance, sweep.colouring.classes, sweep.counts + pixels.known),
        float(log_evidence(model, pixels, laplace, sweep).sum()),
        int(pixels.n_valid.sum()),
    )
    return statistics, Chains(laplace.centre, sweep.counts)


def m_step(state: State, statistics: Statistics, precision: np.ndarray, rate: float) -> State:
    """Update the parameters, then whiten v, as parameter-expanded EM does (Liu, Rubin and Wu, 1998).

    `rate` is the share of the remembered photos that these statistics stand for: 1 except in online EM.
    """
    shape, appearance, n_photos = state.model.shape, state.model.appearance, float(statistics.moments[-1, -1])
    change = newton_step(shape, statistics.gradient, n_photos, rate * precision)
    velocity = MOMENTUM * state.velocity + rate**0.5 * change
    moments = rate * statistics.moments / n_photos + (1 - rate) * np.eye(len(statistics.moments))
    transform = whitening(shape, moments)
    keep = (1 / rate - 1) * n_photos / max(appearance.n_photos, 1)
    model = replace(
        state.model,
        shape=shape.with_stacked(shape.stacked + velocity).reparametrised(transform),
        appearance=appearance_m_step(appearance, statistics.appearance, keep),
    )
    back = np.linalg.inv(transform)
    chains = [chunk.moved(back) for chunk in state.chains]
    objective = statistics.log_evidence / max(statistics.n_pixels, 1)
    return State(model, chains, reparametrise(velocity, transform), state.n_sweeps, objective)


def step(state: State, batches: Sequence[Pixels], settings: Settings, n_jobs: int | None) -> State:
    """One iteration over all the photos."""
    precision = prior_precision(state.model.shape, settings.shrinkage, settings.smoothness)
    n_photos = sum(len(pixels.cells) for pixels in batches)
    return m_step(*_sweep_all(state, batches, precision / n_photos, n_jobs), precision, rate=1.0)


def update(model: Model, views: Iterable[View], settings: Settings, n_jobs: int | None) -> State:
    """One step of online EM (Cappé and Moulines, 2009) on new photos, whose chains first settle."""
    precision = prior_precision(model.shape, settings.shrinkage, settings.smoothness)
    batches = prepare(model.observer, views, n_jobs)
    n_new = sum(len(pixels.cells) for pixels in batches)
    n_photos = min(model.appearance.n_photos, MEMORY) + n_new
    state = first_state(model, batches, n_jobs)
    for _ in range(N_SETTLING_SWEEPS):
        state, statistics = _sweep_all(state, batches, precision / n_photos, n_jobs)
    return m_step(state, statistics, precision, rate=n_new / n_photos)


def release(state: State, batches: Sequence[Pixels], n_jobs: int | None) -> Model:
    """The model in which v is white under p(v) itself, which inference uses, not under the tilted p(v)."""
    for _ in range(N_RELEASING_SWEEPS):
        state, statistics = _sweep_all(state, batches, np.zeros(1, np.float32), n_jobs)
    shape, moments = state.model.shape, statistics.moments
    return replace(state.model, shape=shape.reparametrised(whitening(shape, moments / moments[-1, -1])))


def label_posterior(model: Model, pixels: Pixels, chains: Chains) -> np.ndarray:
    """p(s_d | v, A, x) where the chains stand, as (n, n_parts + 1, n_pixels)."""
    rng = np.random.default_rng(pixels.seeds)
    _, likelihood = draw_colouring(model.appearance, model.observer.colours, pixels, chains.counts, rng)
    return label_probabilities(model.shape.masks(chains.v), likelihood)[1]


def _sweep_all(
    state: State, batches: Sequence[Pixels], precision_per_photo: np.ndarray, n_jobs: int | None
) -> tuple[State, Statistics]:
    """The E-step of every chunk, run in the coordinates that make the tilted p(v) standard."""
    transform, log_mass = tilt(penalty_matrix(state.model.shape, precision_per_photo))
    model, back = (
        replace(state.model, shape=state.model.shape.reparametrised(transform)),
        np.linalg.inv(transform),
    )
    jobs = zip(batches, (chunk.moved(back) for chunk in state.chains), strict=True)
    results = map_ordered(partial(e_step, model, state.n_sweeps), jobs, n_jobs)
    total, first = next(results)
    chains = [first]
    for statistics, chunk in results:
        total += statistics
        chains.append(chunk)
    total = replace(
        total,
        gradient=transform.astype(np.float32) @ total.gradient,
        moments=transform @ total.moments @ transform.T,
        log_evidence=float(total.log_evidence + total.moments[-1, -1] * log_mass),
    )
    return replace(
        state, chains=[chunk.moved(transform) for chunk in chains], n_sweeps=state.n_sweeps + 1
    ), total


def _first_chains(model: Model, pixels: Pixels) -> Chains:
    return Chains(*begin(model, pixels, np.random.default_rng([0, *pixels.seeds])))
