from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from pcaseg import PRESETS, Settings, infer, learn, learning
from pcaseg.model import decode
from segcore.model.records import UNLABELLED

VARIATIONS = [
    Settings(
        n_latent=2,
        estimate=estimate,
        colours=colours,
        incremental=incremental,
        deformation=deformation,
        raw_scale=0.3,
    )
    for estimate, colours, (incremental, deformation) in product(
        ["raw", "ml", "map"], ["individual", "global"], [(True, True), (False, True), (False, False)]
    )
]


def last_state(views, settings, n_jobs=None):
    return list(learn(views, settings, n_jobs))[-1]


@pytest.mark.parametrize("settings", [*VARIATIONS, Settings(binarise=False), *PRESETS.values()])
def test_every_variation_finds_the_ellipses_and_segments_new_ones(ellipses, settings):
    views, masks, _ = ellipses
    state = last_state(views[:30], settings)
    assert np.mean(state.figures == masks[:30]) > 0.88
    if settings.colours == "individual":
        assert (
            np.mean([infer(state.model, view).proba.argmax(axis=-1) for view in views[30:]] == masks[30:])
            > 0.97
        )


def test_global_colours_carry_to_a_photo_whose_figure_is_elsewhere(ellipses):
    views, masks, _ = ellipses
    model = last_state(views, Settings(colours="global", estimate="ml", n_bins=2)).model
    moved = replace(views[0], rgb=np.roll(views[0].rgb, 20, axis=1))
    np.testing.assert_array_equal(infer(model, moved).proba.argmax(axis=-1), np.roll(masks[0], 20, axis=1))


def test_incremental_learning_adds_one_basis_a_stage(ellipses):
    states = list(learn(ellipses[0], Settings(n_latent=2, max_iter=2, tol=0)))
    assert [len(state.model.shapes.bases) for state in states] == [0, 0, 1, 1, 2, 2]


def test_learning_stops_when_the_likelihood_images_settle(ellipses):
    state = last_state(ellipses[0], Settings(incremental=False, max_iter=50))
    assert state.converged
    assert state.history[-1] < 0.002 <= min(state.history[:-1])


@pytest.mark.parametrize("settings", PRESETS.values())
def test_v_has_unit_variance_and_recovers_the_width(ellipses, settings):
    views, masks, widths = ellipses
    model = last_state(views, settings).model
    v = np.array([infer(model, view).v for view in views])
    np.testing.assert_allclose(v.std(axis=0), 1, atol=0.15)
    assert abs(np.corrcoef(v[:, 0], widths)[0, 1]) > 0.95
    assert np.mean(decode(model, v).argmax(axis=-1) == masks) > 0.97


@pytest.mark.parametrize("settings", [Settings(colours="global", binarise=False), PRESETS["default"]])
def test_threads_kept_flows_and_padding_colours_change_nothing(ellipses, settings, monkeypatch):
    views = ellipses[0]
    expected = last_state(views, settings)
    monkeypatch.setattr(learning, "_MOST_FLOWS", 5)
    repainted = [
        replace(view, rgb=np.where(view.valid[..., None], view.rgb, view.rgb[15, 20])) for view in views
    ]
    state = last_state(repainted, settings, n_jobs=3)
    assert state.history == expected.history
    np.testing.assert_array_equal(state.model.shapes.bases, expected.model.shapes.bases)


@pytest.mark.parametrize(
    "settings", [Settings(), Settings(estimate="raw", raw_scale=0.5), PRESETS["default"]]
)
def test_masks_overrule_colours_where_they_are_labelled(ellipses, settings):
    views, masks, _ = ellipses
    labels = np.full(masks[0].shape, UNLABELLED, np.uint8)
    labels[4:6, 2:4], labels[14:16, 19:21] = 2, 0
    figure = last_state([replace(views[0], labels=labels), *views[1:]], settings).figures[0]
    assert figure[4:6, 2:4].all() and not figure[14:16, 19:21].any()
    assert np.mean(figure == masks[0]) > 0.95


def test_a_further_batch_moves_the_mean_and_the_global_colours(ellipses):
    views, masks, widths = ellipses
    order = np.argsort(widths)
    narrow = last_state(
        [views[i] for i in order[:18]], Settings(colours="global", estimate="ml", n_bins=2)
    ).model
    both = learning.update(narrow, [views[i] for i in order[18:]])
    np.testing.assert_allclose(both.shapes.mean, masks.mean(axis=0), atol=0.1)
    assert both.colours.sum() == pytest.approx(2 * narrow.colours.sum())


@pytest.mark.parametrize("settings", PRESETS.values())
def test_blank_and_wholly_invalid_views_give_finite_results(make_view, settings):
    views = [make_view(np.zeros((9, 9, 3))), make_view(np.zeros((9, 9, 3)), valid=np.zeros((9, 9), bool))]
    model = last_state(views, settings).model
    for posterior in (infer(model, view) for view in views):
        assert np.isfinite(posterior.v).all() and np.isfinite(posterior.proba).all()
