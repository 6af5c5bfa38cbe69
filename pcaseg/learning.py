"""The iteration over all photos (figure 2.2), in stages if learning is incremental (figure 2.3)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np

from pcaseg.appearance import choose_histogram
from pcaseg.model import Model, fit_view, restrict
from pcaseg.settings import Settings
from pcaseg.shape import fit_shapes, update_shapes
from pcaseg.steps import Prepared, count_colours, estimate_view, first_guess, likelihood_change, prepare_view
from segcore.model.blas import serial_blas
from segcore.model.parallel import chunks, map_chunked, map_ordered
from segcore.model.records import View

_MOST_FLOWS = 1000
"""Only this many photos keep their flow between iterations, at about half a megabyte each."""


@dataclass(frozen=True)
class State:
    """Where learning stands between two iterations. Before the first, the arrays are None.

    Attributes
    ----------
    model
        With as many bases as the stage has.
    figures, shapes, likelihoods
        Those of each photo's `Estimate`: the first two stacked, and the last joined end to end.
    history
        How far each iteration moved the likelihood images, as a mean over pixels and photos.
    stage, n_stage_iter
        The place in the settings' schedule, and the iterations that it has had.
    """

    model: Model
    figures: np.ndarray | None = None
    shapes: np.ndarray | None = None
    likelihoods: np.ndarray | None = None
    history: tuple[float, ...] = ()
    stage: int = 0
    n_stage_iter: int = 0

    @property
    def converged(self) -> bool:
        return self.n_stage_iter > 0 and self.history[-1] < self.model.settings.tol

    @property
    def ends_stage(self) -> bool:
        return self.converged or self.n_stage_iter >= self.model.settings.max_iter

    @property
    def done(self) -> bool:
        return self.ends_stage and self.stage == len(self.model.settings.schedule) - 1


class _Item(NamedTuple):
    """One photo, and what the last iteration left of it."""

    photo: Prepared
    shape: np.ndarray | None
    likelihoods: np.ndarray | None


class Learner:
    """One fit: the views, with what every iteration needs of them worked out once."""

    def __init__(self, views: Sequence[View], settings: Settings, n_jobs: int | None = None) -> None:
        self._settings, self._n_jobs = settings, n_jobs
        prepare = partial(prepare_view, settings=settings)
        self._photos = map_chunked(prepare, views[:_MOST_FLOWS], n_jobs)
        self._photos += map_chunked(partial(prepare, keep_flow=False), views[_MOST_FLOWS:], n_jobs)

    def start(self) -> State:
        guess = first_guess(self._photos[0].view, self._settings)
        return State(
            Model(self._settings, (guess.shape[0], guess.shape[1]), fit_shapes(guess[None], 0), None)
        )

    def step(self, state: State) -> State:
        return step(state, self._photos, self._n_jobs)

    def finish(self, state: State) -> Model:
        return state.model


def learn(views: Sequence[View], settings: Settings, n_jobs: int | None = None) -> Iterator[State]:
    """Run the whole algorithm, yielding the state after each iteration."""
    learner = Learner(views, settings, n_jobs)
    state = learner.start()
    while not state.done:
        state = learner.step(state)
        yield state


def step(state: State, photos: Sequence[Prepared], n_jobs: int | None = None) -> State:
    """One iteration: segment every photo from its guess, and learn the bases from the segmentations."""
    model, batches = state.model, list(chunks(_items(state, photos)))
    stage, n_stage_iter = (state.stage + 1, 1) if state.ends_stage else (state.stage, state.n_stage_iter + 1)
    if model.settings.colours == "global":
        model = replace(
            model, colours=np.add.reduce(list(map_ordered(partial(_count, model), batches, n_jobs)))
        )
    results = chain.from_iterable(map_ordered(partial(_estimate, model), batches, n_jobs))
    figures, shapes, likelihoods, changes = zip(*results, strict=True)
    stacked = np.stack(shapes)
    with serial_blas():
        model = replace(model, shapes=fit_shapes(stacked, model.settings.schedule[stage]))
    history = (*state.history, float(np.mean(changes)))
    return State(model, np.stack(figures), stacked, np.concatenate(likelihoods), history, stage, n_stage_iter)


def update(model: Model, views: Iterable[View], n_jobs: int | None = None) -> Model:
    """Segment a further batch with the model, and add what it shows to the bases and the global colours."""
    found, counts = zip(*map_ordered(partial(_observe, model), chunks(views), n_jobs), strict=True)
    with serial_blas():
        shapes = update_shapes(model.shapes, np.concatenate(found), model.settings.n_latent)
    return replace(
        model, shapes=shapes, colours=None if model.colours is None else sum(counts, model.colours)
    )


def _items(state: State, photos: Sequence[Prepared]) -> list[_Item]:
    if state.shapes is None or state.likelihoods is None:
        return [_Item(photo, None, None) for photo in photos]
    spans = pairwise(accumulate((len(photo.palette.bins) for photo in photos), initial=0))
    return list(map(_Item, photos, state.shapes, [state.likelihoods[start:stop] for start, stop in spans]))


def _guesses(model: Model, batch: Sequence[_Item]) -> Sequence[np.ndarray | None]:
    shapes = [item.shape for item in batch if item.shape is not None]
    return list(restrict(model, np.stack(shapes))) if shapes else [None] * len(batch)


def _estimate(model: Model, batch: Sequence[_Item]) -> list[tuple[np.ndarray, np.ndarray, np.ndarray, float]]:
    class_odds, results = model.class_odds, []
    for item, guess in zip(batch, _guesses(model, batch), strict=True):
        estimate = estimate_view(item.photo, guess, class_odds, model.settings)
        change = likelihood_change(item.photo, item.likelihoods, estimate.likelihoods)
        results.append((estimate.figure, estimate.shape, estimate.likelihoods, change))
    return results


def _count(model: Model, batch: Sequence[_Item]) -> np.ndarray:
    """The batch's share of the global histograms, (2, n_colour_bins)."""
    counts = np.zeros((2, choose_histogram(model.settings).size))
    for item, guess in zip(batch, _guesses(model, batch), strict=True):
        counts[:, item.photo.palette.bins] += count_colours(item.photo, guess, model.settings)
    return counts


def _observe(model: Model, views: Sequence[View]) -> tuple[np.ndarray, np.ndarray]:
    photos = [prepare_view(view, model.settings) for view in views]
    shapes = np.stack([fit_view(model, photo)[0].shape for photo in photos])
    return shapes, _count(
        model, [_Item(photo, shape, None) for photo, shape in zip(photos, shapes, strict=True)]
    )
