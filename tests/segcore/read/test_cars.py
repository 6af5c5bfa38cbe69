import pickle
import tracemalloc
from collections import Counter

import numpy as np

from segcore.read.cars import make_cars
from segcore.score.metrics import iou


def test_a_car_depends_on_the_seed_and_its_index_alone():
    photo = make_cars(3).photos[2]
    assert np.array_equal(pickle.loads(pickle.dumps(photo)).read(), make_cars(50).photos[2].read())
    assert not np.array_equal(photo.read(), make_cars(3, seed=1).photos[2].read())


def test_types_are_balanced_and_vary():
    cars = make_cars(20)
    assert list(Counter(cars.labels).values()) == [4] * 5
    assert cars.labels[0] == cars.labels[5]
    assert 0.5 < iou(cars.masks[0], cars.masks[5]) < 0.99


def test_windows_lie_above_the_body_and_dark_wheels_below_it():
    cars = make_cars(10)
    for photo, mask, (xmin, _, xmax, _) in zip(cars.photos, cars.masks, cars.boxes, strict=True):
        body, windows, wheels = (np.nonzero(mask == part)[0].mean() for part in (1, 2, 3))
        assert windows < body < wheels
        assert np.median(photo.read()[mask == 3]) < 70
        assert 0 < xmin < xmax < photo.shape[1]


def test_clutter_changes_the_surroundings_only():
    plain, street = make_cars(1), make_cars(1, clutter=True)
    changed = (plain.photos[0].read() != street.photos[0].read()).any(axis=2)
    assert np.array_equal(plain.masks[0], street.masks[0])
    assert changed[plain.masks[0] == 0].mean() > 0.3 > changed[plain.masks[0] > 0].mean()


def test_nothing_is_painted_until_it_is_read():
    tracemalloc.start()
    cars = make_cars(10_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 300 * len(cars.photos)
