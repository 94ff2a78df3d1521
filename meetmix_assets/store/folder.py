"""The layout of a study's folder, and its format version."""

import os
from dataclasses import dataclass
from pathlib import Path

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.paths import local_path
from meetmix_assets.store.files import read_json, write_json

FORMAT_VERSION = 1


def meetmix_home() -> Path:
    return local_path(os.environ.get("MEETMIX_HOME") or "data").absolute()


@dataclass(frozen=True)
class _Place:
    """An attribute that gives a path within the study's folder."""

    within: str

    def __get__(self, folder: "StudyFolder", _owner: type) -> Path:
        return folder.root / self.within


@dataclass(frozen=True)
class StudyFolder:
    root: Path

    _format_file = _Place("format.json")
    database = _Place("results.duckdb")
    snapshots = _Place("snapshots")
    partitions = _Place("partitions")
    unfinished = _Place("unfinished")
    damaged = _Place("damaged")
    study_files = _Place("study_files.json")
    last_check = _Place("last_check.json")
    seeds = _Place("seeds.json")
    erasures = _Place("erasures.json")
    hours = _Place("hours")
    history = _Place("history")
    promoted = _Place("promoted")
    slurm = _Place("slurm")
    annotations = _Place("annotations")
    pins = _Place("models.json")
    dagster = _Place("dagster")
    locks = _Place("locks")
    storage = _Place("storage")
    """What this folder knows of its copy in object storage."""
    cache = _Place("cache")
    answers = _Place("cache/answers")
    embeddings = _Place("cache/embeddings")
    initial_dev_losses = _Place("cache/initial_dev_losses")
    lengths = _Place("cache/lengths")
    rehearsal = _Place("cache/rehearsal")
    spare_snapshot = _Place("cache/database")
    """The snapshot before the newest. The next one is made from it, so that nothing need be copied."""

    def check_format(self) -> None:
        if self.exists and (version := read_json(self._format_file).get("format_version")) != FORMAT_VERSION:
            raise MeetMixError(
                f"{self.root} is in format {version}, and this MeetMix reads format {FORMAT_VERSION}. "
                "Upgrade MeetMix; the study has not been touched."
            )

    def create(self) -> None:
        if not self.exists:
            try:
                self.root.mkdir(parents=True, exist_ok=True)
                write_json(self._format_file, {"format_version": FORMAT_VERSION})
            except OSError as error:
                raise MeetMixError(
                    f"{self.root} cannot be written: {error.strerror}. Set MEETMIX_HOME to another folder."
                ) from error

    @property
    def exists(self) -> bool:
        return self._format_file.is_file()

    def lock(self, name: str) -> Path:
        return self.locks / f"{name}.lock"

    @property
    def compute_lock(self) -> Path:
        """The lock on the CPU. All studies in the same parent folder share it, because they use the same cores."""
        return self.root.parent / ".compute.lock"

    @property
    def downloads(self) -> Path:
        """The downloads folder. All studies in the same parent folder share it, so a corpus is downloaded once."""
        return self.root.parent / ".downloads"

    @property
    def recognised_names(self) -> Path:
        """Where in each meeting a recogniser found names. It is shared likewise, and is in no copy of a study."""
        return self.root.parent / ".redaction"
