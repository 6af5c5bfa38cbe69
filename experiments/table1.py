"""Table 1 of the FSA paper, with our methods and baselines, on Weizmann horses and Caltech-101.

    python experiments/table1.py                      everything: about an hour on two cores
    python experiments/table1.py --quick              20 photos a class, one seed, no DINOv2
    python experiments/table1.py --rows fsa pcaseg --classes horses --seeds 0

Each cell is stored when it ends, so a second run computes only what is missing. The tables go to standard
output as Markdown. SEGCORE_DATA names the folder of data sets.
"""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from baselines import AllBackground, GrabCut, MeanMask
from protocols import PAPER_CLASSES, Method, Store, complete_from, format_cell, make_parser
from scipy.stats import spearmanr

import fsa
import pcaseg
from segcore.cli.scoring import format_table


def _fsa(**parameters: Any) -> Any:
    return fsa.FSA(n_jobs=1, **parameters)


def _pcaseg(**parameters: Any) -> Any:
    return pcaseg.PCASeg(n_jobs=1, **parameters)


_WHOLE = {
    "background": Method("All background", AllBackground, n_seeds=1),
    "mean-mask": Method("Mean training mask", MeanMask, supervised=True, n_seeds=1),
    "grabcut": Method("OpenCV GrabCut", GrabCut, n_seeds=1, n_scored=60),
    "pcaseg-paper": Method("pcaseg, `paper`", partial(_pcaseg, preset="paper")),
    "fsa-paper": Method("FSA, `paper`, unsupervised", partial(_fsa, preset="paper")),
    "fsa-paper-supervised": Method(
        "FSA, `paper`, supervised", partial(_fsa, preset="paper"), supervised=True
    ),
    "pcaseg": Method("pcaseg", _pcaseg),
    "fsa": Method("FSA, unsupervised", _fsa),
    "fsa-supervised": Method("FSA, supervised", _fsa, supervised=True),
    "pcaseg-dino": Method("pcaseg, DINOv2", partial(_pcaseg, features="dino")),
    "fsa-dino": Method("FSA, DINOv2, unsupervised", partial(_fsa, features="dino")),
    "fsa-dino-supervised": Method("FSA, DINOv2, supervised", partial(_fsa, features="dino"), supervised=True),
}
_ALSO_BOXED = ("background", "mean-mask", "grabcut", "pcaseg-paper", "fsa-paper", "fsa-paper-supervised")
METHODS = _WHOLE | {f"{row}-boxed": replace(_WHOLE[row], boxed=True) for row in _ALSO_BOXED}

QUOTED = {
    "GrabCut": (83.9, 45.1, 83.7, 82.4, 84.5),
    "Borenstein et al.": (93.6, None, None, None, None),
    "LOCUS": (93.1, 91.4, None, None, None),
    "Arora et al.": (None, 95.1, 92.4, 83.1, 93.1),
    "ClassCut": (86.2, 93.1, 89.0, 90.3, 89.8),
    "FSA, unsupervised": (87.3, 82.9, 88.3, 85.7, 88.7),
    "FSA, supervised": (88.0, 93.6, 93.3, 92.1, 90.9),
}
"""Accuracy on `PAPER_CLASSES`, as printed in Table 1 of Eslami and Williams (2011)."""


def measured_table(
    title: str, store: Store, rows: Sequence[str], classes: Sequence[str], seeds: Sequence[int]
) -> str:
    lines = []
    for row in rows:
        cells = [store.read(row, class_name, seeds[: METHODS[row].n_seeds]) for class_name in classes]
        if any(cells):
            n_photos = [len(cell[0]["name"]) if cell else 0 for cell in cells]
            lines.append(
                [METHODS[row].title, *map(format_cell, cells), _counts(map(len, cells)), _counts(n_photos)]
            )
    return (
        format_table([f"{title}: accuracy (IoU)", *classes, "Seeds", "Photos scored"], lines) if lines else ""
    )


def confidence_table(store: Store, rows: Sequence[str], classes: Sequence[str], seeds: Sequence[int]) -> str:
    """The rank correlation between each photo's confidence and its IoU, averaged over seeds."""

    def text(cells: list[dict[str, Any]]) -> str:
        ranks = [spearmanr(cell["confidence"], cell["iou"])[0] for cell in cells]
        return f"{np.mean(ranks):.2f}" if cells else "not run"

    lines = [
        [METHODS[row].title, *(text(store.read(row, class_name, seeds)) for class_name in classes)]
        for row in rows
        if row in ("fsa", "fsa-supervised", "pcaseg")
    ]
    return format_table(["Confidence against IoU", *classes], lines) if lines else ""


def _counts(counts: Iterable[int]) -> str:
    texts = list(map(str, counts))
    return texts[0] if len(set(texts)) == 1 else ", ".join(texts)


def quoted_table(classes: Sequence[str]) -> str:
    columns = [PAPER_CLASSES.index(class_name) for class_name in classes]
    lines = [
        [f"{title} (quoted)", *(str(row[column] or "") for column in columns)]
        for title, row in QUOTED.items()
    ]
    return (
        format_table(["Published, by protocols that may differ: accuracy", *classes], lines)
        if classes
        else ""
    )


def tables(store: Store, arguments: argparse.Namespace) -> str:
    in_paper = [class_name for class_name in arguments.classes if class_name in PAPER_CLASSES]
    others = [class_name for class_name in arguments.classes if class_name not in PAPER_CLASSES]
    pieces = []
    for classes in (in_paper, others):
        for title, boxed in (("Whole photo", False), ("Given true boxes", True)):
            rows = [row for row in arguments.rows if METHODS[row].boxed == boxed]
            pieces.append(measured_table(title, store, rows, classes, arguments.seeds))
    pieces.insert(2, quoted_table(in_paper))
    pieces.append(confidence_table(store, arguments.rows, arguments.classes, arguments.seeds))
    return "\n\n".join(filter(None, pieces))


def main() -> None:
    parser = make_parser(__doc__, METHODS, "runs/table1")
    parser.add_argument("--quick", action="store_true", help="20 photos a class, one seed, no DINOv2")
    arguments = parser.parse_args()
    if arguments.quick:
        arguments.photos, arguments.seeds = arguments.photos or 20, arguments.seeds[:1]
        arguments.rows = [row for row in arguments.rows if "dino" not in row]
    print(tables(complete_from(arguments, METHODS), arguments))


if __name__ == "__main__":
    main()
