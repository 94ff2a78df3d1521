"""Weights that are still in object storage. A hidden file beside their place says where, until they are needed."""

import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import path_digest
from meetmix_assets.core.object_storage import object_path, reaching
from meetmix_assets.core.progress import log
from meetmix_assets.store.files import flush_to_disk, read_derived_json, write_json

WEIGHTS_SUFFIXES = (".safetensors", ".pt", ".tar")
_SUFFIX = ".placeholder"


class Stored(NamedTuple):
    address: str
    digest: str


class LostObjectError(MeetMixError):
    """An object is gone, or is not the file that was uploaded."""


def placeholder_of(file: Path) -> Path:
    return file.with_name(f".{file.name}{_SUFFIX}")


def files_held_back(folder: Path) -> list[Path]:
    return [found.with_name(found.name[1:].removesuffix(_SUFFIX)) for found in folder.rglob(f".*{_SUFFIX}")]


def read_placeholder(file: Path) -> Stored | None:
    fields = read_derived_json(placeholder_of(file))
    return Stored(*fields) if fields else None


def write_placeholder(file: Path, stored: Stored) -> None:
    write_json(placeholder_of(file), stored)


def fetch_weights(folder: Path) -> None:
    """Fetch the weights under `folder` that are not on this machine yet."""
    for file in files_held_back(folder):
        if stored := read_placeholder(file):
            log.info(f"fetching {file}")
            try:
                download(object_path(stored.address).fs, stored, file)
            except LostObjectError:
                placeholder_of(file).unlink(missing_ok=True)  # From now on, `plan` shows the output as damaged.
                raise
        placeholder_of(file).unlink(missing_ok=True)


def download(filesystem: Any, stored: Stored, file: Path) -> None:
    """The file appears only if it is whole."""
    unfinished = file.with_name(f".{file.name}.{uuid.uuid4().hex}")
    try:
        with suppress(FileNotFoundError), reaching(stored.address):
            filesystem.get_file(stored.address, str(unfinished))
        if not unfinished.is_file() or path_digest(unfinished) != stored.digest:
            raise LostObjectError(f"{stored.address} is missing or damaged.")
        flush_to_disk(unfinished)
        unfinished.replace(file)
    finally:
        unfinished.unlink(missing_ok=True)
