"""The records that pass between the shared stages and a model."""

from dataclasses import dataclass, field

import numpy as np

from segcore.place.placement import Placement

UNLABELLED = 255
"""In a mask: nothing is known about this pixel."""


@dataclass(frozen=True)
class View:
    """One photo on the canvas, which is all that a model sees of it.

    Attributes
    ----------
    rgb : (height, width, 3) uint8
    valid : (height, width) bool
        False where the canvas overhangs the photo. Other fields mean nothing there.
    features : (height, width, n_features) int8
        The describer's output, packed by `evidence.narrow`. No channels when the object is not searched for.
    evidence : (height, width) float32
        log p(features | figure) - log p(features | ground), learned across the class. 0 when there is none.
    figure : (height, width) float32
        p(figure) as the search left it, where a model's inference starts. 0.5 without a search.
    surround : (n, 3) uint8
        Colours of the photo beyond the canvas, at the canvas's resolution: known background. May be empty.
    labels : (height, width) uint8, or None
        The user's mask, when fitting: 0 is background, then part numbers, and `UNLABELLED`.
    seed : int
        From the model's seed and the photo's pixels.
    """

    rgb: np.ndarray
    valid: np.ndarray
    features: np.ndarray
    evidence: np.ndarray
    figure: np.ndarray
    surround: np.ndarray
    labels: np.ndarray | None
    seed: int


@dataclass(frozen=True)
class Posterior:
    """What a model infers from one view.

    Attributes
    ----------
    v : (n_latent,)
        E[v | photo].
    proba : (height, width, n_parts + 1) float32
        p(s_d = l | photo). Where the view is not valid, p(s_d = l | v).
    shape_odds : (height, width) float32
        log p(figure | v) - log p(ground | v): the shape's opinion alone.
    diagnostics
        Numbers about the inference itself, by name.
    """

    v: np.ndarray
    proba: np.ndarray
    shape_odds: np.ndarray
    diagnostics: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Segmentation:
    """Everything that is inferred about one photo.

    Attributes
    ----------
    name
        The photo's NAME.
    labels : (photo height, photo width) uint8
        0 is background.
    v : (n_latent,)
    placement
        Where the canvas lies in the photo.
    confidence
        From 0 to 1: low for failures and for photos of something else.
    preview : (h, w, 3) uint8
        The whole photo, a few hundred pixels across at most.
    preview_proba : (h, w, n_parts + 1) float32
        Label probabilities at the preview's size.
    diagnostics
        As in `Posterior`.
    """

    name: str
    labels: np.ndarray
    v: np.ndarray
    placement: Placement
    confidence: float
    preview: np.ndarray
    preview_proba: np.ndarray
    diagnostics: dict[str, float]
