"""Kernels for p(s_d = l | v), the softmax of the masks, and for the likelihood of v with S summed out.

Masks are float32 (n_chains, n_parts, n_pixels), and the background's mask is 0. `likelihood` is float32
(n_chains, n_parts + 1, n_pixels): what a pixel's observations say for each label, at most 1.

Pixels go in blocks that stay in the first-level cache, and each innermost loop runs along one contiguous row
with no call in it, so that it compiles to vector instructions.
"""

import numpy as np

from segcore.model.jit import kernel

BLOCK = 512
LOWEST_LOGIT = -50.0
"""No label's mask counts as further than this below the highest, which keeps float32 from underflowing."""
HIGHEST_LOGIT = 40.0
"""Masks up to this can be exponentiated as they are."""

# Masks are finite and no logarithm sees a zero, so these assumptions hold.
_FINITE = {"contract", "reassoc", "nnan", "ninf", "nsz"}
f32 = np.float32


@kernel(fastmath=_FINITE)
def _exp(x: np.float32) -> np.float32:
    """exp(x) for x < 88, as 2^whole times a polynomial in the rest."""
    power = max(x, f32(LOWEST_LOGIT)) * f32(1.4426950408889634)
    whole = np.rint(power)
    rest = power - whole
    value = f32(0.00132186773) * rest + f32(0.00967170722)
    value = value * rest + f32(0.0555089306)
    value = value * rest + f32(0.240222379)
    value = value * rest + f32(0.693146856)
    value = value * rest + f32(1)
    return np.int32(f32(value).view(np.int32) + (np.int32(whole) << 23)).view(f32)


@kernel(fastmath=_FINITE)
def _sum_log_ratios(above: np.ndarray, below: np.ndarray, size: int) -> float:
    """Sum of log(above / below) with one logarithm: exponents add, and mantissas multiply in float64."""
    exponent, mantissa = np.int32(0), np.float64(1)
    for d in range(size):
        bits = f32(max(above[d] / below[d], f32(1e-37))).view(np.int32)
        exponent = np.int32(exponent + (bits >> 23))
        mantissa *= np.int32(bits & 0x7FFFFF | 0x3F800000).view(f32)
    return np.log(mantissa) + (exponent - 127 * size) * 0.6931471805599453


@kernel(fastmath=_FINITE)
def ellipse_log_likelihood(
    centre: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    likelihood: np.ndarray,
    chains: np.ndarray,
    cosines: np.ndarray,
    sines: np.ndarray,
) -> np.ndarray:
    """sum_d log sum_l p(s_d = l | m) likelihood_ld at the masks m = centre + cos first + sin second.

    `chains` (n,) picks the chains to evaluate, and `cosines` and `sines` are (n,) float64. Returns (n,).
    """
    _, n_parts, n_pixels = centre.shape
    top, above, below = np.empty(BLOCK, f32), np.empty(BLOCK, f32), np.empty(BLOCK, f32)
    totals = np.zeros(len(chains))
    for i in range(len(chains)):
        n, cos, sin = chains[i], f32(cosines[i]), f32(sines[i])
        for start in range(0, n_pixels, BLOCK):
            size, background = min(BLOCK, n_pixels - start), likelihood[n, 0, start:]
            for d in range(size):
                top[d], above[d], below[d] = 0, background[d], 1
            for _ in range(2):  # the second pass subtracts each pixel's highest mask, and is seldom needed
                n_extreme = np.int32(0)
                for part in range(n_parts):
                    c, a, b = centre[n, part, start:], first[n, part, start:], second[n, part, start:]
                    weights = likelihood[n, part + 1, start:]
                    for d in range(size):
                        mask = c[d] + cos * a[d] + sin * b[d] - top[d]
                        n_extreme = np.int32(n_extreme + (mask > f32(HIGHEST_LOGIT)))
                        term = _exp(mask)
                        below[d] += term
                        above[d] += term * weights[d]
                if n_extreme == 0:
                    break
                for part in range(n_parts):
                    c, a, b = centre[n, part, start:], first[n, part, start:], second[n, part, start:]
                    for d in range(size):
                        top[d] = max(top[d], c[d] + cos * a[d] + sin * b[d])
                for d in range(size):
                    below[d] = _exp(-top[d])
                    above[d] = below[d] * background[d]
            totals[i] += _sum_log_ratios(above, below, size)
    return totals


@kernel(fastmath=_FINITE)
def label_probabilities(
    masks: np.ndarray, likelihood: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """p(s_d | v) and p(s_d | v, A, x), both shaped as `likelihood`, and the log-likelihood (n_chains,)."""
    n_chains, n_labels, n_pixels = likelihood.shape
    prior, posterior = np.empty(likelihood.shape, f32), np.empty(likelihood.shape, f32)
    top, above, below = np.empty(BLOCK, f32), np.empty(BLOCK, f32), np.empty(BLOCK, f32)
    background, totals = np.zeros(BLOCK, f32), np.zeros(n_chains)
    for n in range(n_chains):
        for start in range(0, n_pixels, BLOCK):
            size = min(BLOCK, n_pixels - start)
            for d in range(size):
                top[d] = above[d] = below[d] = 0
            for part in range(n_labels - 1):
                mask = masks[n, part, start:]
                for d in range(size):
                    top[d] = max(top[d], mask[d])
            for label in range(n_labels):
                mask = masks[n, label - 1, start:] if label else background
                p, weights = prior[n, label, start:], likelihood[n, label, start:]
                for d in range(size):
                    p[d] = term = _exp(mask[d] - top[d])
                    below[d] += term
                    above[d] += term * weights[d]
            totals[n] += _sum_log_ratios(above, below, size)
            for label in range(n_labels):
                p, r = prior[n, label, start:], posterior[n, label, start:]
                weights = likelihood[n, label, start:]
                for d in range(size):
                    r[d] = p[d] * weights[d] / above[d]
                    p[d] /= below[d]
    return prior, posterior, totals
