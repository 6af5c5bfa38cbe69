"""Kernels are cached where that is possible, and work where it is not."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import segcore

SCRIPT = """
import numpy as np
from segcore.describe import colour

print(round(colour.to_lab(np.full((1, 3), 255, np.uint8))[0, 0]), len(colour._to_lab.stats.cache_hits))
"""


@pytest.fixture
def run(tmp_path):
    """Runs a copy of the package that has files for its `__pycache__` folders, which stops even root."""
    copy = shutil.copytree(
        Path(segcore.__file__).parent, tmp_path / "segcore", ignore=lambda *_: ["__pycache__"]
    )
    for package in copy.rglob("__init__.py"):
        package.with_name("__pycache__").touch()

    def run_with_home(home):
        env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        env |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(home))
        command = [sys.executable, "-c", SCRIPT]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True, stderr=subprocess.STDOUT)

    return run_with_home


def test_a_read_only_package_caches_in_the_users_folder(run, tmp_path):
    assert [run(tmp_path / "home") for _ in range(2)] == ["100 0\n", "100 1\n"]


def test_kernels_run_with_no_writable_folder(run, tmp_path):
    (tmp_path / "home").touch()
    assert [run(tmp_path / "home") for _ in range(2)] == ["100 0\n"] * 2
