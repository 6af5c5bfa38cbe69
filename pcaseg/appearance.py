"""The appearance model: a colour histogram for the figure and one for the ground (section 2.5.3)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcaseg.settings import Settings
from segcore.describe.colour import N_BINS, colour_bins, colour_odds, to_lab
from segcore.model.jit import kernel
from segcore.model.records import View


@dataclass(frozen=True)
class RgbHistogram:
    """The RGB cube, cut into equal cubes."""

    n_levels: int

    @property
    def size(self) -> int:
        return self.n_levels**3

    def bins(self, rgb: np.ndarray) -> np.ndarray:
        levels = rgb.astype(np.uint16) * self.n_levels >> 8
        return (levels[..., 0] * self.n_levels + levels[..., 1]) * self.n_levels + levels[..., 2]

    def known_ground(self, view: View) -> np.ndarray:
        return np.empty(0, np.uint16)

    def log_odds(self, bins: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """log p(c | f) - log p(c | b), the logit of equation 2.2, for the bins of `counts` (2, n)."""
        return np.log(_bounded_ratios(counts))


class LabHistogram:
    """Lab bins that are smoothed, so that a colour speaks for its neighbours too."""

    size = N_BINS

    def bins(self, rgb: np.ndarray) -> np.ndarray:
        return colour_bins(to_lab(rgb))

    def known_ground(self, view: View) -> np.ndarray:
        return self.bins(view.surround)

    def log_odds(self, bins: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return colour_odds(bins, *counts)[bins]


def choose_histogram(settings: Settings) -> RgbHistogram | LabHistogram:
    return RgbHistogram(int(settings.n_bins)) if settings.histogram == "rgb" else LabHistogram()


def class_odds(counts: np.ndarray, settings: Settings) -> np.ndarray:
    """The log odds of every bin, from histograms (2, n_bins) that all photos share."""
    return choose_histogram(settings).log_odds(np.arange(counts.shape[1], dtype=np.uint16), counts)


@dataclass(frozen=True)
class Palette:
    """The few histogram bins that one photo uses, so that no step need visit the others.

    Attributes
    ----------
    bins : (n,) uint16
    index : (height, width) uint16
        Each pixel's place in `bins`. In the padding it is n.
    sizes : (n,)
        The number of pixels in each bin, with the known background beyond the canvas.
    """

    bins: np.ndarray
    index: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, view: View, histogram: RgbHistogram | LabHistogram) -> "Palette":
        every_bin = np.where(view.valid, histogram.bins(view.rgb), histogram.size)
        seen = np.concatenate([every_bin.ravel(), histogram.known_ground(view)])
        sizes = np.bincount(seen, minlength=histogram.size)[: histogram.size]
        bins = np.flatnonzero(sizes)
        places = np.full(histogram.size + 1, len(bins), np.uint16)
        places[bins] = np.arange(len(bins))
        return cls(bins.astype(np.uint16), places.take(every_bin), sizes[bins].astype(float))

    @cached_property
    def shares(self) -> np.ndarray:
        return (self.sizes / max(self.sizes.sum(), 1)).astype(np.float32)

    def count(self, figure: np.ndarray, binarise: bool) -> np.ndarray:
        """The figure's and the ground's histograms, (2, n), with each pixel shared as `figure` says."""
        return _count(self.index.ravel(), figure.ravel(), bool(binarise), self.sizes)

    def paint(self, values: np.ndarray) -> np.ndarray:
        """The image (height, width) that has each bin's value (n,) float32, and 0 in the padding."""
        return _paint(self.index.ravel(), values).reshape(self.index.shape)


@kernel(fastmath={"reassoc"})
def _bounded_ratios(counts: np.ndarray) -> np.ndarray:
    """p(c | f) / p(c | b), kept within e^±10 so that its log is finite. 1 for a colour that neither has."""
    n_figure = n_ground = 1e-9
    for j in range(counts.shape[1]):
        n_figure += counts[0, j]
        n_ground += counts[1, j]
    ratios = np.empty(counts.shape[1], np.float32)
    for j in range(len(ratios)):
        ratio = (counts[0, j] * n_ground + 1e-20) / (counts[1, j] * n_figure + 1e-20)
        ratios[j] = min(max(ratio, 5e-5), 2e4)
    return ratios


@kernel
def _count(index: np.ndarray, figure: np.ndarray, binarise: bool, sizes: np.ndarray) -> np.ndarray:
    inside = np.zeros(len(sizes) + 1)
    for i in range(len(index)):
        if figure[i] > (0.5 if binarise else 0.0):
            inside[index[i]] += 1.0 if binarise else min(figure[i], 1.0)
    counts = np.empty((2, len(sizes)))
    for j in range(len(sizes)):
        counts[0, j], counts[1, j] = inside[j], max(sizes[j] - inside[j], 0.0)
    return counts


@kernel
def _paint(index: np.ndarray, values: np.ndarray) -> np.ndarray:
    padded, image = np.zeros(len(values) + 1, np.float32), np.empty(len(index), np.float32)
    for j in range(len(values)):
        padded[j] = values[j]
    for i in range(len(index)):
        image[i] = padded[index[i]]
    return image
