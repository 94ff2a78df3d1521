"""Checking that an output's files have not changed since they were stored."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from meetmix_assets.core.hashing import digest, path_digest, short, visible_files
from meetmix_assets.store.files import read_derived_json, write_json
from meetmix_assets.store.placeholders import placeholder_of

# Hashing every adapter for every command would take minutes, so a file over this size is read again only if it changes.
_ALWAYS_READ_BYTES = 8_000_000


def file_digests(folder: Path) -> dict[str, str]:
    """Return the digest of each file, keyed by its path within the folder."""
    return {file.relative_to(folder).as_posix(): path_digest(file) for file in visible_files(folder)}


def changed_files(folder: Path, recorded: Mapping[str, str], cache: Path) -> Iterator[str]:
    """Yield a message for each file that cannot be read or differs from its recorded digest.

    A file that is still in object storage is checked when it is fetched.
    """
    for name, expected in recorded.items():
        try:
            if not placeholder_of(folder / name).exists() and _remembered_digest(folder / name, cache) != expected:
                yield f"{name} has changed since it was stored"
        except OSError as error:
            yield f"{name} cannot be read ({error.strerror})"


def _remembered_digest(file: Path, cache: Path) -> str:
    stat = file.stat()
    if stat.st_size <= _ALWAYS_READ_BYTES:
        return path_digest(file)
    stamp, record = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns], cache / f"{short(digest(str(file)))}.json"
    known = read_derived_json(record)
    if known and known["stamp"] == stamp:
        return str(known["digest"])
    found = path_digest(file)
    with suppress(OSError):  # A study on a read-only disk can be checked too, only more slowly.
        cache.mkdir(parents=True, exist_ok=True)
        write_json(record, {"stamp": stamp, "digest": found})
    return found
