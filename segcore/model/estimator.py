"""The estimator that both models extend: everything but the model itself."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count
from numbers import Integral
from pathlib import Path
from time import monotonic
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from segcore.errors import InputError
from segcore.model.blas import serial_blas
from segcore.model.parallel import chunks
from segcore.model.parameters import check_shared, check_unchanged
from segcore.model.placers import Boxed, learn_finder, learn_framer, spread_sample
from segcore.model.progress import tracked
from segcore.model.records import Posterior, Segmentation, View
from segcore.model.saved import saved_type
from segcore.model.sources import OnError, as_sources, attempt_each, probe, readable
from segcore.model.stages import Placed, Placing, Stages, swapped, with_sightings
from segcore.place.finder import Finder
from segcore.place.framer import Framer
from segcore.place.subject import Source
from segcore.read.photos import Photo
from segcore.write.model_file import read_model, write_model

Result = TypeVar("Result")

BATCH_SIZE = 1000
"""The most photos that are held on the canvas at once. Any more are learned in mini-batches of this size."""
CHECKPOINT_SECONDS = 5


class Learner(Protocol):
    """A model's fit to one list of views. It may cache what it likes, but results depend on the state alone.

    A state is a dataclass of arrays, with `history` (the objective so far), `converged` and `done`.
    """

    def start(self) -> Any: ...

    def step(self, state: Any) -> Any: ...

    def finish(self, state: Any) -> Any:
        """The model."""


class Segmenter(TransformerMixin, BaseEstimator, ABC, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Reads and places photos, calls a model on their views, and lifts its results back.

    Attributes
    ----------
    model_
        What the model learned, as plain arrays.
    placer_
        What places a photo on the canvas.
    n_parts_, n_latent_, canvas_
        L, H, and the canvas's (height, width).
    history_, converged_
        The objective at each iteration, and whether it settled.
    seed_
        The seed from which all randomness comes.
    skipped_
        The reason for each photo that `fit` could not decode.
    """

    _model_type: ClassVar[type]
    _state_type: ClassVar[type]

    n_latent: int | None
    features: str | None
    preset: str
    max_iter: int | None
    align: bool
    flip: bool
    refine: bool
    n_jobs: int | None
    random_state: Any
    verbose: int

    # What a model supplies.

    @abstractmethod
    def _boxed(self) -> Boxed | None:
        """The papers' placement, or None to search for the object."""

    @abstractmethod
    def _learner(self, views: list[View]) -> Learner:
        """`seed_` is set by now."""

    @abstractmethod
    def _update(self, model: Any, views: Iterable[View]) -> Any:
        """The model after one more mini-batch, whose views come one at a time and need not be kept."""

    @abstractmethod
    def _inference(self) -> Callable[[View], Posterior]:
        """Under `model_`. It goes to workers, so it should not hold the estimator."""

    @abstractmethod
    def _decode(self, v: np.ndarray) -> np.ndarray:
        """(n, n_latent) to label probabilities (n, height, width, n_parts + 1), under `model_`."""

    @abstractmethod
    def _sizes(self) -> tuple[int, int]:
        """The number of parts and the width of v, in `model_`."""

    def check_params(self) -> None:
        """Raise `InputError` for an impossible parameter."""
        check_shared(self.get_params())
        if self._boxed() and self.features not in (None, "colour", "color"):
            raise InputError(
                f"The paper preset uses colour alone. Use the default preset for {self.features!r}."
            )

    # Fitting.

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        masks: Any = None,
        boxes: Any = None,
        checkpoint: str | Path | None = None,
    ) -> Self:
        """Learn the class from photos: a folder, `load_images`'s result, or a list of paths or arrays.

        `masks` and `boxes` are in the order of X, with None where one is missing, and `y` is ignored.
        `checkpoint` is a file that is kept up to date, and from which the same call continues if it exists.
        """
        self.fit_sources(X, masks, boxes, checkpoint)
        return self

    def fit_sources(self, X: Any, masks: Any, boxes: Any, checkpoint: str | Path | None) -> list[Source]:
        """`fit`, which then gives the photos with their boxes, and with the work done on them so far."""
        self.check_params()
        fitted, sources = type(self)(**self.get_params()), as_sources(X, masks, boxes)
        with serial_blas():
            sources = fitted._fit(sources, None if checkpoint is None else Path(checkpoint))
        self.__dict__.update(vars(fitted))  # only now, so that a fit that fails changes nothing
        return [
            source if source.mask is None else Source(source.photo, None, source.box) for source in sources
        ]

    def partial_fit(self, X: Any, y: Any = None, *, masks: Any = None, boxes: Any = None) -> Self:
        """Learn from one more batch. The first fixes the canvas and the search, so make it a varied one."""
        if not hasattr(self, "model_"):
            return self.fit(X, masks=masks, boxes=boxes)
        with serial_blas():
            for batch in chunks(as_sources(X, masks, boxes), BATCH_SIZE):
                self._learn_batch(batch)
        return self

    def _fit(self, sources: list[Source], checkpoint: Path | None) -> list[Source]:
        self.skipped_: dict[str, str] = {}
        first = spread_sample(sources, BATCH_SIZE)
        taken = set(map(id, first))
        rest = [source for source in sources if id(source) not in taken]
        first = self._readable(first)
        saved, placed = self._learn_first(first, checkpoint)
        if not rest:
            return swapped(sources, zip(first, placed, strict=True))
        del placed  # to make room for the next batch
        n_batches = -(-len(rest) // BATCH_SIZE)
        for index in tracked(range(saved.n_batches, n_batches), "Mini-batches", None, self.verbose):
            self._learn_batch(rest[index::n_batches])
            self._write(checkpoint, self._record(n_batches=index + 1))
        return sources

    def _learn_first(self, sources: list[Source], checkpoint: Path | None) -> tuple[Any, list[Source]]:
        if checkpoint is not None and checkpoint.exists():
            params, saved = read_model(checkpoint, type(self).__name__, self._record_type())
            check_unchanged(params, self._saved_params(saved.seed), checkpoint)
        else:
            saved, sources = self._learn_placer(sources)
            self._write(checkpoint, saved)
        self._adopt(saved)
        if saved.model is None:
            sources = self._placed(sources)
            views = [source.sighting.view for source in sources if isinstance(source, Placed)]
            saved = self._learn_model(views, saved, checkpoint)
            self._write(checkpoint, saved)
            self._adopt(saved)
        return saved, sources

    def _learn_placer(self, sources: list[Source]) -> tuple[Any, list[Source]]:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        if boxed := self._boxed():
            return self._record_type()(int(seed), framer=learn_framer(sources, boxed, self.n_jobs)), sources
        features = self.features or "texture"
        finder, sources = learn_finder(
            sources, features, bool(self.align), bool(self.flip), int(seed), self.n_jobs, self.verbose
        )
        return self._record_type()(int(seed), finder=finder), sources

    def _learn_model(self, views: list[View], saved: Any, checkpoint: Path | None) -> Any:
        learner = self._learner(views)
        state, written = saved.state or learner.start(), monotonic()
        for _ in tracked(count(), "Learning", None, self.verbose):
            if state.done:
                break
            state = learner.step(state)
            if monotonic() - written > CHECKPOINT_SECONDS:
                self._write(checkpoint, replace(saved, state=state))
                written = monotonic()
        model, history = learner.finish(state), np.asarray(state.history, float)
        return replace(saved, state=None, model=model, history=history, converged=bool(state.converged))

    def _learn_batch(self, sources: Sequence[Source]) -> None:
        views = self._map_sources(self._placing.view, sources, self._skip)
        views = iter(tracked(views, "Placing", len(sources), self.verbose))
        if first := next(views, None):
            self.model_: Any = self._update(self.model_, chain([first], views))

    def _readable(self, sources: list[Source]) -> list[Source]:
        kept = [
            source for source, _ in readable(sources, attempt_each(probe, sources, self.n_jobs), self._skip)
        ]
        if len(kept) < 2:
            reasons = "".join(f" {reason}" for reason in list(self.skipped_.values())[:3])
            raise InputError(
                f"Learning a class takes at least 2 photos, and {len(kept)} can be read.{reasons}"
            )
        return kept

    def _placed(self, sources: list[Source]) -> list[Source]:
        """The sources, of which all that can be read are now `Placed`."""
        others, placing = [source for source in sources if not isinstance(source, Placed)], self._placing
        results = attempt_each(placing.sight, others, self.n_jobs, placing.is_portable)
        return with_sightings(
            sources, readable(others, tracked(results, "Placing", len(others), self.verbose), self._skip)
        )

    def _skip(self, photo: Photo, error: InputError) -> None:
        self.skipped_ = {**getattr(self, "skipped_", {}), photo.name: str(error)}
        warnings.warn(f"Left out of the fit: {photo.name}. {error}", stacklevel=1)

    # Inference.

    def segment(
        self, X: Any, *, boxes: Any = None, on_error: OnError | None = None
    ) -> Iterator[Segmentation]:
        """Everything about each photo in turn, in bounded memory.

        A photo that cannot be decoded raises `InputError`, or goes to `on_error(photo, error)` instead.
        """
        return self._map(self.stages().segment, X, boxes, on_error)

    def predict(self, X: Any, *, boxes: Any = None) -> list[np.ndarray]:
        """A uint8 label map per photo, at the photo's size. 0 is background."""
        return list(self._map(self.stages().labels, X, boxes))

    def predict_proba(self, X: Any, *, boxes: Any = None) -> list[np.ndarray]:
        """Per photo, (height, width, n_parts + 1) float32."""
        return list(self._map(self.stages().proba, X, boxes))

    def transform(self, X: Any, *, boxes: Any = None) -> np.ndarray:
        """The shape vector v of each photo: (n_photos, n_latent)."""
        check_is_fitted(self, "model_")
        return self._latents(as_sources(X, None, boxes))

    def fit_transform(self, X: Any, y: Any = None, *, masks: Any = None, boxes: Any = None) -> np.ndarray:
        """`fit`, then `transform` of the same photos and boxes."""
        return self._latents(self.fit_sources(X, masks, boxes, None))

    def inverse_transform(self, v: Any) -> np.ndarray:
        """Label probabilities on the canvas for v (n, n_latent): (n, height, width, n_parts + 1)."""
        check_is_fitted(self, "model_")
        v = np.atleast_2d(np.asarray(v, float))
        if v.ndim != 2 or v.shape[1] != self.n_latent_ or not np.isfinite(v).all():
            raise InputError(f"v must be finite, with shape (n, {self.n_latent_}). Its shape is {v.shape}.")
        return self._decode(v)

    def views(self, X: Any, *, masks: Any = None, boxes: Any = None) -> list[View]:
        """The photos on the canvas, as the model sees them."""
        check_is_fitted(self, "model_")
        return list(self._map_sources(self._placing.view, as_sources(X, masks, boxes), None))

    def stages(self) -> Stages:
        """The fitted model's work on one photo, apart from the estimator."""
        check_is_fitted(self, "model_")
        return Stages(self._placing, self._inference(), self.refine)

    @property
    def _placing(self) -> Placing:
        return Placing(self.placer_, self.seed_)

    def _latents(self, sources: Sequence[Source]) -> np.ndarray:
        return np.reshape(list(self._map_sources(self.stages().latent, sources, None)), (-1, self.n_latent_))

    def _map(
        self, function: Callable[[Source], Result], X: Any, boxes: Any, on_error: OnError | None = None
    ) -> Iterator[Result]:
        return self._map_sources(function, as_sources(X, None, boxes), on_error)

    def _map_views(self, function: Callable[[View], Result], X: Any, boxes: Any) -> Iterator[Result]:
        """`function` of each photo's view."""
        return self._map(partial(self._placing.apply, function), X, boxes)

    def _map_sources(
        self, function: Callable[[Source], Result], sources: Sequence[Source], on_error: OnError | None
    ) -> Iterator[Result]:
        results = attempt_each(function, sources, self.n_jobs, self._placing.is_portable)
        return (result for _, result in readable(sources, results, on_error))

    # Files.

    def save(self, path: str | os.PathLike) -> None:
        """Write the parameters and all that was learned to an .npz file."""
        check_is_fitted(self, "model_")
        self._write(Path(path), self._record())

    @classmethod
    def load(cls, path: str | os.PathLike) -> Self:
        """The model that `save` wrote."""
        params, saved = read_model(path, cls.__name__, cls._record_type())
        if (
            saved.model is None
            or (saved.finder or saved.framer) is None
            or set(params) - set(cls._get_param_names())
        ):
            raise InputError(f"{path} does not hold a finished model. Resume the fit, or fit again.")
        estimator = cls(**params)
        estimator._adopt(saved)
        return estimator

    @classmethod
    def _record_type(cls) -> Any:
        return saved_type(cls._model_type, cls._state_type)

    def _record(self, n_batches: int = 0) -> Any:
        placer = {"finder" if isinstance(self.placer_, Finder) else "framer": self.placer_}
        return self._record_type()(
            self.seed_,
            model=self.model_,
            history=self.history_,
            converged=self.converged_,
            n_batches=n_batches,
            **placer,
        )

    def _adopt(self, saved: Any) -> None:
        self.seed_: int = saved.seed
        self.placer_: Finder | Framer = saved.finder or saved.framer
        self.canvas_ = self.placer_.canvas
        if saved.model is not None:
            self.model_, self.history_, self.converged_ = saved.model, saved.history, saved.converged
            self.n_parts_, self.n_latent_ = self._sizes()

    def _write(self, path: Path | None, record: Any) -> None:
        if path is not None:
            write_model(path, type(self).__name__, self._saved_params(record.seed), record)

    def _saved_params(self, seed: int) -> dict[str, Any]:
        """The parameters, with the seed that it gave in place of a generator."""
        is_generator = isinstance(self.random_state, np.random.RandomState)
        return self.get_params() | ({"random_state": seed} if is_generator else {})
