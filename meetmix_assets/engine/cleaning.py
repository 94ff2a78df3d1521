"""Finding the outputs that the study no longer needs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.selection import all_partitions
from meetmix_assets.store.files import locked_if_free
from meetmix_assets.store.outputs import Fingerprint, Partition


def superseded_folders(studies: Sequence[Workspace], unplanned: bool) -> Iterator[Path]:
    """Yield the folders that none of these studies needs. They share one folder, and the first is being cleaned.

    Each is yielded under its partition's lock. A partition that is being built is left alone.
    """
    workspace, outputs = studies[0], studies[0].outputs
    plans = [(study, set(all_partitions(study))) for study in studies]
    to_copy = [training for study, planned in plans for training in _trainings_to_do(study, planned)]
    for partition in outputs.stored_partitions():
        with locked_if_free(outputs.lock_of(partition)) as free:
            planning = [study for study, planned in plans if partition in planned]
            if free and (workspace in planning or unplanned):
                yield from _unneeded(workspace, partition, planning, to_copy)


def _trainings_to_do(workspace: Workspace, planned: set[Partition]) -> list[tuple[str, Fingerprint]]:
    """Return the asset and fingerprint of each training that is not current. A stored one may be copied to it."""
    planner = Planner(workspace)
    states = [(partition.asset, planner.state(partition)) for partition in planned if STEPS[partition.asset].training]
    return [(asset, state.fingerprint) for asset, state in states if state.status != "current" and state.fingerprint]


def _unneeded(
    workspace: Workspace, partition: Partition, planning: list[Workspace], to_copy: list[tuple[str, Fingerprint]]
) -> list[Path]:
    """Return the partition's superseded outputs and checkpoints.

    Nothing is superseded until every study that plans the partition has a current output for it.
    """
    current = [Planner(study).current(partition) for study in planning]
    if None in current:
        return []
    accepts = STEPS[partition.asset].accepts
    wanted = [fingerprint for asset, fingerprint in to_copy if asset == partition.asset]
    folders = [
        output.folder
        for output in workspace.outputs.versions(partition)
        if output not in current and not (accepts and any(accepts(output, fingerprint) for fingerprint in wanted))
    ]
    return folders + workspace.outputs.scratch_folders(partition)
