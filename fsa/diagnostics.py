"""How well chains mix (Gelman and others, Bayesian Data Analysis, third edition, chapter 11).

Draws are (n_draws, n_chains, n_latent). Each chain is split in two, so that a trend shows as disagreement.
"""

import numpy as np


def r_hat(draws: np.ndarray) -> np.ndarray:
    """The potential scale reduction of each axis, which is near 1 when the chains agree."""
    within, pooled = _variances(_split(draws))
    return np.sqrt(pooled / within)


def effective_sample_size(draws: np.ndarray) -> np.ndarray:
    """Of each axis, by Geyer's (1992) initial monotone sequence. At most the number of draws."""
    halves = _split(draws)
    n_draws, n_chains, n_latent = halves.shape
    within, pooled = _variances(halves)
    power = np.abs(np.fft.rfft(halves - halves.mean(axis=0), 2 * n_draws, axis=0)) ** 2
    covariance = np.fft.irfft(power.mean(axis=1), axis=0)[: n_draws // 2 * 2] / (n_draws - 1)
    pairs = (1 - (within - covariance) / pooled).reshape(-1, 2, n_latent).sum(axis=1)
    correlation_time = 2 * np.minimum.accumulate(pairs).clip(0).sum(axis=0) - 1
    return n_draws * n_chains / np.maximum(correlation_time, 1)


def _split(draws: np.ndarray) -> np.ndarray:
    half = len(draws) // 2
    return np.concatenate([draws[:half], draws[-half:]], axis=1)


def _variances(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance within chains, and the estimate of the posterior's that adds the variance between them."""
    within = draws.var(axis=0, ddof=1).mean(axis=0) + 1e-30
    return within, within * (1 - 1 / len(draws)) + draws.mean(axis=0).var(axis=0, ddof=1)
