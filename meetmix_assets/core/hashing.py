"""Digests and seeded orders that are the same on every machine and Python version."""

import functools
import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

DIGEST_PREFIX = "sha256:"


def digest(value: object) -> str:
    """Return the SHA-256 digest of any JSON-serialisable value."""
    return DIGEST_PREFIX + hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def bytes_digest(data: bytes) -> str:
    return DIGEST_PREFIX + hashlib.sha256(data).hexdigest()


def rows_digest(rows: Iterable[object]) -> str:
    return digest([digest(row) for row in rows])


def short(full_digest: str) -> str:
    """Shorten a digest for use in a file name."""
    return full_digest.removeprefix(DIGEST_PREFIX)[:16]


def seed_from(*parts: object) -> int:
    """Return a 32-bit seed that depends on every part."""
    return int(short(digest(parts))[:8], 16)


def shuffled(items: Iterable[T], *seed: object, key: Callable[[T], object] = lambda item: item) -> list[T]:
    """Return the items in a seeded random order. Adding or removing an item never reorders the others."""
    return sorted(items, key=lambda item: digest([seed, key(item)]))


def visible_files(folder: Path) -> list[Path]:
    files = (file for file in folder.rglob("*") if file.is_file())
    return sorted(f for f in files if not any(part.startswith(".") for part in f.relative_to(folder).parts))


def path_digest(path: Path) -> str:
    """Return the digest of a file's or a folder's contents, which does not depend on its location."""
    if path.is_dir():
        return digest({f.relative_to(path).as_posix(): path_digest(f) for f in visible_files(path)})
    stat = path.stat()
    return _file_digest(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


@functools.lru_cache(maxsize=2**18)
def _file_digest(path: Path, *_changes_with_the_file: int) -> str:
    with path.open("rb") as file:
        return DIGEST_PREFIX + hashlib.file_digest(file, "sha256").hexdigest()
