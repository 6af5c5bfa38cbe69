from dataclasses import fields

import numpy as np
import pytest
from sklearn.base import clone

from pcaseg import PCASeg, Settings, infer
from pcaseg.learning import Learner
from segcore import InputError, load_horses, make_cars
from segcore.model import estimator
from segcore.score.metrics import accuracy


@pytest.fixture(scope="module")
def cars():
    data = make_cars(10)
    return [photo.read() for photo in data.photos], list(data.masks), list(data.boxes)


def mean_accuracy(predicted, masks):
    return np.mean([accuracy(labels, mask) for labels, mask in zip(predicted, masks, strict=True)])


def test_every_setting_is_a_parameter():
    assert {field.name for field in fields(Settings)} <= set(clone(PCASeg()).get_params())


@pytest.mark.parametrize(
    "params",
    [
        {"estimate": "best"},
        {"radius": 0},
        {"n_bins": 2.5},
        {"tol": np.nan},
        {"incremental": "yes"},
        {"smoothness": -1},
        {"shape_weight": True},
    ],
)
def test_an_impossible_setting_is_named(params):
    with pytest.raises(InputError, match=f"{next(iter(params))} must be"):
        PCASeg(**params).check_params()


def test_an_edge_term_that_outweighs_smoothness_is_refused():
    with pytest.raises(InputError, match="negative weight"):
        PCASeg(preset="paper", edge_weight=1.5).check_params()


def test_the_default_segments_new_photos_one_by_one_after_loading(cars, tmp_path):
    photos, masks, _ = cars
    PCASeg(3, random_state=0).fit(photos[:7]).save(tmp_path / "model.npz")
    model = PCASeg.load(tmp_path / "model.npz")
    assert mean_accuracy(model.predict(photos[7:]), masks[7:]) > 0.95
    np.testing.assert_array_equal(model.transform(photos[7:])[-1:], model.transform(photos[-1:]))
    assert model.inverse_transform(np.zeros((2, 3))).shape == (2, *model.canvas_, 2)


def test_partial_fit_with_masks_learns_their_mean(cars):
    photos, masks, boxes = cars
    model = PCASeg(preset="paper")
    for part in slice(4), slice(4, None):
        model.partial_fit(photos[part], masks=masks[part], boxes=boxes[part])
    views = model.views(photos, masks=masks, boxes=boxes)
    truth = np.mean([(view.labels > 0) & view.valid for view in views], axis=0)
    everywhere = np.all([view.valid for view in views], axis=0)
    np.testing.assert_allclose(
        model.inverse_transform(np.zeros(10))[0, everywhere, 1], truth[everywhere], atol=1e-5
    )


@pytest.mark.parametrize("params", [{}, {"estimate": "raw", "colours": "global"}])
def test_a_resumed_fit_equals_an_uninterrupted_one(cars, params, tmp_path, monkeypatch):
    photos, _, boxes = cars
    whole = PCASeg(3, preset="paper", tol=0.0, random_state=0, **params).fit(photos, boxes=boxes)
    step, seen = Learner.step, []

    def step_but_stop_once(learner, state):
        seen.append(len(state.history))
        if len(seen) == 5:
            raise KeyboardInterrupt
        return step(learner, state)

    monkeypatch.setattr(Learner, "step", step_but_stop_once)
    monkeypatch.setattr(estimator, "CHECKPOINT_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        clone(whole).fit(photos, boxes=boxes, checkpoint=tmp_path / "checkpoint.npz")
    resumed = clone(whole).fit(photos, boxes=boxes, checkpoint=tmp_path / "checkpoint.npz")
    assert seen[4:6] == [4, 4]
    np.testing.assert_array_equal(resumed.history_, whole.history_)
    np.testing.assert_array_equal(resumed.model_.shapes.bases, whole.model_.shapes.bases)


@pytest.mark.slow
def test_the_paper_preset_reaches_the_thesis_on_horses():
    horses = load_horses()
    model = PCASeg(preset="paper", n_jobs=-1).fit(horses.photos, boxes=horses.boxes)
    views = model.views(horses.photos, boxes=horses.boxes)
    truths = model.views(horses.photos, masks=horses.masks, boxes=horses.boxes)
    hits = [
        (infer(model.model_, view).proba.argmax(axis=-1) == truth.labels)[view.valid]
        for view, truth in zip(views, truths, strict=True)
    ]
    assert np.concatenate(hits).mean() >= 0.874


@pytest.mark.slow
def test_the_default_segments_whole_horse_photos():
    horses = load_horses()
    model = PCASeg(n_jobs=-1, random_state=0).fit(horses.photos)
    assert mean_accuracy(model.predict(horses.photos), horses.masks) >= 0.915
