"""Appearance: each label's classes of colour weights, and each photo's own weights about its class.

    a_l ~ class_prior_l        theta_l ~ Dirichlet(concentration * class_weights_l[a_l])

An infinite concentration makes theta the class's weights, which is the published model. `counts` are always
(n_chains, n_parts + 1, n_colours): pixels by label and Gaussian, times the tempering power.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import digamma, gammaln

LOWEST_WEIGHT = 1e-9
PSEUDO_DRAWS, PSEUDO_PIXELS = 0.1, 2.0
"""Added to each class's count of each Gaussian, with per-photo weights and without."""


@dataclass(frozen=True)
class Appearance:
    """What is learned about colour, as the counts whose ratios are the parameters.

    Attributes
    ----------
    class_counts : (n_parts + 1, n_classes)
        Photos in each class.
    colour_counts : (n_parts + 1, n_classes, n_colours)
        Draws from each class's weights.
    concentration
        Of a photo's weights about its class. None for no per-photo weights.
    """

    class_counts: np.ndarray
    colour_counts: np.ndarray
    concentration: float | None

    @property
    def n_photos(self) -> float:
        return float(self.class_counts[0].sum())

    @cached_property
    def class_prior(self) -> np.ndarray:
        """pi_lk."""
        return _normalise(self.class_counts + 1)

    @cached_property
    def class_weights(self) -> np.ndarray:
        """phi_lkw."""
        return _normalise(
            self.colour_counts + (PSEUDO_PIXELS if self.concentration is None else PSEUDO_DRAWS)
        )

    @cached_property
    def log_class_weights(self) -> np.ndarray:
        return np.log(self.class_weights)


def class_log_joint(appearance: Appearance, counts: np.ndarray) -> np.ndarray:
    """log p(a_l = k, counts_l) with theta integrated out, as (n_chains, n_parts + 1, n_classes)."""
    log_prior, alpha = np.log(appearance.class_prior), appearance.concentration
    if alpha is None:
        return log_prior + (appearance.log_class_weights @ counts.transpose(1, 2, 0)).transpose(2, 0, 1)
    before = alpha * appearance.class_weights
    gained = gammaln(before + counts[:, :, None]).sum(axis=3) - gammaln(before).sum(axis=2)
    return log_prior + gained + gammaln(alpha) - gammaln(alpha + counts.sum(axis=2, keepdims=True))


def log_marginal(appearance: Appearance, counts: np.ndarray) -> np.ndarray:
    """log p(counts) with all of A integrated out, as (n_chains,)."""
    return np.logaddexp.reduce(class_log_joint(appearance, counts), axis=2).sum(axis=1)


def draw_classes(appearance: Appearance, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a | counts, as (n_chains, n_parts + 1)."""
    log_joint = class_log_joint(appearance, counts)
    return (log_joint + rng.gumbel(size=log_joint.shape)).argmax(axis=2)


def draw_weights(
    appearance: Appearance, classes: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw theta | a, counts, shaped as `counts`."""
    weights = _weights_of(appearance, classes)
    if appearance.concentration is None:
        return weights
    gammas = rng.standard_gamma(appearance.concentration * weights + counts)
    return np.maximum(_normalise(gammas + 1e-300), LOWEST_WEIGHT)


def appearance_statistics(appearance: Appearance, classes: np.ndarray, counts: np.ndarray) -> Appearance:
    """The counts that these photos add to their classes.

    With per-photo weights, a photo's many pixels of one colour are only a few draws from the class: the
    expected number of tables in the Chinese restaurant process, as in Minka's (2000) fixed point.
    """
    if appearance.concentration is not None:
        before = appearance.concentration * _weights_of(appearance, classes)
        counts = before * (digamma(before + counts) - digamma(before))
    members = np.eye(appearance.class_counts.shape[1])[classes].transpose(1, 2, 0)
    return replace(
        appearance, class_counts=members.sum(axis=2), colour_counts=members @ counts.swapaxes(0, 1)
    )


def appearance_m_step(appearance: Appearance, statistics: Appearance, keep: float) -> Appearance:
    """The new counts, plus a share `keep` of the old ones."""
    return replace(
        appearance,
        class_counts=keep * appearance.class_counts + statistics.class_counts,
        colour_counts=keep * appearance.colour_counts + statistics.colour_counts,
    )


def start_appearance(
    counts: np.ndarray, n_classes: int, concentration: float, rng: np.random.Generator
) -> Appearance:
    """Classes that each lie halfway between a random photo's counts and the mean over photos."""
    chosen = np.resize(rng.permutation(len(counts)), n_classes)
    colour_counts = (counts[chosen] + counts.mean(axis=0)).swapaxes(0, 1) / 2
    return Appearance(
        np.zeros(colour_counts.shape[:2]), colour_counts, None if np.isinf(concentration) else concentration
    )


def _weights_of(appearance: Appearance, classes: np.ndarray) -> np.ndarray:
    return appearance.class_weights[np.arange(classes.shape[1]), classes]


def _normalise(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=-1, keepdims=True)
