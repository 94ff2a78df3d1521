"""Removing outputs that the study no longer needs."""

from collections.abc import Iterator
from pathlib import Path

from meetmix_assets.pipeline.plan import Planner
from meetmix_assets.pipeline.selection import all_partitions
from meetmix_assets.pipeline.workspace import Workspace
from meetmix_assets.store.files import locked_if_free
from meetmix_assets.store.outputs import Partition


def clean(workspace: Workspace, unplanned: bool = False, dry_run: bool = False) -> Iterator[tuple[Path, int]]:
    """Yields each folder that goes, with its size in bytes. A partition that is being built is left alone."""
    outputs, planned = workspace.outputs, set(all_partitions(workspace))
    for partition in outputs.stored_partitions():
        with locked_if_free(outputs.lock_of(partition)) as free:
            if not free or not (partition in planned or unplanned):
                continue
            for folder in _unneeded(workspace, partition, partition in planned):
                size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
                if not dry_run:
                    outputs.remove(folder)
                yield folder, size


def _unneeded(workspace: Workspace, partition: Partition, planned: bool) -> list[Path]:
    """An output or a checkpoint is superseded only once a current output stands in its place."""
    folders = [output.folder for output in workspace.outputs.versions(partition)]
    folders += workspace.outputs.scratch_folders(partition)
    if not planned:
        return folders
    state = Planner(workspace).state(partition)
    if state.status != "current" or state.output is None:
        return []
    return [folder for folder in folders if folder != state.output.folder]
