"""Terminate stops the work, even if Dagster's one interrupt is lost."""

import random
import re
import sys
import time
import weakref

import dagster as dg
import psutil
import pytest

from meetmix_assets.defs.instance import MARKER_TAG, open_instance
from meetmix_assets.defs.terminating import stopping_when_terminated
from meetmix_assets_tests.defs.terminating import ENDLESS, assert_terminate_stops_the_workers, run_job_while

pytestmark = pytest.mark.services


def test_a_job_that_is_terminated_at_any_of_20_moments_stops_and_leaves_no_run_open(built):
    built.edit("num_train_epochs = 2", ENDLESS)
    built.build(until="audit")
    built.build(until="pruner_probes")
    moments, others = random.Random(0), set(psutil.Process().children(recursive=True))
    for seed in range(20):
        # Two mixtures are drawn first, so a moment can fall in a short step, between two, or in loading or training.
        built.file.write_text(re.sub(r"seeds = .*", f"seeds = [{seed}, {seed + 100}]", built.file.read_text()))

        def terminate(instance, job):
            time.sleep(moments.uniform(0, 3))
            instance.report_run_canceling(job)

        job, *partitions = run_job_while(built.workspace, terminate)
        assert (job, set(partitions) - {"SUCCESS", "CANCELED"}) == ("CANCELED", set()), seed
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


def test_a_partitions_own_run_can_be_terminated_and_the_job_goes_on(built):
    assert_terminate_stops_the_workers(built, psutil.Process())


def test_a_run_that_its_killed_job_never_started_is_closed(built):
    with open_instance(built.workspace.folder) as instance:
        instance.add_run(dg.DagsterRun("job", tags={MARKER_TAG: "gone"}))
    assert built.run_statuses() == [dg.DagsterRunStatus.FAILURE]
