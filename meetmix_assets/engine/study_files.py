"""The study files that share one results folder, because they have the same `name`."""

import os
import re
from pathlib import Path

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.text import read_text
from meetmix_assets.core.progress import log
from meetmix_assets.store.files import locked, read_derived_json, write_json
from meetmix_assets.study import PRESETS
from meetmix_assets.study.extending import MAX_STUDY_FILE_MB


def record_study_file(workspace: Workspace) -> None:
    """Record in the study's folder that this study file builds its results there."""
    folder, origin = workspace.folder, workspace.origin
    # The relative path stays valid when the file and the folder are moved or copied together.
    entry = [origin] if origin in PRESETS else [os.path.relpath(origin, folder.root), origin]
    with locked(folder.lock("study-files")):
        entries = read_derived_json(folder.study_files) or []
        if entry not in entries:
            write_json(folder.study_files, [*entries, entry])


def other_study_files(workspace: Workspace) -> tuple[list[Workspace], list[str]]:
    """Return the other studies that use this study's folder, and the problem of each that may, but cannot be read.

    The candidates are the study files that have built in the folder, and the TOML files next to this study's file.
    """
    root = workspace.folder.root
    entries = read_derived_json(workspace.folder.study_files) or []
    recorded = [_locate(entry, root) for entry in entries]
    beside = [] if workspace.origin in PRESETS else sorted(Path(workspace.origin).parent.glob("*.toml"))
    origins = {os.path.realpath(origin): str(origin) for origin in (*beside, *recorded) if origin}
    origins.pop(os.path.realpath(workspace.origin), None)
    others = []
    problems = [
        f"The preset {name} built here, and has been removed. Delete its entry from {workspace.folder.study_files}. "
        "To keep its results, first run a study file with the settings that the changelog gives."
        for name, *paths in entries
        if not paths and name not in PRESETS
    ]
    for origin in origins.values():
        try:
            other = Workspace.at(origin, root.parent)
        except MeetMixError as error:  # Any other TOML file may be no study file at all.
            if origin in recorded or _may_be_named(Path(origin), workspace.study.name):
                problems.append(str(error))
            continue
        if other.folder == workspace.folder:
            others.append(other)
    return others, problems


def _may_be_named(file: Path, name: str) -> bool:
    """Read the name of a study file that need not be valid TOML. It stands above the first section."""
    try:
        top = re.split(r"(?m)^\s*\[", read_text(file, MAX_STUDY_FILE_MB))[0]
    except MeetMixError:
        return file.stem == name
    stated = re.search(r"""(?m)^\s*name\s*=\s*["']?([^"'#\n]*)""", top)
    return (stated[1].strip() if stated else file.stem) == name


def warn_of_other_study_files(workspace: Workspace) -> None:
    for other in other_study_files(workspace)[0]:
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
