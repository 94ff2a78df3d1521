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
class StudyFolder:
    root: Path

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

    @property
    def database(self) -> Path:
        return self.root / "results.duckdb"

    @property
    def snapshots(self) -> Path:
        return self.root / "snapshots"

    @property
    def partitions(self) -> Path:
        return self.root / "partitions"

    @property
    def unfinished(self) -> Path:
        return self.root / "unfinished"

    @property
    def damaged(self) -> Path:
        return self.root / "damaged"

    @property
    def study_files(self) -> Path:
        return self.root / "study_files.json"

    @property
    def last_check(self) -> Path:
        return self.root / "last_check.json"

    @property
    def seeds(self) -> Path:
        return self.root / "seeds.json"

    @property
    def hours(self) -> Path:
        return self.root / "hours"

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    @property
    def answers(self) -> Path:
        return self.cache / "answers"

    @property
    def embeddings(self) -> Path:
        return self.cache / "embeddings"

    @property
    def spare_snapshot(self) -> Path:
        """The snapshot before the newest. The next one is made from it, so that nothing need be copied."""
        return self.cache / "database"

    @property
    def rehearsal(self) -> Path:
        return self.cache / "rehearsal"

    @property
    def slurm(self) -> Path:
        return self.root / "slurm"

    @property
    def annotations(self) -> Path:
        return self.root / "annotations"

    @property
    def pins(self) -> Path:
        return self.root / "models.json"

    @property
    def dagster(self) -> Path:
        return self.root / "dagster"

    @property
    def locks(self) -> Path:
        return self.root / "locks"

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
    def _format_file(self) -> Path:
        return self.root / "format.json"
