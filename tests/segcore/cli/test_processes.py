"""The commands as real processes: killed, interrupted, short of disk, and on a cluster."""

import os
import resource
import signal
import subprocess
import sys
import time

import pytest
from PIL import Image

from segcore.model.processes import MIN_PHOTOS
from segcore.write.run_examples import write_cars

pytestmark = pytest.mark.slow

INTERRUPTED = "Interrupted. Repeat the command with --resume to continue.\n"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_cars(tmp_path_factory.mktemp("cars"), 20, clutter=True)[0]


@pytest.fixture(scope="module", params=["fsa", "pcaseg"])
def fit(request, photos):
    """Starts the same fit each time, into a given folder."""

    def start(output, *options, **popen):
        command = [
            sys.executable,
            "-m",
            request.param,
            "fit",
            photos,
            "-o",
            output,
            "--latent",
            "3",
            *options,
        ]
        return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **popen)

    return start


@pytest.fixture(scope="module")
def expected(fit, tmp_path_factory):
    run = tmp_path_factory.mktemp("expected")
    finish(fit(run, "--jobs", "1"))
    return results(run)


def results(run):
    return {
        path.relative_to(run): path.read_bytes() for path in [run / "latents.csv", *run.glob("masks/*/*")]
    }


def finish(process, code=0, timeout=900):
    errors = process.communicate(timeout=timeout)[1]
    assert process.returncode == code, errors
    return errors


def wait_for(process, run, pattern):
    while not any(run.glob(pattern)):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)


def test_kills_leave_whole_files_and_resume_to_the_same_result(fit, expected, tmp_path):
    for pattern in ("checkpoint.npz", "masks/*/*"):
        process = fit(tmp_path, "--resume")
        wait_for(process, tmp_path / ".unfinished", pattern)
        process.kill()
        finish(process, -signal.SIGKILL)
        for path in tmp_path.rglob("[!.]*.png"):
            with Image.open(path) as image:
                image.load()
    finish(fit(tmp_path, "--resume"))
    assert results(tmp_path) == expected
    assert not list(tmp_path.rglob(".*"))


def test_ctrl_c(fit, expected, tmp_path):
    process = fit(tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(process, tmp_path, ".unfinished/checkpoint.npz")
    process.send_signal(signal.SIGINT)
    assert finish(process, 130) == INTERRUPTED
    finish(fit(tmp_path, "--resume"))
    assert results(tmp_path) == expected


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_worker_processes_end_with_the_command_and_say_nothing(number, tmp_path):
    """`finish` returns only once every process has closed the standard error that they share."""
    many, run = write_cars(tmp_path, MIN_PHOTOS)[0], tmp_path / "run"
    process = subprocess.Popen(
        [sys.executable, "-m", "fsa", "fit", many, "-o", run, "--preset", "paper", "--iterations", "1"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(process, run, ".unfinished/masks/*/*")
    if number == signal.SIGINT:
        os.killpg(process.pid, number)
        assert finish(process, 130, timeout=60) == INTERRUPTED
    else:
        process.kill()
        assert finish(process, -number, timeout=60) == ""


def test_running_out_of_room_keeps_the_old_run(fit, expected, tmp_path):
    finish(fit(tmp_path, "--preset", "paper", "--iterations", "1"))
    old, limit = results(tmp_path), (20_000, 20_000)
    process = fit(
        tmp_path, "--overwrite", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    (message,) = finish(process, 1).splitlines()
    assert "make room" in message
    assert results(tmp_path) == old
    finish(fit(tmp_path, "--overwrite", "--resume"))
    assert results(tmp_path) == expected


def test_a_cluster_that_loses_a_worker_gives_the_same_result(fit, expected, tmp_path):
    from distributed import Client, LocalCluster

    local = LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with local, Client(local) as client:
        pids = client.run(os.getpid)
        process = fit(tmp_path, "--scheduler", local.scheduler_address)
        wait_for(process, tmp_path, ".unfinished/checkpoint.npz")
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
        while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
            assert process.poll() is None
        os.kill(pids[busy[0]], signal.SIGKILL)
        finish(process)
    assert results(tmp_path) == expected
