"""Learn the finder: alternate finding the object in every scene with relearning what it looks like."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from segcore.describe.describers import Projection
from segcore.describe.evidence import Evidence, fit_evidence
from segcore.model.parallel import map_chunked
from segcore.place.finder import Finder, Found, extent_of
from segcore.place.placement import Placement, Shape
from segcore.place.resample import blur, shape_with_area
from segcore.place.scene import Scene
from segcore.place.template import CELL, Matcher, Template, centred, mirrored, pose_of, whitened, window
from segcore.tune import T

CANVAS_AREA = 4800
MARGIN = 0.12
N_ROUNDS = 6


def discover(
    scenes: Sequence[Scene],
    features: str,
    projection: Projection,
    align: bool,
    flip: bool,
    rng: np.random.Generator,
    n_jobs: int | None,
    watch: Callable = lambda *args: None,
) -> Finder:
    canvas = shape_with_area(float(np.median([s.grid[1] / s.grid[0] for s in scenes])), CANVAS_AREA, CELL)
    y, x = np.meshgrid(*((np.arange(n) + 0.5) / n * 2 - 1 for n in canvas), indexing="ij")
    mask = (0.75 * np.exp(-((x * x + y * y) / T("r0", 0.5)) ** 2)).astype(np.float32)
    blank = np.zeros((canvas[0] // CELL, canvas[1] // CELL, 8), np.float32)
    template = Template(mask, blank, np.zeros(3), np.array([0.1, 0.1, 0.15]))
    placements = [template.usual_placement(s.grid) for s in scenes]
    finder = Finder(features, False, False, projection, template, None)
    own = [blank] * len(scenes)
    for k in range(T("congeal", 3) if align else 0):
        edges, own = _edge_filters(scenes, placements, template.cells)
        placements = [
            (m := Matcher(replace(template, edges=e), s.orientations, (s.known > 0) * np.float32(1), False)).climb(m.search(), (1.0,))
            for s, e in zip(scenes, own)
        ]
    if align:
        edges, own = _edge_filters(scenes, placements, template.cells)
        finder = replace(finder, align=True)
    for k in range(T("rounds", N_ROUNDS)):
        founds = map_chunked(partial(_find, finder), list(zip(scenes, own)), n_jobs)
        watch(k, finder, founds)
        canvas, placements = _recentred(scenes, founds, finder.template.canvas)
        if flip and k == 1:
            placements = _faced_alike(scenes, placements, canvas)
        template, own = _fit_template(scenes, founds, placements, canvas)
        evidence = _fit_evidence(scenes, founds, finder.evidence, rng)
        finder = replace(finder, template=template, evidence=evidence, flip=flip and k >= 1)
    return finder


def _find(finder: Finder, item: tuple[Scene, np.ndarray]) -> Found:
    scene, edges = item
    return replace(finder, template=replace(finder.template, edges=edges)).find(scene)


def _windows(scenes, placements, cells):
    taken = (window(centred(s.orientations), p, cells) for s, p in zip(scenes, placements))
    return np.array([mirrored(w) if p.flip else w for w, p in zip(taken, placements)])


def _edge_filters(scenes, placements, cells):
    """The filter from all the scenes, and for each scene the filter from the others."""
    windows = _windows(scenes, placements, cells)
    each = whitened(windows)
    others = (each.sum(axis=0) - each) / (len(each) - 1)
    typical = max(float((others * windows).sum()) / len(each), 1e-3)
    return each.mean(axis=0) / typical, list(others / typical)


def _faced_alike(scenes, placements, canvas):
    windows = _windows(scenes, placements, (canvas[0] // CELL, canvas[1] // CELL))
    odd = windows - mirrored(windows)
    agreement = odd.reshape(len(odd), -1) @ whitened(odd).reshape(len(odd), -1).T
    np.fill_diagonal(agreement, 0)
    signs = np.sign(np.linalg.eigh(agreement)[1][:, -1])
    if signs @ agreement @ signs < T("face", 1.5) * agreement.sum():
        return placements
    return [replace(p, flip=bool(sign * signs.sum() < 0 or (signs.sum() == 0 and sign < 0))) for p, sign in zip(placements, signs)]


def _mean_mask(scenes, founds, placements, canvas):
    weights = np.array([1 + 9 * s.is_masked for s in scenes], np.float32)
    total = sum(w * p.take(f.figure, canvas, extend=False) for w, f, p in zip(weights, founds, placements))
    return total / weights.sum()


def _recentred(scenes, founds, canvas):
    """A canvas that the mean figure fills but for a margin, and the placements of that canvas."""
    wide = (2 * canvas[0], 2 * canvas[1])
    placements = [f.placement for f in founds]
    left, top, right, bottom = extent_of(_mean_mask(scenes, founds, placements, wide), 0.15)
    pad = 2 * MARGIN * ((right - left) * (bottom - top)) ** 0.5
    width, height = right - left + pad, bottom - top + pad
    new = shape_with_area(width / height, CANVAS_AREA, CELL)
    scale = max(width / new[1], height / new[0])
    inner = Placement((left + right) / 2, (top + bottom) / 2, scale, scale)
    return new, [p.then(inner, wide) for p in placements]


def _fit_template(scenes, founds, placements, canvas):
    mask = blur(_mean_mask(scenes, founds, placements, canvas), T("tblur", 2.0))
    edges, own = _edge_filters(scenes, placements, (canvas[0] // CELL, canvas[1] // CELL))
    poses = np.array([pose_of(p, s.grid, canvas) for s, p in zip(scenes, placements)])
    usual = np.median(poses, axis=0)
    spread = np.hypot(1.48 * np.median(np.abs(poses - usual), axis=0), [0.03, 0.03, 0.06])
    return Template(mask, edges, usual, spread), own


def _fit_evidence(scenes, founds, start, rng):
    features, labels = [], []
    for scene, found in zip(scenes, founds):
        picks = rng.integers(found.figure.size, size=min(found.figure.size, 150_000 // len(scenes)))
        features.append(scene.features.reshape(found.figure.size, -1)[picks])
        labels.append(found.figure.ravel()[picks])
    return fit_evidence(np.concatenate(features), np.concatenate(labels).astype(int), 2, rng, T("steps", 400), start)
