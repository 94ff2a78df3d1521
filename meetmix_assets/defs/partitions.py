"""Static, one-dimensional Dagster partitions from the study's grid, with dependencies taken from the steps' inputs."""

from collections import defaultdict
from collections.abc import Sequence

import dagster as dg

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.step import Step
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.study.grid import WHOLE_STUDY


def partitions_of(
    workspace: Workspace, step: Step, keys: Sequence[str] | None = None
) -> dg.StaticPartitionsDefinition | None:
    return dg.StaticPartitionsDefinition(list(keys or step.keys(workspace))) if step.is_partitioned else None


def dependencies_of(workspace: Workspace, step: Step, keys: Sequence[str] | None = None) -> list[dg.AssetDep]:
    if not step.is_partitioned:
        read = [*step.upstream(workspace, WHOLE_STUDY), *(step.draws_on(workspace) if step.draws_on else ())]
        return list(map(dg.AssetDep, dict.fromkeys(partition.asset for partition in read)))
    readers: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for key in keys or step.keys(workspace):
        for upstream in step.upstream(workspace, key):
            readers[upstream.asset][upstream.key].append(key)
    return [
        dg.AssetDep(asset, partition_mapping=dg.StaticPartitionMapping(dict(by_key)))
        if STEPS[asset].is_partitioned
        else dg.AssetDep(asset)
        for asset, by_key in readers.items()
    ]
