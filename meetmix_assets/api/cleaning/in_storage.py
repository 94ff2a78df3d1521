"""Cleaning a study's folder together with its copy in object storage."""

import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from meetmix_assets.api.cleaning.clean import Cleaning, clean
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.selection import all_partitions
from meetmix_assets.engine.storage import remote_of
from meetmix_assets.store.outputs import IN_USE
from meetmix_assets.store.remote.cleaning import removing_there_too
from meetmix_assets.store.remote.items import can_be_deleted
from meetmix_assets.store.remote.remote import Remote
from meetmix_assets.store.remote.uploading import not_copied


def clean_with_storage(
    workspace: Workspace, unplanned: bool = False, dry_run: bool = False, delete: Sequence[Path] = ()
) -> Cleaning:
    """`delete` names what `clean` would keep, such as an adapter. Deleted by hand, it would be fetched again."""
    if not (remote := remote_of(workspace)):
        if delete:
            raise MeetMixError("--delete is for a study with [storage]. Without that, delete the folder yourself.")
        done = clean(workspace, unplanned, dry_run)
        advice = "This folder has had a copy in object storage, which is not cleaned without [storage]."
        return replace(done, kept=[*done.kept, advice]) if workspace.folder.storage.exists() else done
    with nullcontext() if dry_run else removing_there_too(remote):
        workspace = workspace.reopened()
        _require_same_study_as_the_last_run(workspace, remote)
        deleted = {path: _size(path) for path in (_deletable(workspace, path) for path in delete)}
        for path in () if dry_run else deleted:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        done = clean(workspace, unplanned, dry_run)
    advice = f"{remote.bucket.address} has copies too. To delete one in both places, use `meetmix clean --delete PATH`."
    return replace(done, removed=deleted | done.removed, kept=[*done.kept, advice] if done.kept else [])


def _require_same_study_as_the_last_run(workspace: Workspace, remote: Remote) -> None:
    """On a machine with last week's files, this week's work would look superseded."""
    planner, only_here = Planner(workspace), set(not_copied(remote))
    # A run that has not reached the copy does not count, as one that was refused for its erased text.
    copied = (p for p in all_partitions(workspace) if f"partitions/{p}/{IN_USE}" not in only_here)
    if older := [str(p) for p in copied if STEPS[p.asset].is_partitioned and planner.state(p).restored]:
        raise MeetMixError(
            f"Nothing was removed, because the last run had other settings or meetings than this machine has, for "
            f"{some_of(older, 3)}. Bring this machine's files up to date or, if they are the right ones, run first."
        )


def _deletable(workspace: Workspace, written: Path) -> Path:
    root, path = workspace.folder.root.resolve(), written.resolve()
    if not (path.exists() and path.is_relative_to(root) and can_be_deleted(path.relative_to(root).as_posix())):
        raise MeetMixError(
            f"--delete: {written} is not an output, an unfinished training, a promoted version, a sample or an "
            f"imported sheet in {root}."
        )
    return path


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
