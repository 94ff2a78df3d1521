"""Paths as users write them, and the folders that they ask MeetMix to fill."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from meetmix_assets.core.children import removed_afterwards
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.exhaustion import explaining_exhaustion

# `Path` turns the two slashes of an address into one.
_ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/")


def local_path(written: str | Path) -> Path:
    if _ADDRESS.match(str(written)):
        # The rest is left out, because it may hold a password.
        raise MeetMixError(
            f"{str(written).partition(':')[0]}://... is an address, and a path on this machine is needed. Use a local "
            "folder, and copy it to or from there."
        )
    return Path(written).expanduser()


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yield a folder to write to. If all goes well, its files end up in the new or empty `folder`.

    An existing folder is filled and not replaced, so it keeps its permissions, group and access list.
    """
    folder = folder.resolve()
    exists = folder.exists()
    if exists and (not folder.is_dir() or any(folder.iterdir())):
        raise MeetMixError(f"{folder} is not an empty folder. Name a new one.")
    unfinished = (folder if exists else folder.parent) / f".{folder.name}.{uuid.uuid4().hex}"
    try:
        with explaining_exhaustion(folder.parent), removed_afterwards(unfinished):
            unfinished.mkdir(parents=True)
            yield unfinished
            if exists:
                for path in list(unfinished.iterdir()):
                    path.rename(folder / path.name)
            else:
                unfinished.rename(folder)
    except OSError as error:
        raise MeetMixError(f"{folder} cannot be written: {error.strerror}.") from error
