"""DuckDB snapshots. `results.duckdb` is a symlink to the newest one, so that readers never block an update."""

import fcntl
import os
import shutil
import signal
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb

from meetmix_assets.core.hashing import bytes_digest, digest
from meetmix_assets.core.progress import log
from meetmix_assets.store.files import flush_to_disk, point_link, read_derived_json, write_json
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.migrations import is_unchanged_earlier_snapshot

_RECORD = "snapshot.json"
_BUILDING = ".building"
# A snapshot is backdated by this much, so that even an immediate write changes its mtime on any file system.
_COARSEST_CLOCK_SECONDS = 2

_HASHED_BYTES = 32_000_000

Sources = dict[str, Any]


def newest_contents(folder: StudyFolder) -> str | None:
    """Return the `contents` that the newest snapshot was published with, or None if the file has changed since."""
    file = folder.database.resolve()
    record = _record_of(file)
    return str(record["contents"]) if record and not _was_written_to(file, record) else None


def start_from_earlier(folder: StudyFolder, file: Path) -> Sources | None:
    """Put an earlier snapshot at `file`, and return the sources that it was published with.

    The spare one is moved there, which takes no time. Without it the newest is copied. If a user may have written to
    that, leave no file and return None.
    """
    spare = folder.spare_snapshot / folder.database.name
    record = _record_of(spare)
    if record.get("sources") and _has_its_stamp(spare, record):
        shutil.move(spare, file)
        return dict(record["sources"])
    newest = folder.database.resolve()
    record = _record_of(newest)
    if record.get("sources") and not _has_a_log(newest):
        shutil.copyfile(newest, file)  # Copy before checking, because the file can change at any moment.
        if _has_its_stamp(newest, record) or _has_its_digest(file, record):
            return dict(record["sources"])
        file.unlink()
    return None


def kept_snapshots(folder: StudyFolder) -> list[Path]:
    """Return the old snapshots that are kept because a user wrote to them."""
    return sorted(kept for kept in folder.snapshots.glob("*/") if kept.resolve() != folder.database.resolve().parent)


def publish_snapshot(folder: StudyFolder, contents: str, build: Callable[[Path], Sources]) -> None:
    """Call `build` to write a new snapshot, and point `results.duckdb` at it.

    The caller must already hold the database lock. What `build` returns is recorded for `start_from_earlier`.
    """
    building = folder.snapshots / _BUILDING
    shutil.rmtree(building, ignore_errors=True)
    building.mkdir(parents=True)
    file = building / folder.database.name
    sources = build(file)
    flush_to_disk(file)
    earlier = time.time() - _COARSEST_CLOCK_SECONDS
    os.utime(file, (earlier, earlier))
    about = {"contents": contents, "start": _digest_of_start(file), "stamp": _stamp(file), "sources": sources}
    write_json(building / _RECORD, about)
    snapshot = building.rename(folder.snapshots / _new_name())

    _set_aside_plain_file(folder)
    previous = folder.database.resolve().parent
    point_link(folder.database, snapshot / file.name)

    for record in folder.snapshots.glob(f"*/{_RECORD}"):
        if record.parent != snapshot:
            _retire(folder, record.parent / file.name, just_replaced=record.parent.resolve() == previous)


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
    return _has_a_log(file) or not (_has_its_stamp(file, record) or _has_its_digest(file, record))


def _has_a_log(file: Path) -> bool:
    return file.with_name(f"{file.name}.wal").exists()


def _has_its_digest(file: Path, record: dict[str, Any]) -> bool:
    if "start" in record:
        return bool(_digest_of_start(file) == record["start"])
    return is_unchanged_earlier_snapshot(file, record)


def _digest_of_start(file: Path) -> str:
    """Every write changes DuckDB's header. Damage further on is found by the checksum that each block has."""
    with file.open("rb") as opened:
        return digest([file.stat().st_size, bytes_digest(opened.read(_HASHED_BYTES))])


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


def _retire(folder: StudyFolder, file: Path, just_replaced: bool) -> None:
    """Remove an old snapshot, unless a user has written to it or has it open for writing."""
    if file.exists():
        written = _was_written_to(file, _record_of(file))
        if written and just_replaced:
            log.warning(f"{file} is kept, because it was written to. ATTACH it to get your own tables back.")
        if written or _is_open_for_writing(file):
            return
    shutil.rmtree(folder.spare_snapshot, ignore_errors=True)
    folder.spare_snapshot.parent.mkdir(exist_ok=True)
    # It is moved first, so that no reader can open it after the check.
    shutil.move(file.parent, folder.spare_snapshot)
    if not _is_ours_alone(folder.spare_snapshot / file.name):
        shutil.rmtree(folder.spare_snapshot)


def _is_ours_alone(file: Path) -> bool:
    """Whether the file is known to have no reader and no second name. Only Linux can tell, on a local disk."""
    try:
        with file.open("rb") as opened:
            fcntl.fcntl(opened, fcntl.F_SETSIG, signal.SIGURG)  # The usual signal of a broken lease would be fatal.
            fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        return file.stat().st_nlink == 1
    except (OSError, AttributeError):
        return False


def _is_open_for_writing(file: Path) -> bool:
    try:
        duckdb.connect(file, read_only=True).close()
    except duckdb.Error:
        return True
    return False
