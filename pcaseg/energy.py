"""The terms of the energy that a graph cut minimises (equation 2.5)."""

import numpy as np
from skimage.feature import canny

from pcaseg.settings import Settings
from segcore.describe.colour import to_lab
from segcore.model.cut import STEPS, edge_weights
from segcore.model.jit import kernel
from segcore.model.records import View

_LUMA = np.array([0.299, 0.587, 0.114], np.float32) / 255
_SURE = 0.02
"""The reconstruction, which can leave 0..1, is trusted up to this distance from either end."""


def shape_odds(reconstruction: np.ndarray) -> np.ndarray:
    """The log odds of a grey-level shape, read as p(figure)."""
    share = np.clip(reconstruction, _SURE, 1 - _SURE)
    return np.log(share / (1 - share))


_UNARY_TERMS = {
    "ml": lambda log_odds: (log_odds > 0) * np.float32(2) - np.float32(1),
    "likelihood": lambda log_odds: np.tanh(log_odds / 2),
    "log": lambda log_odds: log_odds,
}


def unary_term(log_odds: np.ndarray, settings: Settings) -> np.ndarray:
    """What each pixel saves by being figure rather than ground. With no cut, that is just its log odds."""
    if settings.estimate != "map":
        return log_odds
    return np.float32(settings.unary_weight) * _UNARY_TERMS[settings.unary](log_odds)


def pairwise_term(view: View, settings: Settings) -> np.ndarray:
    """What neighbours pay for different labels, laid out for `GridCut`."""
    if settings.edges == "contrast":
        return edge_weights(to_lab(view.rgb), settings.smoothness, valid=view.valid)
    edges = canny(view.rgb @ _LUMA, mask=view.valid)
    return settings.smoothness + settings.edge_weight * edge_term(edges)


def edge_term(edges: np.ndarray) -> np.ndarray:
    """Appendix B: from -1 for a pair that steps off an edge pixel, to 0 far from edges or along one.

    `edges` is (height, width) bool. Returns (2, height, width) float32.
    """
    term = np.zeros((2, *edges.shape), np.float32)
    if edges.any():
        distance = np.sqrt(_squared_distances(edges))
        pull = -np.exp(-distance)
        for pairs, (near, far) in zip(term, _pairs(2, *edges.shape), strict=True):
            pairs[near] = np.minimum(pull[near], pull[far]) * (distance[near] != distance[far])
    return term


@kernel
def _squared_distances(edges: np.ndarray) -> np.ndarray:
    """To the nearest edge. Edges are dense, so a search outwards is far quicker than SciPy's transform."""
    height, width = edges.shape
    across, squares = np.empty((height, width), np.int64), np.empty((height, width), np.float32)
    for y in range(height):
        gap = height + width
        for x in range(width):
            gap = 0 if edges[y, x] else gap + 1
            across[y, x] = gap
        for x in range(width - 1, -1, -1):
            gap = 0 if edges[y, x] else gap + 1
            across[y, x] = min(across[y, x], gap) ** 2
    for y in range(height):
        for x in range(width):
            least, rise = across[y, x], 1
            while rise * rise < least and rise < height:
                least = min(
                    least,
                    rise * rise + min(across[max(y - rise, 0), x], across[min(y + rise, height - 1), x]),
                )
                rise += 1
            squares[y, x] = least
    return squares


def flip_costs(figure: np.ndarray, unary: np.ndarray, weights: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Each pixel's energy as ground less its energy as figure, with the other pixels as `figure` has them."""
    sides, costs = (2 * figure.astype(np.float32) - 1) * valid, unary.copy()
    for pairs, (near, far) in zip(weights, _pairs(*weights.shape), strict=True):
        costs[near] += pairs[near] * sides[far]
        costs[far] += pairs[near] * sides[near]
    return costs


def _pairs(n_steps: int, height: int, width: int) -> list[tuple[tuple[slice, slice], tuple[slice, slice]]]:
    """For each direction, the pixels that have a neighbour there, and those neighbours."""
    return [
        (np.s_[: height - dy, max(-dx, 0) : width - max(dx, 0)], np.s_[dy:, max(dx, 0) : width - max(-dx, 0)])
        for dy, dx in STEPS[:n_steps]
    ]
