"""Runs the UI's job in this process, and terminates its run as the UI does, but sends it no interrupt.

As a program, it trains without end on the study's executor, until it is terminated.
"""

import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import dagster as dg
import psutil
from filelock import FileLock

from meetmix_assets.defs.instance import open_instance
from meetmix_assets.defs.names import RETRAIN_JOB
from meetmix_assets.engine.executors.lease import WORKER_MODULE
from meetmix_assets_tests.studies import MEETMIX, SmallStudy, eventually

ENDLESS = "num_train_epochs = 99999\nearly_stopping_patience = 99999"
_SECONDS_TO_STOP = 60


def run_job_while(study, control):
    """`control` gets the instance and the job's run. Returns the status of each new run, oldest first."""
    with open_instance(study.workspace.folder) as instance, ThreadPoolExecutor() as threads:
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
        config = {"ops": {"build_partitions": {"config": {"retrain": True, "skip_checks": True}}}}
        config["loggers"] = {"console": {"config": {"log_level": "CRITICAL"}}}
        study.run_job(RETRAIN_JOB, config)
        has_ended.set()
        controlled.result()
        return [run.status.value for run in runs()]


def training_runs(instance):
    started = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED]))
    return [run for run in started if any("epoch 1: train" in e.user_message for e in instance.all_logs(run.run_id))]


def terminate_during_training(instance, job):
    assert eventually(lambda: training_runs(instance))
    instance.report_run_canceling(job)


def assert_terminate_stops_the_workers(study, parent):
    """`parent` is the process under which the workers run."""
    study.file.write_text(re.sub(r"num_train_epochs = \d+(\nearly.*)?", ENDLESS, study.file.read_text()))
    study.file.write_text(re.sub(r"seeds = .*", "seeds = [7, 8]", study.file.read_text()))
    study.build(until="mixtures")
    command = [*study.command[: -len(MEETMIX)], sys.executable, "-m", __name__]
    result = subprocess.run(command, env=study.environment, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr[-3000:]
    assert result.stdout.splitlines()[-1] == "CANCELED"

    def is_a_worker(process):
        with suppress(psutil.NoSuchProcess):  # A cluster's namespace keeps the processes that have ended as zombies.
            return WORKER_MODULE in process.cmdline()
        return False

    assert eventually(lambda: not any(map(is_a_worker, parent.children(recursive=True))), _SECONDS_TO_STOP)
    locks = study.workspace.folder.locks.glob("draft.*.lock")
    assert all(FileLock(lock).acquire(timeout=_SECONDS_TO_STOP) for lock in locks)


if __name__ == "__main__":
    print(*run_job_while(SmallStudy(Path(os.environ["MEETMIX_STUDY"]).parent), terminate_during_training))
