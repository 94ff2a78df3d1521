"""Tells a file of one meeting's turns from a table of meetings, which has the same suffixes."""

import json
from typing import Any

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.spreadsheets import SPREADSHEET_SUFFIXES, column_name, read_sheets
from meetmix_assets.core.formats.text import decode
from meetmix_assets.core.turns import Utterance, transcript_of
from meetmix_assets.meetings.corpora.files import File
from meetmix_assets.meetings.corpora.layouts.records import is_header_of_turns, speech_in_json
from meetmix_assets.meetings.corpora.rows import RowReader
from meetmix_assets.meetings.corpora.tables import TABLE_SUFFIXES
from meetmix_assets.meetings.corpora.transcripts import MAX_DOCUMENT_MB, FileText, read_transcript_file, turns_of
from meetmix_assets.study.settings import Corpus

NO_SPEECH = (
    "it has minutes of its name, but no speech that can be told from the rest. It needs one list of turns or words, "
    "each with its speaker or its time, and with what is said under a key such as 'text'"
)
_MEETING_IDS = ("meeting_id", "meeting", "file", "filename", "conversation_id", "call_id")


def turns_in_table(name: str, data: bytes, corpus: Corpus, has_minutes_file: bool = True) -> list[Utterance] | None:
    """Return the utterances of a JSON file or table of turns, or None for any other file."""
    if len(data) > MAX_DOCUMENT_MB * 1_000_000:
        return None
    rows = RowReader(corpus)
    try:
        if name.lower().endswith(SPREADSHEET_SUFFIXES):
            sheets = read_sheets(name, data, is_header_of_turns, "", corpus.encoding)
            document: Any = [row for sheet in sheets.values() for row in sheet.values()]
        elif name.lower().endswith(".json"):
            document = json.loads(decode(data, name, corpus.encoding))
        elif name.lower().endswith((".jsonl", ".ndjson")):
            lines = list(filter(str.strip, decode(data, name, corpus.encoding).split("\n")))
            document = [json.loads(line) for line in lines[:1]]
            document += [] if _has_minutes(document, rows) else map(json.loads, lines[1:])
        else:
            return None
    except (MeetMixError, ValueError, RecursionError):  # Reading it as a table of meetings reports the problem.
        return None
    # A product's report has its own summary beside the speech, and that is no reference.
    is_a_report = isinstance(document, dict) and (has_minutes_file or isinstance(document.get("transcript"), dict))
    if (_has_minutes(document, rows) and not is_a_report) or _has_several_meetings(document):
        return None
    return speech_in_json(document)


def _has_minutes(document: Any, rows: RowReader) -> bool:
    """Look at the document, or at the first of its rows, which may be listed under a key."""
    if isinstance(document, list):
        return any(_has_minutes(row, rows) for row in document[:1] if isinstance(row, dict))
    if not isinstance(document, dict):
        return False
    filled = [column_name(key) for key, value in document.items() if isinstance(value, str | list)]
    lists = [value for value in document.values() if isinstance(value, list)]
    return rows.has_minutes(filled) or (len(lists) == len(document) and any(_has_minutes(each, rows) for each in lists))


def _has_several_meetings(document: Any) -> bool:
    rows = [row for row in document if isinstance(row, dict)] if isinstance(document, list) else []
    ids = {(key, str(value)) for row in rows for key, value in row.items() if column_name(key) in _MEETING_IDS}
    # A row that is a whole meeting has several lines, or a list of turns.
    whole = (row.get(key) for row in rows for key in ("transcript", "source", "text"))
    return len(ids) > len(dict(ids)) or any(
        isinstance(text, list) or ("\n" in str(text).strip() and ": " in str(text)) for text in whole
    )


def holds_one_transcript(file: File, corpus: Corpus, has_minutes_file: bool = False) -> bool:
    try:
        return turns_in_table(file.name, file.read(), corpus, has_minutes_file) is not None
    except MeetMixError:  # Reading it as a table reports the same problem.
        return False


def read_any_transcript(file: File, data: bytes, corpus: Corpus) -> FileText:
    if file.suffix in TABLE_SUFFIXES:
        turns = turns_of(turns_in_table(file.name, data, corpus) or [])
        return FileText(transcript_of(turns), turns, "records")
    return read_transcript_file(file.name, data, corpus)
