"""One fit to one list of views: the start, the iterations, and when to stop."""

from dataclasses import dataclass, replace

import numpy as np

from fsa import learning
from fsa.model import Model, Pixels, has_figure
from fsa.settings import Settings
from fsa.shape import fix_axes
from fsa.start import start_model
from segcore.model.records import View

WINDOW = 3


@dataclass(frozen=True)
class Progress:
    """The state of EM, and the objective at each iteration so far.

    `figures` (n, height, width) is p(figure) under a one-part model, where that had to be fitted first.
    """

    state: learning.State
    figures: np.ndarray | None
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
        unsettled = any(view.labels is None and not has_figure(view) for view in self.views)
        figures = self._one_part_figures() if unsettled and self.settings.n_parts > 1 else None
        rng = np.random.default_rng(self.seed)
        model = start_model(self._with_figures(figures), self.settings, self.part_maps, rng, self.n_jobs)
        state = learning.first_state(model, self._prepared(model, figures), self.n_jobs)
        return Progress(state, figures, np.zeros(0))

    def step(self, progress: Progress) -> Progress:
        state = learning.step(
            progress.state, self._prepared(progress.state.model, progress.figures), self.settings, self.n_jobs
        )
        history = np.append(progress.history, state.objective)
        converged = has_converged(history, self.settings.tol)
        return Progress(
            state, progress.figures, history, converged, converged or len(history) >= self.settings.max_iter
        )

    def run(self) -> Progress:
        progress = self.start()
        while not progress.done:
            progress = self.step(progress)
        return progress

    def finish(self, progress: Progress) -> Model:
        batches = self._prepared(progress.state.model, progress.figures)
        return with_fixed_axes(learning.release(progress.state, batches, self.n_jobs))

    def _prepared(self, model: Model, figures: np.ndarray | None) -> list[Pixels]:
        if self._batches is None:
            self._batches = learning.prepare(model.observer, self._with_figures(figures), self.n_jobs)
        return self._batches

    def _with_figures(self, figures: np.ndarray | None) -> list[View]:
        if figures is None:
            return self.views
        return [replace(view, figure=figure) for view, figure in zip(self.views, figures, strict=True)]

    def _one_part_figures(self) -> np.ndarray:
        """Settle figure and ground before dividing the figure, or spare parts would model the ground."""
        learner = Learner(self.views, replace(self.settings, n_parts=1), False, self.seed, self.n_jobs)
        progress = learner.run()
        model = progress.state.model
        jobs = zip(learner._prepared(model, None), progress.state.chains, strict=True)
        figures = np.concatenate([learning.label_posterior(model, *job)[:, 1] for job in jobs])
        return figures.reshape(-1, *self.views[0].valid.shape)


def has_converged(history: np.ndarray, tol: float) -> bool:
    """Whether the noisy objective moves by less than `tol` an iteration, from one window to the next."""
    if len(history) < 3 * WINDOW:
        return False
    return bool(abs(history[-WINDOW:].mean() - history[-2 * WINDOW : -WINDOW].mean()) < tol * WINDOW)


def with_fixed_axes(model: Model) -> Model:
    return replace(model, shape=fix_axes(model.shape))
