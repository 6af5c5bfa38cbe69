"""Name each car's body type from v alone, after an unsupervised fit: the paper's leave-one-out SVM.

The studio cars are read from $SEGCORE_DATA/studio_cars, and left out if that variable is unset.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from fsa import FSA
from segcore import load_images, load_labels, make_cars
from segcore.cli.scoring import format_table
from segcore.score.classify import classify


def car_sets():
    """Each set's title, photos, labels and families."""
    generated = make_cars(20)
    yield "20 generated", generated.photos, generated.labels, None
    if "SEGCORE_DATA" in os.environ:
        folder = Path(os.environ["SEGCORE_DATA"]) / "studio_cars"
        photos = load_images(folder / "images")
        yield "30 studio", photos, *load_labels(folder / "labels.csv", photos)


def count_correct(v, labels, groups):
    """By `classify`, by a plain linear SVM, and by `classify` with whole families held out."""
    linear = make_pipeline(StandardScaler(), SVC(kernel="linear", C=100))
    shares = [classify(v, labels).accuracy, cross_val_score(linear, v, labels, cv=LeaveOneOut()).mean()]
    if groups is not None:
        shares.append(classify(v, labels, groups).accuracy)
    return np.rint(np.multiply(shares, len(v))).astype(int)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    seeds = parser.parse_args().seeds
    rows = []
    for title, photos, labels, groups in car_sets():
        latents = (FSA(n_parts=3, random_state=seed).fit_transform(photos) for seed in seeds)
        counts = np.array([count_correct(v, labels, groups) for v in latents])
        cells = [f"{np.median(column):g} ({column.min()} to {column.max()})" for column in counts.T]
        rows.append([title, *cells, "no families"][:4])
    print(f"Cars named correctly: the median (range) over {len(seeds)} seeds.\n")
    print(format_table(["Cars", "`fsa classify`", "linear SVM, C = 100", "families held out"], rows))


if __name__ == "__main__":
    main()
