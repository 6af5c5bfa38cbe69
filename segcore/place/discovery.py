"""Learn the finder: alternate finding the object in every scene with relearning what it looks like."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from segcore.describe.describers import Projection, is_pretrained
from segcore.describe.evidence import Evidence, fit_evidence
from segcore.describe.gradients import N_ORIENTATIONS
from segcore.model.parallel import beside, map_chunked
from segcore.model.progress import tracked
from segcore.place.congealing import edge_filters, faced_alike, first_mask, windows_of
from segcore.place.cues import Weights
from segcore.place.finder import Finder, Found
from segcore.place.placement import Placement, Shape
from segcore.place.resample import blur, shape_with_area
from segcore.place.scene import Scene
from segcore.place.template import CELL, Template, cells_of, extent_of, pose_of

CANVAS_AREA = 4800
MARGIN = 0.12
"""Around the mean figure on the canvas, as a fraction of its size."""
FLIP_COST = 0.15
"""While learning, when no photo is flipped; it falls to 0 as a third of them are. It keeps an unusual
shape facing forwards until the template takes it in. A fifth of it remains afterwards, to break near ties."""
N_EDGE_ROUNDS = 3
N_MASKS_WORTH = 8
"""Where there are true masks, all the found ones together count for at most this many."""


@dataclass(frozen=True)
class Schedule:
    """How the rounds go.

    The class-level cues are trained on the masks that they helped to make, so strong ones would hold on to
    their own first mistakes. Without true masks they start weak, and the cut's edges strong. The weights then
    move to `last` over the second half of the rounds, which lets thin parts in. Each round, the evidence
    takes `n_steps` with weight `decay` on `n_samples` pixels.
    """

    n_rounds: int
    first: Weights
    last: Weights
    n_steps: int
    decay: float
    n_samples: int

    def weights_after(self, round_: int) -> Weights:
        share = 2.5 * (round_ + 1) / self.n_rounds - 1.25
        return self.first.towards(self.last, min(max(share, 0), 1))


def schedule_for(features: str, n_masked: int, n_scenes: int) -> Schedule:
    """Pretrained features earn more trust than texture, and true masks more than found ones."""
    pretrained = is_pretrained(features)
    if n_masked:
        weights = Weights(0.3, 0.6, 0.3, 2) if pretrained else Weights(0.4, 0.45, 0.3, 2)
        return Schedule(3 if n_masked == n_scenes else 5, weights, weights, 700, 1, 180_000)
    if pretrained:
        return Schedule(10, Weights(0.25, 0.5, 0.3, 4), Weights(0.25, 0.5, 0.3, 2), 200, 6, 60_000)
    return Schedule(10, Weights(0.35, 0.2, 0.3, 4), Weights(0.35, 0.2, 0.3, 2.5), 200, 3, 60_000)


class Discovery:
    """Learns a finder from scenes, of which any number may have a mask or a box."""

    def __init__(self, scenes: Sequence[Scene], seed: int, n_jobs: int | None, verbose: int) -> None:
        self._scenes, self._n_jobs, self._verbose = scenes, n_jobs, verbose
        self._rng = np.random.default_rng(seed)
        self._masked = np.array([scene.is_masked for scene in scenes])

    def run(self, features: str, projection: Projection, align: bool, flip: bool) -> Finder:
        """Align by edges, then by edges and figure together. Flips wait for a rough alignment."""
        schedule = schedule_for(features, int(self._masked.sum()), len(self._scenes))
        finder = Finder(features, align, False, projection, self._first_template(), None, schedule.first)
        finder, filters = self._congeal(finder)
        for round_ in tracked(range(schedule.n_rounds), "Finding the object", None, self._verbose):
            founds = map_chunked(_find, self._left_out(finder, filters), self._n_jobs)
            shares = self._shares(round_)
            shaped, evidence = beside(
                partial(self._fit_template, founds, shares, finder.canvas, flip and round_ == 1),
                partial(self._fit_evidence, founds, shares, finder.evidence, schedule),
                self._n_jobs,
            )
            (template, filters), weights = shaped, schedule.weights_after(round_)
            finder = replace(
                finder, flip=flip and round_ >= 1, template=template, evidence=evidence, weights=weights
            )
        return replace(finder, template=replace(template, flip_cost=template.flip_cost / 5))

    def _first_template(self) -> Template:
        aspect = float(np.median([scene.grid[1] / scene.grid[0] for scene in self._scenes]))
        canvas = shape_with_area(aspect, CANVAS_AREA, CELL)
        no_edges = np.zeros((*cells_of(canvas), N_ORIENTATIONS), np.float32)
        return Template(first_mask(canvas), no_edges, 0.0, np.zeros(3), np.array([0.1, 0.1, 0.15]))

    def _congeal(self, finder: Finder) -> tuple[Finder, np.ndarray]:
        """The finder with a first mask from aligned edges, and each scene's edge filter."""
        placements = [replace(finder, align=False).place(scene) for scene in self._scenes]
        windows = windows_of(self._scenes, placements, finder.canvas)
        for _ in range(N_EDGE_ROUNDS if finder.align else 0):
            placements = map_chunked(_place, self._left_out(finder, edge_filters(windows)), self._n_jobs)
            windows = windows_of(self._scenes, placements, finder.canvas)
        if all(scene.box is None for scene in self._scenes):
            finder = replace(
                finder, template=replace(finder.template, mask=first_mask(finder.canvas, windows))
            )
        return finder, edge_filters(windows)

    def _left_out(self, finder: Finder, filters: np.ndarray) -> list[tuple[Finder, Scene]]:
        templates = (replace(finder.template, edges=edges) for edges in filters)
        return [
            (replace(finder, template=t), scene) for t, scene in zip(templates, self._scenes, strict=True)
        ]

    def _shares(self, round_: int) -> np.ndarray:
        """How much each scene counts. True masks have all the say at first."""
        n_masked, n_others = self._masked.sum(), (~self._masked).sum()
        if n_masked == 0:
            return np.full(n_others, 1 / n_others)
        others = 0 if round_ < 2 else min(1, N_MASKS_WORTH / max(n_others, 1))
        shares = np.where(self._masked, 1, others)
        return shares / shares.sum()

    def _fit_template(
        self, founds: Sequence[Found], shares: np.ndarray, canvas: Shape, face: bool
    ) -> tuple[Template, np.ndarray]:
        """The template, and each scene's edge filter. `face` first turns the scenes to face one way."""
        canvas, placements = _recentred(founds, shares, canvas)
        if face:
            placements = faced_alike(placements, windows_of(self._scenes, placements, canvas))
        flip_cost = FLIP_COST * max(0.0, 1 - 3 * sum(p.flip for p in placements) / len(placements))
        windows = windows_of(self._scenes, placements, canvas)
        filters = edge_filters(windows)
        response = float((filters * windows).sum()) / len(windows)
        mask = blur(_mean_mask(founds, shares, placements, canvas), 2)
        return Template(
            mask, filters.mean(axis=0), response, *self._poses(placements, canvas), flip_cost
        ), filters

    def _poses(self, placements: Sequence[Placement], canvas: Shape) -> tuple[np.ndarray, np.ndarray]:
        """Their median, and a robust spread that a few alike photos cannot make too narrow."""
        poses = np.array([pose_of(p, s.grid, canvas) for s, p in zip(self._scenes, placements, strict=True)])
        usual = np.median(poses, axis=0).clip([-0.5, -0.5, -2], [0.5, 0.5, 1.5])
        return usual, np.hypot(1.48 * np.median(np.abs(poses - usual), axis=0), [0.03, 0.03, 0.06])

    def _fit_evidence(
        self, founds: Sequence[Found], shares: np.ndarray, start: Evidence | None, schedule: Schedule
    ) -> Evidence:
        features, labels = [], []
        for scene, found, share in zip(self._scenes, founds, shares, strict=True):
            picks = self._rng.integers(found.figure.size, size=int(share * schedule.n_samples))
            features.append(scene.features.reshape(found.figure.size, -1)[picks])
            labels.append(found.figure.ravel()[picks])
        data = np.concatenate(features), np.concatenate(labels)
        return fit_evidence(*data, 2, self._rng, schedule.n_steps, start, schedule.decay)


def _find(task: tuple[Finder, Scene]) -> Found:
    return task[0].find(task[1])


def _place(task: tuple[Finder, Scene]) -> Placement:
    return task[0].place(task[1])


def _mean_mask(
    founds: Sequence[Found], shares: np.ndarray, placements: Sequence[Placement], canvas: Shape
) -> np.ndarray:
    total = np.zeros(canvas, np.float32)
    for found, share, placement in zip(founds, shares, placements, strict=True):
        total += np.float32(share) * placement.take(found.figure, canvas, extend=False)
    return total.clip(0, 0.999)


def _recentred(founds: Sequence[Found], shares: np.ndarray, canvas: Shape) -> tuple[Shape, list[Placement]]:
    """A canvas that the mean figure fills but for a margin, and where it lies in each scene."""
    placements, wide = [found.placement for found in founds], (2 * canvas[0], 2 * canvas[1])
    mask = _mean_mask(founds, shares, placements, wide)
    if mask.max() < 0.01:
        return canvas, placements
    left, top, right, bottom = extent_of(mask, 0.15)
    padding = 2 * MARGIN * ((right - left) * (bottom - top)) ** 0.5
    width, height = right - left + padding, bottom - top + padding
    new = shape_with_area(width / height, CANVAS_AREA, CELL)
    scale = max(width / new[1], height / new[0])
    inner = Placement((left + right) / 2, (top + bottom) / 2, scale, scale)
    return new, [placement.then(inner, wide) for placement in placements]
