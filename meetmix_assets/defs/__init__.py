"""The study as Dagster assets, checks, partitions, jobs, sensors and resources."""

import dagster as dg

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.defs.assets import build_assets
from meetmix_assets.defs.jobs import build_jobs
from meetmix_assets.defs.resources import build_resources
from meetmix_assets.defs.sensors import build_dead_run_sensor, build_mirror_sensor


def build_definitions(workspace: Workspace) -> dg.Definitions:
    workspace.require_study_file("load it in Dagster")
    return dg.Definitions(
        assets=list(build_assets(workspace).values()),
        jobs=build_jobs(workspace),
        sensors=[build_dead_run_sensor(workspace), build_mirror_sensor(workspace)],
        resources=build_resources(workspace),
        # A run builds one partition's steps in sequence. A process for each step would import torch every time.
        executor=dg.in_process_executor,
    )
