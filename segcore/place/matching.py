"""Kernels that score and search placements of a template.

A placement here is (x, y, step, flip): the template's centre, and grid pixels per template cell. Its score is
the edge filter's response, plus the Dice overlap of outline and figure, plus the log prior of its pose.
"""

from typing import NamedTuple

import numpy as np

from segcore.model.jit import kernel

SCALE_STEP = 0.11
"""Between the log scales that are searched."""
MIN_STEP = 0.75
"""The fewest grid pixels per cell, which bounds the search's cost. The object then covers 2% of the photo."""
OVERLAP_WEIGHT = 2.0
PRIOR_WEIGHT = 0.15


class Problem(NamedTuple):
    """One template in one scene.

    Attributes
    ----------
    edges, figure : (h + 1, w + 1, channels) float32
        The scene's `summed_areas`.
    edge_filters, outlines : (n_flips, rows, columns, channels) float32
        The template as it is and, if it may flip, mirrored.
    usual, spread : (3,)
        Of the shift across and down, in fractions of the grid, and of the log of the step.
    """

    edges: np.ndarray
    figure: np.ndarray
    edge_filters: np.ndarray
    outlines: np.ndarray
    outline_area: float
    usual: np.ndarray
    spread: np.ndarray
    flip_cost: float


@kernel
def summed_areas(maps: np.ndarray) -> np.ndarray:
    """(h, w, n) to (h + 1, w + 1, n): the sums above and to the left of each pixel corner."""
    height, width, depth = maps.shape
    sums = np.zeros((height + 1, width + 1, depth), np.float32)
    for y in range(height):
        for c in range(depth):
            run = np.float32(0)
            for x in range(width):
                run += maps[y, x, c]
                sums[y + 1, x + 1, c] = sums[y, x + 1, c] + run
    return sums


@kernel(fastmath={"contract"})
def pool(sums: np.ndarray, x: float, y: float, step: float, rows: int, columns: int) -> np.ndarray:
    """Means over square cells about (x, y), from `summed_areas`. Zeros lie beyond the grid."""
    height, width, depth = sums.shape[0] - 1, sums.shape[1] - 1, sums.shape[2]
    flat = sums.reshape(height + 1, -1)
    band = np.empty(flat.shape[1], np.float32)
    out = np.empty((rows, columns, depth), np.float32)
    share = np.float32(1 / step**2)
    for row in range(rows):
        top, down_top = _between(y + step * (row - rows / 2), height)
        bottom, down_bottom = _between(y + step * (row + 1 - rows / 2), height)
        a, b, c, d = flat[top], flat[top + 1], flat[bottom], flat[bottom + 1]
        for i in range(len(band)):
            band[i] = share * (c[i] - a[i] + down_bottom * (d[i] - c[i]) - down_top * (b[i] - a[i]))
        left, past_left = _between(x - step * columns / 2, width)
        for column in range(columns):
            right, past_right = _between(x + step * (column + 1 - columns / 2), width)
            for k in range(depth):
                l0, l1 = band[np.uint32(left * depth + k)], band[np.uint32((left + 1) * depth + k)]
                r0, r1 = band[np.uint32(right * depth + k)], band[np.uint32((right + 1) * depth + k)]
                out[row, column, k] = r0 - l0 + past_right * (r1 - r0) - past_left * (l1 - l0)
            left, past_left = right, past_right
    return out


@kernel
def best_near(
    problem: Problem,
    x: float,
    y: float,
    step: float,
    first_flip: int,
    last_flip: int,
    reach_x: int,
    reach_y: int,
) -> tuple[float, float, float, int, float]:
    """The best shift by whole cells within reach of (x, y): its score, x, y, flip and edge response."""
    height, width = problem.edges.shape[0] - 1, problem.edges.shape[1] - 1
    rows, columns = problem.outlines.shape[1] + 2 * reach_y, problem.outlines.shape[2] + 2 * reach_x
    edges, figure = (
        pool(problem.edges, x, y, step, rows, columns),
        pool(problem.figure, x, y, step, rows, columns),
    )
    areas = problem.outline_area + problem.figure[height, width, 0] / step**2
    best = (-np.inf, x, y, first_flip, 0.0)
    for flip in range(first_flip, last_flip + 1):
        responses = _correlate(edges, problem.edge_filters[flip])
        overlaps = _correlate(figure, problem.outlines[flip])
        for row in range(2 * reach_y + 1):
            for column in range(2 * reach_x + 1):
                score = responses[row, column] + OVERLAP_WEIGHT * 2 * overlaps[row, column] / areas
                score -= flip * problem.flip_cost
                if score > best[0]:  # the prior can only lower it
                    here_x, here_y = x + step * (column - reach_x), y + step * (row - reach_y)
                    pose = ((here_x / width - 0.5) * (1 - 2 * flip), here_y / height - 0.5, np.log(step))
                    for k in range(3):  # Student's t, with 4 degrees of freedom
                        surprise = (pose[k] - problem.usual[k]) / problem.spread[k]
                        score -= PRIOR_WEIGHT * np.log1p(surprise**2 / 4)
                    if score > best[0]:
                        best = (score, here_x, here_y, flip, float(responses[row, column]))
    return best


@kernel
def search(problem: Problem) -> tuple[float, float, float, int]:
    """The best placement on a lattice that is symmetric about the middle, so that a mirror image agrees."""
    height, width = problem.edges.shape[0] - 1, problem.edges.shape[1] - 1
    n_flips, rows, columns, _ = problem.outlines.shape
    n_scales = min(max(int(3 * problem.spread[2] / SCALE_STEP) + 1, 4), 8)
    best_score, best = -np.inf, (width / 2, height / 2, 1.0, 0)
    for k in range(-n_scales, n_scales + 1):
        step = max(np.exp(problem.usual[2] + SCALE_STEP * k), MIN_STEP)
        reach_x = int(abs(width / step - columns) / 2 + 0.12 * columns) + 1
        reach_y = int(abs(height / step - rows) / 2 + 0.12 * rows) + 1
        score, x, y, flip, _ = best_near(
            problem, width / 2, height / 2, step, np.int64(0), n_flips - 1, reach_x, reach_y
        )
        if score > best_score:
            best_score, best = score, (x, y, step, flip)
    return best


@kernel
def climb(
    problem: Problem, x: float, y: float, step: float, flip: int, stride: float
) -> tuple[float, float, float]:
    """Move to the top of a parabola through the scores along each axis, by `stride` half cells at most."""
    none = np.int64(0)
    strides = (stride * step / 2, stride * step / 2, stride * SCALE_STEP / 2)
    move, scores = np.zeros(3), np.zeros(3)
    moves = np.zeros(3)
    for axis in range(3):
        for side in range(3):
            move[axis] = (side - 1) * strides[axis]
            if side != 1 or axis == 0:
                there = (x + move[0], y + move[1], step * np.exp(move[2]))
                scores[side] = best_near(problem, there[0], there[1], there[2], flip, flip, none, none)[0]
        move[axis] = 0
        slope, bend = (scores[2] - scores[0]) / 2, 2 * scores[1] - scores[0] - scores[2]
        moves[axis] = strides[axis] * slope / max(bend, abs(slope) + 1e-9)
    return x + moves[0], y + moves[1], step * np.exp(moves[2])


@kernel(inline="always")
def _between(position: float, n: int) -> tuple[int, np.float32]:
    """The pixel corner before `position`, which is held within 0 and n, and how far beyond it that lies."""
    position = min(max(position, 0.0), n)
    corner = min(int(position), n - 1)
    return corner, np.float32(position - corner)


@kernel(fastmath={"contract", "reassoc"})
def _correlate(maps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    rows, columns, depth = weights.shape
    out = np.empty((maps.shape[0] - rows + 1, maps.shape[1] - columns + 1), np.float32)
    # With the template's rows padded to the width of the maps, each shift is one long dot product.
    stride = maps.shape[1] * depth
    flat, padded = maps.reshape(-1), np.zeros((rows - 1) * stride + columns * depth, np.float32)
    for row in range(rows):
        for column in range(columns):
            for k in range(depth):
                padded[row * stride + column * depth + k] = weights[row, column, k]
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            shifted, total = flat[y * stride + x * depth :], np.float32(0)
            for i in range(len(padded)):
                total += shifted[i] * padded[i]
            out[y, x] = total
    return out
