"""What a whole set of masks holds, gathered one mask at a time in bounded memory."""

from collections import Counter, defaultdict

import numpy as np

from segcore.limits import MAX_PARTS
from segcore.read.mask_pixels import MaskPixels

_MAX_CODES = 4096


class Survey:
    """Counts over all the masks that were added.

    Attributes
    ----------
    counts, solid, border
        Pixels of each code: all of them, those like their four neighbours, and those on the frame.
    slots
        For each code, the values that store it: palette indices, or without a palette the code itself.
    shared_slots
        Whether one mask shows two of its indices in one colour, so that its look hides something.
    lossy, numbered, bright
        The name of some mask that is a JPEG; that has regions of part numbers and no value but those
        and 255; that is a JPEG or has any other value.
    n_binary
        Masks of 255 and 0 alone.
    """

    def __init__(self) -> None:
        self.counts, self.solid, self.border = Counter[int](), Counter[int](), Counter[int]()
        self.slots: dict[int, set[int]] = defaultdict(set)
        self.paletted = self.shared_slots = False
        self.lossy = self.numbered = self.bright = ""
        self.n_binary = 0

    def add(self, mask: MaskPixels, name: str) -> None:
        """Count one mask."""
        codes = mask.codes()
        counts = _count(codes)
        solid = Counter[int]() if mask.lossy or counts.keys() <= {0, 255} else _count(_interior(codes))
        self.border.update(_count(np.concatenate([codes[0], codes[-1], codes[:, 0], codes[:, -1]])))
        self.counts.update(counts)
        self.solid.update(solid)
        self._add_slots(mask, counts)
        self._classify(name, mask.lossy, counts.keys() - {0, 255}, solid)
        self.n_binary += 255 in counts and counts.keys() <= {0, 255}
        if len(self.counts) > 2 * _MAX_CODES:
            self._forget_rare_codes()

    def _add_slots(self, mask: MaskPixels, counts: Counter[int]) -> None:
        slots = counts if mask.palette is None else _count(mask.values)
        for slot in slots:
            self.slots[slot if mask.palette is None else int(mask.palette[slot])].add(slot)
        self.paletted |= mask.palette is not None
        self.shared_slots |= len(slots) > len(counts)

    def _classify(self, name: str, lossy: bool, others: set[int], solid: Counter[int]) -> None:
        if lossy:
            self.lossy = name
        if lossy or max(others, default=0) > MAX_PARTS:
            self.bright = name
        elif any(solid[code] for code in others):
            self.numbered = name

    def _forget_rare_codes(self) -> None:
        """Only photos and cut-outs have so many colours, and their rare ones decide nothing."""
        for code, _ in self.counts.most_common()[_MAX_CODES:]:
            for table in (self.counts, self.solid, self.border, self.slots):
                table.pop(code, None)


def _count(values: np.ndarray) -> Counter[int]:
    """Pixels of each of the commonest values. Masks are mostly long runs, so the runs are counted."""
    flat = values.ravel()
    if not flat.size:
        return Counter()
    starts = np.flatnonzero(np.concatenate([[True], flat[1:] != flat[:-1]]))
    distinct, which = np.unique(flat[starts], return_inverse=True)
    counts = np.bincount(which, np.diff(starts, append=flat.size)).astype(int)
    keep = np.argsort(-counts, kind="stable")[:_MAX_CODES]
    return Counter(dict(zip(distinct[keep].tolist(), counts[keep].tolist(), strict=True)))


def _interior(codes: np.ndarray) -> np.ndarray:
    centre = codes[1:-1, 1:-1]
    neighbours = (codes[:-2, 1:-1], codes[2:, 1:-1], codes[1:-1, :-2], codes[1:-1, 2:])
    return centre[np.logical_and.reduce([centre == neighbour for neighbour in neighbours])]
