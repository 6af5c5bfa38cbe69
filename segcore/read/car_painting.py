"""Paints a generated car, its label map and its surroundings."""

import colorsys
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from segcore.read import car_shapes
from segcore.read.car_shapes import Build

SHAPE = (144, 256)
BODY, WINDOWS, WHEELS = 1, 2, 3

_FINE = 3
"""Drawing is this much finer than the photo, for smooth edges. It is odd, so a pixel has a centre."""

Colour = tuple[int, ...]


class Scene:
    """A picture and its label map, drawn on together in the car's metres."""

    def __init__(self, car: Build, rng: np.random.Generator) -> None:
        height, width = _FINE * SHAPE[0], _FINE * SHAPE[1]
        self.picture, self.labels = Image.new("RGB", (width, height)), Image.new("L", (width, height))
        self._pens = ImageDraw.Draw(self.picture, "RGBA"), ImageDraw.Draw(self.labels)
        self._scale = width / 5.9 * rng.uniform(0.95, 1.05)
        centre, road = width * rng.uniform(0.47, 0.53), height * rng.uniform(0.75, 0.81)
        self._origin = np.array([centre - self._scale * car.length / 2, road])

    def polygon(self, points: Any, colour: Colour, label: int | None = None) -> None:
        """Fill (n, 2) points. A fourth channel makes the colour translucent, and no label keeps the old."""
        pixels = (self._origin + np.asarray(points) * (self._scale, -self._scale)).ravel().tolist()
        self._pens[0].polygon(pixels, colour)
        if label is not None:
            self._pens[1].polygon(pixels, label)

    def box(self, x: float, y: float, width: float, height: float, colour: Colour) -> None:
        """Fill a rectangle from its lower left corner."""
        self.polygon([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], colour)

    def finish(self, rng: np.random.Generator) -> np.ndarray:
        """(height, width, 3) uint8, lit from above and one side, with sensor noise."""
        rows, columns = np.linspace(1, -1, SHAPE[0])[:, None], np.linspace(-1, 1, SHAPE[1])
        light = 1 + rng.uniform(0.05, 0.15) * rows + rng.uniform(-0.08, 0.08) * columns
        noise = rng.standard_normal((*SHAPE, 3), np.float32) * rng.uniform(1.5, 4)
        pixels = np.asarray(self.picture.reduce(_FINE)) * light[..., None].astype(np.float32) + noise
        return np.rint(pixels).clip(0, 255).astype(np.uint8)

    def label_map(self) -> np.ndarray:
        """(height, width) uint8, the label at each pixel's centre."""
        return np.array(self.labels.resize(SHAPE[::-1], Image.Resampling.NEAREST))


def paint_surroundings(scene: Scene, car: Build, clutter: bool, rng: np.random.Generator) -> None:
    """A pale backdrop, a road and the car's shadow. Clutter is buildings, trees, posts and road marks."""
    horizon = rng.uniform(0.25, 0.6)
    scene.box(-2, horizon, 9, 4, _colour(rng, (0, 1), (0.02, 0.15), (0.78, 0.9)))
    if clutter:
        _paint_street(scene, horizon, rng)
    scene.box(-2, -2, 9, horizon + 2, _colour(rng, (0.05, 0.2), (0, 0.1), (0.6, 0.75)))
    if clutter:
        for x in np.arange(-2, 7, 1.5) + rng.random():
            scene.box(x, -0.45, 0.8, 0.07, (235, 232, 215))
    for spread in np.linspace(0.85, 1.1, 5):
        scene.polygon(_ellipse(car.length / 2, 0.02, spread * car.length / 2, spread**3 * 0.1), (0, 0, 0, 16))


def _paint_street(scene: Scene, horizon: float, rng: np.random.Generator) -> None:
    for x in rng.uniform(-1.5, 5, 5):
        width, height = rng.uniform(0.7, 1.8), rng.uniform(0.8, 2.4)
        scene.box(x, horizon, width, height, _colour(rng, (0, 1), (0.05, 0.4), (0.45, 0.85)))
        pane = _colour(rng, (0.5, 0.65), (0.1, 0.4), (0.25, 0.8))
        for left in np.arange(x + 0.12, x + width - 0.25, 0.36):
            for bottom in np.arange(horizon + 0.25, horizon + height - 0.3, 0.48):
                scene.box(left, bottom, 0.18, 0.25, pane)
    for x, height in rng.uniform((-1, 0.9), (5.5, 1.9), (3, 2)):
        scene.box(x - 0.04, horizon, 0.08, height, (84, 62, 44))
        for dx, dy, radius in rng.uniform((-0.3, -0.2, 0.12), (0.3, 0.25, 0.3), (7, 3)):
            leaves = _colour(rng, (0.22, 0.35), (0.4, 0.7), (0.3, 0.55))
            scene.polygon(_ellipse(x + dx, horizon + height + dy, radius, radius), leaves)


def paint_car(scene: Scene, car: Build, open_top: bool, rng: np.random.Generator) -> None:
    """Body, windows and wheels, with the trim that belongs to each."""
    paint = _colour(rng, (0, 1), (0.5, 0.95), (0.5, 0.9))
    tint = _colour(rng, (0.53, 0.6), (0.25, 0.45), (0.36, 0.52))
    (_paint_windscreen if open_top else _paint_cabin)(scene, car, paint, tint)
    scene.polygon(car_shapes.body(car), paint, BODY)
    _paint_trim(scene, car)
    rim, n_spokes = _colour(rng, (0, 1), (0, 0.04), (0.5, 0.75)), int(rng.integers(5, 8))
    for x in car_shapes.axles(car):
        _paint_wheel(scene, x, car.wheel, rim, 2 * np.pi * (rng.random() + np.arange(n_spokes) / n_spokes))


def _paint_cabin(scene: Scene, car: Build, paint: Colour, tint: Colour) -> None:
    glass = car_shapes.glass(car)
    scene.polygon(car_shapes.cabin(car), paint, BODY)
    scene.polygon(glass, tint, WINDOWS)
    for level in np.linspace(car.belt, glass[:, 1].max(), 5)[1:-1]:
        above = glass[:, 1] > level
        scene.polygon(glass[above] if above.sum() > 2 else glass, (255, 255, 255, 10))
    for x in car_shapes.pillars(car):
        top = car.roof - 0.05
        scene.polygon([(x, car.belt), (x + 0.08, car.belt), (x + 0.03, top), (x - 0.04, top)], paint, BODY)


def _paint_windscreen(scene: Scene, car: Build, paint: Colour, tint: Colour) -> None:
    top, front, _ = glass = car_shapes.windscreen(car)
    scene.polygon(glass, tint, WINDOWS)
    scene.polygon([top, front, front + (0.1, 0), top + (0.06, 0.03)], paint, BODY)
    scene.polygon(_ellipse(top[0] - 0.65, car.belt + 0.05, 0.09, 0.17), (70, 52, 44), BODY)


def _paint_trim(scene: Scene, car: Build) -> None:
    """Shading that deepens towards the sill, a highlight, doors and lamps."""
    outline = car_shapes.body(car)
    for level in np.linspace(car.sill + 0.08, car.belt - 0.25, 7):
        scene.polygon(np.minimum(outline, (np.inf, level)), (0, 0, 0, 12))
    scene.box(0.25, car.belt - 0.17, 0.78 * car.length, 0.05, (255, 255, 255, 45))
    doors = car_shapes.pillars(car) or [car.cabin_front * car.length - 1.35]
    for x in [*doors, car.cabin_front * car.length - 0.15]:
        scene.box(x + 0.03, car.sill + 0.08, 0.012, car.belt - car.sill - 0.08, (0, 0, 0, 90))
    for x in doors:
        scene.box(x + 0.13, car.belt - 0.14, 0.16, 0.03, (0, 0, 0, 110))
    scene.polygon(_ellipse(car.length - 0.21, car.nose - 0.06, 0.15, 0.05), (245, 240, 205))
    scene.polygon(_ellipse(0.14, car.belt - 0.19, 0.11, 0.055), (170, 20, 25))


def _paint_wheel(scene: Scene, x: float, radius: float, rim: Colour, spokes: np.ndarray) -> None:
    scene.polygon(_ellipse(x, radius + 0.02, radius + 0.025, radius + 0.02), (14, 14, 16), WHEELS)
    scene.polygon(_ellipse(x, radius, radius, radius), (34, 34, 37), WHEELS)
    scene.polygon(_ellipse(x, radius, 0.62 * radius, 0.62 * radius), rim)
    for angle in spokes:
        gap = np.array([0.2, 0.55, 0.55]) * radius * np.exp(1j * (angle + np.array([0, -0.34, 0.34])))
        scene.polygon(np.column_stack([x + gap.real, radius + gap.imag]), (40, 40, 44))


def _ellipse(x: float, y: float, half_width: float, half_height: float) -> np.ndarray:
    angles = np.arange(32) * (np.pi / 16)
    return np.column_stack([x + half_width * np.cos(angles), y + half_height * np.sin(angles)])


def _colour(rng: np.random.Generator, *hsv_ranges: tuple[float, float]) -> Colour:
    return tuple(round(255 * c) for c in colorsys.hsv_to_rgb(*(rng.uniform(*span) for span in hsv_ranges)))
