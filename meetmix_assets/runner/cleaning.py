"""Removing outputs that the study no longer needs."""

from collections.abc import Iterator
from pathlib import Path

from meetmix_assets.assets.training.same_adapters import is_same_training
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.progress import log
from meetmix_assets.runner.plan import Planner
from meetmix_assets.runner.selection import all_partitions
from meetmix_assets.runner.study_files import other_study_files
from meetmix_assets.store.files import locked_if_free
from meetmix_assets.store.outputs import Fingerprint, Partition


def clean(workspace: Workspace, unplanned: bool = False, dry_run: bool = False) -> Iterator[tuple[Path, int]]:
    """Remove unneeded folders, and yield each with its size in bytes. A partition that is being built is left alone."""
    workspace.require_study_file("clean it")
    outputs, others = workspace.outputs, other_study_files(workspace)
    for other in others:
        log.info(f"{other.origin} uses the same folder, so what that study needs is kept too.")
    plans = [(study, set(all_partitions(study))) for study in (workspace, *others)]
    to_copy = [fingerprint for study, planned in plans for fingerprint in _adapters_to_build(study, planned)]
    for partition in outputs.stored_partitions():
        with locked_if_free(outputs.lock_of(partition)) as free:
            planning = [study for study, planned in plans if partition in planned]
            if not free or not (workspace in planning or unplanned):
                continue
            for folder in _unneeded(workspace, partition, planning, to_copy):
                size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
                if not dry_run:
                    outputs.remove(folder)
                yield folder, size


def _adapters_to_build(workspace: Workspace, planned: set[Partition]) -> list[Fingerprint]:
    planner = Planner(workspace)
    states = [planner.state(partition) for partition in planned if partition.asset == "adapters"]
    return [state.fingerprint for state in states if state.status != "current" and state.fingerprint]


def _unneeded(
    workspace: Workspace, partition: Partition, planning: list[Workspace], to_copy: list[Fingerprint]
) -> list[Path]:
    """Return the partition's superseded outputs and checkpoints.

    Nothing is superseded until every study that plans the partition has a current output for it.
    """
    current = [Planner(study).current(partition) for study in planning]
    if None in current:
        return []
    folders = [
        output.folder
        for output in workspace.outputs.versions(partition)
        if output not in current and not any(is_same_training(output, wanted) for wanted in to_copy)
    ]
    return folders + workspace.outputs.scratch_folders(partition)
