"""Choosing L and H by the likelihood of held-out photos."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone

from fsa import inference
from fsa.estimator import FSA
from segcore.errors import InputError
from segcore.model.blas import serial_blas
from segcore.model.parallel import map_chunked
from segcore.read.photos import as_photos

HOLD_OUT_EVERY = 4


@dataclass(frozen=True)
class SizeScores:
    """Log evidence per pixel, `scores` (n_sizes, n_held_out), of each (n_parts, n_latent) in `sizes`."""

    sizes: list[tuple[int, int]]
    scores: np.ndarray

    @property
    def shortfall(self) -> np.ndarray:
        """How far each size's mean score is below the highest."""
        return self._gaps.mean(axis=1)

    @property
    def error(self) -> np.ndarray:
        """The standard error of `shortfall`, paired by photo."""
        return self._gaps.std(axis=1, ddof=1) / self.scores.shape[1] ** 0.5

    @property
    def best(self) -> dict[str, int]:
        """The smallest model within one standard error of the highest score, as arguments for `FSA`."""
        close = [size for size, near in zip(self.sizes, self.shortfall <= self.error, strict=True) if near]
        n_parts, n_latent = min(close, key=lambda size: size[0] * (size[1] + 1))
        return {"n_parts": n_parts, "n_latent": n_latent}

    @property
    def _gaps(self) -> np.ndarray:
        return self.scores[self.scores.mean(axis=1).argmax()] - self.scores

    def __str__(self) -> str:
        rows = zip(self.sizes, self.shortfall, self.error, strict=True)
        lines = [f"{parts:5} {latent:6}  {gap:.4f} ± {error:.4f}" for (parts, latent), gap, error in rows]
        return "\n".join(["parts latent  below the highest score", *lines])


def choose_sizes(
    X: Any,
    n_parts: Sequence[int] = (1, 2, 3, 4),
    n_latent: Sequence[int] = (2, 4, 8, 16),
    *,
    boxes: Any = None,
    estimator: FSA | None = None,
) -> SizeScores:
    """Fit each pair of sizes to three quarters of the photos, and score it on every fourth.

    The object is searched for once, so all sizes see the same views. `estimator` gives the other parameters.
    """
    photos, sizes = as_photos(X), list(product(n_parts, n_latent))
    if len(photos) < 2 * HOLD_OUT_EVERY or not sizes:
        raise InputError(
            f"Comparing sizes takes at least {2 * HOLD_OUT_EVERY} photos, and one value of each size."
        )
    base = FSA() if estimator is None else estimator
    for parts, latent in sizes:
        clone(base).set_params(n_parts=parts, n_latent=latent).check_params()
    fitted = clone(base).set_params(n_parts=1, n_latent=1, max_iter=1).fit(photos, boxes=boxes)
    views = fitted.views(photos, boxes=boxes)
    training = [view for index, view in enumerate(views) if index % HOLD_OUT_EVERY]
    scores = []
    with serial_blas():
        for parts, latent in sizes:
            learner = fitted.set_params(n_parts=parts, n_latent=latent, max_iter=base.max_iter)._learner(
                training
            )
            model = learner.finish(learner.run())
            scores.append(map_chunked(partial(inference.score, model), views[::HOLD_OUT_EVERY], base.n_jobs))
    return SizeScores(sizes, np.array(scores))
