"""Clear errors for a full disk, a read-only disk or running out of memory, which each library reports differently."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from meetmix_assets.core.errors import MeetMixError

_FULL_DISK = re.compile(r"No space left on device|Disk quota exceeded|database or disk is full", re.IGNORECASE)
_SQLITE_CANNOT_WRITE = re.compile(r"disk I/O error|unable to open database file")
_READ_ONLY = re.compile(r"Read-only file system|readonly database|Permission denied", re.IGNORECASE)
_FULL_MEMORY = re.compile(r"MemoryError|out of memory|can't allocate memory", re.IGNORECASE)

MEMORY_ADVICE = (
    "Lower generation.batch_tokens or training.spare_memory, or turn on training.gradient_checkpointing. "
    "None of those outdates any result. If that is not enough, lower tokens.window. Finished work is kept."
)


@contextmanager
def explaining_exhaustion(study_folder: Path) -> Iterator[None]:
    try:
        yield
    except MeetMixError:
        raise
    except Exception as error:
        said = causes_of(error)
        if _FULL_DISK.search(said) or (_SQLITE_CANNOT_WRITE.search(said) and _is_full(study_folder)):
            raise MeetMixError(
                f"The disk that holds {study_folder} is full. Free some space (`meetmix clean` may help) and run "
                "again; finished work is kept."
            ) from error
        if _READ_ONLY.search(said):
            raise MeetMixError(
                f"A file cannot be read or written ({error!s:.300}). If {study_folder} is read-only, work on a copy of "
                "it, and set MEETMIX_HOME to the folder that holds the copy."
            ) from error
        if _FULL_MEMORY.search(said):
            raise MeetMixError(f"Memory ran out. {MEMORY_ADVICE}") from error
        raise


def causes_of(error: BaseException) -> str:
    """Return the type names and messages of an error and of the errors that caused it."""
    return " ".join(f"{type(cause).__name__}: {cause}" for cause in chain_of(error))


def was_interrupted(error: BaseException) -> bool:
    """Return whether Ctrl-C caused the error."""
    return any(isinstance(cause, KeyboardInterrupt) or "Query interrupted" in str(cause) for cause in chain_of(error))


def _is_full(folder: Path) -> bool:
    return folder.exists() and shutil.disk_usage(folder).free < 1_000_000


def chain_of(error: BaseException | None) -> Iterator[BaseException]:
    # Dagster raises a step's error again while it handles its own wrapper of that error, which makes the chain a loop.
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
