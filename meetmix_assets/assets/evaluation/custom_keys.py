"""The partitions of the custom metrics, whose keys are `<metric>.<system>`."""

from collections.abc import Collection

from meetmix_assets.assets.evaluation.text_metrics import texts_upstream
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.store.outputs import Partition


def keys_for(workspace: Workspace, metrics: Collection[str]) -> list[str]:
    return [f"{metric}.{system}" for system in workspace.systems for metric in metrics]


def metric_in(key: str) -> str:
    return key.partition(".")[0]


def system_in(key: str) -> str:
    return key.partition(".")[2]


def custom_upstream(workspace: Workspace, key: str) -> list[Partition]:
    return texts_upstream(workspace, system_in(key))
