"""FSA as its users call it, on generated cars."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from fsa import FSA, choose_sizes
from fsa.selection import SizeScores
from segcore import InputError, load_horses, load_images, load_labels, make_cars
from segcore.score.metrics import accuracy, part_iou

QUICK = {"preset": "paper", "n_parts": 1, "max_iter": 2, "random_state": 0}


@pytest.fixture(scope="module")
def cars():
    return make_cars(20)


@pytest.fixture(scope="module")
def model(cars):
    return FSA(random_state=0).fit(cars.photos)


def leave_one_out(v, labels):
    svm = make_pipeline(StandardScaler(), SVC(kernel="linear", C=100))
    return cross_val_score(svm, v, labels, cv=LeaveOneOut()).sum()


def test_finds_body_windows_and_wheels(model, cars):
    predicted, truth = np.ravel(model.predict(cars.photos)), np.ravel(list(cars.masks))
    meaning = np.uint8([np.bincount(truth[predicted == part]).argmax() for part in range(4)])
    assert meaning[0] == 0
    assert part_iou(meaning[predicted], truth, 4).min() > 0.5
    assert model.converged_


def test_v_is_standard_and_names_the_body_type(model, cars):
    v = model.transform(cars.photos)
    assert v.shape == (20, 4)
    np.testing.assert_allclose(v.std(axis=0), 1, atol=0.25)
    assert leave_one_out(v, cars.labels) >= 19


def test_posterior_draws_surround_the_mean(model, cars):
    draws = model.sample_posterior(cars.photos[:2], n_draws=60)
    assert draws.shape == (2, 60, 4)
    assert (np.abs(draws.mean(axis=1) - model.transform(cars.photos[:2])) < 1.5 * draws.std(axis=1)).all()
    assert next(model.segment(cars.photos[:1])).diagnostics.keys() == {"shrinks", "ess", "r_hat"}


def test_samples_follow_the_shape_model(model):
    samples = model.sample(8)
    proba = model.inverse_transform(samples.v)
    assert samples.images.shape == (8, *model.canvas_, 3)
    np.testing.assert_allclose(
        np.eye(4)[samples.labels].mean(axis=(1, 2)), proba.mean(axis=(1, 2)), atol=0.01
    )
    assert (samples.labels == proba.argmax(axis=3)).mean() > 0.9
    np.testing.assert_array_equal(model.sample(8).images, samples.images)
    assert (model.sample(8, random_state=5).v != samples.v).all()


def test_new_cars_score_above_noise(model, rng):
    noise = rng.integers(256, size=(24, 40, 3), dtype=np.uint8).repeat(6, axis=0).repeat(6, axis=1)
    scores = model.score_samples([*make_cars(2, seed=7).photos, noise])
    assert scores[:2].min() > scores[2] + 1


def test_a_photo_gives_one_result_after_saving_pickling_and_in_any_company(model, cars, tmp_path):
    model.save(tmp_path / "model.npz")
    expected = model.transform(cars.photos[:3])[2:]
    for copy in (FSA.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.transform(cars.photos[2:3]), expected)


def test_a_model_file_whose_arrays_disagree_is_refused(model, tmp_path):
    model.save(tmp_path / "model.npz")
    arrays = dict(np.load(tmp_path / "model.npz"))
    name = next(name for name in arrays if name.endswith("colour_counts"))
    np.savez(tmp_path / "damaged.npz", **arrays | {name: arrays[name][..., :5]})
    with pytest.raises(InputError, match="damaged"):
        FSA.load(tmp_path / "damaged.npz")


def test_jobs_do_not_change_the_model(cars):
    one, two = (FSA(**QUICK | {"n_parts": 2}, n_jobs=n_jobs).fit(cars.photos).model_ for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.shape.stacked, two.shape.stacked)


def test_a_resumed_fit_equals_an_uninterrupted_one(cars, tmp_path, monkeypatch):
    estimator = FSA(**QUICK | {"n_parts": 2, "max_iter": 3})
    expected = clone(estimator).fit(cars.photos[:6]).model_.shape.stacked
    with monkeypatch.context() as patch:
        patch.setattr("segcore.model.estimator.CHECKPOINT_SECONDS", -1)
        patch.setattr("fsa.learner.Learner.finish", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            estimator.fit(cars.photos[:6], checkpoint=tmp_path / "checkpoint.npz")
    estimator.fit(cars.photos[:6], checkpoint=tmp_path / "checkpoint.npz")
    np.testing.assert_array_equal(estimator.model_.shape.stacked, expected)


def test_pipeline_and_grid_search(cars):
    search = GridSearchCV(
        make_pipeline(FSA(**QUICK), SVC()), {"fsa__n_latent": [1, 2]}, cv=2, error_score="raise"
    )
    search.fit(list(cars.photos[:10]), cars.labels[:10])
    assert search.best_estimator_[0].n_latent_ == search.best_params_["fsa__n_latent"]
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_[0]).sample()


def test_masks_set_the_number_of_parts(cars):
    photos, parts = cars.photos[:4], list(cars.masks[:4])
    figures = [mask > 0 for mask in parts]
    paper = FSA(preset="paper", max_iter=1)
    assert paper.fit(photos, masks=[np.minimum(mask, 2) for mask in parts]).n_parts_ == 2
    assert paper.fit(photos, masks=figures).n_parts_ == 1
    with pytest.raises(InputError, match="first batch"):
        paper.partial_fit(photos, masks=parts)
    with pytest.raises(InputError, match="3 parts, but n_parts is 2"):
        paper.set_params(n_parts=2).fit(photos, masks=parts)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_two_blank_photos_give_finite_results(preset):
    photos = [np.full((20, 30, 3), 255, np.uint8)] * 2
    fitted = FSA(n_latent=5, preset=preset, max_iter=3, random_state=0).fit(photos)
    assert np.isfinite(fitted.transform(photos)).all()
    np.testing.assert_allclose(fitted.predict_proba(photos)[0].sum(axis=2), 1, atol=1e-4)


@pytest.mark.parametrize(
    "bad",
    [
        {"n_parts": 0},
        {"temper": "high"},
        {"smoothness": np.nan},
        {"n_colours": 2},
        {"local": "yes"},
        {"n_latent": 2, "local": True, "preset": "paper"},
    ],
)
def test_impossible_parameters_are_named(cars, bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        FSA(**bad).fit(cars.photos[:2])


def test_held_out_evidence_prefers_parts_and_axes_for_cars(cars):
    compared = choose_sizes(cars.photos, (1, 3), (1, 4), estimator=FSA(max_iter=6, random_state=0))
    assert compared.best == {"n_parts": 3, "n_latent": 4}
    assert len(str(compared).splitlines()) == 5


def test_a_larger_model_must_win_by_a_standard_error():
    scores = np.array([[0.0, 0, 0, 0], [1, 1, 1, 1], [2, 0.2, 2, 0.2]])
    assert SizeScores([(1, 2), (2, 2), (3, 8)], scores).best == {"n_parts": 2, "n_latent": 2}


@pytest.mark.slow
def test_v_names_the_studio_cars():
    folder = Path(os.environ["SEGCORE_DATA"]) / "studio_cars"
    photos = load_images(folder / "images")
    labels, _ = load_labels(folder / "labels.csv", photos)
    assert (
        np.median(
            [leave_one_out(FSA(3, random_state=seed).fit_transform(photos), labels) for seed in range(3)]
        )
        >= 29
    )


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_horses_do_not_drift(preset):
    horses = load_horses()
    photos, masks, boxes = (
        horses.photos[::4],
        horses.masks[::4],
        horses.boxes[::4] if preset == "paper" else None,
    )
    usual = FSA(preset=preset, random_state=0).fit(photos, boxes=boxes)
    long = clone(usual).set_params(max_iter=3 * len(usual.history_), tol=0).fit(photos, boxes=boxes)
    before, after = (
        np.mean(list(map(accuracy, m.predict(photos, boxes=boxes), masks))) for m in (usual, long)
    )
    assert before > 0.873
    assert after > before - 0.003
