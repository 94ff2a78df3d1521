"""Transcripts that have no minutes yet, in any form that a corpus may have."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.core.turns import Turns, transcript_of
from meetmix_assets.meetings.corpora.files import READ_SUFFIXES, File, file_at, files_of, holds_files
from meetmix_assets.meetings.corpora.pairing import place_of
from meetmix_assets.meetings.corpora.rows import RowReader
from meetmix_assets.meetings.corpora.tables import TABLE_SUFFIXES, read_table
from meetmix_assets.meetings.corpora.turn_tables import holds_one_transcript, read_any_transcript
from meetmix_assets.meetings.corpora.user_corpus import Reading, tables_and_pairs
from meetmix_assets.study.settings import Corpus


@dataclass(frozen=True)
class NewTranscript:
    name: str
    origin: str
    turns: Turns

    @property
    def text(self) -> str:
        return transcript_of(self.turns)


def read_new_transcripts(paths: Sequence[Path], corpora: Iterable[Corpus] = ()) -> list[NewTranscript]:
    """Read the transcripts at `paths`, or raise one error that lists every file that cannot be read.

    The `speaker_pattern` of each of the `corpora` is tried, so that a model gets the layout that it was trained on.
    """
    patterns = list(dict.fromkeys(filter(None, (corpus.speaker_pattern for corpus in corpora))))
    transcripts: list[NewTranscript] = []
    problems = []
    for file in (file for path in paths for file in _files(path)):
        try:
            transcripts += _read_by_any(file, patterns)
        except MeetMixError as error:
            problems.append(str(error))
    if problems or not transcripts:
        raise MeetMixError("\n".join(problems) or f"{', '.join(map(str, paths))} holds no transcripts.")
    return transcripts


def _files(path: Path) -> list[File]:
    if not holds_files(path):
        return [file_at(path)]
    reading = Reading()
    tables, pairs = tables_and_pairs(files_of(path), Corpus(), reading)
    for skipped in (skipped for skipped in reading.left_out if skipped.file.lower().endswith(READ_SUFFIXES)):
        log.warning(f"{skipped.file} is skipped, because {skipped.reason}. To summarise it, name the file itself.")
    return [*tables, *(pair.transcripts[0] for pair in pairs if pair.transcripts)]


def _read_by_any(file: File, patterns: Sequence[str]) -> list[NewTranscript]:
    for pattern in patterns:
        with suppress(MeetMixError):
            return list(_read(file, Corpus(speaker_pattern=pattern)))
    return list(_read(file, Corpus()))


def _read(file: File, corpus: Corpus) -> Iterator[NewTranscript]:
    data = file.read()
    if file.suffix in TABLE_SUFFIXES and not holds_one_transcript(file, corpus):
        entries = read_table(file.name, data, RowReader(corpus, needs_minutes=False))
        yield from (NewTranscript(entry.meeting.id, entry.origin, entry.meeting.turns) for entry in entries)
    elif file.suffix not in READ_SUFFIXES:
        raise MeetMixError(f"{file.name} is not of a kind that MeetMix reads: {', '.join(READ_SUFFIXES)}.")
    elif data and (found := read_any_transcript(file, data, corpus)).text:
        yield NewTranscript(place_of(file)[0], file.name, found.turns)
    else:
        raise MeetMixError(f"{file.name} holds no text.")
