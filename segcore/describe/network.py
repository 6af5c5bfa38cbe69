"""Kernels for a network with one hidden layer of rectified units.

Its weights are one flat float32 array, which `layers` divides. `features` (n, n_features) are int8, and
times `UNIT` are the inputs.
"""

import numpy as np

from segcore.model.jit import kernel

BLOCK = 256
LEARNING_RATE = 0.01
_FAST = {"contract", "reassoc", "nnan", "nsz"}
f32 = np.float32
UNIT = f32(1 / 16)

Sizes = tuple[int, int, int]
"""The numbers of features, hidden units and classes."""


@kernel
def layers(weights: np.ndarray, sizes: Sizes) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Views of the hidden weights (features, units), their bias, the output's (classes, units), and its."""
    n_features, n_hidden, n_classes = sizes
    first, second = n_features * n_hidden, (n_features + 1) * n_hidden
    third = second + n_classes * n_hidden
    hidden, output = weights[:first], weights[second:third]
    return hidden.reshape(-1, n_hidden), weights[first:second], output.reshape(-1, n_hidden), weights[third:]


@kernel
def logits_of(weights: np.ndarray, sizes: Sizes, features: np.ndarray) -> np.ndarray:
    """(n_classes, n), a block of rows at a time so that the hidden layer stays in the cache."""
    logits, rows = np.empty((sizes[2], len(features)), f32), np.arange(len(features))
    for start in range(0, len(features), BLOCK):
        block = _forward(weights, sizes, features, rows[start : start + BLOCK])[2]
        for c in range(len(logits)):
            for i in range(block.shape[1]):
                logits[c, start + i] = block[c, i]
    return logits


@kernel(fastmath=_FAST)
def gradient_of(
    weights: np.ndarray,
    sizes: Sizes,
    features: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    """Of the mean cross-entropy of some `rows`, laid out as the weights."""
    inputs, hidden, logits = _forward(weights, sizes, features, rows)
    gradient, back = np.zeros(len(weights), f32), np.zeros(hidden.shape, f32)
    to_hidden, to_hidden_bias, to_output, to_output_bias = layers(gradient, sizes)
    output = layers(weights, sizes)[2]
    for i in range(len(rows)):
        top, total = logits[0, i], f32(0)
        for c in range(len(logits)):
            top = max(top, logits[c, i])
        for c in range(len(logits)):
            logits[c, i] = np.exp(logits[c, i] - top)
            total += logits[c, i]
        for c in range(len(logits)):
            error = (logits[c, i] / total - f32(labels[rows[i]] == c)) / f32(len(rows))
            to_output_bias[c] += error
            for j in range(sizes[1]):
                to_output[c, j] += error * hidden[i, j]
                back[i, j] += error * output[c, j] * f32(hidden[i, j] > 0)
        for j in range(sizes[1]):
            to_hidden_bias[j] += back[i, j]
    np.dot(inputs.T, back, to_hidden)
    return gradient


@kernel(fastmath=_FAST)
def train(
    weights: np.ndarray,
    sizes: Sizes,
    features: np.ndarray,
    labels: np.ndarray,
    batches: np.ndarray,
    decay: float,
) -> None:
    """One step of AdamW, in place, for each row of `batches`, at a rate that falls to 0."""
    mean, square = np.zeros(len(weights), f32), np.zeros(len(weights), f32)
    for step in range(len(batches)):
        rate = LEARNING_RATE * (1 - step / len(batches))
        unbiased, shrink = (
            f32(rate * (1 - 0.99 ** (step + 1)) ** 0.5 / (1 - 0.9 ** (step + 1))),
            f32(rate * decay),
        )
        gradient = gradient_of(weights, sizes, features, labels, batches[step])
        for k in range(len(weights)):
            mean[k] += f32(0.1) * (gradient[k] - mean[k])
            square[k] += f32(0.01) * (gradient[k] * gradient[k] - square[k])
            weights[k] -= unbiased * mean[k] / (np.sqrt(square[k]) + f32(1e-8)) + shrink * weights[k]


@kernel(fastmath=_FAST)
def _forward(
    weights: np.ndarray, sizes: Sizes, features: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For n rows: the inputs (n, n_features), hidden layer (n, n_hidden) and logits (n_classes, n)."""
    hidden_weights, hidden_bias, output, output_bias = layers(weights, sizes)
    inputs, hidden = np.empty((len(rows), sizes[0]), f32), np.empty((len(rows), sizes[1]), f32)
    logits = np.empty((sizes[2], len(rows)), f32)
    for i in range(len(rows)):
        row = rows[i]
        for k in range(sizes[0]):
            inputs[i, k] = UNIT * f32(features[row, k])
    np.dot(inputs, hidden_weights, hidden)
    for i in range(len(rows)):
        for j in range(sizes[1]):
            hidden[i, j] = max(hidden[i, j] + hidden_bias[j], f32(0))
    np.dot(output, hidden.T, logits)
    for c in range(sizes[2]):
        for i in range(len(rows)):
            logits[c, i] += output_bias[c]
    return inputs, hidden, logits
