"""Against a real one-node Slurm. Its GPUs are only declared, so the workers compute on the CPU."""

import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from pydantic import ValidationError

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.defs.instance import open_instance
from meetmix_assets.engine.executors.lease import WORKER_MODULE
from meetmix_assets.engine.executors.slurm_commands import slurm
from meetmix_assets.study.settings import ExecutorSettings
from meetmix_assets_tests.cli.test_before_running import check
from meetmix_assets_tests.defs.terminating import assert_terminate_stops_the_workers
from meetmix_assets_tests.executors.slurm_cluster import can_start_slurm, slurm_cluster
from meetmix_assets_tests.executors.test_local import WORKER
from meetmix_assets_tests.servers import free_port
from meetmix_assets_tests.studies import BALANCED, builds_on, eventually
from meetmix_assets_tests.ui_server import serving_ui

NEW = BALANCED.replace("s42", "s7")
RESULTS = [
    f"SELECT epoch, train_loss, dev_loss FROM training_epochs WHERE system = '{NEW}' ORDER BY ALL",
    f"SELECT meeting_id, text FROM predictions WHERE system = '{NEW}' ORDER BY ALL",
    f"SELECT metric, domain, score FROM scores WHERE system = '{NEW}' ORDER BY ALL",
]
SECRETS = {"HF_TOKEN": "token-that-must-not-be-written", "OPENAI_API_KEY": "key-that-must-not-leave"}
_BACKFILL = """mutation($assets: [AssetKeyInput!], $keys: [String!]) {
    launchPartitionBackfill(backfillParams: {assetSelection: $assets, partitionNames: $keys}) {
        ... on LaunchBackfillSuccess { backfillId }
    }
}"""
_TERMINATE = "mutation($id: String!) { terminateRun(runId: $id) { __typename } }"


@pytest.fixture(scope="module")
def cluster():
    if not can_start_slurm():
        pytest.skip("this needs Slurm, munge and iproute2, and root to give them a network namespace of their own")
    with tempfile.TemporaryDirectory() as home, slurm_cluster(Path(home)) as started:  # munge needs a short path.
        yield started


@pytest.fixture
def on_slurm(built, cluster, monkeypatch):
    for name, value in (cluster[0] | SECRETS | {"OMP_NUM_THREADS": "1"}).items():
        monkeypatch.setenv(name, value)
    built.edit("seeds = [42]", "seeds = [7]")
    built.edit("num_train_epochs = 2", "num_train_epochs = 12\nearly_stopping_patience = 12")
    built.append('[executor]\nkind = "slurm"\npartition = "gpu"\naccount = "ours"\ntime_limit = "00:20:00"')
    built.build(until="mixtures")
    yield built
    slurm("scancel", "--user=root")
    slurm("scontrol", "update", "PartitionName=gpu", "State=UP")


def jobs(*states):
    return slurm("squeue", "--noheader", "--format=%A", *(f"--states={state}" for state in states)).split()


def pause_after_a_new_checkpoint(study, cluster):
    """Return the job, whose worker is paused because so small a model would finish before Slurm acts."""

    def saved():
        return {file.stat().st_mtime for file in study.workspace.folder.root.glob("unfinished/*/*/*/checkpoint.pt")}

    before, deadline = saved(), time.monotonic() + 300
    while saved() == before:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    for worker in pause_the_workers(cluster):
        assert (worker["HF_TOKEN"], "OPENAI_API_KEY" in worker) == (SECRETS["HF_TOKEN"], False)
    [job] = jobs("RUNNING")
    return job


def pause_the_workers(cluster):
    """Return their environments."""
    paused = []
    for process in cluster[1].children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if WORKER_MODULE in process.cmdline():
                process.send_signal(signal.SIGSTOP)
                paused.append(process.environ())
    return paused


def time_out(job, cluster):
    """Slurm's warning of the time limit can come half a minute before the limit is enforced, and wakes the worker."""
    slurm("scontrol", "update", f"JobId={job}", "EndTime=now+2")
    deadline = time.monotonic() + 120
    while job in jobs("RUNNING"):
        assert time.monotonic() < deadline
        pause_the_workers(cluster)
        time.sleep(0.1)
    assert eventually(lambda: job in jobs("TIMEOUT"), 120)


def assert_same_as_the_local_executor(study, folder):
    local = type(study)(shutil.copytree(study.folder, folder, symlinks=True, ignore=lambda *_: ["home"]))
    local.edit('kind = "slurm"', 'kind = "local"')
    assert local.cli("run", "--only", NEW).returncode == 0
    assert all(study.sql(query) and study.sql(query) == local.sql(query) for query in RESULTS)


@pytest.mark.services
def test_a_run_survives_a_restart_a_cancel_a_preemption_and_a_time_out(on_slurm, cluster, tmp_path):
    def start():
        return on_slurm.start("run", "--only", NEW, "--skip-checks", stderr=subprocess.PIPE)

    def wait_for(run, text):
        lines = []
        assert any(lines.append(line) or text in line for line in run.stderr), "".join(lines)

    slurm("scontrol", "update", "PartitionName=gpu", "State=DOWN")
    with start() as run:
        wait_for(run, "is waiting (PartitionDown)")
        run.kill()
    [waiting] = jobs()
    with start() as run:
        wait_for(run, f"job {waiting} is still in the queue")
        assert jobs() == [waiting]
        slurm("scontrol", "update", "PartitionName=gpu", "State=UP")
        assert pause_after_a_new_checkpoint(on_slurm, cluster) == waiting
        run.send_signal(signal.SIGINT)
        assert eventually(lambda: waiting in jobs("CANCELLED"), 60)

    with start() as run:
        pause_after_a_new_checkpoint(on_slurm, cluster)
        slurm("sbatch", "--partition=urgent", "--gres=gpu:2", "--mem=1G", "--output=/dev/null", "--wrap=true")
        wait_for(run, "was preempted")
        time_out(pause_after_a_new_checkpoint(on_slurm, cluster), cluster)
        said = run.stderr.read()
    assert (run.returncode, "ran out of time" in said, "resuming after" in said) == (0, True, True), said
    assert {devices for _, devices in WORKER.findall(on_slurm.run_logs())} <= {"0", "1"}
    assert "epoch 12: train loss" in on_slurm.run_logs()
    written = b"".join(file.read_bytes() for file in on_slurm.home.rglob("*") if file.is_file())
    assert b"#SBATCH --account=ours" in written
    assert [secret for secret in SECRETS.values() if secret.encode() in written] == []
    assert_same_as_the_local_executor(on_slurm, tmp_path / "local")


@pytest.mark.services
def test_a_backfill_survives_a_cancel_and_a_time_out(on_slurm, cluster, tmp_path):
    def backfill(*assets):
        ui.ask(_BACKFILL, assets=[{"path": [asset]} for asset in assets], keys=[NEW])

    with open_instance(on_slurm.workspace.folder) as instance, serving_ui(on_slurm, free_port()) as ui:

        def statuses():
            return [run.status.value for run in builds_on(instance)]

        backfill("adapters")
        cancelled = pause_after_a_new_checkpoint(on_slurm, cluster)
        ui.ask(_TERMINATE, id=builds_on(instance)[0].run_id)
        assert eventually(lambda: cancelled in jobs("CANCELLED") and statuses() == ["CANCELED"], 60)
        backfill("adapters")
        time_out(pause_after_a_new_checkpoint(on_slurm, cluster), cluster)
        assert eventually(lambda: statuses() == ["SUCCESS", "CANCELED"]), statuses()
        backfill("predictions", "metric_scores")
        assert eventually(lambda: not [name for name in on_slurm.to_do() if NEW in name]), statuses()
    assert "resuming after" in on_slurm.run_logs()
    assert_same_as_the_local_executor(on_slurm, tmp_path / "local")


@pytest.mark.services
def test_a_rehearsal_runs_in_jobs_and_mistakes_in_the_settings_are_named(on_slurm):
    result = on_slurm.cli("rehearse")
    assert (result.returncode, result.stderr.count("is submitted")) == (0, 4), result.stderr

    on_slurm.append('python = "/no such/python"')
    result = on_slurm.cli("run", "--only", NEW, "--jobs", "1")
    assert (result.returncode, "Every node needs MeetMix in /no such/python" in result.stderr) == (2, True)
    on_slurm.edit('partition = "gpu"', 'partition = "gpus"')
    with pytest.raises(MeetMixError, match=r"(?i)invalid partition.*\[executor\]"):
        check(on_slurm)


@pytest.mark.services
def test_terminate_cancels_the_jobs_whatever_variables_the_user_has_set_for_slurm(on_slurm, cluster, monkeypatch):
    hostile = {"SBATCH_ACCOUNT": "theirs", "SBATCH_JOB_NAME": "mine", "SBATCH_PARTITION": "urgent"}
    hostile |= {"SQUEUE_PARTITION": "urgent", "SQUEUE_ACCOUNT": "theirs", "SCANCEL_ACCOUNT": "theirs"}
    for name, value in hostile.items():
        monkeypatch.setenv(name, value)
    earlier = jobs("all")
    assert_terminate_stops_the_workers(on_slurm, cluster[1])
    listed = slurm("squeue", "--noheader", "--states=all", "--format=%A %a %P %T").splitlines()
    found = [line.split()[1:] for line in listed if line.split()[0] not in earlier]
    assert {tuple(job[:2]) for job in found} == {("ours", "gpu")}
    assert {job[2] for job in found} <= {"CANCELLED", "COMPLETING"}
    assert all("--ntasks=1" in script.read_text() for script in on_slurm.workspace.folder.slurm.glob("*/*.sh"))


def test_a_machine_without_slurm_says_so(built, monkeypatch):
    monkeypatch.setenv("PATH", str(built.folder))
    built.edit("seeds = [42]", "seeds = [7]")
    built.append('[executor]\nkind = "slurm"')
    with pytest.raises(MeetMixError, match="sinfo is not on the PATH"):
        check(built)


@pytest.mark.parametrize(
    ("written", "minutes"),
    [(90, 90), ("90", 90), ("12:00:00", 720), ("2-00:00:00", 2880), ("1-12", 2160), ("1.5H", 90), ("2 days", 2880)],
)
def test_a_time_limit_is_read_as_people_write_it(written, minutes):
    assert ExecutorSettings(time_limit=written).time_limit == minutes


@pytest.mark.parametrize("setting", [{"time_limit": "12:00"}, {"time_limit": 0}, {"account": "ours\nrm x"}])
def test_an_unclear_time_or_a_name_with_a_line_break_is_refused(setting):
    with pytest.raises(ValidationError):
        ExecutorSettings(**setting)
