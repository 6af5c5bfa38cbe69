"""Find the object in one scene: its placement, and a first figure."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from segcore.describe.describers import Projection, choose_describer
from segcore.describe.evidence import Evidence, to_int8
from segcore.model.cut import GridCut, edge_weights
from segcore.model.records import View
from segcore.place.cues import GIVEN, BandedColours, Weights, band_positions, histogram_odds, prior_terms
from segcore.place.placement import Placement, Shape
from segcore.place.scene import Scene, make_scene
from segcore.place.subject import CERTAIN, Subject
from segcore.place.template import Matcher, Template

MAX_EVIDENCE = 6.0
"""A bound on the log-odds of the class's evidence, so that an unusual photo can overrule it."""


@dataclass(frozen=True)
class Found:
    """The object in a scene. `placement` is on the scene's grid, and so are the arrays.

    Attributes
    ----------
    figure : bool
    evidence
        log p(features | figure) - log p(features | ground).
    match
        How like the class the edges are: 1 for a typical photo, and as low as 0 for noise.
    frame, colour_bins
        The scene's own, which is all of it that later stages need.
    """

    placement: Placement
    figure: np.ndarray
    evidence: np.ndarray
    match: float
    frame: Placement
    colour_bins: np.ndarray

    @property
    def grid(self) -> Shape:
        return self.figure.shape[0], self.figure.shape[1]

    @property
    def in_photo(self) -> Placement:
        """Where the canvas lies in the photo."""
        return self.frame.then(self.placement, self.grid)


@dataclass(frozen=True)
class Finder:
    """What is learned about the class before either model starts.

    Attributes
    ----------
    features
        The describer's name.
    align, flip
        Whether shift and scale, and direction, are searched for.
    evidence
        None only while learning starts.
    """

    features: str
    align: bool
    flip: bool
    projection: Projection
    template: Template
    evidence: Evidence | None
    weights: Weights

    @property
    def canvas(self) -> Shape:
        return self.template.canvas

    def scene(self, subject: Subject) -> Scene:
        """The photo as the search sees it."""
        return make_scene(subject, choose_describer(self.features), self.projection)

    def place(self, scene: Scene) -> Placement:
        """Place the template by edges and by what the user says, before there is any evidence."""
        return self._search(scene, Matcher(self.template, scene.edges, self.flip), scene.known > 0)

    def find(self, scene: Scene) -> Found:
        """Place the template and cut out a figure, then do both again from that figure."""
        evidence, guess = np.zeros(scene.grid, np.float32), scene.known > 0
        if self.evidence is not None:
            ratios = self.evidence.log_ratios(scene.features)
            evidence = (ratios[1] - ratios[0]).clip(-MAX_EVIDENCE, MAX_EVIDENCE)
            guess = expit(evidence - 1 + CERTAIN * scene.known)
        matcher = Matcher(self.template, scene.edges, self.flip)
        cut = GridCut(edge_weights(scene.lab, self.weights.edges))
        placement = self._search(scene, matcher, guess)
        figure = cut.solve(self._odds(scene, placement, evidence, None))
        if self.align:
            placement = matcher.adjust(figure, placement)
        figure = cut.solve(self._odds(scene, placement, evidence, figure))
        match = 1 + matcher.face(figure, placement)[1] - self.template.response
        return Found(placement, figure, evidence, match, scene.frame, scene.colour_bins)

    def view(self, subject: Subject, scene: Scene, found: Found, seed: int) -> View:
        """The photo on the canvas."""
        canvas, placement = self.canvas, found.placement
        plain = subject.view(found.in_photo, canvas, seed)
        beyond = ~placement.footprint(scene.grid, canvas)
        return replace(
            plain,
            valid=plain.valid & placement.covered(scene.grid, canvas),
            features=to_int8(placement.take(scene.features, canvas)),
            evidence=placement.take(np.where(scene.known < 0, -CERTAIN, found.evidence), canvas),
            figure=placement.take(found.figure, canvas).clip(0.02, 0.98),
            surround=scene.rgb[beyond],
        )

    def _search(self, scene: Scene, matcher: Matcher, figure: np.ndarray) -> Placement:
        if scene.box is not None:
            return matcher.face(figure, self.template.placement_at(scene.box))[0]
        if self.align:
            return matcher.search(figure)
        return matcher.face(figure, self.template.usual_placement(scene.grid))[0]

    def _odds(
        self, scene: Scene, placement: Placement, evidence: np.ndarray, figure: np.ndarray | None
    ) -> np.ndarray:
        """The cut's unary term. The photo's histograms are weighted by the other cues and by `figure`."""
        if scene.known.all():
            return np.float32(GIVEN) * scene.known
        prior = placement.lift(self.template.mask, scene.grid, extend=False)
        belief, odds = prior_terms(prior, evidence, scene.known, self.weights.shape, self.weights.evidence)
        if figure is not None:
            belief = (belief + figure) / 2
        bands = band_positions(placement, self.canvas, scene.grid[0])
        BandedColours.fit(scene.colour_bins, belief, bands).add_odds(odds, scene.colour_bins, bands)
        odds += histogram_odds(scene.feature_bins, belief, self.weights.texture)
        return odds
