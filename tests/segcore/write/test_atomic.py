import errno
import os
import subprocess
import sys

import pytest

from segcore.write.atomic import atomic_path

KILLED = """
import os, sys
from segcore.write.atomic import atomic_path
with atomic_path(sys.argv[1]) as partial:
    partial.write_text("half")
    os._exit(9)
"""


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    return path


def test_the_file_changes_only_at_the_end(path):
    with atomic_path(path) as partial:
        partial.write_text("new")
        assert (path.read_text(), partial.suffix) == ("old", ".txt")
    assert (path.read_text(), list(path.parent.iterdir())) == ("new", [path])


def test_a_full_disk_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"), atomic_path(path) as partial:
        partial.write_text("new")
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])


def test_a_death_mid_write_leaves_the_old_file(path):
    assert subprocess.run([sys.executable, "-c", KILLED, path]).returncode == 9
    assert (path.read_text(), list(path.parent.glob("[!.]*"))) == ("old", [path])
