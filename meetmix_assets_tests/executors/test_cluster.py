import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from meetmix_assets.assets.training.step_losses import read_step_losses
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.executors.lease import WORKER_MODULE
from meetmix_assets_tests.cli.test_before_running import check
from meetmix_assets_tests.defs.terminating import assert_terminate_stops_the_workers
from meetmix_assets_tests.executors.backfills import cancel_kill_and_finish
from meetmix_assets_tests.executors.ray_cluster import can_isolate, ray_cluster
from meetmix_assets_tests.executors.test_local import WORKER
from meetmix_assets_tests.servers import free_port

LOSSES = "SELECT system, epoch, train_loss, dev_loss FROM training_epochs ORDER BY ALL"


def step_losses(study):
    """A tracked run sends these to MLflow."""
    adapters = sorted(study.workspace.folder.partitions.glob("adapters/*/*/"))
    return [[(found.step, found.loss) for found in read_step_losses(adapter)] for adapter in adapters]


@pytest.fixture(scope="module")
def inside_cluster():
    if not can_isolate():
        pytest.skip("Ray is only started in a network namespace of its own, and none can be made here")
    # Not tmp_path: Ray's sockets need a short one.
    with (
        tempfile.TemporaryDirectory() as home,
        ray_cluster(
            Path(home),
            OMP_NUM_THREADS="1",
            RAY_JOB_START_TIMEOUT_SECONDS="10",
            RAY_health_check_period_ms="1000",
        ) as prefix,
    ):
        yield prefix


@pytest.fixture
def on_ray(built, inside_cluster):
    built.append('[executor]\nkind = "ray"')
    built.command[:0] = inside_cluster
    return built


@pytest.mark.services
def test_two_nodes_train_two_adapters_to_the_losses_of_the_local_executor(on_ray, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # Sums are rounded by how they are split over threads.
    on_ray.edit("seeds = [42]", "seeds = [42, 7, 8]")
    local = type(on_ray)(shutil.copytree(on_ray.folder, tmp_path / "local", symlinks=True))
    local.edit('kind = "ray"', 'kind = "local"')

    result = on_ray.cli("run", "--until", "adapters")
    assert result.returncode == 0, result.stderr
    assert "train loss" not in result.stdout
    logs = on_ray.run_logs()
    assert sorted(devices for _, devices in WORKER.findall(logs)) == ["0", "1"]
    assert logs.count("epoch 2: train loss") == 2

    assert local.cli("run", "--until", "adapters").returncode == 0
    assert len(on_ray.sql(LOSSES)) == 6
    assert on_ray.sql(LOSSES) == local.sql(LOSSES)
    assert step_losses(on_ray) == step_losses(local) != [[], [], []]


@pytest.mark.services
def test_a_python_that_the_nodes_lack_is_named(on_ray):
    on_ray.edit("seeds = [42]", "seeds = [42, 7]")
    on_ray.append('python = "/no such/python"')
    result = on_ray.cli("run", "--until", "adapters", "--skip-checks", "--jobs", "1")
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert "Every node needs MeetMix in /no such/python" in result.stderr


@pytest.mark.services
def test_a_backfill_on_ray_is_cancelled_killed_and_finished(on_ray, inside_cluster):
    cancel_kill_and_finish(on_ray, [], psutil.Process(int(inside_cluster[1].removeprefix("--target="))))


@pytest.mark.services
def test_terminate_stops_the_workers_on_ray(on_ray, inside_cluster):
    assert_terminate_stops_the_workers(on_ray, psutil.Process(int(inside_cluster[1].removeprefix("--target="))))


def test_a_cluster_that_is_down_stops_a_run_before_it_starts(built, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "any")
    built.edit("seeds = [42]", "seeds = [42, 7]")
    built.append(f'[executor]\nkind = "ray"\naddress = "http://127.0.0.1:{free_port()}"')
    with pytest.raises(MeetMixError, match="cannot be reached"):
        check(built)


@pytest.mark.services
def test_work_moves_off_a_lost_node_and_waits_for_longer_than_ray_would(on_ray, inside_cluster):
    """Last in this file: it leaves the cluster with one node."""
    on_ray.edit("seeds = [42]", "seeds = [7, 8]")
    on_ray.edit("num_train_epochs = 2", "num_train_epochs = 12\nearly_stopping_patience = 12")
    root = on_ray.workspace.folder.root
    cluster = psutil.Process(int(inside_cluster[1].removeprefix("--target=")))
    with on_ray.start("run", "--until", "adapters", "--skip-checks", stderr=subprocess.PIPE) as run:

        def wait_for(text):
            assert any(text in line for line in run.stderr), text

        def wait_until(condition):
            deadline = time.monotonic() + 120
            while not condition():
                assert time.monotonic() < deadline
                assert run.poll() is None
                time.sleep(0.05)

        def signal_device(device, number, only_workers):
            signalled = False
            for process in cluster.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    is_chosen = not only_workers or WORKER_MODULE in process.cmdline()
                    if is_chosen and process.environ().get("CUDA_VISIBLE_DEVICES") == device:
                        process.send_signal(number)
                        signalled = True
            return signalled

        # Not by the log, which can arrive after so small a model has finished.
        wait_until(lambda: signal_device("0", signal.SIGSTOP, only_workers=True))  # Keeps the other GPU taken.
        wait_until(lambda: any(root.glob("unfinished/**/checkpoint.pt")))
        signal_device("1", signal.SIGKILL, only_workers=False)
        wait_for("node was lost")
        wait_for("still waiting")
        signal_device("0", signal.SIGCONT, only_workers=True)
        wait_for("resuming after")
        said = run.stderr.read()
    assert run.returncode == 0, said
    assert on_ray.sql("SELECT count(*) FROM training_epochs") == [(2 * 12,)]
