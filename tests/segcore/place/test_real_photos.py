import os
from pathlib import Path

import numpy as np
import pytest

from fsa import FSA
from segcore import load_caltech, load_horses, load_images
from segcore.score.metrics import accuracy, iou

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("SEGCORE_DATA" not in os.environ, reason="needs SEGCORE_DATA"),
]


def mean_score(measure, data, chosen):
    photos = data.photos[chosen]
    predicted = FSA(random_state=0, n_jobs=-1).fit(photos).predict(photos)
    return np.mean([measure(*pair) for pair in zip(predicted, data.masks[chosen], strict=True)])


def test_grey_cars_are_found_in_clutter():
    assert mean_score(accuracy, load_caltech("car_side"), slice(None, None, 2)) >= 0.915


def test_ten_horses_are_enough():
    assert mean_score(iou, load_horses(), slice(None, None, 33)) >= 0.7


def test_mirror_pairs_get_mirrored_masks_and_one_v():
    photos = load_images(Path(os.environ["SEGCORE_DATA"]) / "street_cars")
    results = list(FSA(random_state=0, n_jobs=-1).fit(photos).segment(photos))
    for first, second in zip(results[::2], results[1::2], strict=True):
        assert iou(first.labels, second.labels[:, ::-1]) > 0.95
        assert np.sqrt(np.mean((first.v - second.v) ** 2)) < 0.2
