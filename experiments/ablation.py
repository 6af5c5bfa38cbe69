"""What each ingredient of default FSA adds, and how honest its probabilities and confidence are.

Unsupervised, on evenly spaced photos of each class. The calibration error is over 15 bins of p(figure) at
every 7th pixel. The last table gives some of the horses their masks, and scores the second half.
"""

from functools import partial

import numpy as np
from protocols import CLASSES, PAPER_CLASSES, Method, complete_from, evenly_spaced, format_cell, make_parser

from fsa import FSA
from segcore.cli.scoring import format_table
from segcore.score.metrics import accuracy, iou

METHODS = {
    row: Method(title, partial(FSA, **parameters))
    for row, title, parameters in [
        ("default", "Default", {}),
        ("no-refine", "No boundary cut (`refine=False`)", {"refine": False}),
        ("colour", 'No texture (`features="colour"`)', {"features": "colour"}),
        ("no-align", "No alignment (`align=False`)", {"align": False}),
        ("long", "Three times the iterations", {"max_iter": 90, "tol": 0}),
    ]
}


def calibration_error(class_name: str, n_photos: int, seed: int) -> float:
    data = CLASSES[class_name]()
    chosen = evenly_spaced(range(len(data.photos)), n_photos)
    photos = [data.photos[index] for index in chosen]
    model = FSA(random_state=seed, n_jobs=-1).fit(photos)
    figure = np.concatenate([1 - proba[..., 0].ravel()[::7] for proba in model.predict_proba(photos)])
    truth = np.concatenate([data.masks[index].ravel()[::7] > 0 for index in chosen])
    gaps = np.bincount((figure * 15).astype(int).clip(0, 14), figure - truth)
    return float(np.abs(gaps).sum() / len(figure))


def with_masks(n_masks: int, seed: int) -> str:
    """Fit all the horses, with masks for some of the first half."""
    data = CLASSES["horses"]()
    half = len(data.photos) // 2
    given = evenly_spaced(range(half), n_masks)
    masks = [data.masks[index] if index in given else None for index in range(len(data.photos))]
    model = FSA(random_state=seed, n_jobs=-1).fit(data.photos, masks=masks if given else None)
    pairs = list(zip(model.predict(data.photos[half:]), data.masks[half:], strict=True))
    return format_cell(
        [{measure.__name__: [measure(*pair) for pair in pairs] for measure in (accuracy, iou)}]
    )


def main() -> None:
    parser = make_parser(__doc__, METHODS, "runs/ablation")
    parser.set_defaults(classes=PAPER_CLASSES, photos=60, seeds=[0])
    arguments = parser.parse_args()
    store, classes, seeds = complete_from(arguments, METHODS), arguments.classes, arguments.seeds
    rows = [
        [METHODS[row].title, *(format_cell(store.read(row, name, seeds)) for name in classes)]
        for row in arguments.rows
    ]
    print(format_table(["Accuracy (IoU)", *classes], rows), end="\n\n", flush=True)
    if not arguments.show:
        errors = [f"{calibration_error(name, arguments.photos, seeds[0]):.3f}" for name in classes]
        print(format_table(["", *classes], [["Expected calibration error", *errors]]), end="\n\n", flush=True)
        cells = [with_masks(n_masks, seeds[0]) for n_masks in (0, 10)]
        print(format_table(["Horses", "No masks", "10 masks"], [["Accuracy (IoU)", *cells]]))


if __name__ == "__main__":
    main()
