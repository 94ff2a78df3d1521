"""`history/`: a small file for each answer of the gate. None holds a meeting's text or id."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import AwareDatetime, BaseModel, JsonValue, ValidationError

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.store.files import locked, write_text
from meetmix_assets.store.folder import StudyFolder


class Answer(BaseModel):
    """The fields that are columns of `decision_history` are described there."""

    verdict: str
    reason: str
    system: str
    model: str
    baseline: str
    baseline_version: str | None
    metric: str
    lower_is_better: bool
    margin: float | None
    candidates: int
    meetings: int
    test_set: str
    train_meetings: int
    score: float | None
    baseline_score: float | None
    difference: float | None
    ci_low: float | None
    ci_high: float | None
    max_loss: float | None
    gaps: list[dict[str, JsonValue]]
    weights: dict[str, str]
    """The digest of each adapter that was compared, by its system's key. Retraining keeps the key and changes this."""


class HistoryEntry(BaseModel):
    decided_at: AwareDatetime
    answer: Answer
    promoted: str | None = None
    """The name of the version that the adapter became."""
    replaced: str | None = None
    """What the link `current` pointed to before."""
    promoted_at: AwareDatetime | None = None
    undone_at: AwareDatetime | None = None

    @property
    def changed_at(self) -> datetime:
        return self.undone_at or self.promoted_at or self.decided_at

    @property
    def left_in_service(self) -> str | None:
        return self.replaced if self.undone_at else self.promoted

    @property
    def row(self) -> dict[str, Any]:
        times = {name: getattr(self, name) for name in ("decided_at", "promoted_at", "undone_at")}
        return {
            **dict(self.answer),
            **{name: time and time.isoformat(timespec="milliseconds") for name, time in times.items()},
            "gaps": json.dumps(self.answer.gaps),
            "promoted": self.promoted,
        }


def read_history(folder: StudyFolder, and_also: Iterable[HistoryEntry] = ()) -> list[HistoryEntry]:
    """Return the entries, oldest first. Of two copies of an entry, the one that was changed last counts."""
    stored = map(read_entry, folder.history.glob("[!.]*.json"))
    latest = {entry.decided_at: entry for entry in sorted([*stored, *and_also], key=lambda entry: entry.changed_at)}
    return [latest[time] for time in sorted(latest)]


def last_change(history: Iterable[HistoryEntry]) -> HistoryEntry | None:
    """Return the entry whose promotion or undo came last."""
    return max((entry for entry in history if entry.promoted), key=lambda entry: entry.changed_at, default=None)


def remember(folder: StudyFolder, answer: Answer) -> HistoryEntry:
    """Add the answer to the history, unless it is there already and nothing has come of it."""
    with locked(folder.lock("history")):
        if same := [entry for entry in read_history(folder) if entry.answer == answer and not entry.promoted]:
            return same[0]
        store_entry(folder, entry := HistoryEntry(decided_at=datetime.now(UTC), answer=answer))
        return entry


def store_entry(folder: StudyFolder, entry: HistoryEntry) -> None:
    folder.history.mkdir(exist_ok=True)
    write_entry(folder.history / f"{entry.decided_at:%Y%m%dT%H%M%S.%f}.json", entry)


def write_entry(file: Path, entry: HistoryEntry) -> None:
    write_text(file, entry.model_dump_json(indent=1) + "\n")


def read_entry(file: Path) -> HistoryEntry:
    try:
        return HistoryEntry.model_validate_json(file.read_bytes())
    except (OSError, ValidationError):
        raise MeetMixError(f"{file} is damaged or cannot be read. Restore it from a copy, or delete it.") from None
