"""The class's template, and the search for its shift, scale and flip in a scene."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from segcore.describe.gradients import MIRRORED_ORIENTATIONS
from segcore.place import matching
from segcore.place.placement import Box, Placement, Shape
from segcore.place.resample import blur, resize

CELL = 4
"""Canvas pixels along the side of a template cell."""


@dataclass(frozen=True)
class Template:
    """What the object looks like on the canvas, and where it usually is.

    Attributes
    ----------
    mask : (height, width)
        p(figure).
    edges : (height / CELL, width / CELL, N_ORIENTATIONS)
        A whitened filter for edge histograms.
    response
        Its mean response to a photo of the class.
    usual, spread : (3,)
        The centre and spread of `pose_of`.
    flip_cost
        How much better a mirrored placement must score. It is 0 if the training photos face both ways.
    """

    mask: np.ndarray
    edges: np.ndarray
    response: float
    usual: np.ndarray
    spread: np.ndarray
    flip_cost: float = 0.0

    @property
    def canvas(self) -> Shape:
        return self.mask.shape[0], self.mask.shape[1]

    def placement_at(self, box: Box) -> Placement:
        """The placement that brings the template's figure to the size and place of `box`."""
        left, top, right, bottom = extent_of(self.mask, 0.3)
        scale = (box[2] - box[0] + box[3] - box[1]) / (right - left + bottom - top)
        return Placement((box[0] + box[2]) / 2, (box[1] + box[3]) / 2, scale, scale)

    def usual_placement(self, grid: Shape) -> Placement:
        """The placement that is likeliest before a look at the scene."""
        scale = float(np.exp(self.usual[2]) * _fitting_scale(grid, self.canvas))
        return Placement(
            float(0.5 + self.usual[0]) * grid[1], float(0.5 + self.usual[1]) * grid[0], scale, scale
        )


def cells_of(canvas: Shape) -> Shape:
    """The rows and columns of template cells on a canvas."""
    return canvas[0] // CELL, canvas[1] // CELL


def extent_of(mask: np.ndarray, level: float) -> tuple[int, int, int, int]:
    """The box around the part of a soft mask that reaches `level` times its peak."""
    rows, columns = (np.flatnonzero(mask.max(axis=axis) >= level * mask.max()).tolist() for axis in (1, 0))
    return columns[0], rows[0], columns[-1] + 1, rows[-1] + 1


def pose_of(placement: Placement, grid: Shape, canvas: Shape) -> np.ndarray:
    """The shift from the middle, as the canvas faces, in fractions of the grid; and the log of the scale."""
    across = (placement.x / grid[1] - 0.5) * (-1 if placement.flip else 1)
    return np.array(
        [across, placement.y / grid[0] - 0.5, np.log(placement.scale_x / _fitting_scale(grid, canvas))]
    )


def _fitting_scale(grid: Shape, canvas: Shape) -> float:
    return min(grid[0] / canvas[0], grid[1] / canvas[1])


def summed_edges(orientations: np.ndarray) -> np.ndarray:
    """Edge histograms, ready to pool. Their mean is taken off, so that the zeros beyond them are neutral."""
    inner = orientations[1:-1, 1:-1]  # the outermost pixels often hold the remains of a frame
    return matching.summed_areas(blur(np.pad(inner - inner.mean(), ((1, 1), (1, 1), (0, 0))), 2))


def window(edges: np.ndarray, placement: Placement, cells: Shape) -> np.ndarray:
    """`summed_edges` pooled into the cells of a canvas."""
    pooled = matching.pool(
        edges, float(placement.x), float(placement.y), float(placement.scale_x * CELL), *cells
    )
    return mirrored(pooled) if placement.flip else pooled


def mirrored(cells: np.ndarray) -> np.ndarray:
    """The mirror image of (..., rows, columns, n) edge histograms."""
    return cells[..., ::-1, MIRRORED_ORIENTATIONS]


class Matcher:
    """Fits a template to one scene's edges and to a guess at its figure."""

    def __init__(self, template: Template, edges: np.ndarray, flip: bool) -> None:
        grid = (edges.shape[0] - 1, edges.shape[1] - 1)
        outline = resize(template.mask, cells_of(template.canvas))[..., None]
        filters, outlines = [template.edges, mirrored(template.edges)], [outline, outline[:, ::-1]]
        usual = template.usual + np.array([0, 0, np.log(CELL * _fitting_scale(grid, template.canvas))])
        self._problem = partial(
            matching.Problem,
            edges=edges,
            edge_filters=np.array(filters[: 1 + flip], np.float32),
            outlines=np.array(outlines[: 1 + flip], np.float32),
            outline_area=float(outline.sum()) + 1e-6,
            usual=usual,
            spread=template.spread,
            flip_cost=template.flip_cost,
        )

    def search(self, figure: np.ndarray) -> Placement:
        """The best of all shifts, scales and flips."""
        problem = self._given(figure)
        x, y, step, flip = matching.search(problem)
        return _climb(problem, x, y, step, flip, strides=(1.0,))

    def adjust(self, figure: np.ndarray, placement: Placement) -> Placement:
        """The best placement close to this one."""
        start = (placement.x, placement.y, placement.scale_x * CELL, int(placement.flip))
        return _climb(self._given(figure), *start, strides=(1.0, 0.7, 0.4))

    def face(self, figure: np.ndarray, placement: Placement) -> tuple[Placement, float]:
        """`placement` or its flip, whichever fits better, and the edge filter's response there."""
        problem = self._given(figure)
        where = (float(placement.x), float(placement.y), float(placement.scale_x * CELL))
        *_, flip, response = matching.best_near(problem, *where, 0, len(problem.outlines) - 1, 0, 0)
        return replace(placement, flip=bool(flip)), response

    def _given(self, figure: np.ndarray) -> matching.Problem:
        return self._problem(
            figure=matching.summed_areas(np.ascontiguousarray(figure[..., None], np.float32))
        )


def _climb(
    problem: matching.Problem, x: float, y: float, step: float, flip: int, strides: Sequence[float]
) -> Placement:
    for stride in strides:
        x, y, step = matching.climb(problem, x, y, step, flip, stride)
    return Placement(x, y, step / CELL, step / CELL, bool(flip))
