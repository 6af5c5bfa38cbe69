"""Model files of every released format open whole. Never regenerate them: add files for a new format."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fsa import FSA
from pcaseg import PCASeg
from segcore.score.metrics import iou

HERE = Path(__file__).parent
each_file = pytest.mark.parametrize(
    ("name", "kind"), [("1-fsa", FSA), ("1-fsa-paper", FSA), ("1-pcaseg", PCASeg)]
)


@each_file
def test_every_parameter_and_array_is_kept(name, kind, tmp_path):
    model = kind.load(HERE / f"{name}.npz")
    model.save(tmp_path / "again.npz")
    with np.load(HERE / f"{name}.npz") as old, np.load(tmp_path / "again.npz") as new:
        assert json.loads(old["header"].tobytes())["params"].items() <= model.get_params().items()
        for key in set(old) - {"header"}:
            np.testing.assert_array_equal(new[key], old[key], strict=True)


@each_file
def test_the_masks_are_those_that_it_gave_when_written(name, kind):
    labels = np.vstack(kind.load(HERE / f"{name}.npz").predict(sorted(HERE.glob("car-*.jpg"))))
    stored = np.asarray(Image.open(HERE / f"{name}.png"))
    assert iou(labels, stored) >= 0.9
    assert np.mean((labels == stored)[stored > 0]) >= 0.9
