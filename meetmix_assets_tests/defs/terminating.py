"""Runs the UI's job in this process, and terminates one of its runs as the UI does, but sends it no interrupt.

As a program, it trains without end on the study's executor, and terminates the job's first partition and then the job.
"""

import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import dagster as dg
import psutil
from filelock import FileLock

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.defs.__init__ import build_definitions
from meetmix_assets.defs.instance import open_instance
from meetmix_assets.defs.ui_advice import RETRAIN_JOB
from meetmix_assets.engine.executors.lease import WORKER_MODULE
from meetmix_assets_tests.studies import MEETMIX, eventually

ENDLESS = "num_train_epochs = 99999\nearly_stopping_patience = 99999"
_SECONDS_TO_STOP = 60


def run_job_while(workspace, control):
    """`control` gets the instance and the job's run. Returns the status of each new run, oldest first."""
    with open_instance(workspace.folder, max_runs=2) as instance, ThreadPoolExecutor() as threads:
        earlier, has_ended = set(instance.get_run_ids()), threading.Event()

        def runs():
            return [run for run in instance.get_runs()[::-1] if run.run_id not in earlier]

        def control_and_wait():
            try:
                control(instance, eventually(lambda: [run for run in runs() if run.status.value == "STARTED"])[0])
            finally:
                if not has_ended.wait(_SECONDS_TO_STOP):
                    os.kill(os.getpid(), signal.SIGINT)
                    raise AssertionError("The work went on.")

        controlled = threads.submit(control_and_wait)
        job = build_definitions(workspace).resolve_job_def(RETRAIN_JOB)
        config = {"ops": {"build_partitions": {"config": {"retrain": True, "skip_checks": True}}}}
        config["loggers"] = {"console": {"config": {"log_level": "CRITICAL"}}}
        job.execute_in_process(config, instance, raise_on_error=False)
        has_ended.set()
        controlled.result()
        return [run.status.value for run in runs()]


def training_runs(instance):
    started = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED]))
    return [run for run in started if any("epoch 1: train" in e.user_message for e in instance.all_logs(run.run_id))]


def terminate_a_partition_and_then_the_job(instance, job):
    def partition():
        return eventually(lambda: [run for run in training_runs(instance) if run.run_id != job.run_id])[0]

    first = partition()
    assert instance.run_launcher.terminate(first.run_id)
    assert eventually(lambda: instance.get_run_by_id(first.run_id).is_finished, _SECONDS_TO_STOP)
    partition()
    instance.report_run_canceling(job)


def assert_terminate_stops_the_workers(study, parent):
    """`parent` is the process under which the workers run."""
    study.file.write_text(re.sub(r"num_train_epochs = \d+(\nearly.*)?", ENDLESS, study.file.read_text()))
    study.file.write_text(re.sub(r"seeds = .*", "seeds = [7, 8]", study.file.read_text()))
    study.build(until="mixtures")
    command = [*study.command[: -len(MEETMIX)], sys.executable, "-m", __name__]
    result = subprocess.run(command, env=study.environment, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr[-3000:]
    statuses = result.stdout.splitlines()[-1].split()
    assert [status for status in statuses if status != "SUCCESS"] == ["CANCELED"] * 3

    def is_a_worker(process):
        with suppress(psutil.NoSuchProcess):  # A cluster's namespace keeps the processes that have ended as zombies.
            return WORKER_MODULE in process.cmdline()
        return False

    assert eventually(lambda: not any(map(is_a_worker, parent.children(recursive=True))), _SECONDS_TO_STOP)
    locks = study.workspace.folder.locks.glob("draft.*.lock")
    assert all(FileLock(lock).acquire(timeout=_SECONDS_TO_STOP) for lock in locks)


if __name__ == "__main__":
    print(*run_job_while(Workspace.open(os.environ["MEETMIX_STUDY"]), terminate_a_partition_and_then_the_job))
