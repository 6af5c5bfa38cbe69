"""Parts on `people`: IoU when FSA trains on part maps, and agreement with them when it sees none.

Supervised, the first half of the photos trains and the rest is scored; each label's IoU is over all scored
pixels together. Unsupervised, all are fitted and the second half is scored. NMI and ARI are over all its
labelled pixels together, so a part counts only if it means the same in every photo.
"""

import argparse

import numpy as np
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

from fsa import FSA
from segcore import load_people
from segcore.cli.scoring import format_table
from segcore.describe.colour import to_lab
from segcore.score.metrics import ari, nmi, part_iou

LABELS = ["background", "hair", "skin", "upper", "lower", "shoes"]
LAYOUT_SIZE = (100, 150)


def pooled(label_maps):
    return np.concatenate([labels.ravel() for labels in label_maps])


def resized(labels, size):
    return np.asarray(Image.fromarray(labels).resize(size, Image.Resampling.NEAREST))


def fixed_layout(masks, photos):
    """The commonest training label at each place, stretched over each photo."""
    small = np.stack([resized(mask, LAYOUT_SIZE) for mask in masks])
    layout = np.argmax([(small == label).sum(axis=0) for label in range(len(LABELS))], axis=0).astype(
        np.uint8
    )
    return [resized(layout, photo.shape[::-1]) for photo in photos]


def colour_and_position(photo):
    position = np.indices(photo.shape).reshape(2, -1).T / photo.shape
    return np.column_stack([to_lab(photo.read()[..., :3]).reshape(-1, 3), position])


def k_means(fitted, scored, seed):
    """One clustering of standardised Lab colour and position, shared by all the photos."""
    sample = np.concatenate([colour_and_position(photo)[::199] for photo in fitted])
    scaler = StandardScaler().fit(sample)
    clusters = KMeans(len(LABELS), n_init=3, random_state=seed).fit(scaler.transform(sample))
    return [
        clusters.predict(scaler.transform(colour_and_position(photo))).astype(np.uint8) for photo in scored
    ]


def cells(per_seed):
    """Percentages: the mean over seeds, ± the standard deviation if there are several."""
    values = 100 * np.array(per_seed)
    return [f"{x.mean():.1f}" + (f" ± {x.std(ddof=1):.1f}" if len(x) > 1 else "") for x in values.T]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", nargs="+", default=["texture"], choices=["colour", "texture", "dino"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--photos", type=int, metavar="N", help="use the first N photos")
    parser.add_argument("--only", choices=["supervised", "unsupervised"])
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    people = load_people()
    photos, masks = people.photos[: options.photos], people.masks[: options.photos]
    half = len(photos) // 2
    scored, truth = photos[half:], pooled(masks[half:])

    def overlap(predicted):
        scores = part_iou(pooled(predicted), truth, len(LABELS))
        return [np.mean(scores), *scores]

    def agreement(predicted):
        return [measure(pooled(predicted), truth) for measure in (nmi, ari)]

    def fsa_rows(measure, photos, masks):
        for name in options.features:
            models = (FSA(5, features=name, n_jobs=options.jobs, random_state=seed) for seed in options.seeds)
            yield [
                f"FSA, {name}",
                *cells([measure(m.fit(photos, masks=masks).predict(scored)) for m in models]),
            ]

    if options.only != "unsupervised":
        baseline = ["fixed layout", *cells([overlap(fixed_layout(masks[:half], scored))])]
        rows = [baseline, *fsa_rows(overlap, photos[:half], masks[:half])]
        print(format_table(["Supervised: IoU", "mean", *LABELS], rows), end="\n\n", flush=True)
    if options.only != "supervised":
        baseline = [agreement(k_means(photos, scored, seed)) for seed in options.seeds]
        rows = [["k-means on colour and position", *cells(baseline)], *fsa_rows(agreement, photos, None)]
        print(format_table(["Unsupervised", "NMI", "ARI"], rows))


if __name__ == "__main__":
    main()
