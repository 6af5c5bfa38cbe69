"""The demo from an installed copy, outside the checkout. The dependencies are this environment's."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from segcore import read_run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def wheel(folder):
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(_):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize(("source", "program"), [(wheel, "fsa"), (git_url, "pcaseg")])
def test_the_demo_works_when_installed(source, program, tmp_path):
    home, environment = tmp_path / "venv", {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    venv.create(home, symlinks=True)
    python = home / "bin/python"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", source(tmp_path))
    # A path in a .pth file brings its packages, but not its own .pth files, of which the checkout's is one.
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    found = call(python, "-c", "import segcore; print(segcore.__file__)", cwd=tmp_path, env=environment)
    assert Path(found).is_relative_to(packages)
    call(home / "bin" / program, "demo", "-o", "demo", cwd=tmp_path, env=environment)
    run = read_run(tmp_path / "demo")
    assert len(run.names) == 20
    assert (run.areas.sum(axis=1) > 0.05).all()
    assert "data:image" in (run.folder / "report.html").read_text("utf-8")
