import os
import pickle

import numpy as np
import pytest
from PIL import Image

from segcore.errors import InputError
from segcore.read.photos import as_photos, load_images


def touch(folder, *files):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()


def names(photos):
    return [photo.name for photo in photos]


def test_odd_names_and_sub_folders_are_listed_without_opening_anything(tmp_path):
    touch(tmp_path, "b.JPG", "a.1.2.png", "лошадь 1.webp", "sub/deep/c.TIFF", "d.heic", "dir.png/e.jpeg")
    photos = load_images(tmp_path)
    assert names(photos) == ["a.1.2", "b", "d", "dir.png/e", "sub/deep/c", "лошадь 1"]
    assert (photos[1].file_name, photos[1].path) == ("b.JPG", tmp_path / "b.JPG")
    assert (photos.folder, photos.skipped) == (tmp_path, {})


def test_junk_and_earlier_runs_are_passed_over(tmp_path):
    junk = ["desktop.ini", ".DS_Store", "._a.jpg", "Thumbs.db", "notes.pdf", "data.h5", "__MACOSX/a.jpg"]
    touch(tmp_path, "a.jpg", *junk, ".cache/b.png", "out/run.json", "out/masks/a.png", "out/grid.png")
    touch(tmp_path, "run.json", "masks/a.png", "cutouts/a.png")
    photos = load_images(tmp_path)
    assert (names(photos), photos.skipped) == (["a"], {})


def test_unusable_files_are_skipped_with_a_reason(tmp_path):
    touch(tmp_path, "a.jpg", "a.CR2", "b.nef")
    (tmp_path / "gone.jpg").symlink_to(tmp_path / "nowhere")
    os.mkfifo(tmp_path / "pipe.png")
    photos = load_images(tmp_path)
    assert names(photos) == ["a"]
    assert photos.skipped.keys() == {"b.nef", "gone.jpg", "pipe.png"}


def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "photos/a.jpg", "more/b.jpg")
    (tmp_path / "photos/linked").symlink_to(tmp_path / "more")
    (tmp_path / "more/back").symlink_to(tmp_path / "photos")
    (tmp_path / "photos/loop").symlink_to(tmp_path / "photos/loop")
    assert names(load_images(tmp_path / "photos")) == ["a", "linked/b"]


def test_masks_among_the_photos_are_excluded(tmp_path):
    touch(tmp_path, "a.jpg", "a_mask.png", "gas_mask.jpg", "truth/a.png")
    assert names(load_images(tmp_path, exclude=[tmp_path / "truth", tmp_path])) == ["a", "gas_mask"]


def test_two_files_of_one_name_are_both_named(tmp_path):
    touch(tmp_path, "a.jpg", "a.png")
    with pytest.raises(InputError, match="a.jpg and a.png"):
        load_images(tmp_path)


def test_missing_and_empty_folders(tmp_path):
    with pytest.raises(InputError, match="no folder"):
        load_images(tmp_path / "nowhere")
    with pytest.raises(InputError, match="no photos"):
        load_images(tmp_path)


def test_photos_survive_pickling_and_a_change_of_directory(tmp_path, monkeypatch):
    Image.new("RGB", (5, 3), "red").save(tmp_path / "a.png")
    monkeypatch.chdir(tmp_path)
    photos = pickle.loads(pickle.dumps(load_images(".")))
    monkeypatch.chdir(tmp_path.parent)
    assert photos.skipped == {}
    assert photos[0].read()[2, 4].tolist() == [255, 0, 0]


def test_paths_are_named_from_their_common_folder_and_arrays_by_position(tmp_path):
    items = [tmp_path / "x/a.jpg", str(tmp_path / "y/a.jpg"), np.zeros((4, 6)), Image.new("L", (6, 4))]
    assert names(as_photos(items)) == ["x/a", "y/a", "2", "3"]
    assert [photo.shape for photo in as_photos(np.zeros((2, 8, 9)))] == [(8, 9)] * 2


@pytest.mark.parametrize("X", [[], None, 3, {"a": 1}, np.zeros((8, 9, 3)), np.zeros((8, 9))])
def test_what_is_no_list_of_photos(X):
    with pytest.raises(InputError, match="photos"):
        as_photos(X)
