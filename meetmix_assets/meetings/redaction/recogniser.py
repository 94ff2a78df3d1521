"""What a recogniser of names does, and the cache that keeps it from reading a text twice."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from meetmix_assets.core.hashing import digest
from meetmix_assets.core.progress import Progress, log
from meetmix_assets.meetings.redaction.lexicon import WORD


class Text(NamedTuple):
    text: str
    language: str


@dataclass(frozen=True)
class MarkedText:
    text: str
    starts: frozenset[int] = frozenset()
    """Where each word starts that is part of a name."""


class Recogniser(Protocol):
    @property
    def identity(self) -> str:
        """It changes whenever the answers could."""

    def reads(self, language: str) -> bool: ...

    def name_starts(self, groups: Sequence[Sequence[Text]]) -> Iterable[list[set[int]]]:
        """For each text of each group, give where the words start that are part of a person's name."""


class CachedRecogniser:
    """Keeps the numbers of the words that are names, which tell neither the names nor their lengths.

    A meeting's texts are kept together, under one digest, because a short text could be guessed from its own.
    """

    def __init__(self, recogniser: Recogniser, file: Path) -> None:
        self.recogniser, self._file = recogniser, file

    def has_read(self, groups: Sequence[Sequence[Text]]) -> bool:
        keys = set(map(self._key, groups))
        return self._read(keys).keys() == keys

    def mark(self, groups: Sequence[Sequence[Text]], contexts: Sequence[str] = ()) -> list[list[MarkedText]]:
        """A context is a longer text that goes into its group's digest."""
        keys = list(map(self._key, groups, contexts)) if contexts else list(map(self._key, groups))
        numbers = self._read(keys)
        if unread := {key: group for key, group in zip(keys, groups, strict=True) if key not in numbers}:
            log.info(f"finding the names in {len(unread):,} of {len(groups):,} meetings")
            progress = Progress("finding names", len(unread), "meetings")
            for (key, group), starts in zip(
                unread.items(), self.recogniser.name_starts([*unread.values()]), strict=True
            ):
                numbers[key] = list(map(_word_numbers, group, starts))
                self._write(key, numbers[key])
                progress.advance()
        return [list(map(_marked, group, numbers[key])) for key, group in zip(keys, groups, strict=True)]

    def _key(self, group: Sequence[Text], context: str = "") -> str:
        return digest([self.recogniser.identity, group, context])

    def _connect(self) -> sqlite3.Connection:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self._file, timeout=60)
        database.execute("CREATE TABLE IF NOT EXISTS names (texts TEXT PRIMARY KEY, words TEXT, checksum TEXT)")
        return database

    def _read(self, keys: Iterable[str]) -> dict[str, list[list[int]]]:
        def rows(database: sqlite3.Connection) -> Iterator[tuple[str, str, str]]:
            for key in keys:
                yield from database.execute("SELECT * FROM names WHERE texts = ?", (key,))

        try:
            with closing(self._connect()) as database:
                return {key: json.loads(words) for key, words, check in rows(database) if check == digest([key, words])}
        except (OSError, sqlite3.OperationalError):  # The disk may be read-only.
            return {}
        except sqlite3.DatabaseError:  # The file is damaged.
            self._file.unlink()
            return {}

    def _write(self, key: str, numbers: list[list[int]]) -> None:
        words = json.dumps(numbers)
        with suppress(OSError, sqlite3.OperationalError), closing(self._connect()) as database, database:
            database.execute("INSERT OR REPLACE INTO names VALUES (?, ?, ?)", (key, words, digest([key, words])))


def _word_numbers(text: Text, starts: set[int]) -> list[int]:
    return [number for number, word in enumerate(WORD.finditer(text.text)) if word.start() in starts]


def _marked(text: Text, numbers: list[int]) -> MarkedText:
    starts = [word.start() for word in WORD.finditer(text.text)] if numbers else []
    return MarkedText(text.text, frozenset(starts[number] for number in numbers))
