"""A study's assets, checks, jobs and sensors as one set of definitions."""

from collections.abc import Sequence

import dagster as dg

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.defs.assets import build_assets
from meetmix_assets.defs.automation import Trigger
from meetmix_assets.defs.jobs import build_jobs
from meetmix_assets.defs.names import BUILD_JOB, PROMOTE_JOB, RETRAIN_JOB, Names
from meetmix_assets.defs.sensors import build_dead_run_sensor, build_mirror_sensor


def build_definitions(
    workspace: Workspace,
    names: Names,
    sources: Sequence[dg.AssetKey] = (),
    schedule: str | None = None,
    retrain: bool = False,
    promotion_job: dg.JobDefinition | None = None,
) -> dg.Definitions:
    """The schedule and the sensor launch `promotion_job`, if there is one."""
    workspace.require_study_file("load it in Dagster")
    jobs = build_jobs(workspace, names) | ({PROMOTE_JOB: promotion_job} if promotion_job else {})
    launched = PROMOTE_JOB if promotion_job else RETRAIN_JOB if retrain and RETRAIN_JOB in jobs else BUILD_JOB
    trigger = Trigger(workspace, names, sources, jobs, launched)
    sensors = [build_dead_run_sensor(workspace, names), build_mirror_sensor(workspace, names)]
    return dg.Definitions(
        assets=build_assets(workspace, names, sources),
        jobs=list(jobs.values()),
        sensors=[*sensors, *([trigger.on_materialization()] if sources else [])],
        schedules=[trigger.on_schedule(schedule)] if schedule else [],
    )
