"""Scores of a predicted label map against the true one, from 0 to 1.

0 is background, and pixels whose truth is `UNLABELLED` count for nothing. Except for `boundary_f`, the
arrays may have any one shape, so the flattened pixels of many photos can be scored together.
"""

import numpy as np
from scipy.spatial import KDTree

from segcore.errors import InputError
from segcore.model.records import UNLABELLED


def accuracy(predicted: np.ndarray, truth: np.ndarray) -> float:
    """The share of pixels that are rightly called figure or ground, whatever their part."""
    predicted, truth = _labelled(predicted, truth)
    return _share(np.count_nonzero((predicted > 0) == (truth > 0)), truth.size)


def iou(predicted: np.ndarray, truth: np.ndarray) -> float:
    """Intersection over union of the figures. Two empty figures score 1."""
    predicted, truth = (labels > 0 for labels in _labelled(predicted, truth))
    return _share(np.count_nonzero(predicted & truth), np.count_nonzero(predicted | truth))


def part_iou(predicted: np.ndarray, truth: np.ndarray, n_labels: int | None = None) -> np.ndarray:
    """(n_labels,) IoU of each label, the background first. NaN for a label that neither map has."""
    predicted, truth = _labelled(predicted, truth)
    if n_labels is None:
        n_labels = int(max(predicted.max(initial=0), truth.max(initial=0))) + 1
    both, in_predicted, in_truth = (
        np.bincount(labels, minlength=n_labels)[:n_labels]
        for labels in (truth[predicted == truth], predicted, truth)
    )
    union = in_predicted + in_truth - both
    return np.divide(both, union, out=np.full(n_labels, np.nan), where=union > 0)


def nmi(predicted: np.ndarray, truth: np.ndarray) -> float:
    """Normalised mutual information, which does not depend on how parts are numbered."""
    from sklearn.metrics import normalized_mutual_info_score  # takes a second, which `compare` is spared

    return float(normalized_mutual_info_score(*_labelled(predicted, truth)))


def ari(predicted: np.ndarray, truth: np.ndarray) -> float:
    """Adjusted Rand index, which does not depend on how parts are numbered. Chance is 0."""
    from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(*_labelled(predicted, truth)))


def boundary_f(predicted: np.ndarray, truth: np.ndarray, tolerance: float = 0.008) -> float:
    """F-score of the figures' outlines, which match within `tolerance` of the photo's diagonal."""
    predicted, truth = _same_shape(predicted, truth)
    known = _eroded(truth != UNLABELLED)
    found, true = _outline(predicted > 0, known), _outline(truth > 0, known)
    if not len(found) or not len(true):
        return float(len(found) == len(true))
    reach = np.ceil(tolerance * np.hypot(*truth.shape))
    precision, recall = _share_near(found, true, reach), _share_near(true, found, reach)
    return float(2 * precision * recall / (precision + recall)) if precision else 0.0


def _outline(figure: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(n, 2) positions of the figure's pixels that touch the ground. The photo's frame is no outline."""
    return np.column_stack(np.divmod(np.flatnonzero(figure & ~_eroded(figure) & known), figure.shape[1]))


def _eroded(mask: np.ndarray) -> np.ndarray:
    """`mask` less the pixels with one of their four neighbours outside it. SciPy's erosion is far slower."""
    inner = mask.copy()
    for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:])):
        inner[here] &= mask[there]
        inner[:, here] &= mask[:, there]
    return inner


def _share_near(points: np.ndarray, others: np.ndarray, reach: float) -> float:
    tree = KDTree(others, balanced_tree=False, compact_nodes=False)
    return float(np.mean(tree.query(points, distance_upper_bound=reach + 0.5)[0] <= reach))


def _share(count: int | np.integer, total: int | np.integer) -> float:
    return float(count / total) if total else 1.0


def _labelled(predicted: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    predicted, truth = _same_shape(predicted, truth)
    known = truth != UNLABELLED
    return (predicted.ravel(), truth.ravel()) if known.all() else (predicted[known], truth[known])


def _same_shape(predicted: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    predicted, truth = np.asarray(predicted), np.asarray(truth)
    if predicted.shape != truth.shape:
        raise InputError(f"A mask of shape {predicted.shape} cannot be scored against one of {truth.shape}.")
    return predicted, truth
