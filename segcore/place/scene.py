"""A photo on a small grid, ready for the search."""

from dataclasses import dataclass

import numpy as np

from segcore.describe.colour import colour_bins, standard_bins
from segcore.describe.describers import DETAIL, Describer, Picture, Projection, sample_blocks
from segcore.describe.evidence import narrow
from segcore.describe.gradients import orientations
from segcore.model.records import UNLABELLED
from segcore.place.placement import Box, Placement, Shape
from segcore.place.resample import shape_with_area
from segcore.place.subject import Subject, touched
from segcore.place.template import summed_edges

GRID_AREA = 5000


@dataclass(frozen=True)
class Scene:
    """What the search knows about one photo. Arrays are (grid height, grid width, ...).

    Attributes
    ----------
    frame
        Where the grid lies in the photo: all of it but a plain border.
    rgb, lab
    features : int8
    colour_bins, feature_bins
        Histogram bins of the colours, and of the three leading features.
    edges
        Edge histograms, as `summed_edges`.
    known : int8
        1 where the user says figure, -1 where a mask, a box or transparency says ground, and otherwise 0.
    box
        The user's box, on the grid.
    """

    frame: Placement
    rgb: np.ndarray
    lab: np.ndarray
    features: np.ndarray
    colour_bins: np.ndarray
    feature_bins: np.ndarray
    edges: np.ndarray
    known: np.ndarray
    box: Box | None

    @property
    def grid(self) -> Shape:
        return self.known.shape[0], self.known.shape[1]

    @property
    def is_masked(self) -> bool:
        return bool((self.known > 0).any())


def make_scene(subject: Subject, describe: Describer, projection: Projection) -> Scene:
    """Describe a photo."""
    frame, grid, picture = _framed(subject)
    known = -subject.clear_on(frame, grid).astype(np.int8)
    box = None
    if subject.box is not None:
        whole = frame.inverse(subject.shape, grid)
        box = (
            *whole.to_photo(*subject.box[:2], subject.shape),
            *whole.to_photo(*subject.box[2:], subject.shape),
        )
        known[~touched(box, grid)] = -1
    if (labels := subject.labels_on(frame, grid)) is not None:
        known = np.where(labels == UNLABELLED, known, np.where(labels > 0, 1, -1)).astype(np.int8)
    features = projection.apply(describe(picture), grid)
    return Scene(
        frame=frame,
        rgb=subject.rgb_on(frame, grid),
        lab=picture.lab[2],
        features=narrow(features),
        colour_bins=colour_bins(picture.lab[2]),
        feature_bins=standard_bins(features[..., :3]),
        edges=summed_edges(orientations(picture.lab[1], DETAIL // 2)),
        known=known,
        box=box,
    )


def sample_features(subject: Subject, describe: Describer) -> np.ndarray:
    """Raw features at some points of a photo, from which the projection is learned."""
    return sample_blocks(describe(_framed(subject)[2]))


def _framed(subject: Subject) -> tuple[Placement, Shape, Picture]:
    content = _content_box(subject)
    grid = shape_with_area((content[2] - content[0]) / (content[3] - content[1]), GRID_AREA)
    picture = Picture.of(subject.crop(content, (grid[0] * DETAIL, grid[1] * DETAIL)))
    return Placement.over(content, grid), grid, picture


def _content_box(subject: Subject) -> Box:
    """The photo without the plain border that letterboxing or a scan leaves around it.

    Such a border would be all the background there is, and the whole picture within it the figure. It is told
    from a plain backdrop by its straight inner edges: an object does not fill the sides of its box.
    """
    height, width = subject.shape
    rgb = subject.rgb
    corners = rgb[[0, 0, -1, -1], [0, -1, 0, -1]].astype(np.int16)
    if subject.clear is not None or np.ptp(corners, axis=0).max() > 12:
        return 0, 0, width, height
    differs = np.abs(rgb[..., 1] - corners[0, 1]) > 12
    rows, columns = (np.flatnonzero(differs.mean(axis=axis) > 0.25) for axis in (1, 0))
    if len(rows) < 16 or len(columns) < 16:
        return 0, 0, width, height
    inner = differs[rows[0] + 1 : rows[-1], columns[0] + 1 : columns[-1]]
    sides = sorted(side.mean() for side in (inner[1], inner[-2], inner[:, 1], inner[:, -2]))
    if sides[1] < 0.8 or differs.sum() - inner.sum() > 0.02 * inner.size + 4 * sum(inner.shape):
        return 0, 0, width, height
    x, y = width / rgb.shape[1], height / rgb.shape[0]
    return (columns[0] + 1) * x, (rows[0] + 1) * y, columns[-1] * x, rows[-1] * y
