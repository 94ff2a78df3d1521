"""Removing superseded outputs and, if meetings have left the study, everything that holds their text."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from meetmix_assets.api.cleaning.erasing import erase_from_caches, folders_to_erase
from meetmix_assets.api.cleaning.staying import what_stays
from meetmix_assets.api.cleaning.stock import Stock
from meetmix_assets.assets.training.trained_on import mixture_behind
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.engine.cleaning import superseded_folders
from meetmix_assets.engine.database import refresh_database
from meetmix_assets.engine.study_files import other_study_files
from meetmix_assets.store.files import locked_if_free
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.snapshots import kept_snapshots


@dataclass(frozen=True)
class Cleaning:
    removed: dict[Path, int]
    """Each folder with its size in bytes."""
    erased_meetings: bool
    kept: list[str]
    """What may still hold the text of a removed meeting, and how to remove it."""


def clean(workspace: Workspace, unplanned: bool = False, dry_run: bool = False) -> Cleaning:
    workspace.require_study_file("clean it")
    if not workspace.folder.exists:
        return Cleaning({}, False, [])
    studies, outputs = _studies_in_the_folder(workspace), workspace.outputs
    stock = Stock(studies, set(superseded_folders(studies, unplanned)))
    # `export` and the next `clean` need these to know what an adapter was trained on.
    needed = {mixture.folder for adapter in stock.kept("adapters") if (mixture := mixture_behind(outputs, adapter))}
    must_erase, kept, removed = stock.holds_removed_meetings, list(what_stays(stock)), {}

    def remove(folders: Iterable[Path]) -> None:
        for folder in (folder for folder in folders if folder not in needed and folder not in removed):
            removed[folder] = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
            if not dry_run:
                outputs.remove(folder)

    if must_erase:
        if not dry_run:
            _require_idle(workspace.folder)
            erase_from_caches(stock)
        remove(folders_to_erase(stock))
    # The old corpora go last. They show that meetings were removed, so an interrupted `clean` is finished by the next.
    remove(superseded_folders(studies, unplanned))
    if not dry_run:
        refresh_database(workspace, anew=True)  # An updated file keeps the bytes of its deleted rows.
        shutil.rmtree(workspace.folder.spare_snapshot, ignore_errors=True)
    if must_erase:
        kept += [
            f"{snapshot} has tables of yours, and the study as it then was. Copy your tables out, and delete it."
            for snapshot in kept_snapshots(workspace.folder)
        ]
    return Cleaning(removed, must_erase, kept)


def _studies_in_the_folder(workspace: Workspace) -> list[Workspace]:
    others, problems = other_study_files(workspace)
    if problems:
        raise MeetMixError(
            "Nothing was removed, because another study file uses this folder and cannot be read, so what it needs "
            "is not known. Fix it, or move it away.\n" + "\n".join(problems)
        )
    for other in others:
        log.info(f"{other.origin} uses the same folder, so what that study needs is kept too.")
    return [workspace, *others]


def _require_idle(folder: StudyFolder) -> None:
    for lock in folder.locks.glob("*.lock"):
        with locked_if_free(lock) as is_free:
            if not is_free:
                raise MeetMixError(
                    "Nothing was removed. Meetings have left the study, and their text cannot be erased while it is "
                    "in use. Stop `meetmix ui` and any run, and clean again."
                )
