"""The Dagster assets. Each is a thin wrapper around the step of the same name."""

import os
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext

import dagster as dg
from pydantic import Field

from meetmix_assets.assets.answers.report import report
from meetmix_assets.assets.data.corpora import corpora
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.step import Step
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.defs.checks import UP_TO_DATE, check_descriptions, check_results
from meetmix_assets.defs.metadata import metadata_of
from meetmix_assets.defs.names import Names
from meetmix_assets.defs.recording import running_in
from meetmix_assets.defs.report_server import REPORT_URL_VARIABLE
from meetmix_assets.engine.database import refresh_database
from meetmix_assets.engine.materializing import materialize
from meetmix_assets.engine.plan import inputs_of
from meetmix_assets.engine.storage import fetch_version_in_service, writing
from meetmix_assets.engine.tracking.session import tracking
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.grid import WHOLE_STUDY


class StepConfig(dg.Config):
    rebuild: bool = Field(default=False, description="Train an outdated adapter again. The old one is kept.")


def build_assets(workspace: Workspace, names: Names, sources: Sequence[dg.AssetKey]) -> list[dg.AssetsDefinition]:
    """`sources` are the user's assets that write corpora. An asset with no partitions in this study is left out."""
    # Partitioned asset checks are a preview feature of Dagster.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        theirs = [dg.AssetDep(key, partition_mapping=dg.AllPartitionMapping()) for key in sources]
        return [
            _asset(
                workspace, names, step, theirs if step.asset == corpora.asset else _dependencies(workspace, names, step)
            )
            for step in STEPS.values()
            if step.keys(workspace)
        ]


def partitions_of(workspace: Workspace, step: Step) -> dg.StaticPartitionsDefinition | None:
    return dg.StaticPartitionsDefinition(list(step.keys(workspace))) if step.is_partitioned else None


def _dependencies(workspace: Workspace, names: Names, step: Step) -> list[dg.AssetDep]:
    readers: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for key in step.keys(workspace):
        for read in inputs_of(workspace, Partition(step.asset, key)):
            readers[read.asset][read.key].append(key)
    return [
        dg.AssetDep(names.key(asset), partition_mapping=dg.StaticPartitionMapping(dict(by_key)))
        if step.is_partitioned and STEPS[asset].is_partitioned
        else dg.AssetDep(names.key(asset))
        for asset, by_key in readers.items()
    ]


def _asset(loaded: Workspace, names: Names, step: Step, deps: list[dg.AssetDep]) -> dg.AssetsDefinition:
    key, partitions = names.key(step.asset), partitions_of(loaded, step)
    url = os.environ.get(REPORT_URL_VARIABLE) if step.asset == report.asset else None

    @dg.asset(
        key=key,
        description=step.description + (f"\n\n[Open the report]({url})" if url else ""),
        metadata={"Open the report": dg.MetadataValue.url(url)} if url else None,
        code_version=str(step.version),
        group_name=names.of(step.group),
        kinds={"duckdb", "pytorch" if step.may_load_a_model else "python"},
        partitions_def=partitions,
        deps=deps,
        check_specs=[
            dg.AssetCheckSpec(
                name, asset=key, description=description, partitions_def=partitions, blocking=name == UP_TO_DATE
            )
            for name, description in check_descriptions(step).items()
        ],
    )
    def asset(context: dg.AssetExecutionContext, config: StepConfig) -> dg.MaterializeResult:  # type: ignore[type-arg]
        partition = Partition(step.asset, context.partition_key if partitions else WHOLE_STUDY)
        with running_in(context.op_execution_context, loaded.folder, names.message), writing(loaded.reopened()):
            fetch_version_in_service(loaded.reopened())
            workspace = loaded.reopened()
            if partition.key not in step.keys(workspace):
                raise MeetMixError(f"{partition} is no longer in the study. Click Deployment and Reload.")
            with tracking(workspace) if step.training or step.metrics(workspace.study) else nullcontext():
                outcome = materialize(workspace, partition, config.rebuild)
            refresh_database(workspace)
        return dg.MaterializeResult(
            metadata=metadata_of(workspace, partition, outcome),
            data_version=dg.DataVersion(outcome.output.folder.name),
            check_results=[dg.AssetCheckResult(**result.fields) for result in check_results(step, outcome.output)],
        )

    return asset
