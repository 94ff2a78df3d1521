"""The turns in a table's cell, which holds text, a list of turns or a whole caption file."""

import re
from typing import Any

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.text import RowError, as_filled_text, as_id, as_text
from meetmix_assets.core.turns import Turns, Utterance, merged_turns, transcript_of, turns_in
from meetmix_assets.meetings.corpora.layouts.record_order import spoken_order, start_of
from meetmix_assets.meetings.corpora.layouts.records import record_of, speaker_of, text_of
from meetmix_assets.meetings.corpora.transcripts import turns_and_layout
from meetmix_assets.study.settings import Corpus

_CAPTIONS = re.compile(r"\ufeff?WEBVTT\b|\d+\n\d+:\d\d:\d\d,\d+ --> ")
_QMSUM_TAG = re.compile(r"\{(?:vocalsound|nonvocalsound|disfmarker|gap|pause|comment)\}")


def turns_in_cell(value: object, column: str, corpus: Corpus) -> Turns:
    turns: Turns = ()
    if isinstance(value, list):
        turns = merged_turns(_in_order(value, column))
        value = transcript_of(turns)
    text = as_filled_text(value, column)
    if holds_captions(text) or (corpus.speaker_pattern and not any(turn.speaker for turn in turns)):
        name = f"{column}.vtt" if holds_captions(text) else f"'{column}'"
        try:
            turns, _ = turns_and_layout(name, text.lstrip("\ufeff"), corpus)
        except MeetMixError as error:
            raise RowError(str(error)) from None
        text = as_filled_text(transcript_of(turns), column)
    # A list of texts has its speakers in those texts, and may have several lines in each.
    are_found = any(turn.speaker for turn in turns) and [turn.line for turn in turns] == text.split("\n")
    return turns if are_found else turns_in(text)


def holds_captions(cell: str) -> bool:
    """Whether a table's cell holds a whole .vtt or .srt file."""
    return bool(_CAPTIONS.match(cell))


def fields_of(value: object, column: str) -> dict[str, Any]:
    """JSON's objects come as tuples of pairs, and Parquet's as dicts."""
    if not isinstance(value, tuple | dict):
        raise RowError(f"'{column}' must be text, or a list of objects.")
    return {key.lower(): item for key, item in dict(value).items()}


def _in_order(turns: list[object], column: str) -> list[Utterance]:
    said = [_utterance(turn, column) for turn in turns]
    starts = [None if isinstance(turn, str) else start_of(record_of(fields_of(turn, column))) for turn in turns]
    return [said[position] for position in spoken_order(starts, [speaker for speaker, _ in said])]


def _utterance(turn: object, column: str) -> Utterance:
    if isinstance(turn, str):
        return None, as_text(turn, column)
    record = record_of(fields_of(turn, column))
    text, speaker = as_text(text_of(record), f"{column}: text"), speaker_of(record)
    name = None if speaker is None else as_id(speaker, f"{column}: speaker")
    return name, " ".join(_QMSUM_TAG.sub(" ", text).split())
