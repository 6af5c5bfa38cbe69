from io import BytesIO

import numpy as np
import pytest
from matplotlib import pyplot as plt

from segcore.draw.confusion import plot_confusion
from segcore.draw.latents import plot_grid, plot_morph, plot_samples, plot_sweep
from segcore.draw.overlays import plot_overlays
from segcore.draw.paint import paint_parts
from segcore.errors import InputError
from segcore.score.classify import Classification

NOT_MATHS = r"$\no_such{$"


def shown_at(ax, x, y):
    """The topmost picture that is centred on a point."""
    centres = [np.reshape(image.get_extent(), (2, 2)).mean(axis=1) for image in ax.images]
    return [
        image.get_array() for image, at in zip(ax.images, centres, strict=True) if np.allclose(at, (x, y))
    ][-1]


def shape(model, v, part=None):
    return paint_parts(model.inverse_transform(np.array([v]))[0, 3:-3, 3:-3], part)


def flat(level):
    return np.full((20, 30, 3), level, np.uint8)


@pytest.mark.parametrize("part", [None, 0, 2])
def test_each_tile_of_a_grid_is_the_shape_at_its_place(make_model, ax, part):
    model = make_model(n_latent=3)
    assert plot_grid(model, (2, 0), part, n_steps=3, ax=ax) is ax
    assert (len(ax.images), ax.get_xlabel(), ax.get_ylabel()) == (9, "v3", "v1")
    np.testing.assert_allclose(shown_at(ax, 2, -2), shape(model, [-2, 0, 2], part), atol=1)


def test_photos_lie_where_they_fall_and_do_not_overlap(make_model, ax):
    plot_grid(make_model(), photos=[flat(64), flat(192), flat(190)], n_steps=5, ax=ax)
    assert len(ax.images) == 25 + 2
    assert (shown_at(ax, -0.5, -0.5) == 64).all()
    assert len(ax.collections[0].get_offsets()) == 3


def test_a_prototype_is_the_shape_at_its_class_mean(make_model, ax):
    model = make_model()
    plot_grid(model, v=[[1, 0], [0, 1], [-1, -1.5]], labels=[NOT_MATHS, NOT_MATHS, "_van"], ax=ax)
    np.testing.assert_allclose(shown_at(ax, 0.5, 0.5), shape(model, [0.5, 0.5]), atol=1)
    assert [text.get_text() for text in ax.texts] == [NOT_MATHS, "_van"]
    assert len(ax.get_legend().texts) == 2
    ax.figure.savefig(BytesIO())


def test_a_sweep_has_a_row_for_each_axis(make_model, ax):
    model = make_model(1, 3, "clip")
    plot_sweep(model, n_steps=3, ax=ax)
    assert len(ax.images) == 9
    np.testing.assert_allclose(shown_at(ax, 0, 1), shape(model, [0, -2, 0]), atol=1)


def test_a_morph_runs_from_one_photo_to_the_other(make_model, ax):
    model = make_model()
    plot_morph(model, flat(0), flat(192), n_steps=3, ax=ax)
    assert (shown_at(ax, 0, 0) == 0).all() and (shown_at(ax, 4, 0) == 192).all()
    np.testing.assert_allclose(shown_at(ax, 2, 0), shape(model, [-0.25, -0.25]), atol=1)


def test_samples_follow_their_seed_on_a_figure_of_their_own(make_model):
    first, again, other = (
        shown_at(plot_samples(make_model(), 2, random_state=seed), 1, 0) for seed in (0, 0, 1)
    )
    plt.close("all")
    assert (first == again).all() and (first != other).any()


def test_an_overlay_changes_only_the_figure(ax):
    mask = np.pad(np.ones((10, 20), np.uint8), 5)
    plot_overlays([flat(50)], [mask], ax=ax)
    np.testing.assert_array_equal((shown_at(ax, 0, 0)[..., :3] != 50).any(axis=-1), mask)


def test_confusion_has_true_classes_in_rows(ax):
    truth, predicted = np.array([NOT_MATHS, NOT_MATHS, "van"]), np.array([NOT_MATHS, "van", "van"])
    plot_confusion(Classification(np.array(list("abc")), truth, predicted, 3), ax)
    assert ax.images[0].get_array().tolist() == [[0.5, 0.5], [0, 1]]
    assert ax.get_title().startswith("2 of 3")
    ax.figure.savefig(BytesIO())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"axes": (0, 2)}, "no axis v3"),
        ({"axes": (1, 1)}, "two different axes"),
        ({"part": 4}, "no part 4"),
        ({"n_steps": 10_000}, "n_steps"),
        ({"reach": 0}, "reach"),
        ({"labels": ["a"]}, "give photos or v"),
        ({"v": np.zeros((2, 3))}, "of shape"),
        ({"v": np.zeros((2, 2)), "labels": ["a"]}, "one length"),
    ],
)
def test_bad_grids_are_refused(make_model, ax, options, message):
    with pytest.raises(InputError, match=message):
        plot_grid(make_model(), ax=ax, **options)


def test_one_axis_gives_a_sweep_but_no_grid(make_model, ax):
    assert len(plot_sweep(make_model(n_latent=1), ax=ax).images) == 7
    with pytest.raises(InputError, match="sweep"):
        plot_grid(make_model(n_latent=1), ax=ax)
