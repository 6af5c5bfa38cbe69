import numpy as np
import pytest

from segcore.draw.paint import figure_window, overlay_layer, paint_parts, thumbnail
from segcore.draw.palette import PALETTE


def test_every_label_has_its_own_colour():
    assert len(np.unique(PALETTE, axis=0)) == 256


def test_parts_are_as_opaque_as_they_are_likely():
    proba = np.array([[1, 0, 0], [0, 0, 1], [0.8, 0.2, 0]])
    assert paint_parts(proba).tolist() == [[0, 0, 0, 0], [*PALETTE[2], 255], [*PALETTE[1], 51]]
    assert paint_parts(proba, part=1)[:, 3].tolist() == [0, 0, 51]
    assert paint_parts(proba, part=0)[:, 3].tolist() == [255, 0, 204]


def test_an_overlay_outlines_parts_and_leaves_the_rest_clear():
    labels = np.pad(np.full((3, 3), 64, np.uint8), 1)
    labels[0, 0] = 255
    rgba = np.asarray(overlay_layer(labels).convert("RGBA"))
    assert (rgba[2, 2, :3] == PALETTE[64]).all()
    assert not rgba[labels != 64, 3].any()
    assert rgba[1, 2, 3] == 255 > rgba[2, 2, 3] > 0


@pytest.mark.parametrize(("shape", "size"), [((100, 400), (40, 10)), ((5, 5), (5, 5)), ((1, 1600), (800, 1))])
def test_thumbnails_keep_their_proportions_and_never_grow(shape, size):
    assert thumbnail(np.zeros((*shape, 3), np.uint8), 400).size == size


def test_transparent_pixels_are_shown_white():
    assert (np.asarray(thumbnail(np.zeros((4, 4, 4), np.uint8), 16)) == 255).all()


def test_the_window_holds_every_figure_or_else_the_whole_canvas():
    proba = np.ones((2, 20, 20, 1))
    assert figure_window(proba) == np.s_[:, :]
    proba[0, 0, 5] = proba[1, 9, 12] = 0
    assert figure_window(proba) == np.s_[0:11, 4:14]
