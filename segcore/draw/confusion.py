"""The confusion matrix of a classification."""

import numpy as np
from matplotlib.axes import Axes

from segcore.draw.sheet import new_axes, remove_frame
from segcore.score.classify import Classification


def plot_confusion(classification: Classification, ax: Axes | None = None) -> Axes:
    """Counts of photos by true and predicted class, shaded by their share of the true class."""
    counts, classes = classification.confusion, classification.classes
    shares = counts / counts.sum(axis=1, keepdims=True)
    if ax is None:
        inches = min(2.5 + 0.45 * len(classes), 16)
        ax = new_axes(inches, inches)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        ink = "white" if shares[row, column] > 0.55 else "black"
        ax.text(column, row, str(counts[row, column]), ha="center", va="center", color=ink)
    ax.set_xticks(
        range(len(classes)), classes, rotation=40, ha="right", rotation_mode="anchor", parse_math=False
    )
    ax.set_yticks(range(len(classes)), classes, parse_math=False)
    title = f"{counts.trace()} of {counts.sum()} right (chance: {classification.chance:.0%})"
    ax.set(xlabel="predicted", ylabel="true", title=title)
    remove_frame(ax)
    return ax
