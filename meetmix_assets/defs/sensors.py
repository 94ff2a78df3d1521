"""What the daemon watches for."""

import dagster as dg

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.defs.instance import fail_dead_runs


def build_dead_run_sensor(workspace: Workspace) -> dg.SensorDefinition:
    @dg.sensor(
        description="Marks as failed the runs whose process was killed, which would hold their slots for ever.",
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def free_dead_runs(context: dg.SensorEvaluationContext) -> None:
        fail_dead_runs(context.instance, workspace.folder)

    return free_dead_runs
