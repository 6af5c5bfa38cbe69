"""What the shared estimator promises, through the quicker of the two models."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from pcaseg import PCASeg
from segcore import InputError, make_cars
from segcore.model import estimator
from segcore.place.finder import Finder
from segcore.score.metrics import iou

CARS = make_cars(12, seed=1)
PIXELS = [photo.read() for photo in CARS.photos]
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def model():
    return PCASeg(random_state=0).fit(PIXELS)


def test_a_photo_does_not_depend_on_its_company(model):
    np.testing.assert_array_equal(model.predict(PIXELS[:3])[2], model.predict(PIXELS[2:3])[0])


def test_a_fit_does_not_depend_on_the_number_of_jobs(model):
    threaded = PCASeg(random_state=0, n_jobs=3).fit(PIXELS)
    np.testing.assert_array_equal(threaded.transform(PIXELS), model.transform(PIXELS))


def test_a_fit_reuses_its_placements_but_not_its_masks(monkeypatch):
    described, describe = [], Finder.scene
    monkeypatch.setattr(Finder, "scene", lambda *arguments: described.append(1) or describe(*arguments))
    fitted = PCASeg(random_state=0)
    v = fitted.fit_transform(PIXELS[:6], masks=[*CARS.masks[:2], None, None, None, None])
    assert len(described) == 2
    np.testing.assert_array_equal(v, fitted.transform(PIXELS[:6]))


def test_threads_and_a_fork_get_the_same_answer(model):
    expected = model.transform(PIXELS[:2])
    with ThreadPoolExecutor(3) as threads:
        results = list(threads.map(model.transform, [PIXELS[:2]] * 3))
    with multiprocessing.get_context("fork").Pool(1) as child:
        results.append(child.apply_async(model.transform, [PIXELS[:2]]).get(120))
    np.testing.assert_array_equal(results, [expected] * 4)


def test_probabilities_sum_to_one_and_agree_with_the_labels(model):
    (proba,), (labels,) = model.predict_proba(PIXELS[:1]), model.predict(PIXELS[:1])
    np.testing.assert_allclose(proba.sum(axis=-1), 1, atol=1e-5)
    np.testing.assert_array_equal(proba.argmax(axis=-1), labels)


def test_refinement_finds_the_edges_of_a_large_photo(model):
    large = np.asarray(Image.fromarray(PIXELS[0]).resize((2048, 1152), Image.Resampling.BICUBIC))
    (labels,) = model.predict([large])
    assert labels.shape == (1152, 2048)
    assert iou(labels[4::8, 4::8], model.predict(PIXELS[:1])[0]) > 0.93


def test_transparent_pixels_and_those_outside_a_box_are_background(model):
    alpha = np.full(PIXELS[0].shape[:2], 255, np.uint8)
    alpha[:, 150:] = 0
    (clear,) = model.predict([np.dstack([PIXELS[0], alpha])])
    (boxed,) = model.predict(PIXELS[:1], boxes=[(0, 0, 150, 144)])
    for labels in (clear, boxed):
        assert labels[:, :150].any() and not labels[:, 150:].any()


def test_a_photo_of_something_else_has_the_lowest_confidence(model):
    blotches = np.kron(RNG.integers(256, size=(9, 16, 3), dtype=np.uint8), np.ones((16, 16, 1), np.uint8))
    *cars, other = (result.confidence for result in model.segment([*PIXELS, blotches]))
    assert 0 <= other < min(cars) and max(cars) <= 1


def test_a_few_masks_set_what_counts_as_the_figure():
    bodies = [(mask == 1) | (mask == 2) for mask in CARS.masks]
    predicted = PCASeg(random_state=0).fit(PIXELS, masks=bodies[:4] + [None] * 8).predict(PIXELS[4:])
    assert (
        np.mean([labels[mask == 3].mean() for labels, mask in zip(predicted, CARS.masks[4:], strict=True)])
        < 0.3
    )


def test_photos_past_one_batch_are_learned_by_updates(model, monkeypatch):
    monkeypatch.setattr(estimator, "BATCH_SIZE", 8)
    streamed = PCASeg(random_state=0).fit(PIXELS)
    overlaps = map(iou, streamed.predict(PIXELS), model.predict(PIXELS))
    assert np.mean(list(overlaps)) > 0.9


ODD = {
    "flat": [np.full((20, 30, 3), 128, np.uint8)] * 3,
    "one pixel": [np.zeros((1, 1, 3), np.uint8), np.full((1, 1, 3), 255, np.uint8)],
    "slivers": [RNG.integers(256, size=shape, dtype=np.uint8) for shape in [(1, 900), (900, 2), (3, 3)]],
    "noise": list(RNG.integers(256, size=(3, 40, 40, 3), dtype=np.uint8)),
    "duplicates": PIXELS[:1] * 3,
    "transparent": [np.zeros((20, 20, 4), np.uint8)] * 2,
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("photos", ODD.values(), ids=ODD)
def test_odd_photos_give_a_finite_result(model, photos, tmp_path):
    odd = PCASeg(random_state=0).fit(photos)
    odd.save(tmp_path / "odd.npz")
    for fitted in (odd, model):
        for photo, result in zip(photos, fitted.segment(photos), strict=True):
            assert result.labels.shape == photo.shape[:2]
            assert np.isfinite([*result.v, result.confidence, result.preview_proba.sum()]).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [False, True])
def test_empty_and_full_masks_are_believed(value):
    masks = [np.full(PIXELS[0].shape[:2], value)] * 3
    predicted = PCASeg(random_state=0).fit(PIXELS[:3], masks=masks).predict(PIXELS[:1])
    assert predicted[0].mean() == pytest.approx(float(value), abs=0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": PIXELS[:1]}, "at least 2 photos"),
        ({"X": PIXELS[:2], "boxes": [None]}, "1 boxes for 2 photos"),
        ({"X": PIXELS[:2], "boxes": [None, (900, 0, 950, 10)]}, "outside the photo"),
        ({"X": PIXELS[:2], "boxes": [None, (0, 0, float("nan"), 10)]}, "empty or outside"),
    ],
)
def test_a_refused_fit_keeps_the_last_one(model, arguments, message):
    before = model.transform(PIXELS[:1])
    with pytest.raises(InputError, match=message):
        model.fit(**arguments)
    np.testing.assert_array_equal(model.transform(PIXELS[:1]), before)


def test_a_damaged_photo_is_named_and_left_out(tmp_path):
    (tmp_path / "torn.jpg").write_bytes(b"not a photo")
    with pytest.warns(UserWarning, match="torn"):
        fitted = PCASeg(preset="paper", random_state=0).fit([*PIXELS[:3], tmp_path / "torn.jpg"])
    assert list(fitted.skipped_) == ["torn"]


def test_a_photo_that_is_lost_during_the_fit_is_left_out(tmp_path, monkeypatch):
    Image.fromarray(PIXELS[3]).save(lost := tmp_path / "lost.png")
    learn = estimator.learn_framer
    monkeypatch.setattr(estimator, "learn_framer", lambda *arguments: (learn(*arguments), lost.unlink())[0])
    with pytest.warns(UserWarning, match="lost"):
        fitted = PCASeg(preset="paper", random_state=0).fit([*PIXELS[:3], lost])
    assert fitted.model_.shapes.n_shapes == 3


def test_a_checkpoint_of_another_fit_is_refused(tmp_path):
    PCASeg(preset="paper", n_latent=1).fit(PIXELS[:3], checkpoint=tmp_path / "fit.npz")
    with pytest.raises(InputError, match="another n_latent"):
        PCASeg(preset="paper", n_latent=2).fit(PIXELS[:3], checkpoint=tmp_path / "fit.npz")
