"""The deformation model: principal components of masks (section 2.5.6 and appendix A)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from segcore.model.jit import kernel

_MOST_FOR_GRAM = 1000
"""With more shapes than this, a truncated solver is quicker than the Gram matrix."""


@dataclass(frozen=True)
class ShapeModel:
    """A mean mask and the directions in which masks vary about it.

    Attributes
    ----------
    mean : (height, width) float32
    bases : (n_bases, height, width) float32
        Orthonormal, by falling variance. Zero where the masks vary in fewer directions than that.
    variances : (n_bases,)
        Of the coefficients.
    n_shapes
        How many masks it was learned from.
    """

    mean: np.ndarray
    bases: np.ndarray
    variances: np.ndarray
    n_shapes: int

    @property
    def matrix(self) -> np.ndarray:
        """The bases as rows, (n_bases, height * width)."""
        return self.bases.reshape(len(self.bases), self.mean.size)

    def project(self, shapes: np.ndarray) -> np.ndarray:
        """The least-squares coefficients (..., n_bases) of shapes (..., height, width): equation 2.3."""
        return (shapes - self.mean).reshape(*shapes.shape[:-2], -1) @ self.matrix.T

    def reconstruct(self, coefficients: np.ndarray) -> np.ndarray:
        """The grey-level shapes (..., height, width) that coefficients (..., n_bases) stand for."""
        return self.mean + (coefficients @ self.matrix).reshape(*coefficients.shape[:-1], *self.mean.shape)


def fit_shapes(shapes: np.ndarray, n_bases: int) -> ShapeModel:
    """PCA of aligned masks (n, height, width)."""
    if shapes.dtype == bool and len(shapes) <= _MOST_FOR_GRAM:
        mean = shapes.sum(axis=0, dtype=np.uint16) / np.float32(len(shapes))
        return _decompose(mean, shapes, n_bases, len(shapes))
    mean = shapes.mean(axis=0, dtype=np.float32)
    return _decompose(mean, np.subtract(shapes, mean, dtype=np.float32), n_bases, len(shapes))


def update_shapes(model: ShapeModel, shapes: np.ndarray, n_bases: int) -> ShapeModel:
    """PCA of the masks behind `model`, as far as its bases span them, together with further masks."""
    n_old, n_new = model.n_shapes, len(shapes)
    share = n_new / (n_old + n_new)
    new_mean = shapes.mean(axis=0, dtype=np.float32)
    shift = new_mean - model.mean
    old_spread = np.sqrt(n_old * model.variances)[:, None, None] * model.bases
    spread = np.concatenate(
        [old_spread, shapes - new_mean, [(n_old * share) ** 0.5 * shift]], dtype=np.float32
    )
    return _decompose(model.mean + share * shift, spread, n_bases, n_old + n_new)


def _decompose(mean: np.ndarray, spread: np.ndarray, n_bases: int, n_shapes: int) -> ShapeModel:
    """The model of the deviations `spread` (n, height, width), or of binary masks with their mean left in."""
    bases, variances = np.zeros((n_bases, mean.size), np.float32), np.zeros(n_bases)
    if n_bases:
        energies, directions = _leading_directions(spread.reshape(len(spread), -1), n_bases)
        peaks = directions[np.arange(len(directions)), np.abs(directions).argmax(axis=1)]
        bases[: len(energies)] = np.sign(peaks)[:, None] * directions
        variances[: len(energies)] = energies / n_shapes
    return ShapeModel(mean, bases.reshape(n_bases, *mean.shape), variances, n_shapes)


def _leading_directions(rows: np.ndarray, n_bases: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `n_bases` eigenvalues of the rows' scatter that stand above rounding, and their eigenvectors."""
    n_rows, n_found = len(rows), min(n_bases, *rows.shape)
    if n_rows <= _MOST_FOR_GRAM or n_found > n_rows // 4:
        gram = _binary_gram(rows) if rows.dtype == bool else rows @ rows.T
        energies, mixtures = eigh(gram, subset_by_index=(n_rows - n_found, n_rows - 1))
        energies, mixtures = energies[::-1], mixtures[:, ::-1]
    else:
        from sklearn.utils.extmath import randomized_svd  # slow to import, and workers never need it

        mixtures, singular_values, _ = randomized_svd(rows, n_found, random_state=0)
        energies = singular_values**2
    is_real = energies > 1e-5 * max(energies[0], 1)
    mixtures = (mixtures[:, is_real] / np.sqrt(energies[is_real])).T  # they sum to 0, so any mean cancels
    parts = (mixtures[:, i : i + 32] @ rows[i : i + 32].astype(np.float32) for i in range(0, n_rows, 32))
    return energies[is_real], np.asarray(sum(parts))


def _binary_gram(rows: np.ndarray) -> np.ndarray:
    """The Gram matrix of binary masks less their mean (equation A.2), from overlaps counted 64 at a time."""
    packed = np.packbits(rows, axis=1)
    overlaps = _count_overlaps(np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view(np.uint64))
    means = overlaps.mean(axis=0)
    return (overlaps - means - means[:, None] + means.mean()).astype(np.float32)


_PAIRS, _NIBBLES, _BYTES, _ONES = (np.uint64(0x0101010101010101 * byte) for byte in (0x55, 0x33, 0x0F, 0x01))


@kernel
def _count_overlaps(words: np.ndarray) -> np.ndarray:
    overlaps = np.empty((len(words), len(words)))
    for i in range(len(words)):
        for j in range(i + 1):
            total = np.uint64(0)
            for k in range(words.shape[1]):
                bits = words[i, k] & words[j, k]  # LLVM knows the next four lines as a population count
                bits -= (bits >> np.uint64(1)) & _PAIRS
                bits = (bits & _NIBBLES) + ((bits >> np.uint64(2)) & _NIBBLES)
                bits = (bits + (bits >> np.uint64(4))) & _BYTES
                total += (bits * _ONES) >> np.uint64(56)
            overlaps[i, j] = overlaps[j, i] = total
    return overlaps
