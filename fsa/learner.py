"""One fit to one list of views: the start, the iterations, and when to stop."""

from dataclasses import dataclass, replace

import numpy as np

from fsa import learning
from fsa.model import Model, Pixels
from fsa.settings import Settings
from fsa.shape import fix_axes
from fsa.start import start_model
from segcore.model.records import View

WINDOW = 3


@dataclass(frozen=True)
class Progress:
    """The state of EM, and the objective at each iteration so far."""

    state: learning.State
    history: np.ndarray
    converged: bool = False
    done: bool = False


@dataclass
class Learner:
    """Holds the views' `Pixels`, which take the place of the views in every iteration."""

    views: list[View]
    settings: Settings
    part_maps: bool
    seed: int
    n_jobs: int | None
    _batches: list[Pixels] | None = None

    def start(self) -> Progress:
        rng = np.random.default_rng(self.seed)
        model = start_model(self.views, self.settings, self.part_maps, rng, self.n_jobs)
        return Progress(learning.first_state(model, self._prepared(model), self.n_jobs), np.zeros(0))

    def step(self, progress: Progress) -> Progress:
        state = learning.step(
            progress.state, self._prepared(progress.state.model), self.settings, self.n_jobs
        )
        history = np.append(progress.history, state.objective)
        converged = has_converged(history, self.settings.tol)
        return Progress(state, history, converged, converged or len(history) >= self.settings.max_iter)

    def finish(self, progress: Progress) -> Model:
        return with_fixed_axes(progress.state.model)

    def _prepared(self, model: Model) -> list[Pixels]:
        if self._batches is None:
            self._batches = learning.prepare(model.observer, self.views, self.n_jobs)
        return self._batches


def has_converged(history: np.ndarray, tol: float) -> bool:
    """Whether the objective moves by less than `tol` an iteration. It is noisy, so two windows' means are compared."""
    if len(history) < 3 * WINDOW:
        return False
    return bool(abs(history[-WINDOW:].mean() - history[-2 * WINDOW : -WINDOW].mean()) < tol * WINDOW)


def with_fixed_axes(model: Model) -> Model:
    return replace(model, shape=fix_axes(model.shape))
