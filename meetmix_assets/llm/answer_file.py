"""One engine's cached answers, in an SQLite file. Each has a checksum, and names the texts that it may quote."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

from meetmix_assets.core.hashing import digest
from meetmix_assets.core.progress import log
from meetmix_assets.llm.engine import Answer


@dataclass(frozen=True)
class CachedAnswer:
    answer: Answer
    sources: list[str]
    """The digests of the text that the answer was made from, and of the adapter."""


class AnswerFile:
    def __init__(self, file: Path) -> None:
        self.file = file

    def read(self, keys: Iterable[str] | None = None) -> dict[str, CachedAnswer]:
        """Return those of the answers, or of all, that are stored and undamaged."""
        try:
            rows = self._rows(keys)
        except sqlite3.OperationalError:  # The file is locked or the disk is full. It is not damaged.
            raise
        except sqlite3.DatabaseError as error:
            log.warning(f"{self.file} is damaged ({error}), so its answers are generated again.")
            self.file.unlink()
            return {}
        found = {key: cached for key, row in rows.items() if (cached := _checked(key, row))}
        if len(found) < len(rows):
            log.warning(f"{len(rows) - len(found):,} answers in {self.file} are damaged or too old, so are not used.")
        return found

    def write(self, answers: Mapping[str, CachedAnswer]) -> None:
        rows = []
        for key, cached in answers.items():
            fields = asdict(cached.answer) | {"sources": cached.sources}
            rows.append((key, json.dumps(fields | {"checksum": digest([key, fields])})))
        with closing(self._connect()) as database, database:
            database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", rows)

    def keep_only(self, answers: Mapping[str, CachedAnswer]) -> None:
        """Write a new file, because SQLite leaves a deleted row's bytes in the old one."""
        new = AnswerFile(self.file.with_suffix(".new"))
        new.file.unlink(missing_ok=True)
        new.write(answers)
        new.file.replace(self.file)

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self.file, timeout=60)
        database.text_factory = lambda data: data.decode(errors="replace")  # Damage is for the checksum to find.
        database.execute("CREATE TABLE IF NOT EXISTS answers (request TEXT PRIMARY KEY, answer TEXT)")
        return database

    def _rows(self, keys: Iterable[str] | None) -> dict[str, str]:
        query = "SELECT request, answer FROM answers"
        with closing(self._connect()) as database:
            if keys is None:
                return dict(database.execute(query))
            return dict(row for key in keys for row in database.execute(f"{query} WHERE request = ?", (key,)))


def _checked(key: str, row: str) -> CachedAnswer | None:
    try:
        fields = json.loads(row)
        if fields.pop("checksum") != digest([key, fields]):
            return None
        sources = list(fields.pop("sources"))  # An answer whose sources are null could never be erased with them.
        return CachedAnswer(Answer(**fields), sources)
    except (ValueError, TypeError, KeyError, AttributeError):
        return None
