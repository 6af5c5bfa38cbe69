"""Time the grid cut, and the thesis's best setting as a whole, against PyMaxflow on one core.

The energies are those of real runs on the horses. Both sides build and solve, and must agree.
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import maxflow
import numpy as np
from PIL import Image
from protocols import CLASSES, evenly_spaced
from thesis_protocol import frame, run
from threadpoolctl import threadpool_limits

from pcaseg import PRESETS, learn, pairwise_term, restrict
from segcore.describe.colour import colour_bins, colour_odds, to_lab
from segcore.model.cut import STEPS, GridCut, edge_weights
from segcore.model.records import View
from segcore.read.datasets import Dataset

PAPER = replace(PRESETS["paper"], tol=0.0)
Run = tuple[np.ndarray, np.ndarray, list[np.ndarray]]
"""A photo's edge weights, its validity mask, and the odds of each of its cuts."""


def their_cut(weights: np.ndarray, odds: np.ndarray) -> np.ndarray:
    graph = maxflow.GraphFloat(odds.size, weights.size)
    nodes = graph.add_grid_nodes(odds.shape)
    for pairs, (dy, dx) in zip(weights, STEPS, strict=False):
        structure = np.zeros((3, 3))
        structure[1 + dy, 1 + dx] = 1
        graph.add_grid_edges(nodes, pairs, structure, symmetric=True)
    graph.add_grid_tedges(nodes, np.maximum(-odds, 0), np.maximum(odds, 0))
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def thesis_weights(view: View) -> np.ndarray:
    """With no edge into the padding, which PyMaxflow has no mask for."""
    weights = pairwise_term(view, PAPER) * view.valid
    weights[0, :, :-1] *= view.valid[:, 1:]
    weights[1, :-1] *= view.valid[1:]
    return weights


def plain_bins(view: View) -> np.ndarray:
    return view.rgb.astype(int) * 20 // 256 @ [400, 20, 1]


def plain_odds(bins: np.ndarray, valid: np.ndarray, guess: np.ndarray) -> np.ndarray:
    figure, ground = (np.bincount(bins[valid & side], minlength=8000) for side in (guess > 0.5, guess <= 0.5))
    figure, ground = figure / max(figure.sum(), 1), ground / max(ground.sum(), 1)
    likelihood = (figure / (figure + ground + 1e-20))[bins]
    return np.where(likelihood > 0.5, 0.8, -0.8) * valid


def plain_thesis(views: Sequence[View]) -> np.ndarray:
    """The best setting in NumPy and PyMaxflow. Like ours, it finds bins and edges only once."""
    weights, bins = [thesis_weights(view) for view in views], [plain_bins(view) for view in views]
    valid = np.stack([view.valid for view in views])
    guesses = np.broadcast_to(np.hypot(*(np.indices((100, 100)) - 49.5)) <= 15, valid.shape)
    for n_bases in np.repeat(PAPER.schedule, PAPER.max_iter):
        odds = map(plain_odds, bins, valid, guesses)
        figures = np.stack(list(map(their_cut, weights, odds))) & valid
        shapes = np.where(valid, figures, guesses > 0.5).reshape(len(views), -1)
        mean = shapes.mean(axis=0)
        spread = shapes - mean
        mixtures = np.linalg.eigh(spread @ spread.T)[1][:, len(views) - n_bases :]
        guesses = (mean + mixtures @ (mixtures.T @ spread)).reshape(valid.shape)
    return figures


def thesis_runs(views: Sequence[View], n_photos: int) -> list[Run]:
    """Some photos' cuts, from the second iteration of a run on all of them to the last."""
    chosen = evenly_spaced(range(len(views)), n_photos)
    guesses = [restrict(state.model, state.shapes[chosen]) for state in learn(views, PAPER)][:-1]
    return [
        (
            thesis_weights(view),
            view.valid,
            [plain_odds(plain_bins(view), view.valid, guess) for guess in series],
        )
        for view, series in zip(evenly_spaced(views, n_photos), zip(*guesses, strict=True), strict=True)
    ]


def large_runs(data: Dataset, n_photos: int) -> Iterator[Run]:
    """Photos at 1000 x 1000, with Lab histograms of their masks and 8 contrast-sensitive neighbours."""
    for index in evenly_spaced(range(len(data.photos)), n_photos):
        lab = to_lab(np.array(Image.fromarray(data.photos[index].read()).resize((1000, 1000))))
        figure = (
            np.array(Image.fromarray(data.masks[index]).resize((1000, 1000), Image.Resampling.NEAREST)) > 0
        )
        bins = colour_bins(lab)
        yield edge_weights(lab, 5), np.ones_like(figure), [colour_odds(bins, figure, ~figure)[bins]]


def theirs(runs: Sequence[Run]) -> list[np.ndarray]:
    return [their_cut(weights, odds) & valid for weights, valid, series in runs for odds in series]


def cold(runs: Sequence[Run]) -> list[np.ndarray]:
    return [GridCut(weights, valid).solve(odds) for weights, valid, series in runs for odds in series]


def warm(runs: Sequence[Run]) -> list[np.ndarray]:
    return [
        figure for weights, valid, series in runs for figure in map(GridCut(weights, valid).solve, series)
    ]


def timed(function: Callable[[Any], Any], inputs: Any, n_repeats: int) -> tuple[float, np.ndarray]:
    """The least processor time of several calls, and the figures."""
    seconds = []
    for _ in range(n_repeats):
        start = time.process_time()
        figures = function(inputs)
        seconds.append(time.process_time() - start)
    return min(seconds), np.asarray(figures)


def print_row(title: str, target: int, their_side: tuple, our_side: tuple, per_cut: bool = True) -> None:
    (their_time, their_figures), (our_time, our_figures) = their_side, our_side
    agreement = np.mean(their_figures == our_figures)
    if agreement < 0.99:
        raise SystemExit(f"{title}: the two sides agree on only {agreement:.1%} of the pixels.")
    scale, unit = (1000 / len(our_figures), "ms") if per_cut else (1, "s")
    times = " | ".join(f"{scale * seconds:.3g} {unit}" for seconds in (their_time, our_time))
    print(f"| {title} | {times} | {their_time / our_time:.1f}× | {target}× | {agreement:.2%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, metavar="N", help="use only N horses, at least 12")
    data = CLASSES["horses"]()
    framed = frame(data, parser.parse_args().photos)
    views = framed.views
    runs, large = thesis_runs(views, 30), list(large_runs(data, 6))
    print("| Case | PyMaxflow | Ours | Ratio | Target | Same pixels |\n|---|--:|--:|--:|--:|--:|")
    small = timed(theirs, runs, 3)
    print_row("100 × 100, 4 neighbours, cold", 3, small, timed(cold, runs, 3))
    print_row("1000 × 1000, 8 neighbours, cold", 2, timed(theirs, large, 2), timed(cold, large, 2))
    print_row("100 × 100, a run's cuts, warm", 5, small, timed(warm, runs, 3))
    title = f"The thesis's best setting, {len(views)} photos"
    print_row(title, 5, timed(plain_thesis, views, 2), timed(partial(run, framed), PAPER, 2), per_cut=False)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
