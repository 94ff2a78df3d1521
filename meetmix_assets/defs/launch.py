"""Materializing one partition for a command or a job, on the instance that the UI shows."""

import re
import uuid
from collections.abc import Sequence

import dagster as dg

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.exhaustion import chain_of, explaining_exhaustion
from meetmix_assets.defs.assets import build_assets_for
from meetmix_assets.defs.instance import (
    COMMAND_TAG,
    JOB_TAG,
    MARKER_TAG,
    PUBLISH_LATER_TAG,
    explaining_damaged_history,
    open_instance,
    running,
)
from meetmix_assets.defs.resources import build_resources
from meetmix_assets.defs.terminating import PartitionTerminatedError, left_to_the_partition
from meetmix_assets.store.outputs import Partition


def _job_for(workspace: Workspace, partition: Partition) -> dg.JobDefinition:
    """The UI lists a run under its job's name, which may hold only letters, digits and underscores."""
    is_partitioned = STEPS[partition.asset].is_partitioned
    name = re.sub(
        r"\W", "_", f"{partition.asset}__{partition.key}" if is_partitioned else f"{partition.asset}__of_study"
    )
    return dg.Definitions(
        assets=list(build_assets_for(workspace, partition).values()),
        jobs=[dg.define_asset_job(name, selection=[partition.asset])],
        resources=build_resources(workspace),
    ).resolve_job_def(name)


def launch(
    workspace: Workspace,
    partition: Partition,
    rebuild: bool = False,
    publish: bool = True,
    job: str | None = None,
    followers: Sequence[Partition] = (),
) -> bool:
    """Materialize one partition in a Dagster run, and return whether a stored output was reused.

    `job` is the run of the UI's job that asks for it. An error then says what to click and not what to type.
    """
    marker = uuid.uuid4().hex
    tags = {MARKER_TAG: marker} | ({JOB_TAG: job} if job else {COMMAND_TAG: "true"})
    if not publish:
        tags[PUBLISH_LATER_TAG] = "true"
    with (
        left_to_the_partition(),
        explaining_exhaustion(workspace.folder.root),
        explaining_damaged_history(workspace.folder),
        open_instance(workspace.folder) as instance,
        running(marker, workspace.folder),
    ):
        try:
            result = _job_for(workspace, partition).execute_in_process(
                partition_key=partition.key if STEPS[partition.asset].is_partitioned else None,
                instance=instance,
                tags=tags,
                run_config={
                    "ops": {partition.asset: {"config": {"rebuild": rebuild, "followers": list(map(str, followers))}}},
                    "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
                },
            )
        except dg.Failure as failure:
            raise MeetMixError(failure.description) from failure
        except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError) as error:
            # An interrupt between the creation of the run and its start leaves it open.
            for run in instance.get_runs(dg.RunsFilter(tags={MARKER_TAG: marker})):
                if not run.is_finished:
                    instance.report_run_canceled(run)
            if any(isinstance(cause, PartitionTerminatedError) for cause in chain_of(error)):
                raise MeetMixError("Its run was terminated in the UI. Finished work is kept.") from None
            raise KeyboardInterrupt from None
    return bool(result.asset_materializations_for_node(partition.asset)[0].metadata["reused"].value)
