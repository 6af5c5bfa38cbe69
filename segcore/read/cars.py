"""Generated side views of cars with true part masks: the built-in demo and test data."""

import numpy as np

from segcore.errors import InputError
from segcore.read.car_painting import SHAPE, Scene, paint_car, paint_surroundings
from segcore.read.car_shapes import BUILDS, vary
from segcore.read.datasets import Dataset
from segcore.read.decode import array_picture, picture_pixels
from segcore.read.lazy import Lazy
from segcore.read.photos import Photo, Photos

BODY_TYPES = tuple(BUILDS)


class CarPhoto(Photo):
    """A car that is painted when it is read. It depends on the seed and the index alone."""

    __slots__ = ("clutter", "index", "seed")

    def __init__(self, index: int, seed: int, clutter: bool) -> None:
        self.name, self.index, self.seed, self.clutter = f"car{index:06d}", index, seed, clutter

    @property
    def shape(self) -> tuple[int, int]:
        return SHAPE

    @property
    def body_type(self) -> str:
        return BODY_TYPES[self.index % len(BODY_TYPES)]

    def read(self, min_area: int | None = None) -> np.ndarray:
        scene, rng = self._paint()
        return picture_pixels(array_picture(scene.finish(rng)), min_area)

    def mask(self) -> np.ndarray:
        """(height, width) uint8: 1 body, 2 windows, 3 wheels."""
        return self._paint()[0].label_map()

    def _paint(self) -> tuple[Scene, np.random.Generator]:
        rng, street_rng = np.random.default_rng([self.seed, self.index]).spawn(2)
        car = vary(self.body_type, rng)
        scene = Scene(car, rng)
        paint_surroundings(scene, car, self.clutter, street_rng)
        paint_car(scene, car, self.body_type == "convertible", rng)
        return scene, rng


def make_cars(n: int, seed: int = 0, clutter: bool = False) -> Dataset:
    """`n` cars of 144 × 256 pixels that face right, the five body types in turn.

    Masks are 1 body, 2 windows and 3 wheels, and labels are the body types. `clutter` puts the same cars in a
    street. Nothing is painted until it is read.
    """
    if n < 1 or seed < 0:
        raise InputError(f"make_cars needs n of at least 1 and a seed of at least 0, not {n} and {seed}.")
    cars = [CarPhoto(index, seed, clutter) for index in range(n)]
    return Dataset(Photos(cars), Lazy(CarPhoto.mask, cars), [car.body_type for car in cars])
