"""The sensor with which the Dagster daemon finds killed runs and marks them as failed."""

import dagster as dg

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.defs.instance import fail_dead_runs


def build_dead_run_sensor(workspace: Workspace) -> dg.SensorDefinition:
    @dg.sensor(
        description="Marks a run as failed if its process was killed, so that it does not hold its slot forever.",
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def free_dead_runs(context: dg.SensorEvaluationContext) -> None:
        fail_dead_runs(context.instance, workspace.folder)

    return free_dead_runs
