"""A model's map from v to part probabilities, as arrays that a page can evaluate."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.special import softmax

from segcore.draw.paint import figure_window

MAX_NUMBERS = 1_000_000
_TINY = 1e-30


class ShapeModel(Protocol):
    """What drawing needs of a fitted model."""

    n_parts_: int
    n_latent_: int

    def transform(self, X: Any) -> np.ndarray: ...

    def inverse_transform(self, v: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Decoder:
    """p(s_d = l | v) = link(offset + v @ slopes), on the part of the canvas where the figure can be.

    Attributes
    ----------
    link
        "softmax" against a background of 0, or "clip" to [0, 1].
    offset : (height, width, n_parts)
    slopes : (n_latent, height, width, n_parts)
    """

    link: str
    offset: np.ndarray
    slopes: np.ndarray

    def __call__(self, v: np.ndarray) -> np.ndarray:
        """(n, n_latent) to (n, height, width, n_parts)."""
        linear = self.offset + np.tensordot(v, self.slopes, 1)
        if self.link == "clip":
            return linear.clip(0, 1)
        return softmax(np.insert(linear, 0, 0, axis=-1), axis=-1)[..., 1:]


def _log_odds(proba: np.ndarray) -> np.ndarray:
    log_proba = np.log(np.maximum(proba, _TINY))
    return log_proba[..., 1:] - log_proba[..., :1]


# Each link's inverse, and a step in v: short enough that nothing is clipped, long enough to dwarf rounding.
_LINKS = {"softmax": (_log_odds, 0.5), "clip": (lambda proba: proba[..., 1:], 0.01)}


def probe_decoder(model: ShapeModel) -> Decoder:
    """Measure `inverse_transform` along each axis, and keep the link that reproduces it best.

    The canvas is thinned until the decoder holds at most about `MAX_NUMBERS` numbers.
    """
    checks = np.random.default_rng(0).normal(0, 1.5, (16, model.n_latent_))
    shapes = model.inverse_transform(checks)
    rows, columns = figure_window(shapes)
    n_numbers = shapes[0, rows, columns, 1:].size * (model.n_latent_ + 1)
    stride = int(np.ceil((n_numbers / MAX_NUMBERS) ** 0.5))
    window = np.s_[rows.start : rows.stop : stride, columns.start : columns.stop : stride]
    expected = shapes[:, *window, 1:]
    decoders = [_probe(model, link, window) for link in _LINKS]
    return min(decoders, key=lambda decoder: float(np.abs(decoder(checks) - expected).mean()))


def _probe(model: ShapeModel, link: str, window: tuple[slice, slice]) -> Decoder:
    invert, step = _LINKS[link]

    def linear(v: np.ndarray) -> np.ndarray:
        return invert(model.inverse_transform(v[None])[0][window].astype(float))

    offset = linear(np.zeros(model.n_latent_))
    slopes = [(linear(step * axis) - offset) / step for axis in np.eye(model.n_latent_)]
    return Decoder(link, offset, np.array(slopes))
