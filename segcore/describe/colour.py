"""Lab colour, and what one photo's own colours say about its figure."""

import numpy as np

from segcore.model.jit import kernel

_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92).astype(np.float32)
_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_N_STEPS = 1 << 14
_XYZ_STEPS = (_XYZ / _XYZ.sum(axis=1, keepdims=True) * _N_STEPS).astype(np.float32)
_STEPS = np.arange(_N_STEPS + 1) / _N_STEPS
_CUBE_ROOT = np.where(_STEPS > 0.008856, np.cbrt(_STEPS), 7.787 * _STEPS + 16 / 116).astype(np.float32)

N_LIGHT, N_CHROMA = 24, 17
"""Histogram bins along L, and along each of a and b."""
N_BINS = N_LIGHT * N_CHROMA**2
FLOOR = 0.02
"""The share that the figure's and the ground's histograms take of each other, which bounds the odds."""
_PAD = N_CHROMA**2
_CHROMA = np.arange(-128, 129)
_CHROMA_BIN = np.rint(N_CHROMA // 2 + 3.2 * np.arcsinh(_CHROMA / 9)).clip(0, N_CHROMA - 1).astype(np.int32)


def to_lab(rgb: np.ndarray) -> np.ndarray:
    """CIE Lab (D65) of uint8 sRGB (..., 3), as float32."""
    pixels = np.require(rgb, np.uint8, ["C", "W"]).reshape(-1, 3)
    return _to_lab(pixels, _LINEAR, _XYZ_STEPS, _CUBE_ROOT).reshape(rgb.shape)


def colour_bins(lab: np.ndarray) -> np.ndarray:
    """The histogram bin of each Lab colour (..., 3). Bins are narrowest near grey, where most colours are."""
    return _colour_bins(np.ascontiguousarray(lab, np.float32).reshape(-1, 3), _CHROMA_BIN).reshape(
        lab.shape[:-1]
    )


def standard_bins(values: np.ndarray) -> np.ndarray:
    """Bins of the same histogram for any three channels (..., 3), each half a standard deviation wide."""
    channels = np.ascontiguousarray(values.reshape(-1, 3).T)
    scores = (channels - channels.mean(axis=1, keepdims=True)) / (channels.std(axis=1, keepdims=True) + 1e-3)
    first, second, third = np.rint(2 * scores + N_CHROMA // 2).clip(1, N_CHROMA - 2).astype(np.uint16)
    return ((first * N_CHROMA + second) * N_CHROMA + third).reshape(values.shape[:-1])


def colour_odds(bins: np.ndarray, figure: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """log p(colour | figure) - log p(colour | ground) for each bin, from smoothed histograms.

    `figure` and `ground` weigh the pixels of `bins`. Index the result with bins.
    """
    weights = (np.ascontiguousarray(weight, np.float32).ravel() for weight in (figure, ground))
    ratios = _plain_ratios(bins.ravel(), *weights)
    return np.log(ratios, out=ratios)


def banded_odds(bins: np.ndarray, figure: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
    """`colour_odds` (n, N_BINS) of p(figure) and its complement, each times its `row_weights` (h, 2, n)."""
    ratios = _banded_ratios(bins, np.asarray(figure, np.float32), row_weights)
    return np.log(ratios, out=ratios)


@kernel(fastmath={"contract"})
def _to_lab(rgb: np.ndarray, linear: np.ndarray, xyz: np.ndarray, cube_root: np.ndarray) -> np.ndarray:
    lab = np.empty((len(rgb), 3), np.float32)
    half = np.float32(0.5)
    for i in range(len(rgb)):
        r, g, b = linear[rgb[i, 0]], linear[rgb[i, 1]], linear[rgb[i, 2]]
        x = cube_root[np.uint32(xyz[0, 0] * r + xyz[0, 1] * g + xyz[0, 2] * b + half)]
        y = cube_root[np.uint32(xyz[1, 0] * r + xyz[1, 1] * g + xyz[1, 2] * b + half)]
        z = cube_root[np.uint32(xyz[2, 0] * r + xyz[2, 1] * g + xyz[2, 2] * b + half)]
        lab[i, 0] = np.float32(116) * y - np.float32(16)
        lab[i, 1] = np.float32(500) * (x - y)
        lab[i, 2] = np.float32(200) * (y - z)
    return lab


@kernel
def _colour_bins(lab: np.ndarray, chroma_bin: np.ndarray) -> np.ndarray:
    bins = np.empty(len(lab), np.uint16)
    for i in range(len(lab)):
        light = min(max(int(lab[i, 0] * (N_LIGHT / 100)), 0), N_LIGHT - 1)
        a, b = chroma_bin[np.uint32(lab[i, 1] + 128.5)], chroma_bin[np.uint32(lab[i, 2] + 128.5)]
        bins[i] = (light * N_CHROMA + a) * N_CHROMA + b
    return bins


@kernel
def _plain_ratios(bins: np.ndarray, figure: np.ndarray, ground: np.ndarray) -> np.ndarray:
    counts, ratios = np.zeros((2, N_BINS + 2 * _PAD), np.float32), np.empty(N_BINS, np.float32)
    for i in range(len(bins)):
        counts[0, _PAD + bins[i]] += figure[i]
        counts[1, _PAD + bins[i]] += ground[i]
    _set_ratios(ratios, counts)
    return ratios


@kernel(fastmath={"contract"})
def _banded_ratios(bins: np.ndarray, figure: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
    n_tables = row_weights.shape[2]
    counts, ratios = (
        np.zeros((n_tables, 2, N_BINS + 2 * _PAD), np.float32),
        np.empty((n_tables, N_BINS), np.float32),
    )
    for y in range(bins.shape[0]):
        for x in range(bins.shape[1]):
            place, inside = np.uint32(_PAD + bins[y, x]), figure[y, x]
            for k in range(n_tables):
                counts[k, 0, place] += inside * row_weights[y, 0, k]
                counts[k, 1, place] += (np.float32(1) - inside) * row_weights[y, 1, k]
    for k in range(n_tables):
        _set_ratios(ratios[k], counts[k])
    return ratios


@kernel(fastmath={"contract", "reassoc"})
def _set_ratios(ratios: np.ndarray, counts: np.ndarray) -> None:
    """Of two padded histograms, once each is normalised and smoothed by (1, 4, 1) along each axis."""
    smooth = np.zeros(counts.shape, np.float32)
    for side in range(2):
        source, target, total = counts[side], smooth[side], np.float32(0)
        for i in range(len(source)):
            total += source[i]
        share = np.float32(1 / (6 * (total + 1e-9) ** (1 / 3)))
        for stride in (1, N_CHROMA, _PAD):  # wraps around at the ends of a and b, where no real colour lies
            before, here, after, out = (
                source[_PAD - stride :],
                source[_PAD:],
                source[_PAD + stride :],
                target[_PAD:],
            )
            for i in range(N_BINS):
                out[i] = share * (before[i] + np.float32(4) * here[i] + after[i])
            source, target = target, source
    figure, ground = smooth[0, _PAD:], smooth[1, _PAD:]
    for i in range(N_BINS):
        inside, outside = figure[i] + np.float32(1e-6), ground[i] + np.float32(1e-6)
        ratios[i] = (inside + np.float32(FLOOR) * outside) / (outside + np.float32(FLOOR) * inside)
