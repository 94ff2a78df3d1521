"""Removing superseded outputs and, if text has left the study's meetings, everything that holds it."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from meetmix_assets.api.cleaning.erasing import erase_from_caches, folders_to_erase, vendor_files_only_in_caches
from meetmix_assets.api.cleaning.staying import Leftover, snapshots_that_stay, what_stays
from meetmix_assets.api.cleaning.stock import Stock
from meetmix_assets.assets.training.same_adapters import ADAPTER_ASSETS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.progress import log
from meetmix_assets.engine.cleaning import superseded_folders
from meetmix_assets.engine.database import refresh_database
from meetmix_assets.engine.study_files import other_study_files
from meetmix_assets.store.erasures import Erasures, write_erasures
from meetmix_assets.store.files import locked_if_free
from meetmix_assets.store.folder import StudyFolder


@dataclass(frozen=True)
class Cleaning:
    removed: dict[Path, int]
    """Each folder with its size in bytes."""
    erased_meetings: bool
    kept: list[str]
    """What may still hold text that was removed or edited, and how to remove it."""


def clean(workspace: Workspace, unplanned: bool = False, dry_run: bool = False) -> Cleaning:
    workspace.require_study_file("clean it")
    if not workspace.folder.exists:
        return Cleaning({}, False, [])
    studies, outputs = _studies_in_the_folder(workspace), workspace.outputs
    stock = Stock(studies, set(superseded_folders(studies, unplanned)))
    if stock.awaiting_redaction:
        raise MeetMixError(
            f"The real names are still stored, because {some_of(list(map(str, stock.awaiting_redaction)))} must first "
            "be read with privacy.redact. Run `meetmix run --until corpora`, and clean again."
        )
    needed = stock.needed_mixtures
    leftovers, earlier, removed = list(what_stays(stock)), stock.earlier, {}
    names = _names([*leftovers, *snapshots_that_stay(stock)])
    # Once the user has deleted a leftover, such as a sample, whatever was made from it must follow.
    must_erase = stock.holds_erased_text or not names.issuperset(earlier.leftovers)
    learnt = {
        adapter.manifest.digests["weights"]: stock.learnt[adapter.folder]
        for adapter in stock.kept(*ADAPTER_ASSETS)
        if adapter.folder in stock.learnt
    }
    vendor_files = vendor_files_only_in_caches(stock)

    def remove(folders: Iterable[Path]) -> None:
        for folder in (folder for folder in folders if folder not in needed and folder not in removed):
            removed[folder] = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
            if not dry_run:
                outputs.remove(folder)

    to_erase = list(folders_to_erase(stock)) if must_erase else []
    if not dry_run:
        if must_erase:
            _require_idle(workspace.folder)
        # The record only grows until the end, and the old corpora go last, so the next `clean` finishes one cut short.
        files = sorted({*earlier.vendor_files, *vendor_files})
        write_erasures(workspace.folder, Erasures(earlier.learnt | learnt, sorted({*earlier.leftovers, *names}), files))
        if must_erase:
            erase_from_caches(stock)
    remove(to_erase)
    remove(superseded_folders(studies, unplanned))
    if not dry_run:
        refresh_database(workspace, anew=True)  # An updated file keeps the bytes of its deleted rows.
        shutil.rmtree(workspace.folder.spare_snapshot, ignore_errors=True)
    leftovers += snapshots_that_stay(stock)
    if not dry_run:
        write_erasures(workspace.folder, Erasures(learnt, sorted(_names(leftovers)), vendor_files))
    return Cleaning(removed, must_erase, [leftover.advice for leftover in leftovers])


def _names(leftovers: Iterable[Leftover]) -> set[str]:
    return {leftover.name for leftover in leftovers if leftover.name}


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
                    "Nothing was removed. The text of removed or edited meetings cannot be erased while the study is "
                    "in use. Stop `meetmix ui` and any run, and clean again."
                )
