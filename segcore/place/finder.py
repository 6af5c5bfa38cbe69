"""Find the object in one scene: its placement, and a first figure."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from segcore.describe.colour import colour_odds
from segcore.describe.describers import Projection, choose_describer
from segcore.describe.evidence import Evidence
from segcore.model.cut import GridCut, edge_weights
from segcore.model.records import View
from segcore.place.placement import Box, Placement, Shape
from segcore.place.resample import blur
from segcore.place.scene import Scene, make_scene
from segcore.place.subject import CERTAIN, Subject
from segcore.place.template import Matcher, Template
from segcore.tune import T


@dataclass(frozen=True)
class Found:
    """The object in a scene. `placement` is on the scene's grid, and so are the arrays.

    Attributes
    ----------
    figure : bool
    evidence
        log p(features | figure) - log p(features | ground).
    match
        The edge filter's response: about 1 for a typical photo, and 0 for noise.
    """

    placement: Placement
    figure: np.ndarray
    evidence: np.ndarray
    match: float


@dataclass(frozen=True)
class Finder:
    """What is learned about the class before either model starts."""

    features: str
    align: bool
    flip: bool
    projection: Projection
    template: Template
    evidence: Evidence | None

    @property
    def canvas(self) -> Shape:
        return self.template.canvas

    def scene(self, subject: Subject) -> Scene:
        return make_scene(subject, choose_describer(self.features), self.projection)

    def find(self, scene: Scene) -> Found:
        """Place the template, cut out a figure, then do both again from that figure."""
        evidence = np.zeros(scene.grid, np.float32)
        if self.evidence is not None:
            ratios = self.evidence.log_ratios(scene.features)
            evidence = np.clip(ratios[..., 1] - ratios[..., 0], -6, 6)
        guess = expit(evidence + CERTAIN * scene.known - T("gb", 1.0)) if self.evidence else (scene.known > 0) * np.float32(1)
        placement = self._place(scene, guess, None)
        cut = GridCut(edge_weights(scene.lab, T("edge", 3.0)))
        figure = self._cut_out(scene, cut, placement, evidence, None)
        placement = self._place(scene, figure, placement)
        figure = self._cut_out(scene, cut, placement, evidence, figure)
        return Found(placement, figure, evidence, self._matcher(scene, figure).match(placement)[0])

    def view(self, subject: Subject, scene: Scene, found: Found, seed: int) -> View:
        """The photo on the canvas."""
        canvas, placement = self.template.canvas, found.placement
        plain = subject.view(scene.frame.then(placement, scene.grid), canvas, seed)
        beyond = ~placement.inverse(scene.grid, canvas).covered(canvas, scene.grid)
        return replace(
            plain,
            valid=plain.valid & placement.covered(scene.grid, canvas),
            features=placement.take(scene.features, canvas).astype(np.float16),
            evidence=placement.take(np.where(scene.known < 0, -CERTAIN, found.evidence), canvas),
            figure=placement.take(found.figure, canvas).clip(0.02, 0.98),
            surround=scene.rgb[beyond],
        )

    def _matcher(self, scene: Scene, figure: np.ndarray) -> Matcher:
        return Matcher(self.template, scene.orientations, figure, self.flip)

    def _place(self, scene: Scene, figure: np.ndarray, start: Placement | None) -> Placement:
        matcher = self._matcher(scene, figure)
        if scene.box is not None:
            return matcher.facing(placement_at(scene.box, self.template))
        if not self.align:
            return matcher.facing(self.template.usual_placement(scene.grid))
        return matcher.climb(matcher.search(), (1.0,)) if start is None else matcher.climb(start, (0.7, 0.4))

    def _cut_out(
        self, scene: Scene, cut: GridCut, placement: Placement, evidence: np.ndarray, figure: np.ndarray | None
    ) -> np.ndarray:
        """One round of this photo's colour histograms and a cut."""
        if scene.known.all():
            return scene.known > 0
        prior = placement.lift(self.template.mask, scene.grid, extend=False)
        shape = logit(prior.clip(T("clip", 0.02), 1 - T("clip", 0.02)))
        fixed = T("ws", 0.5) * shape + T("we", 0.5) * evidence + 10 * CERTAIN * scene.known - 3 * (prior < 0.002)
        weights = expit(shape + T("we0", 0.5) * evidence)
        if figure is not None:
            weights = T("hard", 0.5) * figure + (1 - T("hard", 0.5)) * weights
        colour = colour_odds(scene.bins, weights, 1 - weights)[scene.bins]
        return cut.solve((fixed + T("wc", 1.0) * colour + T("bias", 0.0)).astype(np.float32))


def extent_of(mask: np.ndarray, level: float = 0.5) -> Box:
    """The box around the part of a soft mask that exceeds `level` times its peak."""
    rows, columns = (np.flatnonzero(mask.max(axis=axis) >= level * mask.max()) for axis in (1, 0))
    return columns[0], rows[0], columns[-1] + 1, rows[-1] + 1


def placement_at(box: Box, template: Template) -> Placement:
    """The placement that brings the template's figure to the size and place of `box`."""
    left, top, right, bottom = extent_of(template.mask, 0.3)
    scale = float(((box[2] - box[0]) + (box[3] - box[1])) / ((right - left) + (bottom - top)))
    return Placement((box[0] + box[2]) / 2, (box[1] + box[3]) / 2, scale, scale)
