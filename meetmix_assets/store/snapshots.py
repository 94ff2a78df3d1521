"""DuckDB snapshots. `results.duckdb` is a symlink to the newest one, so that readers never block an update."""

import os
import shutil
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb

from meetmix_assets.core.hashing import path_digest
from meetmix_assets.core.progress import log
from meetmix_assets.store.files import flush_to_disk, point_link, read_derived_json, write_json
from meetmix_assets.store.folder import StudyFolder

_RECORD = "snapshot.json"
_BUILDING = ".building"
# A snapshot is backdated by this much, so that even an immediate write changes its mtime on any file system.
_COARSEST_CLOCK_SECONDS = 2

Sources = dict[str, Any]


def newest_contents(folder: StudyFolder) -> str | None:
    """Return the `contents` that the newest snapshot was published with, or None if the file has changed since."""
    file = folder.database.resolve()
    record = _record_of(file)
    return str(record["contents"]) if record and not _was_written_to(file, record) else None


def copy_newest(folder: StudyFolder, copy: Path) -> Sources | None:
    """Copy the newest snapshot to `copy`, and return the sources that it was published with.

    If a user may have written to the snapshot, leave no copy and return None.
    """
    file = folder.database.resolve()
    record = _record_of(file)
    if record.get("sources") and not file.with_name(f"{file.name}.wal").exists():
        shutil.copyfile(file, copy)  # Copy before checking, because the file can change at any moment.
        if _has_its_stamp(file, record) or path_digest(copy) == record.get("file"):
            sources: Sources = record["sources"]
            return sources
        copy.unlink()
    return None


def publish_snapshot(folder: StudyFolder, contents: str, build: Callable[[Path], Sources | None]) -> None:
    """Call `build` to write a new snapshot, and point `results.duckdb` at it.

    The caller must already hold the database lock. What `build` returns is recorded for `copy_newest`.
    """
    building = folder.snapshots / _BUILDING
    shutil.rmtree(building, ignore_errors=True)
    building.mkdir(parents=True)
    file = building / folder.database.name
    sources = build(file)
    flush_to_disk(file)
    earlier = time.time() - _COARSEST_CLOCK_SECONDS
    os.utime(file, (earlier, earlier))
    about = {"contents": contents, "file": path_digest(file), "stamp": _stamp(file), "sources": sources}
    write_json(building / _RECORD, about)
    snapshot = building.rename(folder.snapshots / _new_name())

    _set_aside_plain_file(folder)
    previous = folder.database.resolve().parent
    point_link(folder.database, snapshot / file.name)

    for record in folder.snapshots.glob(f"*/{_RECORD}"):
        if record.parent != snapshot:
            _retire(record.parent / file.name, just_replaced=record.parent.resolve() == previous)


def _record_of(file: Path) -> dict[str, Any]:
    return (read_derived_json(file.with_name(_RECORD)) if file.exists() else None) or {}


def _stamp(file: Path) -> list[int]:
    with file.open("rb") as opened:  # Opening the file makes NFS refresh its attributes from the server.
        stat = os.fstat(opened.fileno())
    return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]


def _has_its_stamp(file: Path, record: dict[str, Any]) -> bool:
    """Return whether the file's size and times match the record, which shows without reading it that it is unchanged.

    In a copied study the times differ, and only the digest can tell.
    """
    return bool(_stamp(file) == record.get("stamp"))


def _was_written_to(file: Path, record: dict[str, Any]) -> bool:
    is_intact = _has_its_stamp(file, record) or path_digest(file) == record.get("file")
    return file.with_name(f"{file.name}.wal").exists() or not is_intact


def _new_name() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}"


def _set_aside_plain_file(folder: StudyFolder) -> None:
    """Move `results.duckdb` into `snapshots/` if it is a plain file.

    Some ways of copying a study turn the symlink into a plain file, and a user may have written to it since.
    """
    if folder.database.is_file() and not folder.database.is_symlink():
        kept = folder.snapshots / _new_name()
        kept.mkdir()
        for file in folder.root.glob(f"{folder.database.name}*"):
            file.rename(kept / file.name)
        log.warning(f"{folder.database} was a plain file, not MeetMix's link. It is kept in {kept}.")


def _retire(file: Path, just_replaced: bool) -> None:
    """Remove an old snapshot, unless a user has written to it or has it open for writing."""
    if file.exists():
        written = _was_written_to(file, _record_of(file))
        if written and just_replaced:
            log.warning(f"{file} is kept, because it was written to. ATTACH it to get your own tables back.")
        if written or _is_open_for_writing(file):
            return
    shutil.rmtree(file.parent)


def _is_open_for_writing(file: Path) -> bool:
    try:
        duckdb.connect(file, read_only=True).close()
    except duckdb.Error:
        return True
    return False
