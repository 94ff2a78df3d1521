"""The study files that share one results folder, because they have the same `name`."""

import os
from contextlib import suppress
from pathlib import Path

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.store.files import locked, read_derived_json, write_json
from meetmix_assets.study import PRESETS


def record_study_file(workspace: Workspace) -> None:
    """Record in the study's folder that this study file builds its results there."""
    folder, origin = workspace.folder, workspace.origin
    # The relative path stays valid when the file and the folder are moved or copied together.
    entry = [origin] if origin in PRESETS else [os.path.relpath(origin, folder.root), origin]
    with locked(folder.lock("study-files")):
        entries = read_derived_json(folder.study_files) or []
        if entry not in entries:
            write_json(folder.study_files, [*entries, entry])


def other_study_files(workspace: Workspace) -> list[Workspace]:
    """Return the other studies that use this study's folder.

    The candidates are the study files that have built in the folder, and the TOML files next to this study's file.
    """
    root = workspace.folder.root
    origins = [_locate(entry, root) for entry in read_derived_json(workspace.folder.study_files) or []]
    if workspace.origin not in PRESETS:
        origins += map(str, sorted(Path(workspace.origin).parent.glob("*.toml")))
    others = {}
    for origin in filter(None, origins):
        with suppress(MeetMixError):  # Skip TOML files that are not study files.
            other = Workspace.open(origin, root.parent)
            if other.folder == workspace.folder:
                others[os.path.realpath(origin)] = other
    others.pop(os.path.realpath(workspace.origin), None)
    return list(others.values())


def warn_of_other_study_files(workspace: Workspace) -> None:
    for other in other_study_files(workspace):
        if {workspace.origin, other.origin} == {"paper", "paper-pilot"}:  # One is meant to grow into the other.
            continue
        log.warning(
            f"{other.origin} has the same name, '{workspace.study.name}', so both use {workspace.folder.root}. The "
            "results of both are kept, but the database and the report show only those of the study used last. To "
            "keep them apart, give one of them another name."
        )


def _locate(entry: list[str], root: Path) -> str | None:
    if entry[0] in PRESETS:
        return entry[0]
    return next(
        (path for path in (os.path.normpath(root / recorded) for recorded in entry) if Path(path).is_file()), None
    )
