"""The stages on either side of a model: from a photo to its view, and from the posterior back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.special import expit

from segcore.describe.describers import is_pretrained
from segcore.lift.lift import Lifted, enlarged, part_shares, plain_odds
from segcore.lift.refine import EDGE_AREA, Refiner, soft_iou
from segcore.model.records import Posterior, Segmentation, View
from segcore.place.finder import Finder, Found
from segcore.place.framer import Framer
from segcore.place.placement import Placement
from segcore.place.resample import blur
from segcore.place.scene import Scene
from segcore.place.subject import READ_AREA, Source, Subject

Result = TypeVar("Result")

PREVIEW_AREA = 200 * 150

# glibc hands freed memory back to the system, only to fault it in again for the next photo, unless it has
# seen a larger block freed. This one is never touched, and saves a tenth of pcaseg's time.
np.empty(30_000_000, np.uint8)


@dataclass(frozen=True)
class Sighting:
    """A photo's view, where that lies in the photo, and what the search found, if there was one."""

    view: View
    placement: Placement
    found: Found | None


@dataclass(frozen=True, kw_only=True)
class Placed(Source):
    """A source that a fit has put on the canvas already, which spares later stages that work."""

    sighting: Sighting


def with_sightings(sources: Sequence[Source], seen: Iterable[tuple[Source, Sighting]]) -> list[Source]:
    """`sources`, with those that have been `seen` now `Placed`."""
    return swapped(sources, ((s, Placed(s.photo, s.mask, s.box, sighting=sighting)) for s, sighting in seen))


def swapped(sources: Sequence[Source], pairs: Iterable[tuple[Source, Source]]) -> list[Source]:
    """`sources`, with the second of each pair in the place of the first."""
    by_identity = {id(old): new for old, new in pairs}
    return [by_identity.get(id(source), source) for source in sources]


@dataclass(frozen=True)
class Placing:
    """Reads photos and puts them on the canvas."""

    placer: Finder | Framer
    seed: int

    @property
    def is_portable(self) -> bool:
        """Whether another process could do this without loading a network of its own."""
        return isinstance(self.placer, Framer) or not is_pretrained(self.placer.features)

    def sight(self, source: Source, subject: Subject | None = None, scene: Scene | None = None) -> Sighting:
        """`subject` and `scene` are the source's own, if they are at hand."""
        if isinstance(source, Placed):
            return source.sighting
        placer, subject = self.placer, subject or source.read()
        if isinstance(placer, Framer):
            placement = placer.place(subject)
            return Sighting(subject.view(placement, placer.canvas, self.seed), placement, None)
        scene = scene or placer.scene(subject)
        found = placer.find(scene)
        return Sighting(placer.view(subject, scene, found, self.seed), found.in_photo, found)

    def view(self, source: Source) -> View:
        return self.sight(source).view

    def apply(self, function: Callable[[View], Result], source: Source) -> Result:
        """`function` of the photo's view."""
        return function(self.view(source))


@dataclass(frozen=True)
class Outcome:
    """One photo, taken through every stage."""

    subject: Subject
    posterior: Posterior
    lifted: Lifted
    confidence: float


@dataclass(frozen=True)
class Stages:
    """All that a worker needs to segment photos: `infer` is the model."""

    placing: Placing
    infer: Callable[[View], Posterior]
    refine: bool

    def latent(self, source: Source) -> np.ndarray:
        return self.infer(self.placing.view(source)).v

    def labels(self, source: Source) -> np.ndarray:
        return self._outcome(source).lifted.labels()

    def proba(self, source: Source) -> np.ndarray:
        outcome = self._outcome(source)
        return outcome.lifted.proba(outcome.subject.shape)

    def segment(self, source: Source) -> Segmentation:
        outcome = self._outcome(source)
        height, width = outcome.subject.shape
        zoom = min(1, (PREVIEW_AREA / (height * width)) ** 0.5)
        small = max(1, round(height * zoom)), max(1, round(width * zoom))
        return Segmentation(
            name=source.photo.name,
            labels=outcome.lifted.labels(),
            v=outcome.posterior.v,
            placement=outcome.lifted.placement,
            confidence=outcome.confidence,
            preview=outcome.subject.resized(small),
            preview_proba=outcome.lifted.proba(small),
            diagnostics=outcome.posterior.diagnostics,
        )

    def _outcome(self, source: Source) -> Outcome:
        finder = self.placing.placer if self.refine and isinstance(self.placing.placer, Finder) else None
        subject = source.read(EDGE_AREA if finder and isinstance(source, Placed) else READ_AREA)
        sighting = self.placing.sight(source, subject)
        posterior = self.infer(sighting.view)
        if finder is None or sighting.found is None:
            return _interpolated(subject, sighting.placement, posterior)
        if not isinstance(source, Placed) and subject.rgb.shape[:2] != subject.shape:
            subject = source.read(EDGE_AREA)
        return _refined(subject, finder, sighting.found, posterior)


def warm_up() -> None:
    """Have numba load its own machinery, which is most of the cost of a first photo."""
    blur(np.zeros((1, 1)), 1)


def _interpolated(subject: Subject, placement: Placement, posterior: Posterior) -> Outcome:
    """The posterior as it is. The confidence is how decided it is."""
    size = subject.rgb.shape[0], subject.rgb.shape[1]
    odds = plain_odds(posterior, placement.resized(subject.shape, size), size)
    figure = subject.opaque(enlarged(odds > 0, subject.shape))
    belief = 1 - posterior.proba[..., 0]
    lifted = Lifted(figure, odds, part_shares(posterior), placement)
    return Outcome(subject, posterior, lifted, soft_iou(belief > 0.5, belief))


def _refined(subject: Subject, finder: Finder, found: Found, posterior: Posterior) -> Outcome:
    refined = Refiner(subject, found, posterior, finder.weights).refine()
    figure = subject.opaque(subject.in_box(enlarged(refined.figure, subject.shape)))
    lifted = Lifted(figure, refined.odds, part_shares(posterior), found.in_photo)
    return Outcome(subject, posterior, lifted, _confidence(finder, found, refined.agreement))


def _confidence(finder: Finder, found: Found, agreement: float) -> float:
    """High if the figure is what the cues say, and only if the photo's edges are those of the class."""
    expected = found.placement.lift(finder.template.mask, found.grid, extend=False)
    typical = soft_iou(found.figure, expected) + soft_iou(found.figure, expit(found.evidence - 1))
    return float((0.7 * agreement + 0.15 * typical) * expit(7 * (found.match - 0.35)))
