"""Terminate stops the work, even if Dagster's one interrupt is lost."""

import os
import random
import re
import signal
import subprocess
import sys
import time
import weakref

import dagster as dg
import psutil
import pytest

from meetmix_assets.core.progress import log
from meetmix_assets.defs.instance import open_instance
from meetmix_assets.defs.terminating import stopping_when_terminated
from meetmix_assets.engine.processes import Processes
from meetmix_assets_tests.defs.terminating import ENDLESS, run_job_while
from meetmix_assets_tests.executors.backfills import is_gone


@pytest.mark.services
def test_a_job_that_is_terminated_at_any_of_12_moments_stops_and_leaves_no_run_open(built):
    built.edit("num_train_epochs = 2", ENDLESS)
    built.build(until="audit")
    built.build(until="pruner_probes")
    moments, others = random.Random(0), set(psutil.Process().children(recursive=True))
    for seed in range(12):
        # Two mixtures are drawn first, so a moment can fall in a short step, between two, or in loading or training.
        built.file.write_text(re.sub(r"seeds = .*", f"seeds = [{seed}, {seed + 100}]", built.file.read_text()))

        def terminate(instance, job):
            time.sleep(moments.uniform(0, 3))
            instance.report_run_canceling(job)

        assert run_job_while(built, terminate) == ["CANCELED"], seed
        assert set(psutil.Process().children(recursive=True)) <= others


def test_an_interrupt_that_a_weakref_callback_swallows_is_raised_again(built):
    class Model:
        pass

    with open_instance(built.workspace.folder) as instance:
        run = instance.add_run(dg.DagsterRun("job", status=dg.DagsterRunStatus.STARTED))

        def work():
            with stopping_when_terminated(instance, run):
                model = Model()
                reference = weakref.ref(model, lambda _: (instance.report_run_canceling(run), time.sleep(60)))
                del model
                assert reference() is None
                time.sleep(60)

        with pytest.MonkeyPatch.context() as patch, pytest.raises(dg.DagsterExecutionInterruptedError):  # noqa: PT012
            patch.setattr(sys, "unraisablehook", (dropped := []).append)
            work()
    assert len(dropped) == 1


def test_a_request_that_the_start_of_the_run_overwrote_still_cancels_it(built):
    with open_instance(built.workspace.folder) as instance:
        run = instance.add_run(dg.DagsterRun("job", status=dg.DagsterRunStatus.STARTING))
        instance.report_run_canceling(run)
        instance.report_dagster_event(dg.DagsterEvent("PIPELINE_START", "job"), run.run_id)
        with pytest.raises(dg.DagsterExecutionInterruptedError), stopping_when_terminated(instance, run):
            time.sleep(60)
        assert instance.get_run_by_id(run.run_id).status == dg.DagsterRunStatus.CANCELING


def _never_ends():
    log.warning(str(os.getpid()))
    time.sleep(600)


def test_stopping_ends_the_calls_that_run_side_by_side(caplog, monkeypatch):
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    monkeypatch.setattr(log, "propagate", False)
    processes = Processes()
    for key in "ab":
        processes.start(key, _never_ends)
    while len(caplog.messages) < 2:
        assert list(processes.finished(timeout=1)) == []
    processes.stop()
    assert all(is_gone(int(pid)) for pid in caplog.messages)


_HOLD = """
import pathlib, sys, time
from meetmix_assets.defs.liveness import alive
from meetmix_assets.store.folder import StudyFolder
with alive(StudyFolder(pathlib.Path(sys.argv[1])), sys.argv[2], "step"):
    print(flush=True)
    time.sleep(600)
"""


def test_the_sensor_fails_a_run_once_its_process_is_killed_and_leaves_the_users_runs_alone(built):
    sensor = built.definitions().resolve_sensor_def("free_dead_runs")
    with open_instance(built.workspace.folder) as instance:
        ours, _theirs = (instance.add_run(dg.DagsterRun("job", status=dg.DagsterRunStatus.STARTED)) for _ in range(2))

        def statuses():
            sensor(dg.build_sensor_context(instance))
            return [run.status.value for run in instance.get_runs()]

        command = [sys.executable, "-c", _HOLD, built.workspace.folder.root, ours.run_id]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            while_alive = statuses()
            process.send_signal(signal.SIGKILL)
        assert (while_alive, statuses()) == (["STARTED", "STARTED"], ["STARTED", "FAILURE"])
