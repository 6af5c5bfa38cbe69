"""FSA on DINOv2 features beside SAM with true boxes and k-means on the same features, on 30 horses.

    python experiments/sam.py [sam] [kmeans] [unsupervised] [supervised]

Each photo's scores and CPU time are stored as they come, so a second run computes only what is missing.
Delete a method's folder in the store to measure it again.
Times are for one thread with a cold feature cache, and leave out fitting and loading the networks.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from skimage.transform import resize
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits
from transformers import SamModel, SamProcessor

from fsa import FSA
from segcore.describe.dino import patch_features
from segcore.read.datasets import Dataset, load_horses
from segcore.score.metrics import accuracy, iou
from segcore.write.atomic import atomic_path

SAM = "facebook/sam-vit-base"
SAM_REVISION = "70c1a07f894ebb5b307fd9eaaee97b9dfc16068f"
N_SCORED = 30

Method = Callable[[int], np.ndarray]
"""From a photo's index to its mask."""


def scored_indices(horses: Dataset) -> list[int]:
    return np.linspace(0, len(horses.photos) - 1, N_SCORED).round().astype(int).tolist()


def sam(horses: Dataset) -> Method:
    network = SamModel.from_pretrained(SAM, revision=SAM_REVISION).eval()
    processor = SamProcessor.from_pretrained(SAM, revision=SAM_REVISION)

    @torch.inference_mode()
    def segment(index: int) -> np.ndarray:
        box = [float(side) for side in horses.boxes[index]]
        inputs = processor(horses.photos[index].read(), input_boxes=[[box]], return_tensors="pt")
        logits = network(**inputs, multimask_output=False).pred_masks
        masks = processor.post_process_masks(logits, inputs["original_sizes"], inputs["reshaped_input_sizes"])
        return masks[0][0, 0].numpy().astype(np.uint8)

    return segment


def kmeans(horses: Dataset) -> Method:
    """Two clusters of every third photo's patches. The figure is the one that is rarer along the frames."""
    grids = [patch_features([photo.read()])[0].astype(np.float32) for photo in horses.photos[::3]]
    clusters = KMeans(2, n_init=3, random_state=0).fit(np.vstack([np.vstack(grid) for grid in grids]))
    frames = np.vstack([side for grid in grids for side in (grid[0], grid[-1], grid[:, 0], grid[:, -1])])
    figure = int(clusters.predict(frames).mean() < clusters.labels_.mean())

    def segment(index: int) -> np.ndarray:
        rgb = horses.photos[index].read()
        grid = patch_features([rgb])[0].astype(np.float32)
        squares = clusters.transform(np.vstack(grid)).reshape(*grid.shape[:2], 2) ** 2
        margin = squares[..., 1 - figure] - squares[..., figure]
        return (resize(margin, rgb.shape[:2], order=1) > 0).astype(np.uint8)

    return segment


def fsa(horses: Dataset, supervised: bool) -> Method:
    """Unsupervised, it is fitted to all the photos. Supervised, to every second one that is not scored."""
    everything = range(len(horses.photos))
    train = sorted(set(everything) - set(scored_indices(horses)))[::2] if supervised else everything
    masks = [horses.masks[index] for index in train] if supervised else None
    model = FSA(features="dino", random_state=0).fit([horses.photos[index] for index in train], masks=masks)
    model.set_params(n_jobs=1)
    return lambda index: model.predict([horses.photos[index]])[0]


METHODS = {
    "sam": ("SAM ViT-B, given the true box", sam),
    "kmeans": ("k-means on DINOv2 features", kmeans),
    "unsupervised": ("FSA on DINOv2 features, unsupervised", partial(fsa, supervised=False)),
    "supervised": ("FSA on DINOv2 features, supervised", partial(fsa, supervised=True)),
}


def measure(segment: Method, index: int, truth: np.ndarray) -> dict[str, float]:
    with (
        tempfile.TemporaryDirectory() as cold,
        patch.dict(os.environ, SEGCORE_CACHE=cold),
        threadpool_limits(1),
    ):
        start = time.process_time()
        mask = segment(index)
        seconds = time.process_time() - start
    return {"accuracy": accuracy(mask, truth), "iou": iou(mask, truth), "seconds": seconds}


def complete(method: str, horses: Dataset, store: Path) -> list[dict[str, float]]:
    """One record per scored photo, read from the store or measured and added to it."""
    files = {index: store / method / f"{horses.photos[index].name}.json" for index in scored_indices(horses)}
    missing = [index for index, file in files.items() if not file.exists()]
    if missing:
        segment = METHODS[method][1](horses)
        measure(segment, 0, horses.masks[0])  # loads the network and the kernels
        for index in missing:
            record = measure(segment, index, horses.masks[index])
            with atomic_path(files[index]) as temporary:
                temporary.write_text(json.dumps(record))
    return [json.loads(file.read_text()) for file in files.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("methods", nargs="*", default=list(METHODS), help=", ".join(METHODS))
    parser.add_argument("--store", type=Path, default=Path("runs/sam"))
    arguments = parser.parse_args()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the times are for a CPU
    if unknown := set(arguments.methods) - set(METHODS):
        parser.error(f"unknown methods: {', '.join(unknown)}")
    torch.set_num_threads(1)
    horses = load_horses()
    results = {method: complete(method, horses, arguments.store) for method in arguments.methods}
    print("| Method | accuracy | IoU | CPU seconds a photo |\n|---|---|---|---|")
    for method, records in results.items():
        mean = {key: np.mean([record[key] for record in records]) for key in records[0]}
        scores = f"{100 * mean['accuracy']:.1f} | {100 * mean['iou']:.1f} | {mean['seconds']:.2f}"
        print(f"| {METHODS[method][0]} | {scores} |")


if __name__ == "__main__":
    main()
