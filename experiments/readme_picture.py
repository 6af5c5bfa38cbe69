"""Draw docs/cars.png: generated cars, the parts that FSA finds in them with no masks, and its shape space."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from fsa import FSA
from segcore import make_cars
from segcore.draw.latents import plot_grid
from segcore.draw.overlays import plot_overlays

N_CARS = 40
N_SHOWN = 5


def draw() -> Figure:
    photos = make_cars(N_CARS).photos
    model = FSA(n_parts=3, n_latent=2, random_state=0).fit(photos)
    masks = model.predict(photos[:N_SHOWN])

    figure = Figure((10, 4.55), dpi=120, layout="constrained")
    given, found, space = figure.subplots(1, 3, width_ratios=[1, 1, 4.6])
    plot_overlays(photos[:N_SHOWN], [np.zeros_like(mask) for mask in masks], n_columns=1, ax=given)
    plot_overlays(photos[:N_SHOWN], masks, n_columns=1, ax=found)
    plot_grid(model, n_steps=5, reach=1.6, ax=space)
    for ax, title in (
        (given, f"{N_SHOWN} of {N_CARS} photos"),
        (found, "Their parts"),
        (space, "The shape space"),
    ):
        ax.set_title(title)
        ax.set_anchor("N")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("docs/cars.png"))
    arguments = parser.parse_args()
    canvas = FigureCanvasAgg(draw())
    canvas.draw()
    picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    picture.point(lambda level: level | 3).save(arguments.output, optimize=True)  # six bits compress better


if __name__ == "__main__":
    main()
