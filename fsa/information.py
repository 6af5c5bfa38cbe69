"""The kernel for the curvature of v's log-likelihood, with S summed out."""

import numpy as np

from segcore.model.jit import kernel

BLOCK = 384
f32 = np.float32


@kernel(fastmath={"contract", "reassoc"})
def _add_gram(total: np.ndarray, rows: np.ndarray, start: int, weights: np.ndarray, size: int) -> None:
    """Add rows diag(weights) rows' to `total`'s lower triangle, for `size` columns from `start`."""
    n_rows = len(rows)
    for i in range(0, n_rows, 2):
        i1 = min(i + 1, n_rows - 1)
        a0, a1 = rows[i, start:], rows[i1, start:]
        for j in range(0, i + 1, 2):
            j1 = min(j + 1, n_rows - 1)
            b0, b1 = rows[j, start:], rows[j1, start:]
            s00 = s01 = s10 = s11 = f32(0)
            for d in range(size):
                w0, w1 = weights[d] * a0[d], weights[d] * a1[d]
                s00 += w0 * b0[d]
                s01 += w0 * b1[d]
                s10 += w1 * b0[d]
                s11 += w1 * b1[d]
            total[i, j] += s00
            total[i, j + 1] += s01
            total[i + 1, j] += s10
            total[i + 1, j + 1] += s11


@kernel(fastmath={"contract", "reassoc"})
def observed_information(loadings: np.ndarray, prior: np.ndarray, posterior: np.ndarray) -> np.ndarray:
    """Minus the Hessian in v: sum_d Cov_prior[F_ld] - Cov_posterior[F_ld], over the label l (Louis, 1982).

    `loadings` is (n_latent, n_parts * n_pixels), and the probabilities are (n_chains, n_parts + 1, n_pixels).
    Only the lower triangles of the result (n_chains, n_latent, n_latent) are filled in.
    """
    n_latent = len(loadings)
    n_chains, n_labels, n_pixels = prior.shape
    totals = np.zeros((n_chains, n_latent + 1, n_latent + 1))
    means, weights = np.empty((n_latent, BLOCK), f32), np.empty(BLOCK, f32)
    for start in range(0, n_pixels, BLOCK):
        size = min(BLOCK, n_pixels - start)
        for n in range(n_chains):
            for label in range(1, n_labels):
                p, r = prior[n, label, start:], posterior[n, label, start:]
                for d in range(size):
                    weights[d] = p[d] - r[d]
                _add_gram(totals[n], loadings, (label - 1) * n_pixels + start, weights, size)
            for proba, sign in ((prior, f32(-1)), (posterior, f32(1))):
                for d in range(size):
                    weights[d] = sign
                for axis in range(n_latent):
                    for d in range(size):
                        means[axis, d] = 0
                    for label in range(1, n_labels):
                        p, row = proba[n, label, start:], loadings[axis, (label - 1) * n_pixels + start :]
                        for d in range(size):
                            means[axis, d] += p[d] * row[d]
                _add_gram(totals[n], means, np.int64(0), weights, size)
    return totals[:, :n_latent, :n_latent]
