import csv
import errno
import json
import os
import re
import shutil
from itertools import count

import numpy as np
import pytest
from filelock import FileLock
from PIL import Image

from fsa import FSA
from pcaseg import PCASeg
from segcore import load_images, load_masks, make_cars
from segcore.draw import report
from segcore.errors import InputError
from segcore.model import placers, processes
from segcore.write import run_results
from segcore.write.run import fit_run, segment_run
from segcore.write.run_examples import write_cars
from segcore.write.run_files import read_run

NAMES = ["=1+1", "sub/é b.c", "z"]


def quick(**parameters):
    return PCASeg(**{"preset": "paper", "n_latent": 2, "max_iter": 2, "random_state": 0} | parameters)


@pytest.fixture(scope="module")
def model():
    return quick().fit(make_cars(4).photos)


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos/sub").mkdir(parents=True)
    for name, car in zip(NAMES, make_cars(3).photos, strict=True):
        Image.fromarray(car.read()[::3, ::3]).save(tmp_path / f"photos/{name}.png")
    return tmp_path / "photos"


def content(folder, pattern="*"):
    """Visible files only: what is hidden is work in progress."""
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob(pattern) if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if not name.startswith(".")}


def results(folder):
    return content(folder, "*.png") | content(folder, "*.csv")


def report_data(folder):
    return re.search('id="data">(.*?)</script>', (folder / "report.html").read_text("utf-8"))[1]


def test_a_run_holds_what_the_model_infers(photos, tmp_path):
    run = fit_run(quick(n_jobs=2), photos, tmp_path / "run", cutouts=True, coco=True)
    expected = list(PCASeg.load(run.model_path).segment(photos))
    assert run.names == NAMES == [photo.name for photo in run.photos()]
    from_coco = load_masks(run.folder / "coco.json", run.photos())
    for index, (result, photo) in enumerate(zip(expected, run.photos(), strict=True)):
        np.testing.assert_array_equal(run.masks[index], result.labels)
        np.testing.assert_array_equal(from_coco[index], result.labels)
        np.testing.assert_allclose(run.v[index], result.v, rtol=1e-6)
        assert run.areas[index, 0] == pytest.approx(result.labels.mean())
        assert run.placements[index].x == pytest.approx(result.placement.x)
        cutout, figure = np.array(Image.open(run.folder / f"cutouts/{photo.name}.png")), result.labels > 0
        np.testing.assert_array_equal(cutout[..., 3], 255 * figure)
        np.testing.assert_array_equal(cutout[..., :3], photo.read() * figure[..., None])
    assert {*run.info["files"], "run.json"} == content(run.folder).keys()
    assert not list(run.folder.rglob(".*"))


@pytest.mark.parametrize("estimator", [FSA, PCASeg])
def test_processes_write_the_same_run(estimator, tmp_path, monkeypatch):
    photos = write_cars(tmp_path, 14, clutter=True)[0]
    (photos / "damaged.jpg").write_text("damaged")
    monkeypatch.setattr(placers, "N_DISCOVERY_PHOTOS", 4)
    monkeypatch.setattr(report, "MAX_CARDS", 5)
    monkeypatch.setattr(report, "N_DOUBTFUL", 2)
    alone = fit_run(estimator(max_iter=2, random_state=0), photos, tmp_path / "alone", cutouts=True)
    monkeypatch.setattr(processes, "MIN_PHOTOS", 2)
    monkeypatch.setattr(processes, "cpu_count", lambda: 2)
    sent, pool = [], processes.pool
    monkeypatch.setattr(processes, "pool", lambda size: sent.append(size) or pool(size))
    model = estimator(max_iter=2, random_state=0, n_jobs=2)
    fitted = fit_run(model, photos, tmp_path / "fitted", cutouts=True)
    segmented = segment_run(model.load(fitted.model_path), photos, tmp_path / "segmented", cutouts=True)
    assert sent == [1, 1, 1]
    for run in (fitted, segmented):
        assert results(run.folder) == results(alone.folder)
        assert run.info["skipped"] == alone.info["skipped"] != {}
        assert report_data(run.folder) == report_data(alone.folder)


def test_a_spreadsheet_sees_no_formula(model, photos, tmp_path):
    segment_run(model, photos, tmp_path / "run")
    header, first, *_ = csv.reader((tmp_path / "run/latents.csv").read_text("utf-8").splitlines())
    assert (header[:3], first[0]) == (["image", "v1", "v2"], "'=1+1")


def test_a_damaged_photo_is_skipped_and_listed(photos, tmp_path):
    (photos / "a.png").write_bytes((photos / "z.png").read_bytes()[:300])
    boxes = [(10, 10, 70, 40), (0, 0, 5, 5), (20, 10, 80, 40), None]
    run = fit_run(quick(), photos, tmp_path / "run", boxes=boxes)
    assert (run.names, list(run.info["skipped"])) == (NAMES, ["a.png"])
    assert [placement.x for placement in run.placements[:2]] == [40, 50]
    assert "a.png" in (run.folder / "report.html").read_text("utf-8")


def test_a_run_among_the_photos_is_passed_over(model, photos):
    segment_run(model, photos, photos / "run")
    assert segment_run(model, photos, photos / "run", overwrite=True).names == NAMES


def test_overwrite_is_needed_and_replaces_only_our_files(model, photos, tmp_path):
    run = tmp_path / "run"
    segment_run(model, photos, run, cutouts=True)
    for own in ("notes.txt", "masks/mine.png"):
        (run / own).write_text("mine")
    (photos / "z.png").unlink()
    with pytest.raises(InputError, match="--overwrite"):
        segment_run(model, photos, run)
    files = segment_run(model, photos, run, overwrite=True).info["files"]
    assert content(run).keys() == {*files, "run.json", "notes.txt", "masks/mine.png"}
    assert not (run / "cutouts").exists()
    shutil.copy(photos / "=1+1.png", photos / "mine.png")
    with pytest.raises(InputError, match="not written by a run"):
        segment_run(model, photos, run, overwrite=True)


def test_an_edited_list_of_files_removes_nothing_else(model, photos, tmp_path):
    run, before = segment_run(model, photos, tmp_path / "run"), content(photos)
    strays = ["../photos/z.png", "masks/../../photos/z.png", str(photos / "z.png")]
    (run.folder / "run.json").write_text(json.dumps(run.info | {"files": run.info["files"] + strays}))
    segment_run(model, photos, run.folder, overwrite=True)
    assert content(photos) == before


def test_inputs_and_other_files_are_never_replaced(model, photos, tmp_path):
    run = fit_run(quick(), photos, tmp_path / "run", cutouts=True).folder
    shutil.copytree(run / "masks", tmp_path / "project/masks")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/run.json").write_text("{}")
    before = content(tmp_path)
    for message, arguments, options in [
        ("replace the input", (photos, run), {"masks": run / "masks"}),
        ("replace the input", (photos, run), {"masks": run}),
        ("replace the input", (run / "cutouts", run), {}),
        ("holds the photos", (photos, photos), {}),
        ("holds the photos", (photos, photos / "sub"), {}),
        ("not written by a run", (photos, tmp_path / "project"), {}),
        ("another program", (photos, tmp_path / "other"), {}),
        ("is a file", (photos, run / "model.npz"), {}),
        ("share one mask", ([load_images(photos)[0]] * 2, run), {}),
    ]:
        with pytest.raises(InputError, match=message):
            fit_run(quick(), *arguments, overwrite=True, **options)
    with pytest.raises(InputError, match="fitted model"):
        segment_run(model, photos, run, overwrite=True)
    assert content(tmp_path) == before


def test_refused_input_leaves_no_folder_behind(photos, tmp_path):
    with pytest.raises(InputError, match="at least 2 photos"):
        fit_run(quick(), photos / "sub", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_two_writers_do_not_share_a_folder(model, photos, tmp_path):
    (tmp_path / "run/.unfinished").mkdir(parents=True)
    with FileLock(tmp_path / "run/.unfinished/lock"), pytest.raises(InputError, match="Another command"):
        segment_run(model, photos, tmp_path / "run", overwrite=True)


def fail_at(monkeypatch, function, n, error):
    """Make the nth call of `os.<function>` raise `error`."""
    real, calls = getattr(os, function), count()

    def failing(*arguments):
        if next(calls) == n:
            raise error
        return real(*arguments)

    monkeypatch.setattr(os, function, failing)


@pytest.mark.parametrize(
    ("function", "error"), [("fsync", OSError(errno.ENOSPC, "No space")), ("replace", KeyboardInterrupt())]
)
def test_a_failure_at_any_step_keeps_the_old_run_or_resumes_to_the_new(
    model, photos, tmp_path, monkeypatch, function, error
):
    monkeypatch.setattr(run_results, "CHECKPOINT_SECONDS", -1)
    old = segment_run(model, [car.read()[::4, ::4] for car in make_cars(2).photos], tmp_path / "old").folder
    (photos / "z.png").write_text("damaged")
    new = segment_run(model, photos, tmp_path / "new")
    for n in count():
        run = shutil.copytree(old, tmp_path / str(n))
        with monkeypatch.context() as patch:
            fail_at(patch, function, n, error)
            try:
                segment_run(model, photos, run, overwrite=True)
                break
            except type(error):
                pass
        if content(run) != content(old):
            assert function == "replace"
            with pytest.raises(InputError, match="--resume"):
                read_run(run)
        assert (
            segment_run(model, photos, run, overwrite=True, resume=True).info["skipped"]
            == new.info["skipped"]
        )
        assert results(run) == results(new.folder)
        assert "=1+1" in (run / "report.html").read_text("utf-8")
    assert n > 10


def test_resuming_repeats_no_work_and_refuses_changes(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(run_results, "CHECKPOINT_SECONDS", -1)
    run, write_bytes, written = tmp_path / "run", run_results.write_bytes, []

    def interrupted_once(path, content):
        written.append(path.name)
        if written[2:] == ["z.png"]:
            raise KeyboardInterrupt
        write_bytes(path, content)

    monkeypatch.setattr(run_results, "write_bytes", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        fit_run(quick(), photos, run)
    with pytest.raises(InputError, match="--resume"):
        fit_run(quick(), photos, run)
    with pytest.raises(InputError, match="changed: boxes, coco, random_state"):
        fit_run(quick(random_state=1), photos, run, boxes=[(1, 1, 40, 40)] * 3, coco=True, resume=True)
    with monkeypatch.context() as patch:
        patch.setattr(PCASeg, "fit_sources", None)
        for _ in range(2):
            fit_run(quick(n_jobs=2), photos, run, resume=True)
    assert written[2:] == ["z.png", "z.png"]
    assert results(run) == results(fit_run(quick(), photos, tmp_path / "whole").folder)
    Image.new("RGB", (20, 20)).save(photos / "z.png")
    with pytest.raises(InputError, match="changed: photos"):
        fit_run(quick(), photos, run, resume=True)
