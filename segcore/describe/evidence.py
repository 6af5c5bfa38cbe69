"""Evidence shared across the class: a small network from a pixel's features to likelihood ratios."""

from dataclasses import dataclass

import numpy as np

STEPS_PER_UNIT = 16
N_HIDDEN = 48
BATCH_SIZE = 256
LEARNING_RATE = 0.01


@dataclass(frozen=True)
class Evidence:
    """One hidden layer of rectified units. It never sees position, which is the shape model's business.

    Classes are equally likely in training, so the outputs are log p(features | class) plus a constant.
    """

    hidden_weights: np.ndarray
    hidden_bias: np.ndarray
    output_weights: np.ndarray
    output_bias: np.ndarray

    def log_ratios(self, features: np.ndarray) -> np.ndarray:
        """(..., n_features) to (..., n_classes) float32."""
        flat = widen(features).reshape(-1, features.shape[-1])
        return self._forward(flat)[1].reshape(*features.shape[:-1], -1)

    def _forward(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hidden = features @ self.hidden_weights
        hidden += self.hidden_bias
        np.maximum(hidden, 0, out=hidden)
        return hidden, hidden @ self.output_weights + self.output_bias

    def gradients(self, features: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
        """Of the mean cross-entropy, in the order of the fields."""
        hidden, logits = self._forward(features)
        error = np.ascontiguousarray(logits.T)
        error = np.exp(error - error.max(axis=0))
        error /= error.sum(axis=0)
        error[labels, np.arange(len(labels))] -= 1
        error /= len(labels)
        back = (error.T @ self.output_weights.T) * (hidden > 0)
        return [features.T @ back, back.sum(axis=0), (error @ hidden).T, error.sum(axis=1)]


def narrow(features: np.ndarray) -> np.ndarray:
    """Features of about unit scale as int8, in which they are kept."""
    return np.rint(features * np.float32(STEPS_PER_UNIT)).clip(-127, 127).astype(np.int8)


def widen(features: np.ndarray) -> np.ndarray:
    """Features as float32, undoing `narrow`."""
    return (
        features * np.float32(1 / STEPS_PER_UNIT)
        if features.dtype == np.int8
        else np.asarray(features, np.float32)
    )


def fit_evidence(
    features: np.ndarray,
    labels: np.ndarray,
    n_classes: int,
    rng: np.random.Generator,
    n_steps: int = 600,
    start: Evidence | None = None,
    decay: float = 0.05,
) -> Evidence:
    """Train by AdamW on class-balanced batches of `features` (n, n_features) and `labels` (n,)."""
    start = start or _random_evidence(features.shape[1], n_classes, rng)
    weights = [array.copy() for array in vars(start).values()]
    evidence = Evidence(*weights)
    members = [rows for label in range(n_classes) if len(rows := np.flatnonzero(labels == label))]
    if not members:
        return evidence
    batches = np.hstack([rng.choice(rows, (n_steps, max(1, BATCH_SIZE // len(members)))) for rows in members])
    moments = [(np.zeros_like(array), np.zeros_like(array)) for array in weights]
    for step, batch in enumerate(batches, 1):
        rate = LEARNING_RATE * (1 - (step - 1) / n_steps)
        unbiased = rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        gradients = evidence.gradients(widen(features[batch]), labels[batch])
        for array, gradient, (mean, square) in zip(weights, gradients, moments, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            array -= unbiased * mean / (np.sqrt(square) + 1e-8) + rate * decay * array
    return evidence


def _random_evidence(n_features: int, n_classes: int, rng: np.random.Generator) -> Evidence:
    hidden = rng.standard_normal((n_features, N_HIDDEN), np.float32) / max(n_features, 1) ** 0.5
    output = np.zeros((N_HIDDEN, n_classes), np.float32)
    return Evidence(hidden, np.zeros(N_HIDDEN, np.float32), output, np.zeros(n_classes, np.float32))
