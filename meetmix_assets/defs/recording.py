"""Recording the engine's work in the Dagster run that it is part of."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import dagster as dg
from dagster._core.events import AssetMaterializationPlannedData

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import ForwardTo, log
from meetmix_assets.defs.checks import check_results
from meetmix_assets.defs.history import partition_key_of
from meetmix_assets.defs.liveness import alive
from meetmix_assets.defs.metadata import materialization_of
from meetmix_assets.defs.names import Names
from meetmix_assets.defs.terminating import TerminatedError, stopping_when_terminated, was_terminated
from meetmix_assets.engine.listener import Listener
from meetmix_assets.engine.materializing import Outcome
from meetmix_assets.engine.running import Run
from meetmix_assets.engine.scheduling import Tally
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.outputs import Partition


@contextmanager
def _surviving_failure() -> Iterator[None]:
    """Trainings go on while Dagster's database is out of reach. The sensor records their outputs later."""
    try:
        yield
    except Exception as error:
        log.warning(f"Dagster did not record an event: {type(error).__name__}: {error!s:.300}")


@dataclass(frozen=True)
class Recorder(Listener):
    context: dg.OpExecutionContext
    names: Names

    @_surviving_failure()
    def started(self, partition: Partition) -> None:
        """Dagster shows a planned partition as in progress, and as failed if its run fails without it."""
        context, instance = self.context, self.context.instance
        if was_terminated(instance, context.run_id):
            raise TerminatedError
        planned = AssetMaterializationPlannedData(self.names.key(partition.asset), partition_key_of(partition))
        event = dg.DagsterEvent.build_asset_materialization_planned_event(context.job_name, context.op.name, planned)
        instance.report_dagster_event(event, context.run_id, logging.DEBUG)

    @_surviving_failure()
    def materialized(self, workspace: Workspace, partition: Partition, outcome: Outcome) -> None:
        self.context.log_event(materialization_of(workspace, self.names, partition, outcome))
        key, instance = self.names.key(partition.asset), self.context.instance
        partitions = [partition.key] if partition_key_of(partition) else None
        [target] = instance.fetch_materializations(dg.AssetRecordsFilter(key, partitions), limit=1).records
        for result in check_results(STEPS[partition.asset], outcome.output):
            self.context.log_event(result.evaluation(self.names, partition, target))  # type: ignore[arg-type]


def build_and_record(context: dg.OpExecutionContext, names: Names, run: Run) -> Tally:
    tally = run.build(Recorder(context, names))
    for line in (*tally.over_the_cap, *tally.stopping, tally.summary):
        context.log.info(line)
    return tally


@contextmanager
def running_in(
    context: dg.OpExecutionContext, folder: StudyFolder, describe: Callable[[MeetMixError], str]
) -> Iterator[None]:
    """Send progress to the run's log, stop with the run, and make a MeetMixError the run's message."""
    handler, level = ForwardTo(context.log), log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with alive(folder, context.run_id, context.op.name), stopping_when_terminated(context.instance, context.run):
            yield
    except MeetMixError as error:
        raise dg.Failure(describe(error), allow_retries=False) from None
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
