"""Exact minimum cuts on pixel grids, and the contrast-sensitive weights that they usually take."""

import math

import numpy as np

from segcore.errors import InputError
from segcore.model import cut_network
from segcore.model.cut_flow import empty_forest, source_side
from segcore.model.cut_network import STEPS
from segcore.model.jit import kernel

_STEPS = np.array(STEPS)


def edge_weights(
    lab: np.ndarray, strength: float, connectivity: int = 8, valid: np.ndarray | None = None
) -> np.ndarray:
    """Weights that make a boundary cheap where the colour changes.

    Neighbours whose colours are c apart get ``strength * exp(-c² / (2 * mean(c²))) / distance``.

    Parameters
    ----------
    lab : (height, width, n_channels)
    valid : (height, width) bool, optional
        Only pairs of valid pixels are looked at. The others get 0.

    Returns
    -------
    (connectivity / 2, height, width) float32, laid out as `STEPS` says.
    """
    if connectivity not in (4, 8):
        raise InputError(f"connectivity must be 4 or 8, not {connectivity!r}.")
    if not 0 <= strength < math.inf:
        raise InputError(f"The edge strength must be finite and at least 0, not {strength!r}.")
    if np.ndim(lab) != 3:
        raise InputError(f"Colours must have shape (height, width, n_channels), not {np.shape(lab)}.")
    lab = _plain(lab, np.float32)
    valid = _validity(valid, lab.shape[:2])
    weights = np.zeros((connectivity // 2, *valid.shape), np.float32)
    runs = _row_runs(valid)
    contrasts = np.full((len(weights), np.count_nonzero(valid)), np.inf, np.float32)
    mean_contrast = _gather_contrasts(lab, valid, runs, contrasts)
    if not math.isfinite(mean_contrast):
        raise InputError("Colours must be finite: found NaN or infinity.")
    contrasts *= -0.5 / max(mean_contrast, 1e-12)
    np.exp(contrasts, out=contrasts)
    _scatter_weights(contrasts, runs, float(strength), weights)
    return weights


class GridCut:
    """A grid with fixed edge weights, to be cut for one set of unary terms after another.

    Each cut starts from the flow of the last (Kohli and Torr, 2005). The flow is held in integers, so it
    gathers no rounding error, and a warm cut equals a cold one bit for bit. An instance serves one thread.

    Parameters
    ----------
    weights : (2 or 4, height, width)
        The cost of giving neighbours different labels, laid out as `STEPS` says.
    valid : (height, width) bool, optional
        Other pixels drop out with their edges. Their weights and odds are never read.
    """

    def __init__(self, weights: np.ndarray, valid: np.ndarray | None = None) -> None:
        if np.ndim(weights) != 3 or len(weights) not in (2, 4):
            raise InputError(
                f"Edge weights must have shape (2 or 4, height, width), not {np.shape(weights)}."
            )
        weights = _plain_floats(weights)
        valid = _validity(valid, weights.shape[1:])
        self._shape = valid.shape
        self._network = cut_network.empty_network(valid, len(weights))
        peaks = np.zeros(valid.shape[1])
        cut_network.find_peaks(self._network, weights, valid, peaks)
        largest = peaks.max(initial=0)
        if not math.isfinite(largest):
            raise InputError("Edge weights must be finite and at least 0: found NaN, infinity or a negative.")
        self._scale = cut_network.scale_for(largest)
        cut_network.set_edges(self._network, weights, valid, self._scale)
        self._forest = empty_forest(self._network)

    def solve(self, odds: np.ndarray) -> np.ndarray:
        """Minimise the weight of the cut edges minus the sum of `odds` (height, width) over the figure.

        Returns the figure, (height, width) bool. Of several best figures, it is the smallest.
        """
        if np.shape(odds) != self._shape:
            raise InputError(f"The odds must have the grid's shape {self._shape}, not {np.shape(odds)}.")
        if not cut_network.set_odds(self._network, _plain_floats(odds).ravel(), self._scale):
            raise InputError(
                "The odds must be finite: found NaN or infinity. Use a large number to fix a label."
            )
        return source_side(self._network, self._forest).reshape(self._shape)


def _plain(array: np.ndarray, dtype: type) -> np.ndarray:
    """Contiguous and writable, since numba would compile again for any other kind of array."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()


def _plain_floats(array: np.ndarray) -> np.ndarray:
    return _plain(array, np.float32 if np.asarray(array).dtype == np.float32 else np.float64)


def _validity(valid: np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray:
    if valid is None:
        return np.ones(shape, bool)
    if np.shape(valid) != shape:
        raise InputError(f"The validity mask must have the grid's shape {shape}, not {np.shape(valid)}.")
    return _plain(valid, bool)


def _row_runs(valid: np.ndarray) -> np.ndarray:
    """Each stretch of valid pixels within a row, as (y, first x, last x + 1)."""
    padded = np.zeros((len(valid), valid.shape[1] + 1), bool)
    padded[:, :-1] = valid
    y, x = np.divmod(cut_network.find_runs(padded), padded.shape[1])
    return np.column_stack([y[:, 0], x])


@kernel(_nrt=False, fastmath={"reassoc", "contract"})
def _gather_contrasts(lab: np.ndarray, valid: np.ndarray, runs: np.ndarray, contrasts: np.ndarray) -> float:
    """Fill each valid pixel's squared colour differences, infinite with no neighbour. Returns their mean."""
    height, width, n_channels = lab.shape
    total, n_pairs = 0.0, 0
    for d in range(len(contrasts)):
        dy, dx, index = _STEPS[d, 0], _STEPS[d, 1], 0
        for run in range(len(runs)):
            y, first, last = runs[run]
            start, stop = max(first, -dx), min(last, width - dx)
            if y + dy < height:
                near, far, out = (
                    lab[y, start:stop],
                    lab[y + dy, start + dx :],
                    contrasts[d, index + start - first :],
                )
                is_linked = valid[y + dy, start + dx :]
                for i in range(len(near)):
                    contrast = np.float32(0)
                    if n_channels == 3:  # a fixed count lets the loop over pixels vectorise
                        for c in range(3):
                            contrast += (near[i, c] - far[i, c]) * (near[i, c] - far[i, c])
                    else:
                        for c in range(n_channels):
                            contrast += (near[i, c] - far[i, c]) * (near[i, c] - far[i, c])
                    out[i] = contrast if is_linked[i] else np.inf
                    total += float(contrast) if is_linked[i] else 0
                    n_pairs += is_linked[i]
            index += last - first
    return total / max(n_pairs, 1)


@kernel(_nrt=False)
def _scatter_weights(likeness: np.ndarray, runs: np.ndarray, strength: float, weights: np.ndarray) -> None:
    for d in range(len(weights)):
        factor, index = np.float32(strength if d < 2 else strength * math.sqrt(0.5)), 0
        for run in range(len(runs)):
            y, first, last = runs[run]
            source, target = likeness[d, index:], weights[d, y, first:last]
            for i in range(len(target)):
                target[i] = factor * source[i]
            index += len(target)
