"""GPUs are declared through CUDA_VISIBLE_DEVICES; the workers then compute on whatever torch finds."""

import os
import re
import signal
import subprocess
import threading

import psutil
import pytest

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.executors.gpus import claim_gpus, usable_gpus
from meetmix_assets_tests.defs.terminating import assert_terminate_stops_the_workers
from meetmix_assets_tests.executors.backfills import cancel_kill_and_finish, is_gone
from meetmix_assets_tests.studies import eventually

WORKER = re.compile(r"worker (\d+) on \S+ has CUDA_VISIBLE_DEVICES=(\S*)")


@pytest.fixture(autouse=True)
def _two_gpus(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


def test_gpus_come_from_nvidia_smi_unless_the_environment_names_them(monkeypatch, tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\nprintf '0, GPU-aa\\n1, GPU-bb\\n'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    for visible, expected in [("1", ["GPU-bb"]), ("GPU-aa", ["GPU-aa"]), ("", []), ("-1", [])]:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        assert [gpu.name for gpu in usable_gpus()] == expected
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert [gpu.device for gpu in usable_gpus()] == ["0", "1"]


def test_a_step_that_needs_two_gpus_gets_both_before_a_later_one_gets_any(caplog):
    caplog.set_level("INFO", "meetmix")
    served = []

    def step(count):
        with claim_gpus(count) as gpus:
            served.append(sorted(gpu.device for gpu in gpus))

    steps = [threading.Thread(target=step, args=[count]) for count in (2, 1)]
    with claim_gpus(1):
        for thread, waits_for in zip(steps, ["1 of 2 GPUs", "a free GPU"], strict=True):
            thread.start()
            assert eventually(lambda text=waits_for: text in caplog.text, 30)
        assert served == []
    for thread in steps:
        thread.join()
    assert served == [["0", "1"], ["0"]]
    with pytest.raises(MeetMixError, match="needs 3 GPUs, and this machine has 2"), claim_gpus(3):
        pass


@pytest.mark.services
def test_two_runs_at_once_give_each_adapter_a_gpu_and_train_none_twice(built):
    built.edit("seeds = [42]", "seeds = [42, 7, 8]")
    runs = [built.start("run", "--until", "adapters", "--skip-checks", stderr=subprocess.PIPE) for _ in range(2)]
    said = "".join(run.communicate()[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0], said
    logs = built.run_logs()
    assert sorted(devices for _, devices in WORKER.findall(logs)) == ["0", "1"]
    assert logs.count("epoch 2: train loss") == 2
    assert "adapters/tiny_balanced_2K_pruned_s7: epoch 2: train loss" in said


@pytest.mark.services
@pytest.mark.parametrize(("victim", "stop"), [("run", "SIGKILL"), ("run", "SIGINT"), ("worker", "SIGKILL")])
def test_a_worker_dies_with_its_run_and_a_killed_worker_is_explained(built, victim, stop):
    built.edit("seeds = [42]", "seeds = [42, 7]")
    built.edit("num_train_epochs = 2", "num_train_epochs = 9999\nearly_stopping_patience = 9999")
    with built.start("run", "--until", "adapters", "--seed", "7", "--skip-checks", stderr=subprocess.PIPE) as run:
        worker = next(int(found[1]) for line in run.stderr if (found := WORKER.search(line)))
        os.kill(run.pid if victim == "run" else worker, signal.Signals[stop])
        if not eventually(lambda: is_gone(worker), 60):
            run.kill()
            pytest.fail("The worker outlived its run.")
        said = run.stderr.read()
    assert victim == "run" or "The worker was killed" in said
    with claim_gpus(2) as gpus:
        assert len(gpus) == 2


@pytest.mark.services
def test_a_mistake_in_a_worker_is_the_users_to_read(built):
    built.edit("r = 4", 'r = 4\ntarget_modules = ["q_prj"]')
    result = built.cli("run", "--until", "adapters", "--rebuild", "--skip-checks", "--jobs", "1")
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert "has no module named 'q_prj'" in result.stderr.splitlines()[-2]


@pytest.mark.services
def test_a_backfill_on_declared_gpus_is_cancelled_killed_and_finished(built, tmp_path):
    cancel_kill_and_finish(built, [tmp_path])


@pytest.mark.services
def test_terminate_stops_the_workers_on_declared_gpus(built):
    assert_terminate_stops_the_workers(built, psutil.Process())
