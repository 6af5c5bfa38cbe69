import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import kstest

from fsa.diagnostics import effective_sample_size, r_hat
from fsa.elliptical_slice import MAX_SHRINKS, slice_angles


def test_a_sharp_conjugate_posterior(rng):
    observed, noise = np.array([1.5, -0.5]), np.array([0.03, 0.1])
    u = rng.standard_normal((2000, 2))
    nu = np.empty_like(u)

    def on_ellipse(chains, angles):
        return np.cos(angles)[:, None] * u[chains] + np.sin(angles)[:, None] * nu[chains]

    def log_likelihood(chains, angles):
        return -0.5 * (((on_ellipse(chains, angles) - observed) / noise) ** 2).sum(axis=1)

    for _ in range(150):
        rng.standard_normal(out=nu)
        angles, shrinks = slice_angles(log_likelihood, len(u), rng)
        u[:] = on_ellipse(slice(None), angles)
    variance = 1 / (1 + noise**-2)
    standard = (u - variance * observed / noise**2) / variance**0.5
    assert kstest(standard, "norm").pvalue.min() > 1e-3
    assert shrinks.mean() > 3


def test_shrinking_stops_and_the_chain_stays(rng):
    angles, shrinks = slice_angles(lambda chains, angles: np.where(angles == 0, 0, -np.inf), 3, rng)
    assert not angles.any()
    assert (shrinks == MAX_SHRINKS).all()


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
def test_effective_sample_size_of_an_autoregression(rng, correlation):
    draws = lfilter([1], [1, -correlation], rng.standard_normal((8000, 4, 2)), axis=0)
    np.testing.assert_allclose(
        effective_sample_size(draws), 32_000 * (1 - correlation) / (1 + correlation), rtol=0.2
    )
    np.testing.assert_allclose(r_hat(draws), 1, atol=0.01)


def test_r_hat_sees_chains_that_disagree_or_trend(rng):
    draws = rng.standard_normal((200, 2, 2))
    draws[:, 0, 0] += 3
    draws[:, :, 1] += np.linspace(0, 6, 200)[:, None]
    assert r_hat(draws).min() > 1.4
    assert effective_sample_size(draws).max() < 20
