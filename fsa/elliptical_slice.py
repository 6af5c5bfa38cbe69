"""Elliptical slice sampling (Murray, Adams and MacKay, 2010), for several chains in step."""

from collections.abc import Callable

import numpy as np

MAX_SHRINKS = 30
"""After this many the bracket is about 1e-8 wide, and the chain stays where it is."""

LogLikelihood = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From chains' indices (n,) and angles (n,) to the log-likelihoods (n,) at those points of their ellipses."""


def slice_angles(
    log_likelihood: LogLikelihood, n_chains: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """One update of each chain of a target N(u | 0, I) exp(log_likelihood(u)).

    The caller draws nu from N(0, I), and the ellipse is u cos(angle) + nu sin(angle).

    Returns
    -------
    angles : (n_chains,)
        Where on its ellipse each chain moves to.
    shrinks : (n_chains,)
        How many proposals each rejected.
    """
    chains: np.ndarray = np.arange(n_chains)
    angles, shrinks = np.zeros(n_chains), np.zeros(n_chains, int)
    level = log_likelihood(chains, angles) - rng.standard_exponential(n_chains)
    proposal = high = rng.uniform(0, 2 * np.pi, n_chains)
    low = high - 2 * np.pi
    for _ in range(MAX_SHRINKS):
        accepted = log_likelihood(chains, proposal) > level
        angles[chains[accepted]] = proposal[accepted]
        if accepted.all():
            break
        chains = chains[~accepted]
        level, proposal, low, high = (x[~accepted] for x in (level, proposal, low, high))
        shrinks[chains] += 1
        low, high = np.where(proposal < 0, proposal, low), np.where(proposal < 0, high, proposal)
        proposal = low + (high - low) * rng.random(len(chains))
    return angles, shrinks
