"""A pixel grid as a flow network with integer capacities.

Nodes are pixels in row-major order. Idle nodes pad both ends, and edges that would wrap round a row have no
capacity, so a neighbour is always a fixed offset away and nothing checks bounds.
"""

import math
from typing import NamedTuple

import numpy as np

from segcore.model.jit import kernel

STEPS = ((0, 1), (1, 0), (1, 1), (1, -1))
"""``weights[d, y, x]`` joins (y, x) to (y, x) + ``STEPS[d]``. A 4-connected grid has the first two."""

_WEIGHT_BITS = 58
_FIXED = 1.25 * 2.0 ** (_WEIGHT_BITS + 3)  # odds that outweigh all eight edges; larger ones change nothing


class Network(NamedTuple):
    margin: int  # the first pixel's node
    runs: np.ndarray  # (n_runs, 2): where each stretch of valid pixels starts and stops
    offsets: np.ndarray  # (n_directions,): from a node to its neighbours; direction d ^ 1 undoes d
    residual: np.ndarray  # (n_nodes, n_directions): capacity left from each node to each neighbour
    excess: np.ndarray  # (n_nodes,): capacity left from the source if positive, to the sink if negative
    odds: np.ndarray  # (n_pixels,): the terminal capacities that `excess` started from


def empty_network(valid: np.ndarray, n_steps: int) -> Network:
    width = valid.shape[1]
    margin = width + 1
    offsets = np.array([sign * (dy * width + dx) for dy, dx in STEPS[:n_steps] for sign in (1, -1)])
    residual = np.zeros((valid.size + 2 * margin, len(offsets)), np.int64)
    excess, odds = np.zeros(len(residual), np.int64), np.zeros(valid.size, np.int64)
    return Network(margin, find_runs(valid), offsets, residual, excess, odds)


def find_runs(valid: np.ndarray) -> np.ndarray:
    """The flat indices at which stretches of True start and stop, (n_runs, 2)."""
    padded = np.zeros(valid.size + 2, bool)
    padded[1:-1] = valid.ravel()
    return (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2).copy()


def scale_for(largest_weight: float) -> float:
    """The power of two that turns capacities into integers."""
    exponent = math.frexp(largest_weight)[1] if largest_weight else -1000
    return math.ldexp(1.0, min(_WEIGHT_BITS - exponent, 1000))


@kernel(_nrt=False)
def find_peaks(network: Network, weights: np.ndarray, valid: np.ndarray, peaks: np.ndarray) -> None:
    """Raise `peaks` (width,) to cover every edge in use: to infinity for a negative weight or NaN."""
    for run in range(len(network.runs)):
        for y in _rows(network, run):
            for d in range(len(weights)):
                _, row, is_linked = _edges(network, weights, valid, run, y, d)
                for i in range(len(row)):
                    weight = row[i] if row[i] >= 0 else np.inf
                    peaks[i] = max(peaks[i], weight * 1.0 if is_linked[i] else 0.0)


@kernel(_nrt=False)
def set_edges(network: Network, weights: np.ndarray, valid: np.ndarray, scale: float) -> None:
    for run in range(len(network.runs)):
        for y in _rows(network, run):
            for d in range(len(weights)):
                node, row, is_linked = _edges(network, weights, valid, run, y, d)
                forward = network.residual[node:, 2 * d]
                backward = network.residual[node + network.offsets[2 * d] :, 2 * d + 1]
                for i in range(len(row)):
                    forward[i] = backward[i] = np.int64(row[i] * scale + 0.5) if is_linked[i] else 0


@kernel(_nrt=False)
def set_odds(network: Network, odds: np.ndarray, scale: float) -> bool:
    """Change the terminal capacities, keeping the flow between pixels. Returns whether all were finite."""
    all_finite = True
    for run in range(len(network.runs)):
        start, stop = network.runs[run]
        new, old, excess = odds[start:stop], network.odds[start:], network.excess[network.margin + start :]
        for i in range(len(new)):
            is_finite = abs(new[i]) < np.inf
            all_finite &= is_finite
            capacity = np.int64(np.rint(min(max(new[i] * scale if is_finite else 0.0, -_FIXED), _FIXED)))
            excess[i] += capacity - old[i]
            old[i] = capacity
    return all_finite


@kernel(_nrt=False, forceinline=True)
def _rows(network: Network, run: int) -> range:
    width = network.margin - 1
    return range(network.runs[run, 0] // width, (network.runs[run, 1] - 1) // width + 1)


@kernel(_nrt=False, forceinline=True)
def _edges(
    network: Network, weights: np.ndarray, valid: np.ndarray, run: int, y: int, d: int
) -> tuple[int, np.ndarray, np.ndarray]:
    """A run's edges in one row and direction: the first node, the weights, and whose far end is valid."""
    (height, width), (dy, dx) = valid.shape, STEPS[d]
    start = max(network.runs[run, 0] - y * width, -dx, 0)
    stop = min(network.runs[run, 1] - y * width, width - dx, width) if y + dy < height else 0
    far_row = valid[min(y + dy, height - 1)]
    return network.margin + y * width + start, weights[d, y][start:stop], far_row[start + dx :]
