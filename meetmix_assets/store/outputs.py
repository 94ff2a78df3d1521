"""Partitions on disk. Each output is stored in a folder named after its fingerprint, and is never changed."""

import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.store import migrations
from meetmix_assets.store.files import flush_to_disk, point_link, read_json, write_json, write_text
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.integrity import changed_files, file_digests
from meetmix_assets.store.placeholders import fetch_weights
from meetmix_assets.store.tables import TABLES

Fingerprint = dict[str, Any]
EDITED_FILES = "a file that the function reads"
"""The field of a fingerprint that records an edit to files that a user's function read, with their `names`."""
Row = dict[str, Any]
MANIFEST = "manifest.json"
IN_USE = "in_use"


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
    """A digest of each part of the output that later steps read, so that a step depends only on the part it reads."""
    findings: dict[str, Finding]
    metadata: dict[str, Any]
    built_at: str
    seconds: float
    libraries: dict[str, str]
    files: dict[str, str] = field(default_factory=dict)
    """The digest of each file, by its path within the output."""
    release: int = migrations.RELEASE
    """The number of the release that built it. This is the only way to tell an output's age."""


@dataclass(frozen=True)
class Output:
    folder: Path
    manifest: Manifest

    @classmethod
    def of(cls, folder: Path, stored: dict[str, Any]) -> "Output":
        """`stored` holds the fields of the folder's manifest."""
        fields = migrations.upgraded_manifest(folder.parent.parent.name, stored)
        findings = {name: Finding(**finding) for name, finding in fields["findings"].items()}
        return cls(folder, replace(Manifest(**fields), findings=findings))

    @property
    def contents_digest(self) -> str:
        """A digest that tells apart two outputs with the same fingerprint, as after failed calls were retried."""
        return digest([self.folder.name, self.manifest.files] if self.manifest.files else self.folder.name)

    def table_files(self) -> list[Path]:
        """Return the Parquet files that the manifest lists, or all those in the folder if it lists no files."""
        files = [self.folder / name for name in self.manifest.files] or self.folder.glob("*.parquet")
        return sorted(f for f in files if f.suffix == ".parquet" and f.stem not in migrations.SUPERSEDED_TABLES)

    def file_of(self, table: str) -> Path:
        return self.folder / f"{table}.parquet"

    def read(self, table: str, *columns: str) -> pl.DataFrame:
        file = self.file_of(table)
        rows = pl.DataFrame() if migrations.is_newer_table(file) else read_table(file, *columns)
        return rows if columns else migrations.with_newer_columns(table, rows)


def read_table(file: Path, *columns: str) -> pl.DataFrame:
    try:
        return pl.read_parquet(file, columns=[*columns] or None, glob=False, hive_partitioning=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise damaged(file, error) from error


@dataclass(frozen=True)
class Damage:
    """A stored output whose files are no longer those that were written."""

    problem: str
    manifest: Manifest | None


def damaged(file: Path, error: Exception) -> MeetMixError:
    return MeetMixError(
        f"{file} is damaged ({error}). Restore it from a copy, or remove its folder to have it built again."
    )


@dataclass(frozen=True)
class Draft:
    """A step's working folders. `folder` becomes the output, and `scratch` survives a crash for the next attempt."""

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
        """Return the output with that fingerprint, if it is stored and undamaged."""
        return next((found for found in self._matches(partition, fingerprint) if isinstance(found, Output)), None)

    def find_damaged(self, partition: Partition, fingerprint: Fingerprint) -> Damage | None:
        return next((found for found in self._matches(partition, fingerprint) if isinstance(found, Damage)), None)

    def versions(self, partition: Partition) -> list[Output]:
        """Return the partition's undamaged outputs, oldest first."""
        outputs = filter(None, map(self.whole, self._home(partition).glob("*/")))
        return sorted(outputs, key=lambda output: output.manifest.built_at)

    def whole(self, folder: Path) -> Output | None:
        found = self._inspect(folder)
        return found if isinstance(found, Output) else None

    def last_used(self, partition: Partition) -> Output | None:
        home = self._home(partition)
        if not home.exists():
            return None
        with suppress(OSError, ValueError):  # If the `in_use` file cannot be read, the newest output is the best guess.
            if output := self.whole(home / (home / IN_USE).read_text().strip()):
                return output
        return next(reversed(self.versions(partition)), None)

    def mark_used(self, output: Output) -> None:
        write_text(output.folder.parent / IN_USE, output.folder.name)

    def link(self, name: str, output: Output) -> Path:
        """Point the symlink `name` in the study's folder at the output, and return the link.

        If a user's file has that name, or copying the study turned the link into a folder, leave it alone and return
        the output's folder instead.
        """
        link = self._folder.root / name
        if link.exists() and not link.is_symlink():
            return output.folder
        if link.resolve() != output.folder.resolve():
            point_link(link, output.folder)
        return link

    def unlink(self, name: str) -> None:
        if (self._folder.root / name).is_symlink():
            (self._folder.root / name).unlink()

    def broken_folders(self, partition: Partition) -> list[Path]:
        """Return the partition's folders that are damaged, or were only partly removed."""
        return sorted(folder for folder in self._home(partition).glob("*/") if not self.whole(folder))

    def stored_partitions(self) -> list[Partition]:
        """Return the partitions that have an output or unfinished work."""
        homes = [*self._folder.partitions.glob("*/*/"), *self._folder.unfinished.glob("*/*/")]
        return sorted({Partition(home.parent.name, home.name) for home in homes})

    def scratch_folders(self, partition: Partition) -> list[Path]:
        return sorted(self._folder.unfinished.joinpath(*partition).glob("*/"))

    def lock_of(self, partition: Partition) -> Path:
        return self._folder.lock(f"{partition.asset}.{partition.key}")

    def draft_lock_of(self, partition: Partition) -> Path:
        """Return the lock held by the building process, which can briefly outlive the process that started it."""
        return self._folder.lock(f"draft.{partition.asset}.{partition.key}")

    def start(self, partition: Partition, fingerprint: Fingerprint) -> Draft:
        draft = Draft(self._folder.unfinished.joinpath(*partition, version_name(fingerprint)))
        shutil.rmtree(draft.folder, ignore_errors=True)
        draft.folder.mkdir(parents=True)
        return draft

    def publish(self, partition: Partition, draft: Draft, manifest: Manifest) -> Output:
        """Store the draft, replacing any output with the same fingerprint. A damaged one is moved to `damaged/`."""
        write_json(draft.folder / MANIFEST, asdict(replace(manifest, files=file_digests(draft.folder))))
        return self._move_into_place(partition, draft, version_name(manifest.fingerprint))

    def copy_in(self, partition: Partition, output: Output) -> None:
        """Store a copy of another study's output, with its manifest as it is."""
        draft = self.start(partition, output.manifest.fingerprint)
        shutil.copytree(output.folder, draft.folder, dirs_exist_ok=True)
        fetch_weights(draft.folder)
        (output.folder / MANIFEST).stat()  # If `clean` began to remove the output meanwhile, this went first.
        self._move_into_place(partition, draft, output.folder.name)

    def _move_into_place(self, partition: Partition, draft: Draft, version: str) -> Output:
        for path in (*draft.folder.rglob("*"), draft.folder):
            flush_to_disk(path)
        folder = self._home(partition) / version
        folder.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(self._inspect(folder), Damage):
            self._folder.damaged.mkdir(exist_ok=True)
            folder.rename(self._folder.damaged / f"{partition.asset}.{partition.key}.{uuid.uuid4().hex[:8]}")
        # The folder is an output whose failed calls were retried, or was left by an interrupted `meetmix clean`.
        elif folder.exists():
            replaced = draft.scratch / "replaced"
            shutil.rmtree(replaced, ignore_errors=True)
            folder.rename(replaced)
        draft.folder.rename(folder)
        flush_to_disk(folder.parent)
        shutil.rmtree(draft.scratch)
        return Output.of(folder, read_json(folder / MANIFEST))

    def remove(self, folder: Path) -> None:
        (folder / MANIFEST).unlink(missing_ok=True)
        shutil.rmtree(folder)

    def _matches(self, partition: Partition, fingerprint: Fingerprint) -> Iterator[Output | Damage | None]:
        home = self._home(partition)
        yield self._inspect(home / version_name(fingerprint))
        if migrations.had_other_fields(partition.asset):
            for found in (self.last_used(partition), *map(self._inspect, sorted(home.glob("*/")))):
                if found and found.manifest and found.manifest.fingerprint == fingerprint:
                    yield found

    def _inspect(self, folder: Path) -> Output | Damage | None:
        """Return the output in `folder`, a Damage if it is damaged, or None if no output is stored there."""
        if not (folder / MANIFEST).exists():
            return None
        try:
            output = Output.of(folder, stored := read_json(folder / MANIFEST))
        except (MeetMixError, KeyError, TypeError, AttributeError):
            return Damage(f"{MANIFEST} cannot be read", None)
        if version_name(stored["fingerprint"]) != folder.name:
            return Damage(f"{MANIFEST} is not that of its folder", None)
        if output.manifest.files:
            problems = changed_files(folder, output.manifest.files, self._folder.cache / "digests")
        else:
            problems = migrations.unreadable_tables(folder, asset=folder.parent.parent.name)
        problem = next(problems, None)
        return Damage(problem, output.manifest) if problem else output

    def _home(self, partition: Partition) -> Path:
        return self._folder.partitions.joinpath(*partition)
