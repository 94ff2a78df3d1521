"""The jobs that build exactly what is missing, as `meetmix run` does.

A backfill cannot do this: its choice *Missing* looks only at one asset, and misses outdated partitions.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dagster as dg
from pydantic import Field

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.defs.assets import reporting_to
from meetmix_assets.defs.launch import launch
from meetmix_assets.defs.ui_advice import BUILD_JOB, RETRAIN_JOB
from meetmix_assets.engine.running import RunOptions, run

_MOST_SEED_JOBS = 20


class BuildConfig(dg.Config):
    seeds: list[int] = Field(default=[], description="Build only these seeds. If it is empty, build all.")
    adapter: str = Field(default="", description="Build only this adapter and its upstreams.")
    retrain: bool = Field(default=False, description="Train outdated adapters and pilots again, which costs GPU time.")
    skip_checks: bool = Field(default=False, description="Skip the checks of the models, GPUs and disk.")
    strict: bool = Field(default=False, description="Fail if a check of the severity error fails. Audit first.")


@dg.op(required_resource_keys={"study"}, description="Launches a run for each partition that is not current.")
def build_partitions(context: dg.OpExecutionContext, config: BuildConfig) -> None:
    loaded: Workspace = context.resources.study
    workspace = loaded.with_recorded_seeds()
    with reporting_to(context):
        options = RunOptions(seeds=config.seeds, skip_checks=config.skip_checks, strict=config.strict)
        if config.adapter:
            options = replace(options, until="adapters", only=[config.adapter])
        build = partial(launch, rebuild=config.retrain, publish=False, job=context.run.run_id)
        tally = run(workspace, options, build, remedy="set skip_checks to true in the Launchpad")
        for line in (*tally.over_the_cap, *tally.stopping, tally.summary):
            log.info(line)
        if workspace.with_recorded_seeds().systems.keys() != loaded.systems.keys():
            log.info("The study has other seeds now. To see their partitions, click Deployment and Reload.")
        if tally.problems:
            raise MeetMixError("\n".join(tally.problems))


def build_jobs(workspace: Workspace) -> list[dg.JobDefinition]:
    seeds = list(dict.fromkeys(mixture.seed for mixture in workspace.mixtures.values()))
    through = "through to the contrasts and the report"
    jobs = [_job(BUILD_JOB, f"Builds what is missing or outdated, {through}. It retrains nothing.", BuildConfig())]
    if seeds:
        description = (
            f"Trains outdated adapters and pilots again, which costs GPU time. Then builds the rest, {through}."
        )
        jobs.append(_job(RETRAIN_JOB, description, BuildConfig(retrain=True)))
        adapters = STEPS["adapters"].keys(workspace)
        description = "Builds the adapter that you choose as the partition, with its upstreams."
        jobs.append(_adapter_job("build_one_adapter", description, adapters, retrain=False))
        description += " If it is outdated, it is trained again, which costs GPU time."
        jobs.append(_adapter_job("retrain_one_adapter", description, adapters, retrain=True))
    for seed in seeds if 1 < len(seeds) <= _MOST_SEED_JOBS else ():
        description = f"Builds what is missing or outdated for seed {seed} and the systems without a seed, {through}."
        jobs.append(_job(f"build_seed_{seed}", description, BuildConfig(seeds=[seed])))
    return jobs


def _adapter_job(name: str, description: str, adapters: Sequence[str], retrain: bool) -> dg.JobDefinition:
    @dg.static_partitioned_config(list(adapters))
    def config(adapter: str) -> dict[str, Any]:
        return _run_config(BuildConfig(adapter=adapter, retrain=retrain))

    return _job(name, description, config)


def _run_config(config: BuildConfig) -> dict[str, Any]:
    return {"ops": {"build_partitions": {"config": config.model_dump()}}}


def _job(name: str, description: str, config: BuildConfig | dg.PartitionedConfig[Any]) -> dg.JobDefinition:
    @dg.job(
        name=name, description=description, config=_run_config(config) if isinstance(config, BuildConfig) else config
    )
    def job() -> None:
        build_partitions()

    return job
