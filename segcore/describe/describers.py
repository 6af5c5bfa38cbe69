"""Describers: each turns a picture into features on a coarser grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from segcore.describe.colour import to_lab
from segcore.describe.gradients import textures
from segcore.errors import InputError
from segcore.place.resample import blur, resize

DETAIL = 4
"""Picture pixels along the side of one grid pixel."""
N_COMPONENTS = 64
"""The most features that are kept."""


@dataclass(frozen=True)
class Picture:
    """A describer's input: `rgb` (h * DETAIL, w * DETAIL, 3) uint8, and `lab` at 1, 1/2 and 1/4 of that."""

    rgb: np.ndarray
    lab: tuple[np.ndarray, np.ndarray, np.ndarray]

    @classmethod
    def of(cls, rgb: np.ndarray) -> "Picture":
        full = to_lab(rgb)
        half = _halve(full)
        return cls(rgb, (full, half, _halve(half)))


Describer = Callable[[Picture], list[np.ndarray]]
"""Gives blocks of features, each (rows, columns, n) over the whole picture at any resolution."""


def describe_colour(picture: Picture) -> list[np.ndarray]:
    """Lab alone."""
    return [picture.lab[2]]


def describe_texture(picture: Picture) -> list[np.ndarray]:
    """Colour and texture at three scales, in each pixel and around it. Mirroring changes none of them."""
    lab = picture.lab[2]
    scales = [
        textures(np.ascontiguousarray(level[..., 0]), DETAIL >> k) for k, level in enumerate(picture.lab)
    ]
    texture = np.concatenate(scales, axis=-1)
    texture = np.copysign(np.sqrt(np.abs(texture)), texture)
    chroma = np.hypot(lab[..., 1:2], lab[..., 2:3])
    local = np.concatenate([lab, np.sqrt(chroma), texture], axis=-1)
    near = blur(local, 3.5)
    summary = near[..., [0, 3, 4, 5, 11, 12, 14]]
    wide = blur(summary, 7)
    unusual = lab - lab.reshape(-1, 3).mean(axis=0)
    return [np.concatenate([local, near, unusual, *_around(summary, 4), *_around(wide, 10)], axis=-1)]


def describe_dino(model: str | None, picture: Picture) -> list[np.ndarray]:
    """DINOv2's patch tokens, and colour for the edges within a patch."""
    from segcore.describe.dino import DEFAULT_MODEL, patch_features

    return [patch_features([picture.rgb], model or DEFAULT_MODEL)[0], picture.lab[2]]


def is_pretrained(features: str) -> bool:
    """Whether the describer that `features` names runs a pretrained network."""
    return features.partition(":")[0] == "dino"


def choose_describer(features: str) -> Describer:
    """The describer that `features` names."""
    if is_pretrained(features):
        return partial(describe_dino, features.partition(":")[2])
    if features in ("colour", "color"):
        return describe_colour
    if features == "texture":
        return describe_texture
    raise InputError(f"features must be 'colour', 'texture', 'dino' or 'dino:MODEL', not {features!r}.")


@dataclass(frozen=True)
class Projection:
    """Takes a describer's blocks to their leading principal components, each of about unit scale.

    Attributes
    ----------
    mean : (n_raw,)
    components : (n_raw, n_features)
    """

    mean: np.ndarray
    components: np.ndarray

    def apply(self, blocks: Sequence[np.ndarray], grid: tuple[int, int]) -> np.ndarray:
        """(*grid, n_features) float32. Blocks are projected before they are enlarged, which is cheaper."""
        features = -(self.mean @ self.components)
        splits = np.cumsum([block.shape[-1] for block in blocks])[:-1]
        for block, components in zip(blocks, np.split(self.components, splits), strict=True):
            projected = (block.reshape(-1, block.shape[-1]) @ components).reshape(*block.shape[:2], -1)
            features = features + (projected if projected.shape[:2] == grid else resize(projected, grid))
        return features


def sample_blocks(blocks: Sequence[np.ndarray], side: int = 16) -> np.ndarray:
    """Raw features at a lattice of points: (side², n_raw)."""
    spots = (np.arange(side) + 0.5) / side
    picked = [block[np.ix_(*((spots * n).astype(int) for n in block.shape[:2]))] for block in blocks]
    return np.concatenate(picked, axis=-1, dtype=np.float32).reshape(side * side, -1)


def fit_projection(samples: np.ndarray) -> Projection:
    """PCA of standardised `samples` (n, n_raw), half whitened so that weak components are not all noise."""
    mean, spread = samples.mean(axis=0, dtype=np.float64), samples.std(axis=0, dtype=np.float64)
    spread = np.maximum(spread, 0.1 * np.median(spread) + 1e-2)
    standard = (samples - mean) / spread
    variances, axes = np.linalg.eigh(standard.T @ standard / len(samples))
    variances, axes = np.maximum(variances[::-1][:N_COMPONENTS], 1e-2), axes[:, ::-1][:, :N_COMPONENTS]
    components = axes / spread[:, None] / variances**0.25 / np.sqrt(variances).mean() ** 0.5
    return Projection(mean.astype(np.float32), components.astype(np.float32))


def _halve(image: np.ndarray) -> np.ndarray:
    height, width, depth = image.shape
    rows = (image[::2] + image[1::2]).reshape(-1, 2 * depth)
    average = np.tile(np.eye(depth, dtype=np.float32) / 4, (2, 1))
    return (rows @ average).reshape(height // 2, width // 2, depth)


def _around(image: np.ndarray, distance: int) -> list[np.ndarray]:
    """What lies above, below and to either side."""
    rows, columns = (np.arange(n) for n in image.shape[:2])
    above, below = (image.take(rows + shift, axis=0, mode="clip") for shift in (-distance, distance))
    left, right = (image.take(columns + shift, axis=1, mode="clip") for shift in (-distance, distance))
    return [above, below, np.minimum(left, right), np.maximum(left, right)]
