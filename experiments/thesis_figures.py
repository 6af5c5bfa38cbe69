"""Figures 3.4 to 3.9 of the thesis. `thesis.py` draws them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from protocols import evenly_spaced
from thesis_protocol import Framed

from pcaseg import (
    PRESETS,
    Settings,
    align_by_centroid,
    cumulative_energy,
    fit_shapes,
    learn,
    modes_of_variation,
    restrict,
)

PAPER = PRESETS["paper"]
COMPARISONS = {
    "3.6": {"Raw": replace(PAPER, estimate="raw"), "MAP": PAPER},
    "3.7": {"Global": replace(PAPER, colours="global"), "Individual": PAPER},
    "3.9": {"No shape model": replace(PAPER, deformation=False, max_iter=33), "Shape model": PAPER},
}


def draw_figures(
    framed: Framed, masks: Sequence[np.ndarray], segment: Callable[[Settings], np.ndarray], folder: Path
) -> np.ndarray:
    """Write the pictures, and return the cumulative energy of the true masks."""
    shapes = align_by_centroid(masks)
    energy = cumulative_energy(shapes)
    figures = {"3.4": energy_plot(energy), "3.5": modes_plot(shapes), "3.8": stages_plot(framed)}
    shown = evenly_spaced(range(len(framed.views)), 8)
    for number, rows in COMPARISONS.items():
        results = {title: segment(settings)[shown] for title, settings in rows.items()}
        figures[number] = sheet({"Photo": [padded(framed, index) for index in shown], **results})
    for number, figure in figures.items():
        figure.savefig(folder / f"figure-{number}.png", dpi=110)
    return energy


def energy_plot(energy: np.ndarray) -> Figure:
    figure = Figure(figsize=(5, 4), layout="constrained")
    axes, counts = figure.subplots(), np.arange(1, len(energy) + 1)
    axes.plot(counts, energy, label="True masks")
    axes.plot(counts, counts / len(energy), "--", label="Equal variances")
    axes.set(xlabel="Bases", ylabel="Share of the variance", ylim=(0, 1.01))
    axes.legend()
    return figure


def modes_plot(shapes: np.ndarray) -> Figure:
    model = fit_shapes(shapes, 3)
    plus, minus = modes_of_variation(model, 30)
    rows = {"δ = 30": [model.mean, *plus], "δ = -30": [model.mean, *minus]}
    return sheet(rows, ["Mean", "Basis 1", "Basis 2", "Basis 3"])


def stages_plot(framed: Framed) -> Figure:
    """Each horse's ŝ at the end of each stage."""
    shown = evenly_spaced(range(len(framed.views)), 4)
    stages = [
        restrict(state.model, state.shapes[shown]) for state in learn(framed.views, PAPER) if state.ends_stage
    ]
    rows = {
        f"Horse {index + 1}": [padded(framed, index), *guesses]
        for index, *guesses in zip(shown, *stages, strict=True)
    }
    return sheet(rows, ["Photo", *(f"K = {k}" for k in PAPER.schedule)])


def padded(framed: Framed, index: int) -> np.ndarray:
    return np.where(framed.valid[index, ..., None], framed.views[index].rgb, 128)


def sheet(rows: Mapping[str, Sequence[np.ndarray]], titles: Sequence[str] = ()) -> Figure:
    n_columns = max(map(len, rows.values()))
    figure = Figure(figsize=(1.4 * n_columns + 0.3, 1.4 * len(rows) + 0.3), layout="constrained")
    grid = figure.subplots(len(rows), n_columns, subplot_kw={"xticks": [], "yticks": []})
    for line, (label, images) in zip(grid, rows.items(), strict=True):
        line[0].set_ylabel(label)
        for axes, image in zip(line, images, strict=True):
            axes.imshow(image, cmap="gray", vmin=0, vmax=1)
    for axes, title in zip(grid[0], titles, strict=False):
        axes.set_title(title, fontsize="medium")
    return figure
