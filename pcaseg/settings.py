"""Every choice that the algorithm leaves open, and the two named sets of them."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Literal, get_args

import numpy as np

from segcore.errors import InputError
from segcore.limits import MAX_LATENT


@dataclass(frozen=True)
class Settings:
    """One variation of the algorithm. The values given here are the thesis's best (sections 3.4 and 3.6).

    Attributes
    ----------
    n_latent
        The number of bases, K.
    max_iter
        The most iterations, for each K if `incremental`.
    tol
        Converged once the likelihood images change by less than this, on average over their pixels.
    estimate
        V1: what PCA sees. The likelihood images ("raw"), their threshold ("ml") or a graph cut ("map").
    colours
        V2: histograms for each photo ("individual") or for all together ("global").
    incremental
        V3: run with no basis, then with one more at a time.
    deformation
        V4: restrict the segmentations to the bases' span. Without it, the bases only describe the result.
    binarise
        Threshold the reconstruction at 0.5 before it weighs the histograms.
    start, radius
        A centred "circle" whose radius is this share of half the canvas, or what the "search" found.
    histogram, n_bins
        "rgb" with this many bins a channel, or smoothed "lab", which also counts the photo beyond the canvas.
    unary, unary_weight
        The cut's unary term: the "likelihood" image, its "ml" estimate, or its "log" odds.
    edges, smoothness, edge_weight
        The cut's pairwise term. "canny": `smoothness` less `edge_weight` times appendix B's term, between 4
        neighbours. "contrast": `smoothness` where the colour is flat and less across a change, between 8.
    shape_weight, evidence_weight
        How much of the reconstruction's log odds, and of the class's shared evidence, joins the colours'.
    raw_scale
        The size at which "raw" learns its bases, relative to the canvas.
    """

    n_latent: int = 10
    max_iter: int = 3
    tol: float = 0.002
    estimate: Literal["raw", "ml", "map"] = "map"
    colours: Literal["individual", "global"] = "individual"
    incremental: bool = True
    deformation: bool = True
    binarise: bool = True
    start: Literal["circle", "search"] = "circle"
    radius: float = 0.3
    histogram: Literal["rgb", "lab"] = "rgb"
    n_bins: int = 20
    unary: Literal["ml", "likelihood", "log"] = "ml"
    unary_weight: float = 0.8
    edges: Literal["canny", "contrast"] = "canny"
    smoothness: float = 1.0
    edge_weight: float = 1.0
    shape_weight: float = 0.0
    evidence_weight: float = 1.0
    raw_scale: float = 0.08

    def __post_init__(self) -> None:
        for field in fields(self):
            _check(field.name, getattr(self, field.name), field.type)
        if self.edges == "canny" and self.edge_weight > self.smoothness:
            raise InputError(
                "edge_weight must not exceed smoothness: a cut is exact only with no negative weight."
            )

    @property
    def schedule(self) -> range:
        """The number of bases in each stage of learning (section 2.6)."""
        return range(0 if self.incremental and self.deformation else self.n_latent, self.n_latent + 1)


_RANGES = {
    "n_latent": (0, MAX_LATENT),
    "max_iter": (1, math.inf),
    "radius": (0.02, 1),
    "n_bins": (2, 40),
    "raw_scale": (0.001, 1),
}


def _check(name: str, value: object, kind: object) -> None:
    is_flag = isinstance(value, bool | np.bool_)
    if choices := get_args(kind):
        is_allowed, wanted = isinstance(value, str) and value in choices, f"one of {', '.join(choices)}"
    elif kind is bool:
        is_allowed, wanted = is_flag, "True or False"
    else:
        low, high = _RANGES.get(name, (0, 1e6))
        family, noun = (Integral, "a whole number") if kind is int else (Real, "a number")
        is_allowed = isinstance(value, family) and not is_flag and low <= value <= high  # type: ignore[operator]
        wanted = f"{noun} from {low} to {high:g}" if high < math.inf else f"{noun} of at least {low}"
    if not is_allowed:
        raise InputError(f"{name} must be {wanted}, not {value!r}.")


PRESETS = {
    "paper": Settings(),
    "default": Settings(
        n_latent=8,
        max_iter=6,
        incremental=False,
        binarise=False,
        start="search",
        histogram="lab",
        unary="log",
        unary_weight=1.0,
        edges="contrast",
        smoothness=2.0,
        shape_weight=0.6,
        evidence_weight=0.3,
    ),
}
