"""The scikit-learn face of FSA."""

from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fsa import generation, inference, learning
from fsa.colours import N_KEPT
from fsa.learner import Learner, Progress, with_fixed_axes
from fsa.model import Model
from fsa.settings import PAPER_FRAMING, PRESETS, Settings, narrowed
from segcore.errors import InputError
from segcore.limits import MAX_PARTS
from segcore.model.estimator import Segmenter
from segcore.model.parameters import check_count
from segcore.model.placers import Boxed
from segcore.model.records import UNLABELLED, Posterior, View

_COUNTS = {"n_parts": (1, MAX_PARTS), "n_colours": (N_KEPT, 256), "n_classes": (1, 1000), "n_init": (1, 1000)}
_NUMBERS = {
    "shrinkage": (1e-6, 1e6),
    "smoothness": (0, 1e6),
    "concentration": (1e-2, 1e6),
    "temper": (1e-2, 1),
    "tol": (0, 1),
}


class FSA(Segmenter):
    """Factored Shapes and Appearances: masks, parts and a shape vector v for photos of one kind of object.

    A parameter left at None takes the preset's value.

    Parameters
    ----------
    n_parts
        L. By default that of the part maps if there are any, and otherwise 3, or 1 for `paper` with masks.
    n_latent
        H, the whole width of v. By default 2 + n_photos // 10, up to 12 (16 for `paper`).
    features
        "colour", "texture" or "dino".
    preset
        "default", or "paper" for the method as published.
    local
        Give each part its own block of v.
    shrinkage, smoothness
        The prior's precision on each pixel of F and c, and on differences between neighbouring pixels.
    n_colours, n_classes
        W Gaussians over colour, and K appearance classes for each part.
    concentration
        How many pixels a class counts for in a photo's own colour weights. `paper` has no such weights.
    temper
        The power to which the appearance term is raised.
    n_init
        Starts to try. The best after a few iterations goes on.
    max_iter, tol
        EM stops after `max_iter` iterations, or once the objective moves by less than `tol` in each.
    align, flip, refine
        Infer each photo's shift and scale, infer its direction, and cut boundaries at its own resolution.
    n_jobs, random_state, verbose
        As in scikit-learn. Results do not depend on `n_jobs`.
    """

    _model_type = Model
    _state_type = Progress

    def __init__(
        self,
        n_parts: int | None = None,
        n_latent: int | None = None,
        *,
        features: str | None = None,
        preset: str = "default",
        local: bool = False,
        shrinkage: float | None = None,
        smoothness: float | None = None,
        n_colours: int | None = None,
        n_classes: int | None = None,
        concentration: float | None = None,
        temper: float | None = None,
        n_init: int | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        align: bool = True,
        flip: bool = True,
        refine: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_parts = n_parts
        self.n_latent = n_latent
        self.features = features
        self.preset = preset
        self.local = local
        self.shrinkage = shrinkage
        self.smoothness = smoothness
        self.n_colours = n_colours
        self.n_classes = n_classes
        self.concentration = concentration
        self.temper = temper
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.align = align
        self.flip = flip
        self.refine = refine
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def sample_posterior(self, X: Any, n_draws: int = 100, *, boxes: Any = None) -> np.ndarray:
        """Successive draws of v from each photo's chain: (n_photos, n_draws, n_latent)."""
        check_is_fitted(self, "model_")
        check_count("n_draws", n_draws or 0, 1, 10**7)
        draws = self._map_views(partial(inference.draw_posterior, self.model_, n_draws), X, boxes)
        return np.reshape(list(draws), (-1, n_draws, self.n_latent_))

    def sample(self, n_samples: int = 1, random_state: int | None = None) -> generation.Samples:
        """Draw v, label maps and images from the model, on the canvas. The seed is by default the model's."""
        check_is_fitted(self, "model_")
        check_count("n_samples", n_samples or 0, 1, 10**5)
        check_count("random_state", random_state, 0, 2**32 - 1)
        rng = np.random.default_rng(self.seed_ if random_state is None else random_state)
        return generation.sample(self.model_, n_samples, rng)

    def score_samples(self, X: Any, *, boxes: Any = None) -> np.ndarray:
        """The estimated log evidence of each photo, per valid pixel of the canvas: (n_photos,)."""
        check_is_fitted(self, "model_")
        return np.array(list(self._map_views(partial(inference.score, self.model_), X, boxes)))

    def score(self, X: Any, y: Any = None, *, boxes: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X, boxes=boxes).mean())

    def check_params(self) -> None:
        super().check_params()
        for name, limits in _COUNTS.items():
            check_count(name, getattr(self, name), *limits)
        for name, (lowest, highest) in _NUMBERS.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and lowest <= float(value) <= highest):
                raise InputError(f"{name} must be a number from {lowest:g} to {highest:g}, not {value!r}.")
        if not isinstance(self.local, bool | np.bool_):
            raise InputError(f"local must be True or False, not {self.local!r}.")

    def _settings(self) -> Settings:
        given = {field.name: getattr(self, field.name) for field in fields(Settings)}
        return replace(
            PRESETS[self.preset], **{name: value for name, value in given.items() if value is not None}
        )

    def _boxed(self) -> Boxed | None:
        return PAPER_FRAMING if self.preset == "paper" else None

    def _learner(self, views: list[View]) -> Learner:
        settings, highest = self._settings(), _highest_label(views)
        if highest > 1 and self.n_parts not in (None, highest):
            raise InputError(
                f"The masks have {highest} parts, but n_parts is {self.n_parts}. Leave n_parts unset."
            )
        if highest > 1 or (highest == 1 and self.preset == "paper" and self.n_parts is None):
            settings = replace(settings, n_parts=highest)
        if self.n_latent is None:
            settings = narrowed(settings, len(views))
        if settings.local and settings.n_latent < settings.n_parts:
            raise InputError(
                f"The local model needs an axis for each part. Raise n_latent to {settings.n_parts}."
            )
        return Learner(views, settings, highest > 1, self.seed_, self.n_jobs)

    def _update(self, model: Model, views: Iterable[View]) -> Model:
        checked = map(partial(_with_known_parts, model), views)
        return with_fixed_axes(learning.update(model, checked, self._settings(), self.n_jobs).model)

    def _inference(self) -> Callable[[View], Posterior]:
        return partial(inference.infer, self.model_)

    def _decode(self, v: np.ndarray) -> np.ndarray:
        return generation.decode(self.model_, v)

    def _sizes(self) -> tuple[int, int]:
        return self.model_.observer.n_parts, len(self.model_.shape.loadings)


def _with_known_parts(model: Model, view: View) -> View:
    if (highest := _highest_label([view])) > (model.observer.n_parts if model.observer.part_maps else 1):
        raise InputError(
            f"A mask has part {highest}, which the first batch lacked. Fit with that mask included."
        )
    return view


def _highest_label(views: list[View]) -> int:
    masks = (view.labels for view in views if view.labels is not None)
    return max((int(mask.max(initial=0, where=mask != UNLABELLED)) for mask in masks), default=0)
