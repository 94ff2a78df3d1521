"""A user's own corpus: a table, or a folder or archive of transcripts, minutes and tables."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from meetmix_assets.core.errors import MeetMixError, problems_in, some_of, suggest
from meetmix_assets.core.formats.spreadsheets import ColumnsError
from meetmix_assets.meetings.corpora.files import READ_SUFFIXES, File, file_at, files_of, holds_files
from meetmix_assets.meetings.corpora.layouts.registry import LAYOUTS
from meetmix_assets.meetings.corpora.meeting import Meeting, Split
from meetmix_assets.meetings.corpora.pairing import (
    Pair,
    chats_and_agendas,
    pair_up,
    place_of,
    splits_of_tables,
    states_its_role,
)
from meetmix_assets.meetings.corpora.rows import RowReader
from meetmix_assets.meetings.corpora.splitting import seeded_split, series_of, split_by_date
from meetmix_assets.meetings.corpora.tables import TABLE_SUFFIXES, EmptyTableError, Entry, read_table
from meetmix_assets.meetings.corpora.transcripts import CAPTION_SUFFIXES, FileText, document_text
from meetmix_assets.meetings.corpora.turn_tables import NO_SPEECH, holds_one_transcript, read_any_transcript
from meetmix_assets.study.settings import Corpus

Omission = Literal["unpaired", "empty", "not read"]
_LARGEST_SIDE_FILE = 50_000
_SIDE_FILE = "it is beside a transcript, and is no table of meetings; if it is one, name its `columns`"
_NOT_TABLES = (*CAPTION_SUFFIXES, ".docx", ".xls", ".ods", ".doc", ".pdf")


@dataclass(frozen=True)
class LeftOut:
    file: str
    kind: Omission
    reason: str


@dataclass
class Reading:
    entries: list[Entry] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    """One message for each problem, which names the file and the cause."""

    @property
    def meetings(self) -> list[Meeting]:
        return [entry.meeting for entry in self.entries]

    def skip(self, files: Iterable[File], reason: str, kind: Omission = "not read") -> None:
        self.left_out += [LeftOut(file.name, kind, reason) for file in files]

    def with_languages(self, stated: str | None) -> "Reading":
        entries = [replace(entry, meeting=entry.meeting.in_its_language(stated)) for entry in self.entries]
        return replace(self, entries=entries)

    def require_whole(self) -> "Reading":
        """Raise an error if any file was unreadable, because silently skipping a file would change the results."""
        if len(self.unreadable) > 1:
            raise MeetMixError(f"{len(self.unreadable)} files cannot be used:\n  " + "\n  ".join(self.unreadable))
        if self.unreadable:
            raise MeetMixError(self.unreadable[0])
        return self


def read_user_corpus(path: Path, corpus: Corpus) -> Reading:
    """Read a user's corpus. Unreadable files are recorded and skipped, so that they can all be reported at once."""
    is_table = not holds_files(path)
    try:
        files = [file_at(path)] if is_table else files_of(path)
    except MeetMixError as error:
        return Reading(unreadable=[str(error)])
    return read_files(str(path), files, is_table, corpus)


def read_files(path: str, files: list[File], is_table: bool, corpus: Corpus) -> Reading:
    """Read one table, or else the files of a folder. `path` names them in messages."""
    if corpus.layout and corpus.layout not in LAYOUTS:
        return Reading(
            unreadable=[f"{path}: the layout '{corpus.layout}' is unknown. {suggest(corpus.layout, LAYOUTS)}"]
        )
    if is_table and files[0].suffix in _NOT_TABLES:
        return Reading(
            unreadable=[f"{path} is not a table that MeetMix reads. Name its folder, or save it as CSV or xlsx."]
        )
    reading = Reading()
    if is_table:
        _read_tables(files, {}, [], corpus, reading)
    else:
        tables, pairs = tables_and_pairs(files, corpus, reading)
        _read_tables(tables, splits_of_tables(tables), pairs, corpus, reading)
        for pair in pairs:
            _read_pair(pair, corpus, reading)
    if problems := list(_conflicts(reading.entries, is_table, corpus)):
        reading.unreadable.append(str(problems_in(path, problems)))
    if not reading.entries and not reading.unreadable:
        reading.unreadable.append(_why_empty(path, reading.left_out))
    return replace(reading, entries=_split_as_asked(reading.entries, corpus))


def _split_as_asked(entries: list[Entry], corpus: Corpus) -> list[Entry]:
    """Each meeting was given its series' split as it was read. Two settings ask for another."""
    meetings = [entry.meeting for entry in entries]
    if corpus.split_by == "date":
        meetings = split_by_date(meetings, corpus)
    elif corpus.split_within_series:
        meetings = [replace(meeting, split=seeded_split(meeting.id, corpus)) for meeting in meetings]
    return [e if e.split_is_stated else replace(e, meeting=m) for e, m in zip(entries, meetings, strict=True)]


def tables_and_pairs(files: list[File], corpus: Corpus, reading: Reading) -> tuple[list[File], list[Pair]]:
    """Sort a folder's files into tables of meetings and the documents of each meeting. The rest are left out."""
    documents, tables = [], []
    minuted = {name.casefold() for name, _, is_minutes in map(place_of, files) if is_minutes}
    for file in files:
        if file.suffix not in READ_SUFFIXES:
            reading.skip([file], "MeetMix does not read this kind of file")
        elif file.suffix == ".pdf" and not states_its_role(file):  # It may be an agenda or slides.
            reading.skip([file], "a PDF is read if its name says minutes or transcript")
        elif file.suffix in TABLE_SUFFIXES and not holds_one_transcript(
            file, corpus, place_of(file)[0].casefold() in minuted
        ):
            tables.append(file)
        else:
            documents.append(file)
    aside = chats_and_agendas(documents)
    reading.skip(aside, "it is a chat log or an agenda")
    return tables, pair_up(file for file in documents if file not in aside)


def _read_tables(
    tables: list[File], splits: Mapping[str, Split | None], pairs: Sequence[Pair], corpus: Corpus, reading: Reading
) -> None:
    transcribed = {pair.name for pair in pairs if pair.transcripts}
    awaited = {pair.name for pair in pairs} - transcribed
    meetings_in = Counter(pair.transcripts[0].within.parent for pair in pairs if pair.transcripts)

    def is_a_side_file(file: File, error: MeetMixError) -> bool:
        """A large table among many meetings may be meant as one of meetings, so that one does stop the run."""
        if place_of(file)[0] in transcribed or (file.within.parent.name and meetings_in[file.within.parent] == 1):
            return True
        return bool(transcribed) and isinstance(error, ColumnsError) and len(file.read()) <= _LARGEST_SIDE_FILE

    for file in tables:
        try:
            reading.entries += read_table(file.name, file.read(), RowReader(corpus), splits.get(file.name))
        except MeetMixError as error:
            is_a_transcript = isinstance(error, ColumnsError) and place_of(file)[0] in awaited
            # Warehouses write empty parts. Unlike an empty text file, one that is valid Parquet was not cut short.
            if isinstance(error, EmptyTableError) and file.suffix == ".parquet" and len(tables) > 1:
                reading.skip([file], "it has no rows")
            elif is_a_side_file(file, error):
                reading.skip([file], NO_SPEECH if is_a_transcript else _SIDE_FILE)
            else:
                reading.unreadable.append(f"{file.name}: {NO_SPEECH}." if is_a_transcript else str(error))


def _read_pair(pair: Pair, corpus: Corpus, reading: Reading) -> None:
    def read(file: File, parse: Callable[[File, bytes, Corpus], FileText]) -> FileText | None:
        try:
            if (data := file.read()) and (found := parse(file, data, corpus)).text:
                return found
            reading.skip([file], "it holds no text, so its meeting is left out", "empty")
        except MeetMixError as error:
            reading.unreadable.append(str(error))
        return None

    if others := [file for file in pair.minutes if file.suffix != ".pdf"]:  # A PDF is then probably a copy.
        reading.skip(
            (file for file in pair.minutes if file not in others), f"{others[0].within.name} is read in its place"
        )
        pair = replace(pair, minutes=others)
    found = read(pair.transcripts[0], read_any_transcript) if pair.transcripts else None
    references = list(dict.fromkeys(minutes.text for file in pair.minutes if (minutes := read(file, _read_minutes))))
    # Of two files with one name, the second may be minutes that do not say so.
    is_unlabelled = corpus.reads_unlabelled and len(pair.transcripts) == 1 and not pair.minutes
    if not (pair.transcripts and pair.minutes) and not is_unlabelled:
        stem = pair.name.rpartition("/")[2]
        reason = f"it has no minutes, such as {stem}.minutes.docx" if pair.transcripts else "it has no transcript"
        if len(pair.transcripts) > 1:
            reason += "; if it is the minutes, give it that name"
        reading.skip([*pair.transcripts, *pair.minutes], reason, "unpaired")
    elif found and (references or is_unlabelled):
        first, *others = pair.transcripts
        reading.skip(others, f"{first.within.name} is read in its place")
        series = series_of(pair.name, corpus)
        split = pair.split or seeded_split(series or pair.name, corpus)
        meeting = Meeting(pair.name, split, found.turns, {str(n): t for n, t in enumerate(references, 1)}, None, series)
        files, is_stated = [str(file.within) for file in pair.minutes], pair.split is not None
        reading.entries.append(Entry(meeting, first.name, "", is_stated, found.layout, found.share_read, files))


def _read_minutes(file: File, data: bytes, corpus: Corpus) -> FileText:
    return FileText(document_text(file.name, data, corpus.encoding))


def _conflicts(entries: list[Entry], is_table: bool, corpus: Corpus) -> Iterator[str]:
    def where(entry: Entry) -> str:
        return entry.place if is_table else entry.origin

    first: dict[str, Entry] = {}
    some_state_a_split = any(entry.split_is_stated for entry in entries)
    for entry in entries:
        name = entry.meeting.id
        if first.setdefault(name, entry) is not entry:
            yield f"{where(entry)}: duplicate id '{name}', first used on {where(first[name])}. Ids must be unique."
        if corpus.split_by == "date" and entry.split_is_stated:
            yield (
                f"{where(entry)}: meeting '{name}' states its split, which split_by would overrule. Remove either the "
                "stated splits or split_by."
            )
        elif corpus.split_by == "date" and entry.meeting.date is None:
            yield f"{where(entry)}: meeting '{name}' has no date, which split_by needs."
        elif some_state_a_split and not entry.split_is_stated:
            yield f"{where(entry)}: meeting '{name}': 'split' is missing, though others have one. Give it one."


def _why_empty(path: str, left_out: list[LeftOut]) -> str:
    found = f" Left out: {some_of([f'{item.file} ({item.reason})' for item in left_out], 3)}." if left_out else ""
    return (
        f"{path} holds no meetings. Pair each transcript with its minutes, as NAME.vtt and NAME.minutes.docx, or "
        f"under one name in transcripts/ and minutes/.{found}"
    )
