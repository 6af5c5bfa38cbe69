"""Time the slice likelihood kernel and the sampler of v beside their peers, on one core.

The posterior is that of one horse under a fitted model, or of a generated car if $SEGCORE_DATA is unset. A is
held at one draw, so both samplers have the same target, with S summed out. Needs the `bench` extra.
"""

import argparse
import os
import time
from functools import partial

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from fsa import FSA
from fsa.diagnostics import effective_sample_size
from fsa.inference import warm_up
from fsa.latent import draw_latent
from fsa.model import draw_colouring
from fsa.softmax import LOWEST_LOGIT, ellipse_log_likelihood
from segcore import load_horses, make_cars
from segcore.cli.scoring import format_table

N_PIXELS, N_PARTS = 10_000, 3
N_CALLS = 16
"""The kernel takes this many angles in a call, as it takes a chunk of photos when learning."""


def best_seconds(function, repeats=200):
    function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def numpy_kernel(ellipse, likelihood):
    """The same arithmetic in float32 NumPy: one matrix product for the masks, then all in place."""
    rows = ellipse.reshape(3, -1)
    terms, top = np.zeros_like(likelihood), np.empty(N_PIXELS, np.float32)
    above, below, ones = np.empty_like(top), np.empty_like(top), np.ones(len(terms), np.float32)

    def log_likelihood(cos, sin):
        terms[0] = 0
        np.dot(np.float32([1, cos, sin]), rows, out=terms[1:].reshape(-1))
        np.subtract(terms, terms.max(axis=0, out=top), out=terms)
        np.exp(np.maximum(terms, LOWEST_LOGIT, out=terms), out=terms)
        np.dot(ones, terms, out=below)
        np.dot(ones, np.multiply(terms, likelihood, out=terms), out=above)
        return np.log(np.divide(above, below, out=above), out=above).sum()

    return log_likelihood


@numba.njit(fastmath=True)
def multiply_adds(x, n_rounds):
    """32 fused multiply-adds for each number loaded, with the array in the first-level cache."""
    for _ in range(n_rounds):
        for i in range(len(x)):
            a = b = x[i]
            c = d = a * a
            for _ in range(8):
                a, b = a * a + np.float32(0.1), b * b + np.float32(0.11)
                c, d = c * c + np.float32(0.12), d * d + np.float32(0.13)
            x[i] = (a * b) + (c * d)


def arithmetic_limit():
    """Seconds that the kernel's float32 operations would take at the machine's peak rate of multiply-adds.

    For each pixel, a part's mask takes 2 operations and its term 13, and the ratio and its logarithm take 6.
    """
    x = np.full(2048, 0.1, np.float32)
    per_operation = best_seconds(partial(multiply_adds, x, 100), 50) / (100 * len(x) * 35)
    return N_PIXELS * (15 * N_PARTS + 6) * per_operation


def kernel_rows(rng):
    ellipse = 3 * rng.standard_normal((3, 1, N_PARTS, N_PIXELS), np.float32)
    likelihood = rng.uniform(0.01, 1, (1, N_PARTS + 1, N_PIXELS)).astype(np.float32)
    angles = np.zeros(N_CALLS, int), np.full(N_CALLS, 0.6), np.full(N_CALLS, 0.8)
    ours = partial(ellipse_log_likelihood, *ellipse, likelihood, *angles)
    peer = partial(numpy_kernel(ellipse, likelihood[0]), 0.6, 0.8)
    np.testing.assert_allclose(ours(), peer(), rtol=1e-5)
    seconds, title = (
        best_seconds(ours) / N_CALLS,
        f"slice likelihood, {N_PIXELS:,} pixels and {N_PARTS} parts",
    )
    for name, other in (("float32 NumPy", best_seconds(peer)), ("arithmetic limit", arithmetic_limit())):
        yield [title, f"{seconds * 1e6:.1f} µs", name, f"{other * 1e6:.1f} µs", f"{other / seconds:.2f}×"]


def our_draws(shape, laplace, likelihood, n_draws, rng):
    u, draws = np.zeros_like(laplace.centre), []
    for _ in range(n_draws):
        u = draw_latent(shape, laplace, u, likelihood, rng)[0]
        draws.append(laplace.centre + laplace.offset(u))
    return np.array(draws)


def blackjax_sampler(shape, start, likelihood, n_draws):
    """A compiled function that runs BlackJAX's chain from the mode."""
    import blackjax
    import jax
    import jax.numpy as jnp

    loadings, mean_mask = jnp.array(shape.flat_loadings), jnp.array(shape.mean_mask.ravel())

    def log_likelihood(v):
        masks = jnp.pad((v @ loadings + mean_mask).reshape(len(likelihood) - 1, -1), ((1, 0), (0, 0)))
        terms = jnp.exp(masks - masks.max(axis=0))
        return jnp.log((terms * likelihood).sum(axis=0) / terms.sum(axis=0)).sum()

    sampler = blackjax.elliptical_slice(log_likelihood, mean=jnp.zeros(len(start)), cov=jnp.ones(len(start)))

    def step(state, key):
        state, _ = sampler.step(key, state)
        return state, state.position

    keys, first = jax.random.split(jax.random.key(0), n_draws), sampler.init(jnp.array(start, jnp.float32))
    run = jax.jit(lambda state, keys: jax.lax.scan(step, state, keys)[1]).lower(first, keys).compile()
    return lambda: np.array(run(first, keys), float)[:, None]


def effective_rate(draw):
    """Effective samples of the worst axis, per second of CPU."""
    start = time.process_time()
    draws = draw()
    return effective_sample_size(draws).min() / (time.process_time() - start)


def sampler_row(rng, n_draws):
    real = "SEGCORE_DATA" in os.environ
    photos = load_horses().photos[:48] if real else make_cars(48).photos
    fitted = FSA(random_state=0).fit(photos)
    model = fitted.model_
    pixels, laplace, counts = warm_up(model, fitted.views(photos[:1])[0], 1, rng)
    _, likelihood = draw_colouring(model.appearance, model.observer.colours, pixels, counts, rng)
    ours = effective_rate(partial(our_draws, model.shape, laplace, likelihood, n_draws, rng))
    peer = effective_rate(blackjax_sampler(model.shape, laplace.centre[0], likelihood[0], n_draws))
    title = f"effective samples of v, one {'horse' if real else 'generated car'}, H = {fitted.n_latent_}"
    return [title, f"{ours:,.0f} /s", "BlackJAX, jitted", f"{peer:,.0f} /s", f"{ours / peer:.0f}×"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=20_000)
    n_draws, rng = parser.parse_args().draws, np.random.default_rng(0)
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1")
    with threadpool_limits(1):
        rows = [*kernel_rows(rng), sampler_row(rng, n_draws)]
    print(format_table(["Work", "FSA", "Peer", "Peer's figure", "FSA's speed"], rows))


if __name__ == "__main__":
    main()
