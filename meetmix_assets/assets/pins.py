"""Pins each model's revision at its first use, so that a publisher's update cannot change a study midway."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest, path_digest, visible_files
from meetmix_assets.llm.hub import ModelSource, resolve_commit
from meetmix_assets.store.files import locked, read_json, write_json
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.migrations import models_without_a_pinned_style, revisions_of
from meetmix_assets.study.models import Model

NOT_PINNED = "(pinned at first use)"

Pinning = Literal["never", "ask", "pin"]
"""What to do for a model that has no pin yet.

`never` does not contact the hub, `ask` asks the hub for the revision, and `pin` also stores the answer.
"""

Pin = dict[str, Any]

# Documentation files, and those that serving an export adds, which no engine loads. Every other file counts as part of
# the model, because a changed model must never be mistaken for the same one.
_DOCUMENT = re.compile(
    r"(?:readme|licen[cs]e|notice|notes?|changelog|todo|transcript)(?:[-_][\w-]*)?(?:\.txt)?"
    r"|.*\.(?:md|rst|pdf|docx|html|png|jpe?g|svg|log|ipynb|gguf|pyc)",
    re.IGNORECASE,
)
_WEIGHTS = ("config.json", "model*.safetensors", "pytorch_model*.bin", "adapter_model.*")


class Pins:
    """Finds each model's pinned revision. Like the planner that owns it, it looks each model up only once."""

    def __init__(self, folder: StudyFolder, pinning: Pinning, parents: Sequence[StudyFolder] = ()) -> None:
        self._folder, self._pinning, self._parents = folder, pinning, parents
        self._sources: dict[tuple[str, str | None], ModelSource] = {}
        self._styles: dict[str, str] = {}
        self._values: dict[str, str | None] = {}

    def source(self, location: str, revision: str | None = None) -> ModelSource:
        if (location, revision) not in self._sources:
            self._sources[location, revision] = self._look_up(location, revision)
        return self._sources[location, revision]

    def at_first_use(self, name: str, find: Callable[[], str | None]) -> str | None:
        """Return the value that is pinned under this name, or else find it and pin it."""
        if name not in self._values:
            known = self._read().get(name)
            self._values[name] = known["value"] if known else find()
            if not known and self._values[name] and self._pinning == "pin":
                self._store(name, {"value": self._values[name]})
        return self._values[name]

    def weights_of(self, source: ModelSource) -> str | None:
        """Return the digest of a model folder's weights and architecture, which is the same in every study."""
        if not source.is_folder:
            return None
        return self.at_first_use(f"weights of {source.identity}", lambda: _weights_digest(Path(source.location)))

    def changed_style(self, model: Model) -> str | None:
        """Return a served model's API style if it is not the one that the study first used the model with."""
        name = f"api_style of {model.served_identity}"
        if name not in self._styles:
            known = self._read().get(name)
            self._styles[name] = known["style"] if known else self._style_at_last_check(model)
            if not known and self._pinning == "pin":
                self._store(name, {"style": self._styles[name]})
        return None if model.request_style == self._styles[name] else model.request_style

    def _style_at_last_check(self, model: Model) -> str:
        with suppress(ValidationError):
            earlier = map(Model.model_validate, models_without_a_pinned_style(self._folder.last_check))
            return next((m for m in earlier if m.served_identity == model.served_identity), model).request_style
        return model.request_style

    def keep_inherited(self) -> None:
        """Store the parents' pins as the study's own, so that it stays the same without their folders."""
        with locked(self._folder.lock("models")):
            if (pins := self._read()) != _pins_in(self._folder):
                write_json(self._folder.pins, pins)

    def _store(self, name: str, pin: Pin) -> None:
        with locked(self._folder.lock("models")):
            write_json(self._folder.pins, self._read() | {name: pin})

    def _look_up(self, location: str, revision: str | None) -> ModelSource:
        name, pins = f"{location}@{revision}" if revision else location, self._read()
        known = pins.get(name)
        if ModelSource(location).is_folder:
            pin = _folder_pin(Path(location), known, [pin for pin in pins.values() if "revision" in pin])
        elif known or self._pinning == "never":
            pin = known or {"revision": NOT_PINNED}
        else:
            pin = {"revision": resolve_commit(location, revision)}
        if pin != known and self._pinning == "pin":
            self._store(name, pin)
        return ModelSource(location, pin["revision"])

    def _read(self) -> dict[str, Pin]:
        """A study starts with its parents' pins, or an ablation could differ from them in its base model too."""
        return dict(ChainMap(*map(_pins_in, (self._folder, *self._parents))))


def _pins_in(folder: StudyFolder) -> dict[str, Pin]:
    return read_json(folder.pins) if folder.pins.exists() else {}


def _weights_digest(folder: Path) -> str | None:
    files = [file for pattern in _WEIGHTS for file in folder.glob(pattern)]
    return digest({file.name: path_digest(file) for file in files}) if files else None


def _folder_pin(folder: Path, known: Pin | None, pins: Iterable[Pin]) -> Pin:
    """Return the pin of a local model folder.

    The revision is the digest of all the folder's files, as they were when these model files were first seen. A later
    change to the documentation files alone therefore keeps the revision.
    """
    if not folder.is_dir():
        if known:  # Results stay readable on a machine that lacks the model.
            return known
        raise MeetMixError(f"The model folder {folder} does not exist. Check its path in the study file.")
    stats = {file: file.stat() for file in visible_files(folder)}
    stamp = digest({str(file): (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats.items()})
    if known and known["files"] == stamp:  # No file has changed, so there is no need to hash gigabytes.
        return known

    def digest_without(left_out: list[Path]) -> str:
        return digest({f.relative_to(folder).as_posix(): path_digest(f) for f in stats if f not in left_out})

    documents = sorted((f for f in stats if _DOCUMENT.fullmatch(f.name)), key=lambda f: -stats[f].st_mtime_ns)
    revisions = {files: revision for pin in pins for files, revision in revisions_of(pin).items()}
    candidates = [digest_without(documents[:added]) for added in range(len(documents) + 1)]
    model_files = candidates[-1]
    revision = next(
        (revisions[candidate] for candidate in reversed(candidates) if candidate in revisions), candidates[0]
    )
    seen = revisions_of(known) if known else {}
    return {"revision": revision, "files": stamp, "revisions": seen | {model_files: revision}}
