"""Finds the partitions that one worker can build in a row with one vLLM engine, which takes minutes to start."""

import math
from collections.abc import Container, Hashable, Iterable, Sequence

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.store.outputs import Partition


def engine_of(workspace: Workspace, partition: Partition) -> Hashable | None:
    """Return what tells the partition's vLLM engine from others, or None if it uses none."""
    needs = STEPS[partition.asset].needs(workspace, partition.key)
    if needs.model is None or not needs.uses_engine:
        return None
    model = workspace.study.models[needs.model]
    if model.engine != "vllm":
        return None
    return model.id, model.revision, model.gpus, model.gpu_memory_utilization, model.enforce_eager, needs.has_adapter


def followers_of(
    workspace: Workspace, leader: Partition, to_build: Iterable[Partition], unready: Container[Partition], jobs: int = 1
) -> list[Partition]:
    """Return those of `to_build` that the leader's worker should go on to build, in order.

    `unready` holds every partition that is not built yet. With several jobs, the worker takes only its share.
    """
    if (engine := engine_of(workspace, leader)) is None:
        return []
    group = [leader]
    for partition in (p for p in to_build if p != leader and engine_of(workspace, p) == engine):
        if all(p in group or p not in unready for p in STEPS[partition.asset].upstream(workspace, partition.key)):
            group.append(partition)
    return group[1 : math.ceil(len(group) / jobs)]


def engine_starts(workspace: Workspace, to_build: Sequence[Partition]) -> list[Partition]:
    """Return the partitions that would start vLLM, if `to_build` were built in order with one job."""
    waiting, starts = dict.fromkeys(to_build), []
    for partition in (partition for partition in to_build if partition in waiting):
        del waiting[partition]
        if engine_of(workspace, partition):
            starts.append(partition)
            for follower in followers_of(workspace, partition, waiting, waiting):
                del waiting[follower]
    return starts
