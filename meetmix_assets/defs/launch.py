"""Materializing one partition for a command or a job, on the instance that the UI shows."""

import uuid
from collections.abc import Sequence

import dagster as dg

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.exhaustion import explaining_exhaustion
from meetmix_assets.defs.assets import build_assets_for
from meetmix_assets.defs.instance import (
    COMMAND_TAG,
    MARKER_TAG,
    PUBLISH_LATER_TAG,
    explaining_damaged_history,
    open_instance,
    running,
)
from meetmix_assets.defs.resources import build_resources
from meetmix_assets.store.outputs import Partition


def launch(
    workspace: Workspace,
    partition: Partition,
    rebuild: bool = False,
    publish: bool = True,
    from_ui: bool = False,
    followers: Sequence[Partition] = (),
) -> bool:
    """Materialize one partition in a Dagster run, and return whether a stored output was reused.

    With `from_ui`, an error says what to click and not what to type.
    """
    marker = uuid.uuid4().hex
    tags = {MARKER_TAG: marker} | {
        tag: "true" for tag, on in ((PUBLISH_LATER_TAG, not publish), (COMMAND_TAG, not from_ui)) if on
    }
    with (
        explaining_exhaustion(workspace.folder.root),
        explaining_damaged_history(workspace.folder),
        open_instance(workspace.folder) as instance,
        running(marker, workspace.folder),
    ):
        try:
            result = dg.materialize(
                list(build_assets_for(workspace, partition).values()),
                selection=[partition.asset],
                partition_key=partition.key if STEPS[partition.asset].is_partitioned else None,
                instance=instance,
                resources=build_resources(workspace),
                tags=tags,
                run_config={
                    "ops": {partition.asset: {"config": {"rebuild": rebuild, "followers": list(map(str, followers))}}},
                    "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
                },
            )
        except dg.Failure as failure:
            raise MeetMixError(failure.description) from failure
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
    return bool(result.asset_materializations_for_node(partition.asset)[0].metadata["reused"].value)
