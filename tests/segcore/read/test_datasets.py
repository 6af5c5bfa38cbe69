import hashlib
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from segcore.errors import InputError
from segcore.read import datasets
from segcore.read.datasets import load_caltech, load_horses, load_people


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)


def write_horses(root, images="rgb", masks="figure_ground", extension="jpg", white=255):
    mask = np.zeros((16, 24), np.uint8)
    mask[8:, 8:16] = white
    for name in ("horse001", "horse318"):
        save(root / images / f"{name}.{extension}", np.zeros((32, 48, 3), np.uint8))
        save(root / masks / f"{name}.{extension}", mask)


def write_caltech(root):
    (root / "Annotations/Faces_2").mkdir(parents=True)
    outlines = {"0001": [[1, 10, 10, 1], [1, 1, 5, 5]], "0002": [[1], [1]]}
    for number, outline in outlines.items():
        save(root / f"101_ObjectCategories/Faces/image_{number}.jpg", np.zeros((20, 30), np.uint8))
        annotation = {"box_coord": np.uint8([[1, 9, 5, 16]]), "obj_contour": np.array(outline, float)}
        savemat(root / f"Annotations/Faces_2/annotation_{number}.mat", annotation)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder served on loopback, from which both data sets are downloaded into an empty cache."""
    (folder := tmp_path / "site").mkdir()
    monkeypatch.setenv("SEGCORE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("SEGCORE_DATA", raising=False)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        for name in ("HORSES", "CALTECH"):
            source = getattr(datasets, name)
            url = f"http://127.0.0.1:{server.server_port}/{source.archive}"
            monkeypatch.setattr(datasets, name, replace(source, url=url))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield folder
        server.shutdown()


def test_horses_are_downloaded_once(site, tmp_path):
    write_horses(tmp_path / "pack/weizmann_horse_db")
    shutil.make_archive(site / "weizmann_horse_db", "gztar", tmp_path / "pack")
    assert list(load_horses().boxes) == [(16, 16, 32, 32)]
    (site / "weizmann_horse_db.tar.gz").unlink()
    assert [photo.name for photo in load_horses().photos] == ["horse001"]


def test_caltech_is_checked_and_unpacked_from_its_inner_archives(site, tmp_path, monkeypatch):
    write_caltech(tmp_path / "raw")
    for name, kind in (("101_ObjectCategories", "gztar"), ("Annotations", "tar")):
        shutil.make_archive(tmp_path / "pack/caltech-101" / name, kind, tmp_path / "raw", name)
    shutil.make_archive(site / "caltech-101", "zip", tmp_path / "pack")
    with pytest.raises(InputError, match="MD5"):
        load_caltech("Faces")
    checksum = "md5:" + hashlib.md5((site / "caltech-101.zip").read_bytes()).hexdigest()
    monkeypatch.setattr(datasets, "CALTECH", replace(datasets.CALTECH, checksum=checksum))
    assert list(load_caltech("Faces").boxes) == [(4, 0, 14, 5)]
    with pytest.raises(InputError, match="Choose from Faces"):
        load_caltech("faces")


@pytest.mark.parametrize("served", [None, b"<html>Moved</html>"])
def test_a_failed_download_says_where_to_put_the_files_and_leaves_nothing(site, tmp_path, served):
    if served:
        (site / "weizmann_horse_db.tar.gz").write_bytes(served)
    with pytest.raises(InputError, match="put the folders rgb and figure_ground in .*data/weizmann_horse_db"):
        load_horses()
    assert not list((tmp_path / "cache/data").iterdir())


def test_a_local_copy_needs_no_download(site, tmp_path, monkeypatch):
    write_horses(tmp_path / "mine/weizmann_horse_db", "horse", "mask", "png", white=1)
    assert load_horses(tmp_path / "mine/weizmann_horse_db").masks[0].sum() == 256
    with pytest.raises(InputError, match="Cannot find the data set people"):
        load_people()
    monkeypatch.setenv("SEGCORE_DATA", str(tmp_path / "mine"))
    assert len(load_horses().photos) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("load", "source", "n_photos", "background"),
    [
        (load_horses, "HORSES", 327, 0.749),
        (partial(load_caltech, "car_side"), "CALTECH", 123, 0.879),
        (partial(load_caltech, "airplanes"), "CALTECH", 798, 0.828),
    ],
)
def test_real_data_has_its_known_share_of_background(monkeypatch, load, source, n_photos, background):
    monkeypatch.setattr(datasets, source, replace(getattr(datasets, source), url=""))
    data = load()
    assert len(data.photos) == n_photos
    assert np.mean([np.mean(mask == 0) for mask in data.masks]) == pytest.approx(background, abs=0.0006)
