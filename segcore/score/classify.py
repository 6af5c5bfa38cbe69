"""How well v alone tells classes apart: a cross-validated SVM whose settings are chosen inside each fold."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import confusion_matrix
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from segcore.errors import InputError

_SETTINGS = [{"kernel": kernel, "C": cost} for kernel in ("linear", "rbf") for cost in (100.0, 1.0)]
"""From the plainest. A later one is taken only if it is clearly better."""

_MOST_TO_LEAVE_ONE_OUT = 100
_MOST_TO_CHOOSE_ON = 500
_N_FOLDS = 5


@dataclass(frozen=True)
class Classification:
    """Each photo's class, as predicted by an SVM that never saw it.

    Attributes
    ----------
    names, truth, predicted : (n_photos,) str
    n_folds
    """

    names: np.ndarray
    truth: np.ndarray
    predicted: np.ndarray
    n_folds: int

    @property
    def classes(self) -> list[str]:
        return np.unique(self.truth).tolist()

    @property
    def confusion(self) -> np.ndarray:
        """(n_classes, n_classes) counts. Rows are true classes, and columns predicted ones."""
        return confusion_matrix(self.truth, self.predicted, labels=self.classes)

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.truth == self.predicted))

    @property
    def chance(self) -> float:
        """The accuracy of always naming the commonest class."""
        return float(self.confusion.sum(axis=1).max() / len(self.truth))


def classify(
    v: np.ndarray,
    labels: Sequence[str | None],
    groups: Sequence[str | None] | None = None,
    *,
    n_folds: int | None = None,
    names: Sequence[str] | None = None,
    random_state: int = 0,
) -> Classification:
    """Cross-validate an SVM on standardised v.

    Parameters
    ----------
    v : (n_photos, n_latent)
    labels
        A class per photo. Photos whose label is None are left out.
    groups
        Photos of one group stay in one fold. A photo without a group is a group of its own.
    n_folds
        By default one per group, which is leave-one-out, but 5 beyond 100 groups.
    """
    v = np.asarray(v, dtype=float)
    if v.ndim != 2 or not v.size or not np.isfinite(v).all():
        raise InputError("v must be a table of finite numbers with one row per photo.")
    if any(column is not None and len(column) != len(v) for column in (labels, groups, names)):
        raise InputError(f"Labels, groups and names must have one entry for each of the {len(v)} photos.")
    kept = np.flatnonzero([label is not None for label in labels])
    classes, y = np.unique(np.asarray(labels, dtype=object)[kept].astype(str), return_inverse=True)
    if not 2 <= len(classes) < len(y):
        raise InputError(
            f"The labels give {len(classes)} classes for {len(y)} photos. "
            "Classifying needs at least two classes, with several photos each."
        )
    units, rng = _number_groups(groups, kept), np.random.default_rng(random_state)
    folds = _deal(y, units, _count_folds(n_folds, units.max() + 1), rng)
    predicted = _cross_predict(v[kept], y, units, folds, rng)
    kept_names = np.asarray(kept if names is None else np.asarray(names)[kept], dtype=str)
    return Classification(kept_names, classes[y], classes[predicted], len(folds))


def _number_groups(groups: Sequence[str | None] | None, kept: np.ndarray) -> np.ndarray:
    keys = [f"photo {i}" if groups is None or groups[i] in (None, "") else f"group {groups[i]}" for i in kept]
    return np.unique(keys, return_inverse=True)[1]


def _count_folds(asked: int | None, n_units: int) -> int:
    if n_units < 2:
        raise InputError(
            "All the photos are in one group, so none can be held out. Give at least two groups."
        )
    if asked is None:
        return n_units if n_units <= _MOST_TO_LEAVE_ONE_OUT else _N_FOLDS
    if not 2 <= asked <= n_units:
        raise InputError(f"The number of folds must be from 2 to {n_units}, not {asked}.")
    return asked


def _deal(y: np.ndarray, units: np.ndarray, n_folds: int, rng: np.random.Generator) -> list[np.ndarray]:
    """A boolean test set per fold. Groups are dealt out class by class, so that classes spread evenly."""
    _, first, unit_of_photo = np.unique(units, return_index=True, return_inverse=True)
    order = np.lexsort((rng.random(len(first)), y[first]))
    fold_of_photo = (np.argsort(order) % n_folds)[unit_of_photo]
    return [fold_of_photo == fold for fold in np.unique(fold_of_photo)]


def _cross_predict(
    v: np.ndarray, y: np.ndarray, units: np.ndarray, folds: list[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    predicted = np.empty_like(y)
    with config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        for test in folds:
            x = StandardScaler().fit(v[~test]).transform(v)
            settings = _choose_settings(x[~test], y[~test], units[~test], rng)
            predicted[test] = _predict_held_out(x, y, test, settings)
    return predicted


def _choose_settings(x: np.ndarray, y: np.ndarray, units: np.ndarray, rng: np.random.Generator) -> dict:
    """The plainest settings within one standard error of the best, by cross-validation on these photos."""
    some = rng.permutation(len(y))[:_MOST_TO_CHOOSE_ON]
    x, y = x[some], y[some]
    folds = _deal(y, units[some], _N_FOLDS, rng)
    if len(folds) < 2:
        return _SETTINGS[0]
    hits = [
        sum(np.count_nonzero(_predict_held_out(x, y, test, settings) == y[test]) for test in folds)
        for settings in _SETTINGS
    ]
    rate = (max(hits) + 2) / (len(y) + 4)  # Agresti and Coull's, or a perfect score would have no error
    enough = max(hits) - np.sqrt(len(y) * rate * (1 - rate))
    return next(settings for settings, count in zip(_SETTINGS, hits, strict=True) if count >= enough)


def _predict_held_out(x: np.ndarray, y: np.ndarray, test: np.ndarray, settings: dict) -> np.ndarray:
    if np.ptp(y[~test]) == 0:
        return np.full(np.count_nonzero(test), y[~test][0])
    svm = SVC(gamma="auto", max_iter=10_000 + 20 * len(y), **settings)
    return svm.fit(x[~test], y[~test]).predict(x[test])
