"""The colour of each part, the same in mask files, figures and pages."""

import colorsys

import numpy as np

# Okabe and Ito's seven, then three of Paul Tol's muted set: both are made for colour-blind readers.
_SAFE = ("0072b2", "e69f00", "009e73", "cc79a7", "56b4e9", "d55e00", "f0e442", "332288", "882255", "999933")
_GOLDEN_TURN = 0.381966


def _palette() -> np.ndarray:
    safe = [tuple(bytes.fromhex(colour)) for colour in _SAFE]
    further = [
        colorsys.hsv_to_rgb(index * _GOLDEN_TURN % 1, 0.45 + 0.2 * (index % 3), 235 - 25 * (index % 4))
        for index in range(254 - len(safe))
    ]
    return np.array([(0, 0, 0), *safe, *further, (255, 255, 255)]).astype(np.uint8)


PALETTE = _palette()
"""(256, 3) uint8, all different. Row l colours part l. The background is black, and 255 is white."""
