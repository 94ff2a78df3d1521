"""The Dagster assets. Each is a thin wrapper around the step of the same name."""

import logging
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
from meetmix_assets.defs.instance import PUBLISH_LATER_TAG
from meetmix_assets.defs.metadata import metadata_of
from meetmix_assets.defs.partitions import dependencies_of, partitions_of
from meetmix_assets.executors.registry import execute
from meetmix_assets.runner.selection import upstream_closure
from meetmix_assets.runner.worker import materialize
from meetmix_assets.store.outputs import Finding, Partition
from meetmix_assets.study.grid import WHOLE_STUDY

# Dagster needs a result for every check, even for an output built by an earlier release that lacked the check.
_NOT_CHECKED = Finding(True, "Not checked: this output is older than the check.")


class StepConfig(dg.Config):
    rebuild: bool = Field(default=False, description="Train an outdated adapter again. The old one is kept.")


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

    @dg.asset(
        name=step.asset,
        description=step.description,
        group_name=step.group,
        kinds=set(step.kinds),
        partitions_def=partitions,
        deps=dependencies_of(workspace, step, keys),
        required_resource_keys={"study"},
        check_specs=[
            dg.AssetCheckSpec(name, asset=step.asset, description=description, partitions_def=partitions)
            for name, description in step.checks.items()
        ],
    )
    def asset(context: dg.AssetExecutionContext, config: StepConfig) -> dg.MaterializeResult:  # type: ignore[type-arg]
        with _reporting_to(context):
            partition = Partition(step.asset, context.partition_key if partitions else WHOLE_STUDY)
            # A run that is re-executed in the UI inherits the tag, but has no launcher to update the database later.
            publish = PUBLISH_LATER_TAG not in context.run.tags or context.run.parent_run_id is not None
            study = context.resources.study
            outcome = materialize(study, partition, config.rebuild, partial(execute, context), publish)
        return dg.MaterializeResult(
            metadata=metadata_of(workspace, step.system_of(partition.key), outcome),
            data_version=dg.DataVersion(outcome.output.folder.name),
            check_results=[
                dg.AssetCheckResult(
                    check_name=name,
                    passed=finding.passed,
                    description=finding.message,
                    severity=dg.AssetCheckSeverity["ERROR" if step.severity_of(name) == "error" else "WARN"],
                )
                for name in step.checks
                for finding in [outcome.output.manifest.findings.get(name, _NOT_CHECKED)]
            ],
        )

    return asset


@contextmanager
def _reporting_to(context: dg.AssetExecutionContext) -> Iterator[None]:
    """Send a step's progress to the Dagster run's log, and turn a MeetMixError into the run's failure message."""
    handler = ForwardTo(context.log)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    except MeetMixError as error:
        raise dg.Failure(str(error), allow_retries=False) from error
    finally:
        log.removeHandler(handler)
