"""Run the `sh` and `python` blocks of each page, in order. Blocks fenced `bash` or `py` are only shown."""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from segcore import make_cars
from segcore.write.run_examples import write_cars

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def execute(blocks, folder):
    """One Python process runs them all, so that a page's Python blocks share their names."""
    script = "".join(
        f"exec({code!r})\n" if kind == "python" else f"_run(['bash', '-ec', {code!r}], check=True)\n"
        for kind, code in blocks
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "-c", f"from subprocess import run as _run\n{script}"],
        cwd=folder,
        env=os.environ | {"PATH": path, "MPLBACKEND": "agg"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """The files that the pages speak of."""
    folder, cars = tmp_path_factory.mktemp("examples"), make_cars(20)
    write_cars(folder, 20)
    write_cars(tmp_path_factory.mktemp("new"), 5, seed=1)[0].rename(folder / "new-photos")
    names = [f"{label}/{photo.name}" for label, photo in zip(cars.labels, cars.photos, strict=True)]
    for table, header, values in [
        ("boxes.csv", ["xmin", "ymin", "xmax", "ymax"], cars.boxes),
        ("labels.csv", ["label"], zip(cars.labels)),
    ]:
        with (folder / table).open("w", newline="") as file:
            rows = ([name, *row] for name, row in zip(names, values, strict=True))
            csv.writer(file).writerows([["image", *header], *rows])
    execute([("sh", "fsa fit photos -o run --latent 2")], folder)
    return folder


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_run(page, examples, tmp_path):
    execute(BLOCK.findall(page.read_text("utf-8")), shutil.copytree(examples, tmp_path / "work"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_within_the_project_lead_somewhere(page):
    targets = re.findall(r"\]\((?!\w+:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
