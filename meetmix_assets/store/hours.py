"""The GPU hours that a study has spent. Attempts that failed or were killed count, and so do removed outputs."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from meetmix_assets.store.files import read_derived_json, write_json
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.outputs import Output, Partition

_SECONDS_BETWEEN_NOTES = 30


def counted_gpus(gpus: int | None) -> int:
    """A model on the CPU counts as one GPU. None stands for a step that loads no model, as with an API."""
    return 0 if gpus is None else max(1, gpus)


@contextmanager
def counting_hours(folder: StudyFolder, partition: Partition, version: str, gpus: int) -> Iterator[None]:
    """Each attempt has a file of its own, so that workers on several machines need no lock."""
    file = folder.hours / f"{partition.asset}.{partition.key}.{version}.{uuid.uuid4().hex[:8]}"
    started, ended = time.monotonic(), threading.Event()

    def note() -> None:
        with suppress(OSError):  # A full disk is the step's to report.
            folder.hours.mkdir(exist_ok=True)
            write_json(file, gpus * (time.monotonic() - started) / 3600)

    def keep_noting() -> None:
        while not ended.wait(_SECONDS_BETWEEN_NOTES):
            note()

    threading.Thread(target=keep_noting, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        note()


def counted_hours(folder: StudyFolder) -> dict[str, float]:
    """Return the hours of all attempts at each output, by its `name_in_hours`."""
    hours: dict[str, float] = {}
    for file in folder.hours.glob("[!.]*"):
        hours[file.stem] = hours.get(file.stem, 0) + (read_derived_json(file) or 0)
    return hours


def name_in_hours(output: Output) -> str:
    return ".".join(output.folder.parts[-3:])
