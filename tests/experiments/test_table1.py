import json
import subprocess
import sys
from pathlib import Path

import pytest

EXPERIMENTS = Path(__file__).parents[2] / "experiments"


def table1(store, *options):
    command = [
        sys.executable,
        EXPERIMENTS / "table1.py",
        "--classes",
        "generated",
        "--store",
        store,
        *options,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(("supervised", "boxed"), [(False, False), (True, False), (False, True)])
def test_a_method_sees_only_what_its_protocol_allows(monkeypatch, supervised, boxed):
    monkeypatch.syspath_prepend(EXPERIMENTS)
    from baselines import AllBackground
    from protocols import Method, evaluate

    seen = {}

    class Spy(AllBackground):
        def fit(self, photos, masks=None, boxes=None):
            seen.update(names=[photo.name for photo in photos], masks=masks, boxes=boxes)
            return self

    cell = evaluate(Method("spy", Spy, supervised, boxed), "generated", seed=0, most=5)
    assert (seen["masks"] is not None, seen["boxes"] is not None) == (supervised, boxed)
    assert (len(seen["names"]), len(cell["name"])) == ((2, 3) if supervised else (5, 5))
    assert (max(seen["names"]) < min(cell["name"])) == supervised
    assert set(cell["iou"]) == {0}


@pytest.mark.slow
def test_stored_cells_are_not_computed_again(tmp_path):
    options = [
        "--rows",
        "mean-mask",
        "pcaseg-paper-boxed",
        "--photos",
        "6",
        "--seeds",
        "0",
        "1",
        "--jobs",
        "1",
    ]
    assert "±" in table1(tmp_path, *options)
    (path,) = tmp_path.rglob("mean-mask/*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"accuracy": [0.123]}))
    assert "| 12.3 (" in table1(tmp_path, *options)


@pytest.mark.slow
def test_processes_and_a_cluster_give_one_table(tmp_path):
    from distributed import LocalCluster

    options = ["--rows", "mean-mask", "pcaseg-paper", "--photos", "6", "--seeds", "0"]
    with LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        spread = table1(tmp_path / "cluster", *options, "--scheduler", cluster.scheduler_address)
    assert spread == table1(tmp_path / "processes", *options, "--jobs", "2")
