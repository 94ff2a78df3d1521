"""Partitions on disk. Each output lies in a folder named for its fingerprint, and is never changed."""

import shutil
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from meetmix_assets.errors import MeetMixError
from meetmix_assets.hashing import digest, short
from meetmix_assets.store.files import flush_to_disk, point_link, read_json, write_json, write_text
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.tables import TABLES

Fingerprint = dict[str, Any]

_MANIFEST = "manifest.json"
_IN_USE = "in_use"


class Partition(NamedTuple):
    asset: str
    key: str

    def __str__(self) -> str:
        return f"{self.asset}/{self.key}"


@dataclass(frozen=True)
class Finding:
    passed: bool
    message: str


@dataclass(frozen=True)
class Manifest:
    fingerprint: Fingerprint
    digests: dict[str, str]
    """Of the parts of the output that later steps read, so that each depends on its part alone."""
    findings: dict[str, Finding]
    metadata: dict[str, Any]
    built_at: str
    seconds: float
    libraries: dict[str, str]


@dataclass(frozen=True)
class Output:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Output":
        fields = read_json(folder / _MANIFEST)
        findings = {name: Finding(**finding) for name, finding in fields["findings"].items()}
        return cls(folder, Manifest(**fields | {"findings": findings}))

    def file_of(self, table: str) -> Path:
        return self.folder / f"{table}.parquet"

    def read(self, table: str, *columns: str) -> pl.DataFrame:
        try:
            return pl.read_parquet(self.file_of(table), columns=[*columns] or None, glob=False, hive_partitioning=False)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise damaged(self.file_of(table), error) from error


def damaged(file: Path, error: Exception) -> MeetMixError:
    return MeetMixError(
        f"{file} is damaged ({error}). Restore it from a copy, or remove its folder to have it built again."
    )


@dataclass(frozen=True)
class Draft:
    """Where a step works. `folder` becomes the output; `scratch` outlives a crash, for the next attempt."""

    scratch: Path

    @property
    def folder(self) -> Path:
        return self.scratch / "output"

    def write(self, table: str, rows: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
        frame = TABLES[table].frame(rows)
        frame.write_parquet(self.folder / f"{table}.parquet")
        return frame


def version_name(fingerprint: Fingerprint) -> str:
    return short(digest(fingerprint))


class Outputs:
    def __init__(self, folder: StudyFolder) -> None:
        self._folder = folder

    def find(self, partition: Partition, fingerprint: Fingerprint) -> Output | None:
        folder = self._home(partition) / version_name(fingerprint)
        return Output.open(folder) if (folder / _MANIFEST).exists() else None

    def versions(self, partition: Partition) -> list[Output]:
        outputs = (Output.open(file.parent) for file in self._home(partition).glob(f"*/{_MANIFEST}"))
        return sorted(outputs, key=lambda output: output.manifest.built_at)

    def last_used(self, partition: Partition) -> Output | None:
        pointer = self._home(partition) / _IN_USE
        if pointer.exists() and ((folder := pointer.parent / pointer.read_text().strip()) / _MANIFEST).exists():
            return Output.open(folder)
        return next(reversed(self.versions(partition)), None)

    def mark_used(self, output: Output) -> None:
        write_text(output.folder.parent / _IN_USE, output.folder.name)

    def link(self, name: str, output: Output) -> Path:
        """Where a user's own file has that name, or a copy of the study made the link a folder, that stays."""
        link = self._folder.root / name
        if link.exists() and not link.is_symlink():
            return output.folder
        if link.resolve() != output.folder.resolve():
            point_link(link, output.folder)
        return link

    def stored_partitions(self) -> list[Partition]:
        """Those with an output or with unfinished work."""
        homes = [*self._folder.partitions.glob("*/*/"), *self._folder.unfinished.glob("*/*/")]
        return sorted({Partition(home.parent.name, home.name) for home in homes})

    def scratch_folders(self, partition: Partition) -> list[Path]:
        return sorted(self._folder.unfinished.joinpath(*partition).glob("*/"))

    def lock_of(self, partition: Partition) -> Path:
        return self._folder.lock(f"{partition.asset}.{partition.key}")

    def draft_lock_of(self, partition: Partition) -> Path:
        """Held by the process that does the work, which can outlive for a moment the one that asked for it."""
        return self._folder.lock(f"draft.{partition.asset}.{partition.key}")

    def start(self, partition: Partition, fingerprint: Fingerprint) -> Draft:
        draft = Draft(self._folder.unfinished.joinpath(*partition, version_name(fingerprint)))
        shutil.rmtree(draft.folder, ignore_errors=True)
        draft.folder.mkdir(parents=True)
        return draft

    def publish(self, partition: Partition, draft: Draft, manifest: Manifest) -> Output:
        write_json(draft.folder / _MANIFEST, asdict(manifest))
        for path in (*draft.folder.rglob("*"), draft.folder):
            flush_to_disk(path)
        folder = self._home(partition) / version_name(manifest.fingerprint)
        folder.parent.mkdir(parents=True, exist_ok=True)
        # Without its manifest a folder is no output, only what an interrupted clean left behind.
        if folder.exists() and not (folder / _MANIFEST).exists():
            shutil.rmtree(folder)
        draft.folder.rename(folder)
        flush_to_disk(folder.parent)
        shutil.rmtree(draft.scratch)
        return Output.open(folder)

    def remove(self, folder: Path) -> None:
        (folder / _MANIFEST).unlink(missing_ok=True)
        shutil.rmtree(folder)

    def _home(self, partition: Partition) -> Path:
        return self._folder.partitions.joinpath(*partition)
