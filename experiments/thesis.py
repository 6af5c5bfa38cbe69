"""Tables 3.1 to 3.4 and figures 3.4 to 3.9 of the thesis, on the Weizmann horses.

Prints each table beside the thesis's numbers. Finished cells are stored, so a second call carries on.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np
from protocols import CLASSES, evenly_spaced
from thesis_figures import draw_figures
from thesis_protocol import Framed, frame, run

from pcaseg import PRESETS, Settings, infer, learn
from segcore.write.atomic import atomic_path

PAPER = PRESETS["paper"]
BUDGET = len(PAPER.schedule) * PAPER.max_iter
"""A run without stages gets as many iterations as one with them."""
COLUMNS = {
    "No shape model": {"deformation": False, "max_iter": BUDGET},
    **{f"K = {k}": {"n_latent": k, "incremental": False, "max_iter": BUDGET} for k in (5, 10, 20, 50, 100)},
    "Incremental": {},
}
TITLES = {"raw": "Table 3.1: raw, scaled by 0.08", "ml": "Table 3.2: ML", "map": "Table 3.3: MAP"}
PUBLISHED = {
    ("raw", "individual"): "72.68 71.13 72.03 72.41 72.47 - 72.25",
    ("raw", "global"): "73.42 73.37 73.55 73.39 73.37 - 73.80",
    ("ml", "individual"): "74.62 83.36 83.69 83.26 81.12 - 86.24",
    ("ml", "global"): "73.35 73.55 74.29 74.85 75.07 74.65 72.80",
    ("map", "individual"): "77.12 86.62 85.92 85.17 84.00 - 87.40",
    ("map", "global"): "74.78 74.82 74.74 75.03 75.38 75.11 74.26",
}


def stored_figures(framed: Framed, folder: Path, settings: Settings) -> np.ndarray:
    """One cell's segmentations, computed unless they are there."""
    key = sha256(json.dumps(asdict(settings)).encode()).hexdigest()[:16]
    path = folder / "cells" / f"{key}.npz"
    if not path.exists():
        figures = run(framed, settings)
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            np.savez_compressed(file, figures=figures)
    return np.load(path)["figures"]


def cell(framed: Framed, figures: np.ndarray) -> str:
    return "{:.1f} ({:.0f})".format(*framed.scores(figures))


def variation_rows(framed: Framed, folder: Path, estimate: str) -> Iterator[list[str]]:
    for colours in ("individual", "global"):
        yield [colours, "thesis", *PUBLISHED[estimate, colours].split()]
        for reading, binarise in (("thresholded", True), ("grey", False)):
            base = replace(PAPER, estimate=estimate, colours=colours, binarise=binarise)
            runs = (stored_figures(framed, folder, replace(base, **changes)) for changes in COLUMNS.values())
            yield ["", reading, *(cell(framed, figures) for figures in runs)]


def summary_rows(framed: Framed, folder: Path) -> Iterator[list[str]]:
    yield ["ClassCut, as the thesis quotes it", "86.2"]
    yield ["The thesis", "87.4"]
    *_, state = learn(framed.views, PAPER)
    yield ["`paper`", cell(framed, state.figures)]
    afresh = np.stack([infer(state.model, view).proba[..., 1] > 0.5 for view in framed.views])
    yield ["`paper`, each photo segmented afresh by the fitted model", cell(framed, afresh)]
    for title, changes in (
        ("with up to 30 iterations for each K", {"max_iter": 30}),
        ("with u as the unary term", {"unary": "likelihood"}),
        ("without appendix B's term", {"edge_weight": 0.0}),
    ):
        yield [f"`paper` {title}", cell(framed, stored_figures(framed, folder, replace(PAPER, **changes)))]
    yield ["All background", cell(framed, np.zeros_like(framed.truth))]
    mean_mask = np.broadcast_to(framed.truth.mean(axis=0) > 0.5, framed.truth.shape)
    yield ["The mean of the true masks", cell(framed, mean_mask)]


def print_table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n**{title}**\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use 24 horses")
    parser.add_argument("--store", type=Path, default=Path("runs/thesis"), help="where cells and figures go")
    arguments = parser.parse_args()
    most, folder = (24, arguments.store / "quick") if arguments.quick else (None, arguments.store)
    data = CLASSES["horses"]()
    framed = frame(data, most)
    for estimate, title in TITLES.items():
        print_table(title, ["Colours", "ŝ", *COLUMNS], variation_rows(framed, folder, estimate))
    print_table("Table 3.4: the best setting", ["Method", "Accuracy (IoU)"], summary_rows(framed, folder))
    energy = draw_figures(
        framed, evenly_spaced(data.masks, most), partial(stored_figures, framed, folder), folder
    )
    n_bases = min(100, len(energy))
    print(f"\nThe first {n_bases} bases of the true masks hold {energy[n_bases - 1]:.0%} of their variance.")
    print(f"Figures 3.4 to 3.9 are in {folder}.")


if __name__ == "__main__":
    main()
