"""The folder under [service]: an export for each promoted version, and the link `current` to the one in service."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.store.files import flush_to_disk, locked
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.history import HistoryEntry, last_change, read_entry, read_history, write_entry
from meetmix_assets.store.promoted import archive_version, is_archived, unpack_version

_RECORD = "promotion.json"
_VERSION = re.compile(r"v(\d+)")


@dataclass(frozen=True)
class ServiceFolder:
    """Each version holds a copy of its entry in the history, so that either folder shows when the other is behind."""

    root: Path

    @property
    def current(self) -> Path:
        return self.root / "current"

    @property
    def _next(self) -> Path:
        """The link to a version that is being written. Renaming it to `current` is the whole switch."""
        return self.root / ".next"

    def history(self, study: StudyFolder) -> list[HistoryEntry]:
        """Return the study's history, with the promotions that only this folder knows of."""
        return read_history(study, self.promotions())

    def promotions(self) -> list[HistoryEntry]:
        files, unfinished = list(self.root.glob(f"v*/{_RECORD}")), _target_of(self._next)
        return [read_entry(file) for file in files if file.parent.name != unfinished]

    def in_service(self, study: StudyFolder) -> str | None:
        """Return what `current` points to. Raise an error if this is an old copy of the folder, or none at all."""
        found, expected = _target_of(self.current), self._expected(study)
        if found != expected:
            state = f"points to {found}" if found else "does not exist"
        elif self._only_has_the_name(study, found):
            state = "leads to a folder that no promotion wrote"
        else:
            return found
        remedy = (
            f"Copy the folder that is served to {self.root}, with its links. If that is lost, export an adapter to "
            f"{self._unused(study)}, and link `current` to it."
        )
        raise MeetMixError(
            f"The study's history says that {expected or 'no version'} is in service, but {self.current} {state}. "
            + (remedy if expected else "Remove that link.")
        )

    def _only_has_the_name(self, study: StudyFolder, version: str | None) -> bool:
        """Retraining keeps an adapter's key, so an export under a lost version's name may have any week's weights."""
        lacks_record = self.current.is_dir() and not (self.current / _RECORD).exists()
        return lacks_record and any(entry.promoted == version for entry in read_history(study))

    def archive(self, study: StudyFolder) -> None:
        """Keep the version in service in the study's folder too, from where storage copies it."""
        version = (last := last_change(self.history(study))) and last.left_in_service
        is_here = version and _VERSION.fullmatch(version) and (self.root / version).is_dir()
        if version and is_here and not is_archived(study, version):
            archive_version(study, self.root / version)

    def restore(self, study: StudyFolder, version: str) -> bool:
        """Unpack the version if it is not here, and return whether it is now."""
        if not (self.root / version).exists() and is_archived(study, version):
            unpack_version(study, self.root / version)
        return (self.root / version).is_dir()

    def catch_up(self, study: StudyFolder) -> None:
        """Follow a promotion or an undo that was made on another machine, if its version can be had."""
        with self.changing():
            history, version = self.history(study), self._expected(study)
            known = {None, *(name for entry in history for name in (entry.promoted, entry.replaced))}
            if _target_of(self.current) not in known:  # No promotion was compared with the model that is served here.
                return
            if version and not (self.root / version).exists():
                # Without the mark, a kill would leave the version beside an old link, as if that were on purpose.
                self._next.symlink_to(version)
                try:
                    if self.restore(study, version):
                        self._switch_to_next()
                finally:
                    self._next.unlink(missing_ok=True)
            elif version != _target_of(self.current):
                self._point_at(version)
            if (last := last_change(history)) and last.undone_at and _target_of(self.current) == last.replaced:
                with suppress(FileNotFoundError):  # This machine never had the version that was undone.
                    write_entry(self.root / str(last.promoted) / _RECORD, last)

    def _expected(self, study: StudyFolder) -> str | None:
        if self.current.exists() and not self.current.is_symlink():
            raise MeetMixError(f"{self.current} must be a link to a version. Copy {self.root} with its links.")
        if any((self.root / name).exists() for name in ("adapter_config.json", "config.json")):
            raise MeetMixError(
                f"service.path must be a folder of versions, and {self.root} is a model. Move the model into "
                f"{self.root / 'v1'}, and link {self.current} to v1."
            )
        found, own = _target_of(self.current), self.promotions()
        last = last_change(history := read_history(study, own))
        # The link was set on purpose if the folder knows of the last change, or if its version is later than any known.
        is_on_purpose = found and (last in own or _highest([found]) > _highest(entry.promoted for entry in history))
        return found if not last or is_on_purpose else last.left_in_service

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold the folder's lock, and remove what a killed promotion left."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            with locked(self.root / ".lock", "another promotion"):
                if (unfinished := _target_of(self._next)) and unfinished != _target_of(self.current):
                    shutil.rmtree(self.root / unfinished, ignore_errors=True)
                self._next.unlink(missing_ok=True)
                yield
        except OSError as error:
            raise MeetMixError(f"{self.root} cannot be changed: {error}.") from error

    def start_version(self, study: StudyFolder) -> Path:
        """Return the folder for the next version."""
        version = self._unused(study)
        self._next.symlink_to(version.name)
        return version

    def _unused(self, study: StudyFolder) -> Path:
        """A name is not used again, even if its folder was deleted."""
        names = [*(path.name for path in self.root.glob("v*")), *(entry.promoted for entry in read_history(study))]
        return self.root / f"v{_highest(names) + 1}"

    def finish_version(self, entry: HistoryEntry) -> None:
        """Put the version that was started into service."""
        write_entry(self._next / _RECORD, entry)
        self._switch_to_next()

    def _switch_to_next(self) -> None:
        for path in (*self._next.resolve().rglob("*"), self._next):
            flush_to_disk(path)
        self._next.replace(self.current)
        flush_to_disk(self.root)

    def go_back(self, undone: HistoryEntry) -> None:
        """The link moves last, so that an undo which is killed can be repeated without going back twice."""
        write_entry(self.current / _RECORD, undone)
        self._point_at(undone.replaced)

    def _point_at(self, version: str | None) -> None:
        if version:
            link = self.root / ".previous"
            link.unlink(missing_ok=True)
            link.symlink_to(version)
            link.replace(self.current)
        else:
            self.current.unlink()
        flush_to_disk(self.root)


def _highest(versions: Iterable[str | None]) -> int:
    return max((int(found[1]) for name in versions if (found := _VERSION.fullmatch(name or ""))), default=0)


def _target_of(link: Path) -> str | None:
    return str(link.readlink()) if link.is_symlink() else None
