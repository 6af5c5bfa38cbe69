"""The stages on either side of a model: from a photo to its view, and from the posterior back to the photo."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from segcore.describe.describers import Projection, choose_describer, fit_projection
from segcore.lift.lift import Lifted, part_shares, plain_odds
from segcore.model.parallel import map_chunked
from segcore.model.records import Posterior, View
from segcore.place.discovery import Discovery
from segcore.place.finder import Finder, Found
from segcore.place.framer import Framer, fit_framer
from segcore.place.placement import Box, Placement, Shape
from segcore.place.scene import Scene, make_scene, sample_features
from segcore.place.subject import Source, Subject

N_DISCOVERY_PHOTOS = 200
N_PROJECTION_PHOTOS = 32


@dataclass(frozen=True)
class Boxed:
    """Asks for the papers' placement: by box, or over the whole photo, with colour alone. See `Framer`."""

    canvas_area: int
    square: bool = False
    margin: float = 0.0


@dataclass(frozen=True)
class Placed:
    """A photo on its way to a model. `scene` and `found` are None without a search."""

    subject: Subject
    placement: Placement
    view: View
    scene: Scene | None = None
    found: Found | None = None


def place(placer: Finder | Framer, seed: int, source: Source) -> Placed:
    """Read a photo and put it on the canvas."""
    subject = source.read()
    if isinstance(placer, Framer):
        placement = placer.place(subject)
        return Placed(subject, placement, subject.view(placement, placer.canvas, seed))
    scene = placer.scene(subject)
    found = placer.find(scene)
    view = placer.view(subject, scene, found, seed)
    return Placed(subject, scene.frame.then(found.placement, scene.grid), view, scene, found)


def lift(placed: Placed, posterior: Posterior, refine: bool) -> Lifted:
    """Take a posterior back to its photo."""
    subject = placed.subject
    size = subject.rgb.shape[0], subject.rgb.shape[1]
    odds = plain_odds(posterior, placed.placement.resized(subject.shape, size), size)
    return Lifted(subject.shape, placed.placement, odds, part_shares(posterior))


def confidence(placed: Placed, posterior: Posterior) -> float:
    """How well the mask agrees with what the shape model expects."""
    figure, expected = 1 - posterior.proba[..., 0], 0.5 + 0.5 * np.tanh(posterior.shape_odds / 2)
    return float(np.minimum(figure, expected).sum() / (np.maximum(figure, expected).sum() + 1e-6))


def learn_framer(sources: Sequence[Source], boxed: Boxed, n_jobs: int | None) -> Framer:
    """The papers' placement, sized for these photos."""
    return fit_framer(map_chunked(_extent, sources, n_jobs), boxed.canvas_area, boxed.square, boxed.margin)


def learn_finder(
    sources: Sequence[Source], features: str, align: bool, flip: bool, seed: int, n_jobs: int | None, verbose: int
) -> Finder:
    """Discover the object in some of the photos, those with masks first."""
    sources = spread_sample(sources, N_DISCOVERY_PHOTOS)
    samples = map_chunked(partial(_sample, features), spread_sample(sources, N_PROJECTION_PHOTOS), n_jobs)
    projection = fit_projection(np.concatenate(samples))
    scenes = map_chunked(partial(_scene, features, projection), sources, n_jobs)
    return Discovery(scenes, seed, n_jobs, verbose).run(features, projection, align, flip)


def spread_sample(sources: Sequence[Source], n: int) -> list[Source]:
    """At most `n` sources, evenly spaced: as many with a mask as there are, then others."""
    chosen: list[int] = []
    for masked in (True, False):
        group = [i for i, source in enumerate(sources) if (source.mask is not None) == masked]
        count = min(n - len(chosen), len(group))
        chosen += [group[k * len(group) // count] for k in range(count)]
    return [sources[i] for i in sorted(chosen)]


def _extent(source: Source) -> tuple[Shape, Box | None]:
    return source.photo.shape, source.checked_box()


def _sample(features: str, source: Source) -> np.ndarray:
    return sample_features(source.read(), choose_describer(features))


def _scene(features: str, projection: Projection, source: Source) -> Scene:
    return make_scene(source.read(), choose_describer(features), projection)
