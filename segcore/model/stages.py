"""The stages on either side of a model: from a photo to its view, and from the posterior back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from segcore.describe.describers import Projection, choose_describer, fit_projection
from segcore.lift.lift import Lifted, enlarged, part_shares, plain_odds
from segcore.lift.refine import EDGE_AREA, Refiner, soft_iou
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


@dataclass(frozen=True)
class Outcome:
    """One photo, taken through every stage."""

    subject: Subject
    posterior: Posterior
    lifted: Lifted
    confidence: float


def view_of(placer: Finder | Framer, seed: int, source: Source) -> View:
    """Read a photo and put it on the canvas."""
    subject = source.read()
    if isinstance(placer, Framer):
        return subject.view(placer.place(subject), placer.canvas, seed)
    scene = placer.scene(subject)
    return placer.view(subject, scene, placer.find(scene), seed)


def outcome_of(
    placer: Finder | Framer, seed: int, infer: Callable[[View], Posterior], refine: bool, source: Source
) -> Outcome:
    """Read and place a photo, infer its posterior, and lift that back."""
    subject = source.read()
    if isinstance(placer, Framer):
        placement = placer.place(subject)
        return _interpolated(subject, placement, infer(subject.view(placement, placer.canvas, seed)))
    scene = placer.scene(subject)
    found = placer.find(scene)
    posterior = infer(placer.view(subject, scene, found, seed))
    placement = scene.frame.then(found.placement, scene.grid)
    if not refine:
        return _interpolated(subject, placement, posterior)
    sharp = subject if subject.rgb.shape[:2] == subject.shape else source.read(EDGE_AREA)
    refined = Refiner(sharp, scene, found, posterior, placer.weights).refine()
    figure = enlarged(refined.figure, subject.shape)
    lifted = Lifted(sharp.opaque(subject.in_box(figure)), refined.odds, part_shares(posterior), placement)
    return Outcome(subject, posterior, lifted, _confidence(placer, scene, found, refined.agreement))


def _interpolated(subject: Subject, placement: Placement, posterior: Posterior) -> Outcome:
    """The posterior as it is. The confidence is how decided it is."""
    size = subject.rgb.shape[0], subject.rgb.shape[1]
    odds = plain_odds(posterior, placement.resized(subject.shape, size), size)
    figure = subject.opaque(enlarged(odds > 0, subject.shape))
    belief = 1 - posterior.proba[..., 0]
    lifted = Lifted(figure, odds, part_shares(posterior), placement)
    return Outcome(subject, posterior, lifted, soft_iou(belief > 0.5, belief))


def _confidence(finder: Finder, scene: Scene, found: Found, agreement: float) -> float:
    """High if the figure is what the cues say, and only if the photo's edges are those of the class."""
    expected = found.placement.lift(finder.template.mask, scene.grid, extend=False)
    typical = soft_iou(found.figure, expected) + soft_iou(found.figure, expit(found.evidence - 1))
    return float((0.7 * agreement + 0.15 * typical) * expit(7 * (found.match - 0.35)))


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
