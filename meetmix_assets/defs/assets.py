"""The Dagster assets. Each is a thin wrapper around the step of the same name."""

import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import dagster as dg
from pydantic import Field

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.step import Step
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import ForwardTo, log
from meetmix_assets.defs.checks import check_descriptions, check_results
from meetmix_assets.defs.instance import COMMAND_TAG, MARKER_TAG, PUBLISH_LATER_TAG
from meetmix_assets.defs.metadata import metadata_of
from meetmix_assets.defs.partitions import dependencies_of, partitions_of
from meetmix_assets.defs.report_server import REPORT_URL_VARIABLE
from meetmix_assets.defs.terminating import stopping_when_terminated
from meetmix_assets.defs.ui_advice import message_in_the_ui
from meetmix_assets.engine.building import Order, materialize
from meetmix_assets.engine.executors.registry import execute
from meetmix_assets.engine.seeds import require_hours_for
from meetmix_assets.engine.selection import all_partitions, upstream_closure
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.grid import WHOLE_STUDY


class StepConfig(dg.Config):
    rebuild: bool = Field(default=False, description="Train an outdated adapter again. The old one is kept.")
    followers: list[str] = Field(
        default=[], description="Other partitions, as asset/key, to build next with the same vLLM engine."
    )


def build_assets(workspace: Workspace) -> dict[str, dg.AssetsDefinition]:
    """Return the study's Dagster assets by name. An asset with no partitions in this study is left out."""
    # Partitioned asset checks are a preview feature of Dagster.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return {name: _asset(workspace, step) for name, step in STEPS.items() if step.keys(workspace)}


def build_assets_for(workspace: Workspace, partition: Partition) -> dict[str, dg.AssetsDefinition]:
    """Return assets limited to one partition and its upstreams, so that launch time does not grow with the grid."""
    if not STEPS[partition.asset].is_partitioned:
        return build_assets(workspace)
    needed = sorted(upstream_closure(workspace, [partition]))
    keys = {name: [p.key for p in needed if p.asset == name] for name in STEPS}
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return {name: _asset(workspace, STEPS[name], asset_keys) for name, asset_keys in keys.items() if asset_keys}


def _asset(workspace: Workspace, step: Step, keys: Sequence[str] | None = None) -> dg.AssetsDefinition:
    partitions = partitions_of(workspace, step, keys)
    url = os.environ.get(REPORT_URL_VARIABLE) if step.asset == "report" else None

    @dg.asset(
        name=step.asset,
        description=step.description + (f"\n\n[Open the report]({url})" if url else ""),
        metadata={"Open the report": dg.MetadataValue.url(url)} if url else None,
        code_version=str(step.version),
        group_name=step.group,
        kinds={"duckdb", "pytorch" if step.needs is not Step.needs else "python"},
        partitions_def=partitions,
        deps=dependencies_of(workspace, step, keys),
        required_resource_keys={"study"},
        check_specs=[
            dg.AssetCheckSpec(name, asset=step.asset, description=description, partitions_def=partitions)
            for name, description in check_descriptions(step).items()
        ],
    )
    def asset(context: dg.AssetExecutionContext, config: StepConfig) -> dg.MaterializeResult:  # type: ignore[type-arg]
        with reporting_to(context):
            partition = Partition(step.asset, context.partition_key if partitions else WHOLE_STUDY)
            # A run that is re-executed in the UI inherits the tag, but has no launcher to update the database later.
            publish = PUBLISH_LATER_TAG not in context.run.tags or context.run.parent_run_id is not None
            study = context.resources.study
            planned = all_partitions(study) if config.followers else []
            followers = [found for name in config.followers for found in planned if str(found) == name]
            outcome = materialize(study, partition, config.rebuild, partial(_execute, context), publish, followers)
        return dg.MaterializeResult(
            metadata=metadata_of(study, step, partition.key, outcome),
            data_version=dg.DataVersion(outcome.output.folder.name),
            check_results=[
                dg.AssetCheckResult(
                    check_name=result.name,
                    passed=result.finding.passed,
                    description=result.finding.message,
                    severity=result.dagster_severity,
                    metadata=result.metadata,
                )
                for result in check_results(step, outcome.output)
            ],
        )

    return asset


def _execute(context: dg.AssetExecutionContext, order: Order) -> None:
    """A command or a job has already held its trainings against the cap on hours."""
    if MARKER_TAG not in context.run.tags or context.run.parent_run_id is not None:
        require_hours_for(order.workspace, order.partition)
    execute(context, order)


@contextmanager
def reporting_to(context: dg.AssetExecutionContext | dg.OpExecutionContext) -> Iterator[None]:
    """Send a step's progress to the run's log, stop it with the run, and make a MeetMixError the run's message."""
    handler = ForwardTo(context.log)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with stopping_when_terminated(context.instance, context.run):
            yield
    except MeetMixError as error:
        # A run that is re-executed in the UI inherits the tags of the command that first launched it.
        is_from_a_command = COMMAND_TAG in context.run.tags and context.run.parent_run_id is None
        raise dg.Failure(str(error) if is_from_a_command else message_in_the_ui(error), allow_retries=False) from None
    finally:
        log.removeHandler(handler)
