"""Keeping a study's trainings under its cap on hours."""

from collections.abc import Collection

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.card import card_for
from meetmix_assets.engine.forecast.cap import Hours
from meetmix_assets.engine.selection import all_partitions
from meetmix_assets.store.files import locked_if_free
from meetmix_assets.store.outputs import Partition


def over_the_cap(workspace: Workspace, training: Partition, under_way: Collection[Partition]) -> str | None:
    if workspace.study.stopping.gpu_hours is None:
        return None
    return Hours(workspace, card_for(workspace)).why_not(training, under_way)


def require_hours_for(workspace: Workspace, partition: Partition) -> None:
    """Refuse a training that is launched by itself, as in a backfill, if it would pass the cap."""
    if not STEPS[partition.asset].training or workspace.study.stopping.gpu_hours is None:
        return
    under_way = []
    for other in (other for other in all_partitions(workspace) if STEPS[other.asset].training):
        with locked_if_free(workspace.outputs.lock_of(other)) as is_free:
            under_way += [] if is_free else [other]
    if why := over_the_cap(workspace, partition, under_way):
        raise MeetMixError(f"{partition} is not trained: {why}")
