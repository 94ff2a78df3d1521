"""Advice for a full disk or full memory, which each library reports in its own way."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from meetmix_assets.errors import MeetMixError

_FULL_DISK = re.compile(r"No space left on device|Disk quota exceeded|database or disk is full", re.IGNORECASE)
_FULL_MEMORY = re.compile(r"MemoryError|out of memory|can't allocate memory", re.IGNORECASE)

MEMORY_ADVICE = (
    "Lower generation.batch_tokens or training.spare_memory, or turn on training.gradient_checkpointing, which "
    "outdate nothing; or lower tokens.window. Finished work is kept."
)


@contextmanager
def explaining_exhaustion(study_folder: Path) -> Iterator[None]:
    try:
        yield
    except MeetMixError:
        raise
    except Exception as error:
        said = " ".join(f"{type(cause).__name__}: {cause}" for cause in _chain(error))
        if _FULL_DISK.search(said):
            raise MeetMixError(
                f"The disk that holds {study_folder} is full. Free some space (`meetmix clean` may help) and run "
                "again; finished work is kept."
            ) from error
        if _FULL_MEMORY.search(said):
            raise MeetMixError(f"Memory ran out. {MEMORY_ADVICE}") from error
        raise


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
