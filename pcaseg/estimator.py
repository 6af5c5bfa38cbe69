"""The scikit-learn estimator."""

from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from pcaseg.learning import Learner, State, update
from pcaseg.model import Model, decode, infer
from pcaseg.settings import PRESETS, Settings
from segcore.model.estimator import Segmenter
from segcore.model.placers import Boxed
from segcore.model.records import Posterior, View

_THESIS_FRAMING = Boxed(100 * 100, square=True)


class PCASeg(Segmenter):
    """Learn a class's masks and its linear shape space together, by iterating graph cuts and PCA.

    Parameters
    ----------
    n_latent
        The number of basis shapes, which is the width of `transform`'s result.
    features
        What the class's shared evidence is learned from: "colour", "texture" or "dino".
    preset
        "default" finds the object by itself. "paper" is the thesis's best setting, and expects boxes.
    max_iter, tol, ..., raw_scale
        See `pcaseg.Settings`. None takes the preset's value.
    align, flip, refine
        Whether to search over position and scale, to allow mirror images, and to cut the boundary again at
        the photo's resolution.
    n_jobs, random_state, verbose
        As in scikit-learn. Results do not depend on `n_jobs`.

    Attributes
    ----------
    model_ : pcaseg.model.Model
        `model_.shapes` holds the mean mask, the bases and their variances.
    history_
        How far each iteration moved the likelihood images. `Segmenter` has the other attributes.
    """

    _model_type = Model
    _state_type = State

    def __init__(
        self,
        n_latent: int | None = None,
        *,
        features: str | None = None,
        preset: str = "default",
        max_iter: int | None = None,
        tol: float | None = None,
        estimate: str | None = None,
        colours: str | None = None,
        incremental: bool | None = None,
        deformation: bool | None = None,
        binarise: bool | None = None,
        start: str | None = None,
        radius: float | None = None,
        histogram: str | None = None,
        n_bins: int | None = None,
        unary: str | None = None,
        unary_weight: float | None = None,
        edges: str | None = None,
        smoothness: float | None = None,
        edge_weight: float | None = None,
        shape_weight: float | None = None,
        evidence_weight: float | None = None,
        raw_scale: float | None = None,
        align: bool = True,
        flip: bool = True,
        refine: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_latent = n_latent
        self.features = features
        self.preset = preset
        self.max_iter = max_iter
        self.tol = tol
        self.estimate = estimate
        self.colours = colours
        self.incremental = incremental
        self.deformation = deformation
        self.binarise = binarise
        self.start = start
        self.radius = radius
        self.histogram = histogram
        self.n_bins = n_bins
        self.unary = unary
        self.unary_weight = unary_weight
        self.edges = edges
        self.smoothness = smoothness
        self.edge_weight = edge_weight
        self.shape_weight = shape_weight
        self.evidence_weight = evidence_weight
        self.raw_scale = raw_scale
        self.align = align
        self.flip = flip
        self.refine = refine
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def check_params(self) -> None:
        super().check_params()
        self._settings()

    def _settings(self) -> Settings:
        given = {field.name: getattr(self, field.name) for field in fields(Settings)}
        return replace(
            PRESETS[self.preset], **{name: value for name, value in given.items() if value is not None}
        )

    def _boxed(self) -> Boxed | None:
        return _THESIS_FRAMING if self.preset == "paper" else None

    def _learner(self, views: list[View]) -> Learner:
        return Learner(views, self._settings(), self.n_jobs)

    def _update(self, model: Model, views: Iterable[View]) -> Model:
        return update(model, views, self.n_jobs)

    def _inference(self) -> Callable[[View], Posterior]:
        return partial(infer, self.model_)

    def _decode(self, v: np.ndarray) -> np.ndarray:
        return decode(self.model_, v)

    def _sizes(self) -> tuple[int, int]:
        return 1, len(self.model_.shapes.bases)
