"""The folder under [service]: an export for each promoted version, and the link `current` to the one in service."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.store.files import flush_to_disk, locked
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.history import HistoryEntry, last_change, read_entry, read_history, write_entry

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
        if self.current.exists() and not self.current.is_symlink():
            raise MeetMixError(f"{self.current} must be a link to a version. Copy {self.root} with its links.")
        if any((self.root / name).exists() for name in ("adapter_config.json", "config.json")):
            raise MeetMixError(
                f"service.path must be a folder of versions, and {self.root} is a model. Move the model into "
                f"{self.root / 'v1'}, and link {self.current} to v1."
            )
        found, own = _target_of(self.current), self.promotions()
        if not (last := last_change(read_history(study, own))):
            return found
        expected = last.left_in_service
        # If the folder knows of the last change, then somebody has pointed the link elsewhere on purpose.
        if found == expected or (found and last in own):
            return found
        raise MeetMixError(
            f"The study's history says that {expected or 'no version'} is in service, but {self.current} "
            f"{f'points to {found}' if found else 'does not exist'}. Copy the folder that is served to {self.root}, "
            "with its links. If that is lost, export an adapter under that version's name, and link `current` to it."
        )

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
        """Return the folder for the next version. A name is not used again, even if its folder was deleted."""
        names = [*(path.name for path in self.root.iterdir()), *(e.promoted or "" for e in read_history(study))]
        name = f"v{max((int(found[1]) for found in map(_VERSION.fullmatch, names) if found), default=0) + 1}"
        self._next.symlink_to(name)
        return self.root / name

    def finish_version(self, entry: HistoryEntry) -> None:
        """Put the version that was started into service."""
        write_entry(self._next / _RECORD, entry)
        for path in (*self._next.resolve().rglob("*"), self._next):
            flush_to_disk(path)
        self._next.replace(self.current)
        flush_to_disk(self.root)

    def go_back(self, undone: HistoryEntry) -> None:
        """The link moves last, so that an undo which is killed can be repeated without going back twice."""
        write_entry(self.current / _RECORD, undone)
        if undone.replaced:
            link = self.root / ".previous"
            link.unlink(missing_ok=True)
            link.symlink_to(undone.replaced)
            link.replace(self.current)
        else:
            self.current.unlink()
        flush_to_disk(self.root)


def _target_of(link: Path) -> str | None:
    return str(link.readlink()) if link.is_symlink() else None
