import numpy as np
import pytest
from PIL import Image
from scipy import stats

from segcore.errors import InputError
from segcore.score.compare import compare


def bar(width):
    mask = np.zeros((10, 10), np.uint8)
    mask[:, :width] = 1
    return mask


def write(folder, masks, scale=1):
    folder.mkdir(parents=True)
    for name, mask in masks.items():
        Image.fromarray(np.kron(mask * 255, np.ones((scale, scale), np.uint8))).save(folder / f"{name}.png")
    return folder


def test_scores_and_rankings_are_exact():
    found = compare({"a": [bar(4), bar(2), bar(8)], "b": [bar(4), bar(4), bar(7)]}, [bar(4)] * 3)
    np.testing.assert_allclose(found.scores["accuracy"], [[1, 0.8, 0.6], [1, 1, 0.7]])
    np.testing.assert_allclose(found.scores["iou"], [[1, 0.5, 0.5], [1, 1, 4 / 7]])
    np.testing.assert_allclose(found.dispute, [0, 0.5, 1 / 8])
    assert (found.worst(1), found.worst(2, "a"), found.disputed(3)) == ([2], [1, 2], [1, 2])


def test_intervals_are_paired():
    widths = np.random.default_rng(0).integers(2, 9, 40)
    found = compare({"a": [bar(w) for w in widths], "b": [bar(w + 1) for w in widths]}, [bar(1)] * 40)
    accuracy, iou, _ = found.differences()
    assert (accuracy.low, accuracy.mean, accuracy.high) == pytest.approx((0.1, 0.1, 0.1))
    gaps = found.scores["iou"][0] - found.scores["iou"][1]
    reference = stats.bootstrap([gaps], np.mean, method="percentile", random_state=0)
    assert (iou.low, iou.high) == pytest.approx(
        reference.confidence_interval, abs=0.3 * reference.standard_error
    )


def test_leaving_out_hard_photos_gains_nothing():
    methods = {"all": [bar(4), bar(3), None, bar(1)], "easy": [bar(4), None, None, None]}
    truth = [bar(4), bar(4), bar(4), None]
    found = compare(methods, truth)
    assert found.names == ["0", "1"]
    assert found.mean("iou").tolist() == [0.875, 0.5]
    assert not found.masks[1][1].any()
    assert found.notes[1:] == [
        "easy has no mask for 1 of the 2 photos, which count as all background.",
        "Photos left out because their masks are missing: 1.",
        "Photos left out because they have no true mask: 1.",
    ]
    assert compare(methods, truth, common_only=True).mean("iou").tolist() == [1, 1]


def test_folders_match_by_name_at_any_size_without_photos(tmp_path):
    truth = write(tmp_path / "truth", {"x_mask": bar(4), "y_mask": bar(6)}, scale=3)
    first = write(tmp_path / "one/masks", {"y": bar(3), "x": bar(4)})
    second = write(tmp_path / "two/masks", {"x_mask": bar(2), "y_mask": bar(6)}, scale=2)
    found = compare([first, second, second], truth, n_jobs=2)
    assert found.names == ["x", "y"]
    assert found.methods == [str(first), f"{second} (2)", f"{second} (3)"]
    assert found.scores["iou"].tolist() == [[1, 0.5], [0.5, 1], [0.5, 1]]
    assert found.truth[0].shape == (10, 10)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ([], "list of folders"),
        ({"a": [bar(1)] * 2}, "for each of the 1"),
        ({"a": [None]}, "No photo has both"),
    ],
)
def test_bad_input(methods, message):
    with pytest.raises(InputError, match=message):
        compare(methods, [bar(1)])
