"""The reader for a file that no product's layout fits, and for one that only puts its speakers in brackets."""

import re
from dataclasses import replace

from meetmix_assets.meetings.corpora.layouts.captions import TIMING, has_cues, read_cues
from meetmix_assets.meetings.corpora.layouts.layout import Document, Layout, Utterance
from meetmix_assets.meetings.corpora.layouts.speaker_lines import read_lines

_BRACKETED_SPEAKER = re.compile(r"^\[(\w[^\]:]{0,60})\]:\s*")


def _read(document: Document) -> list[Utterance]:
    return read_cues(document) if has_cues(document) else read_lines(document)


def _has_bracketed_speakers(document: Document) -> bool:
    if not document.starts_a_line("["):
        return False
    turns = sum(bool(TIMING.match(line)) for line in document.head) or len(document.head)
    return 2 * sum(bool(_BRACKETED_SPEAKER.match(line)) for line in document.head) > turns


def _read_bracketed(document: Document) -> list[Utterance]:
    return _read(replace(document, lines=[_BRACKETED_SPEAKER.sub(r"\1: ", line) for line in document.lines]))


GENERAL = Layout(lambda _document: True, _read)
WHISPERX = Layout(_has_bracketed_speakers, _read_bracketed)
