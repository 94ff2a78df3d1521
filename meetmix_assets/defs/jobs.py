"""The jobs that build exactly what is missing, as `meetmix run` does.

A backfill cannot do this: its choice *Missing* looks only at one asset, and misses outdated partitions.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import dagster as dg
from pydantic import Field

from meetmix_assets.assets.data.sources import reading_folders_once
from meetmix_assets.assets.training.adapters import adapters
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.defs.liveness import live_runs
from meetmix_assets.defs.names import BUILD_JOB, RETRAIN_JOB, RETRAIN_ONE_JOB, Names
from meetmix_assets.defs.recording import build_and_record, running_in
from meetmix_assets.engine.running import Run, RunOptions
from meetmix_assets.engine.storage import fetched
from meetmix_assets.store.files import locked
from meetmix_assets.store.folder import StudyFolder

AUTOMATIC_TAG = "meetmix/automatic"
"""Marks a run that the sensor or the schedule asked for."""

_OP = "build_partitions"
_MOST_SEED_JOBS = 20


class BuildConfig(dg.Config):
    seeds: list[int] = Field(default=[], description="Build only these seeds. If it is empty, build all.")
    adapter: str = Field(default="", description="Build only this adapter, and whatever it depends on.")
    retrain: bool = Field(default=False, description="Train outdated adapters and pilots again, which costs GPU time.")
    skip_checks: bool = Field(default=False, description="Skip the checks of the models, GPUs and disk.")
    strict: bool = Field(
        default=False,
        description=(
            "Fail if a check whose severity is `error` fails. The meetings are then audited before any training."
        ),
    )


def build_jobs(workspace: Workspace, names: Names) -> dict[str, dg.JobDefinition]:
    """Return the jobs by their names without the prefix."""
    op, jobs = _op(workspace, names), {}

    def add(name: str, description: str, config: dict[str, Any] | dg.PartitionedConfig[Any]) -> None:
        @dg.job(name=names.of(name), description=description, config=config)
        def job() -> None:
            op.alias(_OP)()

        jobs[name] = job

    def of_one_adapter(retrain: bool) -> dg.PartitionedConfig[Any]:
        by_adapter = dg.static_partitioned_config(list(adapters.keys(workspace)))
        return by_adapter(lambda adapter: _run_config(adapter=adapter, retrain=retrain))

    seeds = list(dict.fromkeys(mixture.seed for mixture in workspace.mixtures.values()))
    through = "through to the contrasts and the report"
    add(BUILD_JOB, f"Builds what is missing or outdated, {through}. It retrains nothing.", _run_config())
    if seeds:
        description = "Trains outdated adapters and pilots again, which costs GPU time."
        add(RETRAIN_JOB, f"{description} Then builds the rest, {through}.", _run_config(retrain=True))
        description = "Builds the adapter that you choose as the partition, and whatever it depends on."
        add("build_one_adapter", description, of_one_adapter(retrain=False))
        description += " If it is outdated, it is trained again, which costs GPU time."
        add(RETRAIN_ONE_JOB, description, of_one_adapter(retrain=True))
    for seed in seeds if 1 < len(seeds) <= _MOST_SEED_JOBS else ():
        description = f"Builds what is missing or outdated for seed {seed} and the systems without a seed, {through}."
        add(f"build_seed_{seed}", description, _run_config(seeds=[seed]))
    return jobs


def _run_config(**settings: Any) -> dict[str, Any]:
    return {"ops": {_OP: {"config": BuildConfig(**settings).model_dump()}}}


def _op(loaded: Workspace, names: Names) -> dg.OpDefinition:
    @dg.op(name=names.of(_OP), description="Builds each partition that is not current, and records it in this run.")
    def build_partitions(context: dg.OpExecutionContext, config: BuildConfig) -> None:
        with working_on(context, loaded.folder, names):
            build_in_this_run(context, names, fetched(loaded.reopened(), needs_service=True), config)

    return build_partitions


@contextmanager
def working_on(context: dg.OpExecutionContext, folder: StudyFolder, names: Names) -> Iterator[None]:
    with (
        running_in(context, folder, names.message),
        _in_turn(context, folder) if AUTOMATIC_TAG in context.run.tags else nullcontext(),
        reading_folders_once(),
    ):
        yield


def build_in_this_run(context: dg.OpExecutionContext, names: Names, workspace: Workspace, config: BuildConfig) -> None:
    options = RunOptions(
        seeds=config.seeds, rebuild=config.retrain, skip_checks=config.skip_checks, strict=config.strict
    )
    if config.adapter:
        options = replace(options, until=adapters.asset, only=[config.adapter])
    run = Run.checked(workspace, options, remedy="set skip_checks to true in the Launchpad")
    tally = build_and_record(context, names, run)
    if workspace.with_recorded_seeds().systems.keys() != workspace.systems.keys():
        log.info("The study has other seeds now. To see their partitions, click Deployment and Reload.")
    if problems := tally.problems_in_words_of(names.message):
        raise MeetMixError("\n".join(problems))


@contextmanager
def _in_turn(context: dg.OpExecutionContext, folder: StudyFolder) -> Iterator[None]:
    """Wait for any build that began while this run was queued. Automatic runs wait for each other at a lock."""
    with locked(folder.lock("automatic-build"), "the build that is running"):
        while any(
            not run or AUTOMATIC_TAG not in run.tags for run in map(context.instance.get_run_by_id, live_runs(folder))
        ):
            time.sleep(2)
        yield
