"""Score several methods' masks against the truth, photo by photo, and say which differences are real."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from segcore.errors import InputError
from segcore.model.parallel import map_chunked
from segcore.model.records import UNLABELLED
from segcore.read.lazy import Lazy
from segcore.read.photos import Photo
from segcore.score.compare_sources import read_sources
from segcore.score.metrics import accuracy, boundary_f, iou

MEASURES = {"accuracy": "Accuracy", "iou": "IoU", "boundary_f": "Boundary F"}
_SCORERS = (accuracy, iou, boundary_f)
_N_RESAMPLES = 2000


@dataclass(frozen=True)
class Difference:
    """The mean over photos of `first` minus `second`, with its 95% paired bootstrap interval."""

    first: str
    second: str
    measure: str
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Comparison:
    """Every method's scores on the same photos.

    Attributes
    ----------
    methods, names
        The names of the methods and of the photos.
    scores
        For each of `MEASURES`, (n_methods, n_photos), from 0 to 1.
    missing : (n_methods, n_photos) bool
        Where a method has no mask, which is scored as all background.
    dispute : (n_photos,)
        The share of the pixels called figure by some method that are not called so by all.
    notes
        What a reader of the scores should know.
    photos, truth, masks
        Read on access, in the order of `names`. `masks` has a sequence per method, and `photos` may be None.
    """

    methods: list[str]
    names: list[str]
    scores: dict[str, np.ndarray]
    missing: np.ndarray
    dispute: np.ndarray
    notes: list[str]
    photos: list[Photo] | None
    truth: Sequence[np.ndarray]
    masks: list[Sequence[np.ndarray]]

    def mean(self, measure: str) -> np.ndarray:
        """(n_methods,)"""
        return self.scores[measure].mean(axis=1)

    def differences(self) -> list[Difference]:
        """For each pair of methods and each measure. The photos are resampled with a fixed seed."""
        pairs = list(combinations(enumerate(self.methods), 2))
        resampled = _resampled_means(np.stack(list(self.scores.values()))) if pairs else ()
        return [
            Difference(
                first,
                second,
                measure,
                float(self.mean(measure)[i] - self.mean(measure)[j]),
                *np.percentile(means[i] - means[j], [2.5, 97.5]).tolist(),
            )
            for (i, first), (j, second) in pairs
            for measure, means in zip(self.scores, resampled, strict=True)
        ]

    def worst(self, n: int, method: str | int | None = None) -> list[int]:
        """The `n` photos of lowest IoU, for one method or on average."""
        index = self.methods.index(method) if isinstance(method, str) else method
        scores = self.scores["iou"].mean(axis=0) if index is None else self.scores["iou"][index]
        return np.argsort(scores, kind="stable")[:n].tolist()

    def disputed(self, n: int) -> list[int]:
        """Up to `n` photos on which the methods disagree most."""
        order = np.argsort(-self.dispute, kind="stable")[:n]
        return order[self.dispute[order] > 0].tolist()


def compare(
    methods: Mapping[str, Any] | Sequence,
    truth: Any,
    photos: Any = None,
    *,
    common_only: bool = False,
    n_jobs: int | None = None,
) -> Comparison:
    """Score figure against ground on each photo that has a true mask and a mask from some method.

    Parameters
    ----------
    methods
        Runs, folders of masks or COCO files. In a mapping from names, also sequences of label maps.
    truth
        A folder of masks, a COCO file, or a sequence of label maps.
    photos
        A folder or sequence of photos. By default those of the first run, if they are still there.
    common_only
        Score only the photos for which every method has a mask.
    """
    sources = read_sources(methods, truth, photos)
    results = np.array(
        map_chunked(partial(_score_photo, sources.truth, sources.masks), range(len(sources.names)), n_jobs)
    )
    table, dispute = results[:, :-1].reshape(len(results), len(sources.masks), -1).T, results[:, -1]
    has_truth, missing = ~np.isnan(dispute), table[-1] == 1
    kept = np.flatnonzero(has_truth & ~(missing.any(axis=0) if common_only else missing.all(axis=0)))
    if not len(kept):
        wanted = "every method" if common_only else "any method"
        raise InputError(f"No photo has both a true mask and one from {wanted}. Masks are matched by name.")
    return Comparison(
        methods=sources.methods,
        names=[sources.names[index] for index in kept],
        scores={measure: scores[:, kept] for measure, scores in zip(MEASURES, table[:-1], strict=True)},
        missing=missing[:, kept],
        dispute=dispute[kept],
        notes=sources.notes + _coverage_notes(sources.methods, has_truth, missing, kept),
        photos=sources.photos and [sources.photos[index] for index in kept],
        truth=Lazy(sources.truth.__getitem__, kept.tolist()),
        masks=[Lazy(partial(_shown_mask, masks, sources.truth), kept.tolist()) for masks in sources.masks],
    )


def _score_photo(truths: Sequence, methods: list[Sequence], index: int) -> np.ndarray:
    """Each method's scores and whether its mask is missing, then the dispute. All NaN without a true mask."""
    truth = truths[index]
    if truth is None or (truth == UNLABELLED).all():
        return np.full(len(methods) * (len(_SCORERS) + 1) + 1, np.nan)
    masks = [method[index] for method in methods]
    figures = [_prediction(mask, truth) > 0 for mask in masks]
    rows = [
        [*(score(figure, truth) for score in _SCORERS), mask is None]
        for figure, mask in zip(figures, masks, strict=True)
    ]
    return np.append(rows, 1 - iou(np.all(figures, axis=0), np.any(figures, axis=0)))


def _prediction(mask: np.ndarray | None, truth: np.ndarray) -> np.ndarray:
    """What a method does not label, it has not found."""
    return np.zeros_like(truth) if mask is None else mask * (mask != UNLABELLED)


def _shown_mask(masks: Sequence, truths: Sequence, index: int) -> np.ndarray:
    return _prediction(masks[index], truths[index])


def _coverage_notes(
    methods: list[str], has_truth: np.ndarray, missing: np.ndarray, kept: np.ndarray
) -> list[str]:
    notes = [
        f"{method} has no mask for {count} of the {len(kept)} photos, which count as all background."
        for method, count in zip(methods, missing[:, kept].sum(axis=1), strict=True)
        if count
    ]
    if n_unscored := np.count_nonzero(has_truth) - len(kept):
        notes.append(f"Photos left out because their masks are missing: {n_unscored}.")
    if n_without_truth := np.count_nonzero(~has_truth):
        notes.append(f"Photos left out because they have no true mask: {n_without_truth}.")
    return notes


def _resampled_means(scores: np.ndarray) -> np.ndarray:
    """(..., n_photos) to (..., n_resamples). All rows share the resamples, which pairs them."""
    rng, n = np.random.default_rng(0), scores.shape[-1]
    means = [scores @ np.bincount(rng.integers(n, size=n), minlength=n) / n for _ in range(_N_RESAMPLES)]
    return np.stack(means, axis=-1)
