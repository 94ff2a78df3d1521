"""Converting a row of a table, in any supported format, to a meeting."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Self

from meetmix_assets.core.errors import suggest
from meetmix_assets.core.formats.spreadsheets import column_name
from meetmix_assets.core.formats.text import RowError, as_filled_text, as_id
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.core.turns import Turns, transcript_of
from meetmix_assets.meetings.corpora.cells import fields_of, turns_in_cell
from meetmix_assets.meetings.corpora.dates import DateReader
from meetmix_assets.meetings.corpora.meeting import SPLIT_SPELLINGS, SPLITS, Meeting, Split
from meetmix_assets.meetings.corpora.splitting import seeded_split, series_of
from meetmix_assets.study.settings import Corpus

Row = dict[str, Any]

# The column names accepted for each field. The first one that a table has is used. A row may have both of the first two
# names for the transcript or the summary only if their values agree.
_NAMES = {
    "id": ("id", "meeting_id", "uid", "meeting", "name", "file", "filename"),
    "transcript": ("source", "transcript", "meeting_transcripts", "dialogue", "text"),
    "summary": ("summary", "minutes", "general_query_list", "summaries", "reference", "references"),
    "split": ("split",),
    "group_id": ("group_id",),
    "subset": ("subset",),
    "date": (),
}
_NUMBERED_REFERENCE = re.compile(r"(?:summary|minutes|reference)_?(\d{1,2})")
_ALPACA = {"instruction", "input", "output"}
_ANY_DATES = DateReader()
_CHAT_COLUMNS = ("messages", "conversations")
_CHAT_ROLES = {"user": "transcript", "human": "transcript", "assistant": "summary", "gpt": "summary"}


@dataclass(frozen=True)
class RowReader:
    corpus: Corpus
    needs_minutes: bool = True
    dates: DateReader = _ANY_DATES

    def for_table(self, rows: Sequence[Row]) -> Self:
        cells = (self._find(row, "date")[1] for row in rows)
        return replace(self, dates=DateReader.for_column(cells, self.corpus.date_format))

    @property
    def wanted(self) -> str:
        fields = ("transcript", "summary") if self._must_have_minutes else ("transcript",)
        named = " and ".join(" or ".join(f"'{name}'" for name in self._names(field)[:2]) for field in fields)
        return f"the columns {named} (the study file can name others under `columns`)"

    def is_header(self, columns: Sequence[str]) -> bool:
        has_transcript = set(columns) >= _ALPACA or not set(columns).isdisjoint(self._names("transcript"))
        return has_transcript and (self.has_minutes(columns) or not self._must_have_minutes)

    def has_minutes(self, columns: Sequence[str]) -> bool:
        is_numbered = any(map(_NUMBERED_REFERENCE.fullmatch, columns))
        return is_numbered or set(columns) >= _ALPACA or not set(columns).isdisjoint(self._names("summary"))

    def is_a_meeting(self, row: Row) -> bool:
        is_an_example = _ALPACA - {"input"} <= row.keys() or not row.keys().isdisjoint(_CHAT_COLUMNS)
        return is_an_example or self.is_header(list(row))

    def states_split(self, row: Row) -> bool:
        return self._label(row, "split") is not None

    def has_id(self, row: Row) -> bool:
        return self._find(row, "id")[0] is not None

    def meeting(self, row: Row, default_id: str | None, default_split: Split | None) -> Meeting:
        """Convert a row to a meeting.

        With neither an id nor `default_id`, the meeting is named by a hash of its transcript, because a row's number
        could change.
        """
        name = as_id(self._find(row, "id")[1], self._names("id")[0]) if self.has_id(row) else default_id
        try:
            attributes = self._attributes(row)
            row = row if self._find(row, "transcript")[0] else row | _fine_tuning_example(row)
            for field, column in self.corpus.columns.items():
                if self._find(row, field)[0] is None and field in ("id", "split", "group_id", "date"):
                    raise RowError(f"it has no '{column}', which `columns` names. {suggest(column, row)}")
            turns = self._turns(row)
            name = name or short(digest(transcript_of(turns)))
            group_id = self._label(row, "group_id") or series_of(name, self.corpus)
            return Meeting(
                id=name,
                split=self._split(row, default_split) or seeded_split(group_id or name, self.corpus),
                turns=turns,
                references=self._references(row) if self.needs_minutes else {},
                subset=self._label(row, "subset"),
                group_id=group_id,
                date=self.dates.date_of(self._find(row, "date")[1]),
                attributes=attributes,
            )
        except RowError as error:
            raise RowError(f"meeting '{name}': {error}" if name else str(error)) from None

    @property
    def _must_have_minutes(self) -> bool:
        return self.needs_minutes and not self.corpus.reads_unlabelled

    def _names(self, field: str) -> tuple[str, ...]:
        return (column_name(self.corpus.columns[field]),) if field in self.corpus.columns else _NAMES[field]

    def _find(self, row: Row, field: str) -> tuple[str | None, Any]:
        names = self._names(field)
        present = [name for name in names if name in row]
        are_synonyms = field in ("transcript", "summary") and len(present) > 1 and tuple(present[:2]) == names[:2]
        if are_synonyms and row[names[0]] != row[names[1]]:
            raise RowError(
                f"'{names[0]}' and '{names[1]}' are two names for one field, but their values differ. Name one under "
                "`columns`."
            )
        return (present[0], row[present[0]]) if present else (None, None)

    def _attributes(self, row: Row) -> Row:
        """Return the columns that no field is read from, without the empty ones and those of records or bytes."""
        read = {column_name(column) for field in _NAMES if (column := self._find(row, field)[0])}
        read |= {*_ALPACA, *_CHAT_COLUMNS} if self._find(row, "transcript")[0] is None else set()
        others = {column_name(key): value for key, value in row.items() if not _NUMBERED_REFERENCE.fullmatch(key)}
        copies = [self._find(row, field)[1] for field in ("transcript", "summary")]
        plain = {key: _plain(value) for key, value in others.items() if key not in read and value not in copies}
        return {key: value for key, value in sorted(plain.items()) if value not in (None, "", [])}

    def _label(self, row: Row, field: str) -> str | None:
        value = self._find(row, field)[1]
        return None if value is None or not str(value).strip() else as_id(value, self._names(field)[0])

    def _turns(self, row: Row) -> Turns:
        column, value = self._find(row, "transcript")
        return turns_in_cell(value, column or self._names("transcript")[0], self.corpus)

    def _references(self, row: Row) -> dict[str, str]:
        column, value = self._find(row, "summary")
        if column == "general_query_list" and isinstance(value, list):  # QMSum asks other general questions too.
            queries = [fields_of(query, column) for query in value]
            summaries = [query for query in queries if "summar" in str(query.get("query")).lower()]
            value = [query.get("answer") for query in (summaries or queries)[:1]]
        if column is None:
            numbered = {int(found[1]): row[key] for key in row if (found := _NUMBERED_REFERENCE.fullmatch(key))}
            value = [numbered[number] for number in sorted(numbered) if numbered[number] not in (None, "")] or None
        if not self._must_have_minutes and not str(value or "").strip():
            return {}
        texts = (value or [""]) if isinstance(value, list) else [value]
        try:
            return {
                str(n): as_filled_text(text, column or self._names("summary")[0]) for n, text in enumerate(texts, 1)
            }
        except RowError as error:
            cure = "" if value else " To use transcripts that have no minutes, set keep_unlabelled = true."
            raise RowError(f"{error}{cure}") from None

    def _split(self, row: Row, default: Split | None) -> Split | None:
        if (written := self._label(row, "split")) is None:
            # A split that the user meant to state must not be replaced by a seeded one.
            for key, value in row.items() if default is None else ():
                if isinstance(value, str) and len(value) < 20 and value.lower() in SPLIT_SPELLINGS:
                    raise RowError(f"'split' is missing, but '{key}' is '{value}'. Rename that key to 'split'.")
            return default
        if (split := SPLIT_SPELLINGS.get(written.lower())) is None:
            raise RowError(f"unknown split '{written}'. {suggest(written, SPLITS)}")
        if default not in (None, split):
            raise RowError(f"its split is '{written}', but it is stored with the {default} meetings.")
        return split


def _fine_tuning_example(row: Row) -> Row:
    """Return the transcript and summary of a row in chat or Alpaca format. It is empty for any other row."""
    if _ALPACA - {"input"} <= row.keys():
        return {"transcript": row.get("input") or row["instruction"], "summary": row["output"]}
    column = next((name for name in _CHAT_COLUMNS if isinstance(row.get(name), list)), None)
    found: Row = {}
    for message in (fields_of(message, column) for message in row[column]) if column else ():
        if field := _CHAT_ROLES.get(str(message.get("role", message.get("from"))).lower()):
            if field in found:
                raise RowError(
                    f"'{column}' has several turns. It needs one transcript, and one reply with the minutes."
                )
            found[field] = message.get("content", message.get("value"))
    return found


def _plain(value: object) -> object:
    """Return a cell as JSON can hold it, or None."""
    if isinstance(value, list):
        return [kept for item in value if not isinstance(item, list) and (kept := _plain(item)) is not None]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, tuple | dict | bytes):
        return None
    return value if isinstance(value, int) else str(value).strip().encode(errors="replace").decode()
