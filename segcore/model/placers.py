"""Learn what places a photo on the canvas: the papers' framing, or the search for the object."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from segcore.describe.describers import Projection, choose_describer, fit_projection
from segcore.model.parallel import map_chunked
from segcore.model.stages import Placing, Sighting, with_sightings
from segcore.place.discovery import Discovery
from segcore.place.finder import Finder
from segcore.place.framer import Framer, fit_framer
from segcore.place.placement import Box, Shape
from segcore.place.scene import Scene, make_scene, sample_features
from segcore.place.subject import Source

N_DISCOVERY_PHOTOS = 200
N_PROJECTION_PHOTOS = 32


@dataclass(frozen=True)
class Boxed:
    """Asks for the papers' placement: by box, or over the whole photo, with colour alone. See `Framer`."""

    canvas_area: int
    square: bool = False


def learn_framer(sources: Sequence[Source], boxed: Boxed, n_jobs: int | None) -> Framer:
    """The papers' placement, sized for these photos."""
    return fit_framer(map_chunked(_extent, sources, n_jobs), boxed.canvas_area, boxed.square)


def learn_finder(
    sources: Sequence[Source],
    features: str,
    align: bool,
    flip: bool,
    seed: int,
    n_jobs: int | None,
    verbose: int,
) -> tuple[Finder, list[Source]]:
    """Discover the object in some of the photos, those with masks first.

    Also returns the sources, of which those that had to be described are now `Placed`.
    """
    sample = spread_sample(sources, N_DISCOVERY_PHOTOS)
    points = map_chunked(partial(_sample, features), spread_sample(sample, N_PROJECTION_PHOTOS), n_jobs)
    projection = fit_projection(np.concatenate(points))
    scenes = map_chunked(partial(_scene, features, projection), sample, n_jobs)
    finder = Discovery(scenes, seed, n_jobs, verbose).run(features, projection, align, flip)
    described = list(zip(sample, scenes, strict=True))
    sightings = map_chunked(partial(_sight, Placing(finder, seed)), described, n_jobs)
    return finder, with_sightings(sources, zip(sample, sightings, strict=True))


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


def _sight(placing: Placing, described: tuple[Source, Scene]) -> Sighting:
    return placing.sight(described[0], scene=described[1])
