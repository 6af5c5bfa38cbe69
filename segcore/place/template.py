"""The class's template, and the search for its shift, scale and flip in a scene."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from segcore.describe.gradients import MIRRORED_ORIENTATIONS, N_ORIENTATIONS
from segcore.model.jit import kernel
from segcore.place.placement import Placement, Shape
from segcore.place.resample import resize
from segcore.tune import T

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
        A whitened filter for edge histograms, scaled so that a typical match scores 1.
    usual, spread : (3,)
        The centre and spread of `pose_of`.
    """

    mask: np.ndarray
    edges: np.ndarray
    usual: np.ndarray
    spread: np.ndarray

    @property
    def canvas(self) -> Shape:
        return self.mask.shape[0], self.mask.shape[1]

    @property
    def cells(self) -> Shape:
        return self.edges.shape[0], self.edges.shape[1]

    def usual_placement(self, grid: Shape) -> Placement:
        scale = float(np.exp(self.usual[2]) * _fitting_scale(grid, self.canvas))
        return Placement(float(0.5 + self.usual[0]) * grid[1], float(0.5 + self.usual[1]) * grid[0], scale, scale)


def pose_of(placement: Placement, grid: Shape, canvas: Shape) -> np.ndarray:
    """The shift from the middle, as the canvas faces, in fractions of the grid; and the log of the scale."""
    across = (placement.x / grid[1] - 0.5) * (-1 if placement.flip else 1)
    return np.array([across, placement.y / grid[0] - 0.5, np.log(placement.scale_x / _fitting_scale(grid, canvas))])


def _fitting_scale(grid: Shape, canvas: Shape) -> float:
    return min(grid[0] / canvas[0], grid[1] / canvas[1])


def centred(orientations: np.ndarray) -> np.ndarray:
    """Edge histograms less their mean, so that nothing, as beyond the photo, counts for nothing."""
    return orientations - orientations.mean()


def window(maps: np.ndarray, placement: Placement, cells: Shape) -> np.ndarray:
    """`maps` (h, w, n) pooled into the cells of a canvas, not yet mirrored."""
    step = placement.scale_x * CELL
    return Placement(placement.x, placement.y, step, step).take(maps, cells, extend=False)


def mirrored(cells: np.ndarray) -> np.ndarray:
    """The mirror image of (..., rows, columns, n) cells whose first channels are edge histograms."""
    order = np.r_[MIRRORED_ORIENTATIONS, N_ORIENTATIONS : cells.shape[-1]]
    return np.ascontiguousarray(cells[..., ::-1, order])


def whitened(windows: np.ndarray) -> np.ndarray:
    """Each of (n, rows, columns, channels) times the inverse of their covariance, taken to be stationary.

    Without this the template would be mostly what all photos have, such as long level edges.
    """
    spectra = np.fft.rfft2(windows, axes=(1, 2), norm="ortho").transpose(1, 2, 3, 0)
    covariance = spectra @ spectra.conj().swapaxes(-1, -2) / len(windows)
    ridge = T("ridge", 0.3) * windows.var() + 1e-6
    solved = np.linalg.inv(covariance + ridge * np.eye(windows.shape[-1], dtype=np.float32)) @ spectra
    return np.fft.irfft2(solved.transpose(3, 0, 1, 2), windows.shape[1:3], axes=(1, 2), norm="ortho").astype(np.float32)


class Matcher:
    """Scores placements of a template in one scene: edge match + overlap with the figure + log prior."""

    def __init__(self, template: Template, orientations: np.ndarray, figure: np.ndarray, flip: bool) -> None:
        self.template, self.grid = template, (figure.shape[0], figure.shape[1])
        self.maps = np.concatenate([centred(orientations), figure[..., None]], axis=-1, dtype=np.float32)
        outline = resize(template.mask, template.cells)
        filters = np.concatenate([template.edges, outline[..., None]], axis=-1)
        self.filters = [filters, mirrored(filters)] if flip else [filters]
        self.figure_area, self.outline_area = float(figure.sum()), float(outline.sum())

    def search(self) -> Placement:
        """The best placement on a lattice of shifts, scales and flips."""
        usual = self.template.usual_placement(self.grid).scale_x
        n = int(np.clip(np.ceil(3 * self.template.spread[2] / 0.11), 3, 7))
        return max((self._best_shift(usual * np.exp(0.11 * k)) for k in range(-n, n + 1)), key=lambda x: x[0])[1]

    def climb(self, placement: Placement, steps: Sequence[float] = (1.0, 0.5)) -> Placement:
        """Move to the top of a parabola through the scores along each axis, with ever smaller steps."""
        for step in steps:
            here = self.score(placement)
            moves = np.diag([2 * placement.scale_x, 2 * placement.scale_x, 0.055]) * step
            ahead, behind = (np.array([self.score(_moved(placement, s * move)) for move in moves]) for s in (1, -1))
            slope, bend = (ahead - behind) / 2, 2 * here - ahead - behind
            placement = _moved(placement, (slope / np.maximum(bend, np.abs(slope) + 1e-9)) @ moves)
        return placement

    def facing(self, placement: Placement) -> Placement:
        """`placement` or its flip, whichever fits better."""
        return max((replace(placement, flip=bool(flip)) for flip in range(len(self.filters))), key=self.score)

    def match(self, placement: Placement) -> tuple[float, float]:
        """The edge filter's response, and the sum of figure times outline over the cells."""
        products = window(self.maps, placement, self.template.cells) * self.filters[placement.flip]
        overlap = float(products[..., -1].sum())
        return float(products.sum()) - overlap, overlap

    def score(self, placement: Placement) -> float:
        pose = pose_of(placement, self.grid, self.template.canvas)
        return float(self._total(*self.match(placement), placement.scale_x, *pose))

    def _total(self, edges, overlap, scale, across, down, zoom):
        cell_area = (scale * CELL) ** 2
        dice = 2 * overlap * cell_area / (self.outline_area * cell_area + self.figure_area)
        usual, spread = self.template.usual, self.template.spread
        surprise = sum(np.log1p(((x - usual[k]) / spread[k]) ** 2 / 4) for k, x in enumerate((across, down, zoom)))
        return edges + T("dice", 2.0) * dice - T("prior", 0.1) * surprise

    def _best_shift(self, scale: float) -> tuple[float, Placement]:
        """Over a lattice of whole cells that is symmetric about the scene's middle."""
        (height, width), cells, step = self.grid, self.template.cells, scale * CELL
        reach = [int(max(abs(n / step - c) / 2, 0) + 0.12 * c) + 1 for n, c in zip(self.grid, cells)]
        middle = Placement(width / 2, height / 2, scale, scale)
        pooled = window(self.maps, middle, (cells[0] + 2 * reach[0], cells[1] + 2 * reach[1]))
        down, across = (np.arange(-r, r + 1) * step for r in reach)
        zoom = pose_of(middle, self.grid, self.template.canvas)[2]
        edges, figure = np.ascontiguousarray(pooled[..., :-1]), np.ascontiguousarray(pooled[..., -1:])
        scores = np.array(
            [
                self._total(
                    _correlate(edges, np.ascontiguousarray(filters[..., :-1])),
                    _correlate(figure, np.ascontiguousarray(filters[..., -1:])),
                    scale,
                    sign * across / width,
                    down[:, None] / height,
                    zoom,
                )
                for sign, filters in zip((1, -1), self.filters)
            ]
        )
        flip, row, column = np.unravel_index(scores.argmax(), scores.shape)
        return scores.max(), Placement(middle.x + across[column], middle.y + down[row], scale, scale, bool(flip))


def _moved(placement: Placement, move: np.ndarray) -> Placement:
    scale = placement.scale_x * float(np.exp(move[2]))
    return Placement(placement.x + float(move[0]), placement.y + float(move[1]), scale, scale, placement.flip)


@kernel(fastmath={"contract", "reassoc"})
def _correlate(maps: np.ndarray, filters: np.ndarray) -> np.ndarray:
    rows, columns, depth = filters.shape
    out = np.empty((maps.shape[0] - rows + 1, maps.shape[1] - columns + 1), np.float32)
    flat_maps, flat_filters = maps.reshape(len(maps), -1), filters.reshape(rows, -1)
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            total = np.float32(0)
            start = np.uint64(x * depth)
            for row in range(rows):
                for i in range(np.uint64(columns * depth)):
                    total += flat_maps[y + row, start + i] * flat_filters[row, i]
            out[y, x] = total
    return out
