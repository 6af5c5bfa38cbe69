"""Gradient measurements: pooled texture for the describer, and orientation histograms for the search."""

import numpy as np

from segcore.model.jit import kernel
from segcore.place.resample import blur

N_TEXTURES = 7
N_ORIENTATIONS = 8
MIRRORED_ORIENTATIONS = -np.arange(N_ORIENTATIONS) % N_ORIENTATIONS
"""Which orientation each one becomes in the mirror image."""


def textures(light: np.ndarray, cell: int) -> np.ndarray:
    """Mean filter responses over cells of a lightness image: (h / cell, w / cell, N_TEXTURES).

    They are edges along each axis, the stronger and the weaker diagonal, bright and dark spots, and the
    upward gradient, so a mirrored photo has the same ones.
    """
    return _textures(np.pad(light, 1, mode="edge"), cell)


def orientations(lab: np.ndarray, cell: int) -> np.ndarray:
    """Histograms of edge orientation over cells, normalised for local contrast: (h / cell, w / cell, 8)."""
    histograms = _orientations(np.pad(lab, ((1, 1), (1, 1), (0, 0)), mode="edge"), cell)
    strength = blur(histograms @ np.ones(N_ORIENTATIONS, np.float32), 4)
    return np.sqrt(histograms / (strength[..., None] + np.float32(2 * cell**2)))


@kernel(fastmath={"contract"})
def _textures(padded: np.ndarray, cell: int) -> np.ndarray:
    height, width = (padded.shape[0] - 2) // cell, (padded.shape[1] - 2) // cell
    out = np.empty((height, width, N_TEXTURES), np.float32)
    sums = np.empty((N_TEXTURES, width * cell), np.float32)
    zero, share = np.float32(0), np.float32(1 / cell**2)
    for row in range(height):
        sums.fill(0)
        across, down, falling, rising, bright, dark, up = (
            sums[0],
            sums[1],
            sums[2],
            sums[3],
            sums[4],
            sums[5],
            sums[6],
        )
        for y in range(row * cell, (row + 1) * cell):
            above, here, below = padded[y], padded[y + 1], padded[y + 2]
            for x in range(width * cell):
                across[x] += abs(here[x + 2] - here[x])
            for x in range(width * cell):
                down[x] += abs(above[x + 1] - below[x + 1])
                up[x] += above[x + 1] - below[x + 1]
            for x in range(width * cell):
                falling[x] += abs(above[x] - below[x + 2])
                rising[x] += abs(above[x + 2] - below[x])
            for x in range(width * cell):
                spot = np.float32(4) * here[x + 1] - (here[x] + here[x + 2]) - (above[x + 1] + below[x + 1])
                bright[x] += max(spot, zero)
                dark[x] += max(-spot, zero)
        for column in range(width):
            for k in range(N_TEXTURES):
                total = zero
                for x in range(cell):
                    total += sums[k, np.uint32(column * cell + x)]
                out[row, column, k] = total * share
            first, second = out[row, column, 2], out[row, column, 3]
            out[row, column, 2], out[row, column, 3] = max(first, second), min(first, second)
    return out


@kernel(fastmath={"contract"})
def _orientations(padded: np.ndarray, cell: int) -> np.ndarray:
    height, width = padded.shape[0] - 2, padded.shape[1] - 2
    out = np.zeros((height // cell, width // cell, N_ORIENTATIONS), np.float32)
    for y in range(height):
        row = out[y // cell]
        for x in range(width):
            # The colour structure tensor points at twice the edge's angle, whichever side is the brighter.
            cosine = sine = np.float32(0)
            for c in range(3):
                dx, dy = (
                    padded[y + 1, x + 2, c] - padded[y + 1, x, c],
                    padded[y + 2, x + 1, c] - padded[y, x + 1, c],
                )
                cosine += dx * dx - dy * dy
                sine += np.float32(2) * dx * dy
            strength = np.sqrt(np.sqrt(cosine * cosine + sine * sine))
            quarter = np.float32(1) - cosine / (
                abs(cosine) + abs(sine) + np.float32(1e-12)
            )  # about angle / 90°
            position = np.float32(N_ORIENTATIONS) + np.copysign(quarter, sine) * np.float32(
                N_ORIENTATIONS / 4
            )
            lower = np.uint32(position)
            upper_share = position - np.float32(lower)
            column = np.uint32(x) // np.uint32(cell)
            row[column, lower % N_ORIENTATIONS] += strength * (np.float32(1) - upper_share)
            row[column, (lower + 1) % N_ORIENTATIONS] += strength * upper_share
    return out
