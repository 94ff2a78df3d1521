"""Each model's revision, fixed at its first use so that a publisher's update changes no study midway."""

from pathlib import Path
from typing import Any, Literal

from meetmix_assets.errors import MeetMixError
from meetmix_assets.hashing import digest, path_digest, visible_files
from meetmix_assets.llm.hub import ModelSource, resolve_commit
from meetmix_assets.store.files import locked, read_json, write_json
from meetmix_assets.store.folder import StudyFolder

NOT_PINNED = "(pinned at first use)"

Pinning = Literal["never", "ask", "pin"]
"""For a model with no pin yet: leave the hub alone; ask it; or ask it and write down the answer."""


class Pins:
    def __init__(self, folder: StudyFolder, pinning: Pinning) -> None:
        self._folder, self._pinning = folder, pinning

    def source(self, location: str, revision: str | None = None) -> ModelSource:
        name = f"{location}@{revision}" if revision else location
        known = self._read().get(name)
        if ModelSource(location).is_folder:
            pin = _folder_pin(Path(location), known)
        elif known or self._pinning == "never":
            pin = known or {"revision": NOT_PINNED}
        else:
            pin = {"revision": resolve_commit(location, revision)}
        if pin != known and self._pinning == "pin":
            with locked(self._folder.lock("models")):
                write_json(self._folder.pins, self._read() | {name: pin})
        return ModelSource(location, pin["revision"])

    def _read(self) -> dict[str, dict[str, Any]]:
        return read_json(self._folder.pins) if self._folder.pins.exists() else {}


def _folder_pin(folder: Path, known: dict[str, Any] | None) -> dict[str, Any]:
    """A folder's revision is the digest of its files, taken again only when their sizes or times change."""
    if not folder.is_dir():
        if known:  # Results stay readable on a machine that lacks the model.
            return known
        raise MeetMixError(f"The model folder {folder} does not exist. Check its path in the study file.")
    stats = {str(file): file.stat() for file in visible_files(folder)}
    files = digest({name: (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats.items()})
    return known if known and known["files"] == files else {"revision": path_digest(folder), "files": files}
