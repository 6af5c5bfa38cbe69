"""Segmentation of an object class by iterated PCA and graph cuts."""

from typing import TYPE_CHECKING

from segcore._lazy import lazy_exports

if TYPE_CHECKING:
    from pcaseg.estimator import PCASeg as PCASeg

_HOMES = {
    "PCASeg": "pcaseg.estimator",
    "PRESETS": "pcaseg.settings",
    "Settings": "pcaseg.settings",
    "align_by_centroid": "pcaseg.analysis",
    "cumulative_energy": "pcaseg.analysis",
    "fit_shapes": "pcaseg.shape",
    "infer": "pcaseg.model",
    "learn": "pcaseg.learning",
    "modes_of_variation": "pcaseg.analysis",
    "pairwise_term": "pcaseg.energy",
    "restrict": "pcaseg.model",
}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
