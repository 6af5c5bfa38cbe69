"""The outlines of generated cars, in metres: x runs from the tail to the nose, and y up from the road."""

from typing import NamedTuple

import numpy as np


class Build(NamedTuple):
    """A car's measurements. The cabin's four corners are shares of the length, and the rest are metres."""

    length: float
    sill: float
    belt: float
    roof: float
    nose: float
    wheel: float
    cabin_back: float
    roof_back: float
    roof_front: float
    cabin_front: float
    rear_overhang: float


BUILDS = {
    "convertible": Build(4.25, 0.17, 0.88, 1.27, 0.64, 0.34, 0.44, 0.50, 0.56, 0.71, 0.85),
    "coupe": Build(4.50, 0.15, 0.85, 1.28, 0.60, 0.34, 0.09, 0.37, 0.54, 0.71, 0.92),
    "hatchback": Build(3.85, 0.19, 0.93, 1.50, 0.72, 0.31, 0.02, 0.14, 0.58, 0.79, 0.62),
    "saloon": Build(4.75, 0.19, 0.94, 1.46, 0.72, 0.33, 0.16, 0.30, 0.57, 0.73, 1.05),
    "suv": Build(4.60, 0.32, 1.17, 1.80, 1.02, 0.41, 0.01, 0.07, 0.60, 0.73, 0.90),
}
_SPREAD = Build(0.06, 0.008, 0.012, 0.018, 0.02, 0.008, 0.005, 0.01, 0.008, 0.008, 0.025)
_PILLAR = 0.08


def vary(body_type: str, rng: np.random.Generator) -> Build:
    """One car of a type."""
    return Build(*rng.normal(BUILDS[body_type], _SPREAD))


def axles(car: Build) -> tuple[float, float]:
    """x of the rear and the front wheel."""
    return car.rear_overhang, 0.815 * car.length


def body(car: Build) -> np.ndarray:
    """(n, 2) outline of everything below the windows."""
    back, front = car.cabin_back * car.length, car.cabin_front * car.length
    corners = [
        (0.10, car.sill + 0.07),
        (-0.02, car.sill + 0.25),
        (0.03, car.belt),
        (back + 0.1, car.belt + 0.04),
        (front, car.belt + 0.02),
        (car.length - 0.45, (car.belt + 2 * car.nose) / 3 + 0.05),
        (car.length - 0.04, car.nose),
        (car.length + 0.02, car.sill + 0.2),
        (car.length - 0.06, car.sill),
        (car.rear_overhang, car.sill),
    ]
    return rounded(np.array(corners), 0.16)


def cabin(car: Build, inset: float = 0.0) -> np.ndarray:
    """(n, 2) outline of the roof and its pillars, or with an `inset`, of the glass within them."""
    foot = car.belt + (0.02 if inset else -0.12)
    corners = [
        (car.cabin_back * car.length + 3 * inset, foot),
        (car.cabin_back * car.length + 3 * inset, car.belt + 0.03),
        (car.roof_back * car.length + 1.5 * inset, car.roof - 0.02 - inset),
        ((car.roof_back + car.roof_front) / 2 * car.length, car.roof + 0.02 - inset),
        (car.roof_front * car.length - 0.3 * inset, car.roof - 0.02 - inset),
        (car.cabin_front * car.length - 1.5 * inset, car.belt + 0.03),
        (car.cabin_front * car.length - 1.5 * inset, foot),
    ]
    return rounded(np.array(corners), 0.2)


def glass(car: Build) -> np.ndarray:
    """(n, 2) outline of the side windows."""
    return cabin(car, _PILLAR)


def windscreen(car: Build) -> np.ndarray:
    """(3, 2) the glass of an open car: its top, then its front and back corners on the belt line."""
    top, front = car.roof_front * car.length, car.cabin_front * car.length
    return np.array([(top, car.roof), (front, car.belt), (top - 0.12, car.belt)])


def pillars(car: Build) -> list[float]:
    """x of the posts between side windows, which are also the backs of the doors."""
    first = car.cabin_front * car.length - 1.3
    return [x for x in (first, first - 0.95) if x > car.roof_back * car.length + 0.3]


def rounded(corners: np.ndarray, radius: float) -> np.ndarray:
    """A closed polygon with each corner replaced by a quadratic curve that starts up to `radius` from it."""
    ends = []
    for shift in (1, -1):
        edges = np.roll(corners, shift, axis=0) - corners
        ends.append(corners + edges * np.minimum(0.5, radius / np.linalg.norm(edges, axis=1, keepdims=True)))
    t = np.linspace(0, 1, 5)[:, None, None]
    curves = (1 - t) ** 2 * ends[0] + 2 * t * (1 - t) * corners + t**2 * ends[1]
    return curves.transpose(1, 0, 2).reshape(-1, 2)
