"""Evidence shared across the class: a small network from a pixel's features to likelihood ratios."""

from dataclasses import dataclass

import numpy as np

from segcore.describe import network
from segcore.model.jit import kernel

N_HIDDEN = 48
BATCH_SIZE = 256


@dataclass(frozen=True)
class Evidence:
    """One hidden layer of rectified units. It never sees position, which is the shape model's business.

    Classes are equally likely in training, so the outputs are log p(features | class) plus a constant.
    """

    hidden_weights: np.ndarray
    hidden_bias: np.ndarray
    output_weights: np.ndarray
    output_bias: np.ndarray

    def __post_init__(self) -> None:
        """Kernels do not check their bounds, and a network may come from a file."""
        units, classes = self.hidden_bias.size, self.output_bias.size
        shapes = (self.hidden_weights.shape[1:], self.hidden_bias.shape, self.output_bias.shape)
        if shapes != ((units,), (units,), (classes,)) or self.output_weights.shape != (units, classes):
            raise ValueError("the sizes of its arrays disagree")

    @classmethod
    def of(cls, weights: np.ndarray, sizes: network.Sizes) -> "Evidence":
        """The inverse of `flat`."""
        hidden, hidden_bias, output, output_bias = network.layers(weights, sizes)
        return cls(hidden, hidden_bias, output.T.copy(), output_bias)

    def flat(self) -> tuple[np.ndarray, network.Sizes]:
        """As the kernels take it."""
        arrays = (self.hidden_weights, self.hidden_bias, self.output_weights.T, self.output_bias)
        sizes = (len(self.hidden_weights), len(self.hidden_bias), len(self.output_bias))
        return np.concatenate(arrays, axis=None, dtype=np.float32), sizes

    def log_ratios(self, features: np.ndarray) -> np.ndarray:
        """Narrow features (..., n_features) to (n_classes, ...) float32."""
        rows = features.reshape(features[..., 0].size, len(self.hidden_weights))
        return network.logits_of(*self.flat(), rows).reshape(-1, *features.shape[:-1])


def narrow(features: np.ndarray) -> np.ndarray:
    """Features of about unit scale as int8, in which they are kept."""
    return to_int8(features, 1 / float(network.UNIT))


def to_int8(values: np.ndarray, scale: float = 1) -> np.ndarray:
    """`values` times `scale`, rounded and held within ±127."""
    return _to_int8(np.asarray(values, np.float32).ravel(), np.float32(scale)).reshape(values.shape)


def fit_evidence(
    features: np.ndarray,
    labels: np.ndarray,
    n_classes: int,
    rng: np.random.Generator,
    n_steps: int = 600,
    start: Evidence | None = None,
    decay: float = 0.05,
) -> Evidence:
    """Train on class-balanced batches of narrow `features` (n, n_features) and `labels` (n,)."""
    weights, sizes = (start or _random_evidence(features.shape[1], n_classes, rng)).flat()
    if members := [rows for label in range(n_classes) if len(rows := np.flatnonzero(labels == label))]:
        batches = np.hstack(
            [rng.choice(rows, (n_steps, max(1, BATCH_SIZE // len(members)))) for rows in members]
        )
        network.train(weights, sizes, features, labels.astype(np.intp), batches, float(decay))
    return Evidence.of(weights, sizes)


def _random_evidence(n_features: int, n_classes: int, rng: np.random.Generator) -> Evidence:
    hidden = rng.standard_normal((n_features, N_HIDDEN), np.float32) / max(n_features, 1) ** 0.5
    output = np.zeros((N_HIDDEN, n_classes), np.float32)
    return Evidence(hidden, np.zeros(N_HIDDEN, np.float32), output, np.zeros(n_classes, np.float32))


@kernel(fastmath={"nnan", "nsz"})
def _to_int8(values: np.ndarray, scale: np.float32) -> np.ndarray:
    out = np.empty(len(values), np.int8)
    for i in range(len(values)):
        out[i] = np.int32(min(max(np.rint(values[i] * scale), np.float32(-127)), np.float32(127)))
    return out
