"""Kernels that join colours to labels: each pixel's likelihood, and the draw of its label and Gaussian.

`cells` is (n_chains, n_pixels) uint16, `components` and `densities` are a `ColourTable`'s, and `weights` is
theta^temper as float32 (n_chains, n_parts + 1, n_colours).
"""

import numpy as np

from fsa.colours import N_CELLS
from segcore.model.jit import kernel


@kernel(fastmath={"contract"})
def pixel_likelihood(
    cells: np.ndarray,
    components: np.ndarray,
    densities: np.ndarray,
    weights: np.ndarray,
    evidence: np.ndarray,
) -> np.ndarray:
    """e_dl sum_w (theta_lw N_w(x_d))^temper up to each pixel's scale, or e_dl where no colour is seen."""
    n_chains, n_labels, n_pixels = evidence.shape
    likelihood = np.empty(evidence.shape, np.float32)
    for n in range(n_chains):
        for d in range(n_pixels):
            cell = cells[n, d]
            w0, w1, w2 = components[cell, 0], components[cell, 1], components[cell, 2]
            p0, p1, p2 = densities[cell, 0], densities[cell, 1], densities[cell, 2]
            unseen = np.float32(cell == N_CELLS)
            for label in range(n_labels):
                colour = p0 * weights[n, label, w0] + p1 * weights[n, label, w1] + p2 * weights[n, label, w2]
                likelihood[n, label, d] = (colour + unseen) * evidence[n, label, d]
    return likelihood


@kernel(fastmath={"contract"})
def draw_counts(
    cells: np.ndarray,
    components: np.ndarray,
    densities: np.ndarray,
    weights: np.ndarray,
    posterior: np.ndarray,
    noise: np.ndarray,
) -> np.ndarray:
    """Draw each label s_d from `posterior`, then its Gaussian z_d, and count the pairs: shaped as `weights`.

    `noise` is (n_chains, n_pixels) uint64, whose two halves are the two uniform numbers that a pixel needs.
    """
    n_chains, n_labels, n_pixels = posterior.shape
    counts = np.zeros(weights.shape, np.int32)
    labels, left = np.empty(n_pixels, np.uint32), np.empty(n_pixels, np.float32)
    unit = np.float32(2.0**-24)
    for n in range(n_chains):
        for d in range(n_pixels):
            labels[d], left[d] = 0, np.float32(np.int32(noise[n, d] >> np.uint64(40))) * unit
        for label in range(n_labels - 1):
            for d in range(n_pixels):
                left[d] -= posterior[n, label, d]
                labels[d] += np.uint32(left[d] >= 0)
        for d in range(n_pixels):
            cell, s = cells[n, d], labels[d]
            first = densities[cell, 0] * weights[n, s, components[cell, 0]]
            second = first + densities[cell, 1] * weights[n, s, components[cell, 1]]
            total = second + densities[cell, 2] * weights[n, s, components[cell, 2]]
            point = np.float32(np.int32(noise[n, d] & np.uint64(0xFFFFFF))) * unit * total
            rank = np.uint64(point >= first) + np.uint64(point >= second)
            counts[n, s, components[cell, rank]] += np.int32(cell != N_CELLS)
    return counts
