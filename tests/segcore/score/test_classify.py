import numpy as np
import pytest

from segcore.errors import InputError
from segcore.score.classify import classify


def blobs(sizes, spread=0.1, seed=0):
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(len(sizes)), sizes)
    return np.eye(len(sizes))[y] + spread * rng.normal(size=(len(y), len(sizes))), [f"class {k}" for k in y]


def test_separate_classes_are_all_named_whatever_the_scale_of_v():
    v, labels = blobs([6, 4, 2])
    found = classify(v * [1e-4, 1, 1e4], labels)
    assert found.confusion.tolist() == [[6, 0, 0], [0, 4, 0], [0, 0, 2]]
    assert (found.accuracy, found.chance, found.n_folds) == (1, 0.5, 12)


def test_noise_scores_at_chance_although_it_can_be_memorised():
    v = np.random.default_rng(0).normal(size=(120, 60))
    found = classify(v, ["a", "b"] * 60)
    assert found.n_folds == 5
    assert abs(found.accuracy - 0.5) < 0.15


def test_a_curved_boundary_gets_the_curved_kernel():
    angle, radius = np.linspace(0, 2 * np.pi, 80), np.tile([0.2, 1.0], 40)
    v = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    assert classify(v, ["in", "out"] * 40, n_folds=4).accuracy == 1


def test_groups_keep_twins_from_giving_each_other_away():
    v = np.repeat(np.random.default_rng(0).normal(size=(16, 30)), 2, axis=0)
    labels, groups = ["a", "a", "b", "b"] * 8, [str(index // 2) for index in range(32)]
    assert classify(v, labels).accuracy == 1
    grouped = classify(v, labels, groups)
    assert grouped.n_folds == 16
    assert grouped.accuracy < 0.75


def test_unlabelled_photos_are_left_out_and_a_lone_photo_is_missed():
    v, labels = blobs([4, 1])
    labels[0] = None
    found = classify(v, labels, names=list("abcde"))
    assert found.names.tolist() == list("bcde")
    assert found.confusion.tolist() == [[3, 0], [1, 0]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": ["a"] * 6}, "at least two classes"),
        ({"labels": list("abcdef")}, "several photos each"),
        ({"labels": ["a", "b"]}, "one entry for each"),
        ({"groups": ["g"] * 6}, "one group"),
        ({"n_folds": 7}, "from 2 to 6"),
        ({"v": np.full((6, 2), np.nan)}, "finite"),
    ],
)
def test_bad_input(change, message):
    v, labels = blobs([3, 3])
    with pytest.raises(InputError, match=message):
        classify(**{"v": v, "labels": labels} | change)
