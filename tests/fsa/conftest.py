"""Small random models, and the views that they explain."""

import numpy as np
import pytest

from fsa.appearance import Appearance
from fsa.colours import fit_colours
from fsa.model import Model, Observer
from fsa.shape import Shape, assign_blocks
from segcore.model.records import View


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def make_model():
    def make(canvas=(2, 2), n_parts=2, n_latent=1, concentration=4.0, temper=1.0, scale=1.5, n_colours=3):
        rng = np.random.default_rng(1)
        loadings = scale * rng.standard_normal((n_latent, n_parts, *canvas), np.float32)
        mean_mask = rng.standard_normal((n_parts, *canvas), np.float32)
        shape = Shape(loadings, mean_mask, assign_blocks(n_latent, n_parts, local=False))
        counts = rng.uniform(0, 3, (n_parts + 1, 2)), rng.gamma(1, 2, (n_parts + 1, 2, n_colours)) + 0.3
        colours = fit_colours(rng.integers(256, size=(500, 3), dtype=np.uint8), n_colours, temper, rng)
        return Model(shape, Appearance(*counts, concentration), Observer(colours, None, n_parts, True))

    return make


@pytest.fixture
def make_view():
    def make(rgb, seed=0, **fields):
        canvas = rgb.shape[:2]
        plain = {
            "valid": np.ones(canvas, bool),
            "features": np.zeros((*canvas, 0), np.float16),
            "evidence": np.zeros(canvas, np.float32),
            "figure": np.full(canvas, 0.5, np.float32),
            "surround": np.zeros((0, 3), np.uint8),
            "labels": None,
        }
        return View(rgb=rgb, seed=seed, **plain | fields)

    return make
