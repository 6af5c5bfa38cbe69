"""The ways to read masks as labels, and the choice of one for a whole set."""

from collections import Counter
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from PIL import Image
from scipy import ndimage

from segcore.errors import InputError
from segcore.limits import MAX_PARTS
from segcore.model.records import UNLABELLED
from segcore.read.mask_pixels import CLEAR, MaskPixels, brightness, channels
from segcore.read.mask_survey import Survey

_FEW = 12
"""Up to this many colours or greys were each chosen by someone. More may come from smoothing."""


class Rule(Protocol):
    """Turns a mask's pixels into labels."""

    @property
    def sentence(self) -> str:
        """What the rule does, for the user."""

    @property
    def n_parts(self) -> int:
        """The greatest part number. 1 is figure and ground."""

    def labels(self, mask: MaskPixels, shape: tuple[int, int]) -> np.ndarray:
        """uint8 of this shape."""


def resized(values: np.ndarray, shape: tuple[int, int], smooth: bool = False) -> np.ndarray:
    """A new uint8 array. Unless `smooth`, each pixel is the nearest one, so no label is invented."""
    method = Image.Resampling.BILINEAR if smooth else Image.Resampling.NEAREST
    return np.array(Image.fromarray(np.ascontiguousarray(values)).resize(shape[::-1], method))


@dataclass(frozen=True)
class Split:
    """Bright is figure. A mask with transparent pixels is a cut-out, whose figure is what is opaque."""

    smooth: bool = False
    indices: bool = False
    sentence: str = "figure and ground, split at 127"
    n_parts: int = 1

    def labels(self, mask: MaskPixels, shape: tuple[int, int]) -> np.ndarray:
        codes = mask.values if self.indices else mask.codes()
        grey = (codes != CLEAR) * np.uint8(255) if codes.max() == CLEAR else brightness(codes)
        return (resized(grey, shape, self.smooth) > 127).astype(np.uint8)


@dataclass(frozen=True)
class Numbers:
    """Values or palette indices are the labels."""

    indices: bool
    sentence: str
    n_parts: int

    def labels(self, mask: MaskPixels, shape: tuple[int, int]) -> np.ndarray:
        return resized(mask.values if self.indices else brightness(mask.codes()), shape)


@dataclass(frozen=True)
class Colours:
    """Each of `codes` is a label, the background first. A blend takes the label of the nearest pure pixel."""

    codes: tuple[int, ...]

    @property
    def n_parts(self) -> int:
        return len(self.codes) - 1

    @property
    def sentence(self) -> str:
        ground, *parts = ("#" + rgb.tobytes().hex() for rgb in channels(np.array(self.codes)))
        numbered = ", ".join(f"{number} is {colour}" for number, colour in enumerate(parts, 1))
        return f"parts by colour: the background is {ground}, {numbered}"

    def labels(self, mask: MaskPixels, shape: tuple[int, int]) -> np.ndarray:
        codes = mask.codes().astype(np.int32)
        labels = np.where(codes == CLEAR, np.uint8(0), np.uint8(UNLABELLED))
        for label, code in enumerate(self.codes):
            labels[codes == code] = label
        if (blend := labels == UNLABELLED).any() and not blend.all():
            nearest = ndimage.distance_transform_edt(blend, return_distances=False, return_indices=True)
            labels = labels[tuple(nearest)]
        return resized(labels, shape)


def choose_rule(survey: Survey) -> Rule:
    """The one rule that reads every mask of the survey."""
    if survey.paletted and _indices_are_labels(survey):
        return _numbers(set().union(*survey.slots.values()), survey, indices=True)
    opaque = survey.counts.keys() - {CLEAR}
    if CLEAR in survey.counts and not 1 < len(opaque) <= _FEW:
        return Split(sentence="figure and ground: transparent pixels are ground")
    between = opaque - {0, 255}
    if not survey.lossy and max(between, default=0) <= MAX_PARTS:
        return _numbers(opaque, survey, indices=False)
    coloured = max(opaque) > 255
    if survey.lossy or not (coloured or (len(opaque) <= _FEW and _mostly_solid(survey, between))):
        return _smooth_split(survey, coloured)
    return _colours(survey, opaque)


def _indices_are_labels(survey: Survey) -> bool:
    """They are, unless a program that only cares how the picture looks has chosen them."""
    used = set().union(*survey.slots.values())
    if survey.lossy or max(used - {UNLABELLED}, default=0) > MAX_PARTS:
        return False
    if survey.shared_slots:
        return True
    looks = survey.slots.keys()
    plain_grey = max(looks) <= 255 and (len(looks) > _FEW or max(looks - {255}, default=0) <= MAX_PARTS)
    shuffled = any(len(slots) > 1 for slots in survey.slots.values())
    frame = survey.border.most_common(1)[0][0]
    ground_moved = frame in (0, CLEAR) and 0 not in survey.slots[frame]
    return not (plain_grey or shuffled or ground_moved)


def _numbers(values: set[int], survey: Survey, indices: bool) -> Rule:
    if not (n_parts := max(values - {UNLABELLED}, default=0)):
        return Split(indices=indices)
    sentence = f"part numbers from 1 to {n_parts}" if n_parts > 1 else "figure (1) and ground (0)"
    if UNLABELLED in values:
        sentence += ", where 255 is not labelled"
    if survey.n_binary:
        sentence += f" (masks with no figure, as they hold only 0 and 255: {survey.n_binary})"
    return Numbers(indices, sentence, n_parts)


def _smooth_split(survey: Survey, coloured: bool) -> Rule:
    codes, counts = np.array(list(survey.counts.items())).T
    levels = brightness(codes)
    if survey.numbered:
        raise InputError(
            f"The masks are of two kinds: {survey.numbered} holds part numbers, and {survey.bright} is black "
            "and white. Save them all one way."
        )
    if 0 < levels.max() <= MAX_PARTS:
        raise InputError(f"{survey.bright} is nearly black. JPEG ruins part numbers: save the masks as PNG.")
    if coloured and counts[(levels > 40) & (levels < 215) & (codes > 255)].sum() > counts.sum() / 2:
        raise _not_masks(survey)
    return Split(smooth=True)


def _colours(survey: Survey, opaque: set[int]) -> Rule:
    pure = opaque if len(opaque) <= _FEW else {code for code in opaque if _mostly_solid(survey, {code})}
    if len(pure) > MAX_PARTS + 1 or _total(survey.counts, pure) < _total(survey.counts, opaque) / 2:
        raise _not_masks(survey)
    ground = survey.border.most_common(1)[0][0]
    if CLEAR in survey.counts or (0 in pure and ground != 255):
        ground = 0
    parts = sorted(pure - {ground}, key=lambda code: channels(np.array(code)).tolist())
    return Colours((ground, *parts)) if parts else Split()


def _mostly_solid(survey: Survey, codes: set[int]) -> bool:
    """Whether these codes fill regions, and do not merely line edges."""
    return _total(survey.solid, codes) > _total(survey.counts, codes) / 4


def _total(counts: Counter[int], codes: set[int]) -> int:
    return sum(counts[code] for code in codes)


def _not_masks(survey: Survey) -> InputError:
    return InputError(
        f"{survey.bright} has too many colours for a mask, which has up to {MAX_PARTS} parts. "
        "Give masks, not photos or overlays."
    )
