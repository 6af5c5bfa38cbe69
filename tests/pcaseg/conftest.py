from dataclasses import replace

import numpy as np
import pytest

from segcore.model.records import View


def view_of(rgb, **fields):
    shape = rgb.shape[:2]
    plain = View(
        rgb=np.asarray(rgb, np.uint8),
        valid=np.ones(shape, bool),
        features=np.empty((*shape, 0), np.float16),
        evidence=np.zeros(shape, np.float32),
        figure=np.full(shape, 0.5, np.float32),
        surround=np.empty((0, 3), np.uint8),
        labels=None,
        seed=0,
    )
    return replace(plain, **fields)


@pytest.fixture(scope="session")
def make_view():
    return view_of


@pytest.fixture(scope="session")
def ellipses():
    """Views of noisy ellipses of varied width and colour, padded at the top; their masks; their widths."""
    rng = np.random.default_rng(0)
    y, x = np.indices((30, 40))
    widths = rng.uniform(8, 16, 36)
    masks = np.hypot((y - 14.5) / 8, (x - 19.5) / widths[:, None, None]) < 1
    colours = [np.where(mask[..., None], rng.uniform(150, 230, 3), rng.uniform(20, 100, 3)) for mask in masks]
    return [view_of(rgb + rng.normal(0, 2, rgb.shape), valid=y >= 2) for rgb in colours], masks, widths
