"""Small stand-ins for the two models, whose shapes are known exactly, and a browser."""

import shutil
from functools import cache

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.special import softmax

from segcore.model.records import Segmentation
from segcore.place.placement import Placement
from segcore.read.cars import make_cars


class LinearModel:
    """Parts side by side within an empty margin: a softmax of linear masks, or one clipped linear mask."""

    history_ = (-3.0, -1.5, -1.1, -1.0)

    def __init__(self, n_parts=3, n_latent=2, link="softmax", side=24):
        self.n_parts_, self.n_latent_, self.link = n_parts, n_latent, link
        stripes = np.zeros((side, side), int)
        stripes[4:-4, 4:-4] = 1 + np.arange(side - 8) * n_parts // (side - 8)
        inside = stripes[..., None] == np.arange(1, n_parts + 1)
        noise = np.random.default_rng(0).standard_normal((n_latent, *inside.shape), np.float32)
        self.slopes = noise * inside / np.float32(n_latent**0.5) * (2 if link == "softmax" else 0.4)
        self.offset = np.where(inside, 1.0, -12.0) if link == "softmax" else 0.7 * inside

    def inverse_transform(self, v):
        linear = (self.offset + np.tensordot(np.float32(v), self.slopes, 1)).astype(np.float32)
        if self.link == "softmax":
            return softmax(np.insert(linear, 0, 0, axis=-1), axis=-1)
        return np.concatenate([1 - linear, linear], axis=-1).clip(0, 1)

    def transform(self, photos):
        return np.array([np.full(self.n_latent_, photo.read().mean() / 128 - 1) for photo in photos])


@cache
def _car(index):
    cars = make_cars(10, clutter=True)
    labels = cars.masks[index]
    return cars.photos[index].read(), labels, np.eye(4, dtype=np.float32)[labels]


def _segmentation(index, n_latent=2, **fields):
    rng = np.random.default_rng(index)
    preview, labels, proba = _car(index % 10)
    defaults = {
        "name": f"car{index:05}",
        "labels": labels,
        "v": rng.standard_normal(n_latent),
        "placement": Placement(128, 72, 2, 2, False),
        "confidence": rng.uniform(0.1, 1),
        "preview": preview,
        "preview_proba": proba,
        "diagnostics": {"shrinks_per_draw": rng.gamma(4)},
    }
    return Segmentation(**defaults | fields)


@pytest.fixture
def make_model():
    return LinearModel


@pytest.fixture
def make_segmentation():
    return _segmentation


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium")
    assert executable, "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def visit(browser):
    """Opens a file offline. Any error, dialog or request for anything else fails the test."""
    context, faults = browser.new_context(offline=True), []

    def open_file(path, width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_file
    context.close()
    assert not faults
