import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_a_section_prints_its_table(tmp_path):
    script = Path(__file__).parents[2] / "experiments/benchmark.py"
    command = [sys.executable, script, "scale", "--counts", "10", "--inputs", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    n_photos, _, _, megabytes, scores = done.stdout.splitlines()[-1].strip("| ").split("|")
    assert int(n_photos) == 10
    assert 50 < float(megabytes) < 2000
    assert float(scores.split()[0]) > 80
