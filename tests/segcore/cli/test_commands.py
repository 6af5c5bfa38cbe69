import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from fsa.cli import main as fsa
from pcaseg.cli import main as pcaseg
from segcore.write.run_examples import write_cars
from segcore.write.run_files import read_run

QUICK = "--preset paper --latent 2 --iterations 2"


def call(line):
    """The exit code, which for an error is its message."""
    program, *arguments = shlex.split(line)
    with pytest.raises(SystemExit) as exit_:
        {"fsa": fsa, "pcaseg": pcaseg}[program](arguments)
    return exit_.value.code or 0


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    write_cars(folder, 10)
    (folder / "empty").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert call(f"fsa fit photos -o run --parts 2 --set refine=false --set tol=1e-3 {QUICK}") == 0
        assert call(f"pcaseg fit photos -o pca {QUICK}") == 0
        assert call("fsa segment run photos/suv -o flat") == 0
    return folder


@pytest.fixture
def folder(prepared, monkeypatch):
    monkeypatch.chdir(prepared)
    return prepared


def test_options_reach_the_estimator(folder):
    expected = {"n_parts": 2, "n_latent": 2, "max_iter": 2, "refine": False, "tol": 1e-3, "n_jobs": -1}
    assert read_run("run").info["parameters"].items() >= expected.items()


def test_segment_repeats_what_fit_found(folder):
    run, flat = read_run("run"), read_run("flat")
    np.testing.assert_array_equal(flat.v, run.v[-2:])
    np.testing.assert_array_equal(list(flat.masks), list(run.masks[-2:]))
    assert not flat.model_path.exists()


def test_the_mask_rule_and_skipped_photos_are_told(folder, tmp_path, capsys):
    photos = shutil.copytree("photos", tmp_path / "photos")
    (photos / "broken.jpg").write_text("no picture")
    assert call(f"pcaseg fit {photos} -o {tmp_path / 'run'} --masks masks {QUICK}") == 0
    out, err = capsys.readouterr()
    assert "Masks for 10 of 11 photos" in out
    assert "Warning: Skipped broken.jpg" in err


@pytest.mark.parametrize("line", ["fsa grid run --axes 2 1 --part 1", "pcaseg modes pca", "fsa classify run"])
def test_pictures(folder, tmp_path, line):
    assert call(f"{line} -o {tmp_path / 'picture.png'}") == 0
    assert np.array(Image.open(tmp_path / "picture.png")).std() > 10


def test_classify_holds_groups_out(folder, tmp_path, capsys):
    rows = [f"{name},{name.split('/')[0]},{index % 2}" for index, name in enumerate(read_run("run").names)]
    (tmp_path / "labels.csv").write_text("\n".join(["image,label,group", *rows]))
    assert call(f"fsa classify run --labels {tmp_path / 'labels.csv'}") == 0
    assert "of 10), 2 folds, groups held out\nChance: 20.0%" in capsys.readouterr().out


def test_compare(folder, tmp_path, capsys):
    assert call(f"fsa compare run pca masks --truth masks -o {tmp_path}") == 0
    cells = [line.replace(" ", "") for line in capsys.readouterr().out.splitlines()]
    assert "|masks|100.0|100.0|100.0|0|" in cells
    assert len((tmp_path / "scores.csv").read_text().splitlines()) == 31
    assert "data:image" in (tmp_path / "comparison.html").read_text("utf-8")
    assert "--overwrite" in call(f"fsa compare run --truth masks -o {tmp_path}")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fsa fit empty -o out", "no photos"),
        ("fsa fit nowhere -o out", "nowhere"),
        ("fsa fit photos -o run", "--overwrite"),
        ("fsa fit photos -o run/run.json/out", "run.json"),
        ("fsa fit photos -o out --masks empty", "no masks"),
        ("fsa fit photos -o out --boxes nowhere.csv", "nowhere.csv"),
        ("fsa fit photos -o out --parts 0", "n_parts"),
        ("fsa fit photos -o out --latent 100000", "n_latent"),
        ("fsa fit photos -o out --features sift", "sift"),
        ("fsa fit photos -o out --preset best", "best"),
        ("fsa compare run --truth masks --jobs 0", "--jobs"),
        ("fsa fit photos -o out --set colour=3", "no parameter colour"),
        ("fsa fit photos -o out --set local", "NAME=VALUE"),
        ("fsa fit photos -o out --set tol=small", "tol"),
        ("fsa segment photos photos -o out", "not a run"),
        ("fsa segment flat photos -o out", "no model"),
        ("fsa segment pca photos -o out", "PCASeg"),
        ("fsa demo -o run", "--overwrite"),
        ("fsa grid run --axes 0 1", "from 1 to 2"),
        ("fsa grid run --part 3", "part"),
        ("fsa grid run -o run/model.npz", "must end in"),
        ("fsa grid run -o photos/suv/car000004.png --overwrite", "not replaced"),
        ("fsa classify flat", "--labels"),
        ("fsa classify run --folds 1", "folds"),
        ("fsa compare run --truth empty", "no masks"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(folder, line, message):
    before = sorted(folder.rglob("*"))
    assert message in call(line).removeprefix("Error: ")
    assert sorted(folder.rglob("*")) == before


def test_pcaseg_has_no_parts(folder, capsys):
    assert call("pcaseg fit photos -o out --parts 2") == 2
    assert "No such option" in capsys.readouterr().err


@pytest.mark.parametrize("program", ["fsa", "pcaseg"])
def test_help_imports_nothing_heavy(program):
    command = [sys.executable, "-X", "importtime", "-m", program, "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--resume" in done.stdout
    assert not {"numpy", "rich"} & {line.split()[-1] for line in done.stderr.splitlines()}
