"""Atomic file writes that leave no partial file after a crash, and locks that are released when their process dies."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest
from meetmix_assets.core.progress import log


def flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: Path, data: bytes) -> None:
    unfinished = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    unfinished.write_bytes(data)
    flush_to_disk(unfinished)
    unfinished.replace(path)


def point_link(link: Path, target: Path) -> None:
    """Atomically point the symlink `link` at `target`. The link is relative, so that the folder can be moved."""
    unfinished = link.with_name(f".{link.name}.{uuid.uuid4().hex}")
    unfinished.symlink_to(target.relative_to(link.parent))
    unfinished.replace(link)


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise MeetMixError(f"{path} is damaged ({error}). Restore it from a copy of the study.") from error


def read_derived_json(path: Path) -> Any:
    """Read a JSON file that can be rebuilt. Return None if it is absent or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


@contextmanager
def locked(file: Path, waiting_for: str | None = None) -> Iterator[None]:
    with locked_if_free(file) as is_free:
        if waiting_for and not is_free:
            log.info(f"waiting for {waiting_for}")
        with nullcontext() if is_free else FileLock(file):
            yield


@contextmanager
def locked_if_free(file: Path) -> Iterator[bool]:
    lock = FileLock(file)
    with ExitStack() as held:
        with suppress(Timeout):
            held.enter_context(lock.acquire(timeout=0))
        yield lock.is_locked


def write_checked_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_json(path, {"checksum": digest(value), "value": value})


def read_checked_json(path: Path) -> Any:
    """Return what `write_checked_json` wrote, or None if the file is absent or has changed."""
    stored = read_derived_json(path)
    is_whole = isinstance(stored, dict) and stored.get("checksum") == digest(stored.get("value"))
    return stored["value"] if is_whole else None
