"""Google Meet's transcript under Gemini's notes. The notes are a summary, and are never read."""

import re
from dataclasses import replace

from meetmix_assets.core.turns import Utterance
from meetmix_assets.meetings.corpora.layouts.headers_and_footers import is_sentence
from meetmix_assets.meetings.corpora.layouts.layout import Document, Layout
from meetmix_assets.meetings.corpora.layouts.speaker_lines import read_lines

# These two signs head the notes and the transcript in every language.
_NOTES, _TRANSCRIPT = "\N{MEMO}", "\N{OPEN BOOK}"
_TITLE = re.compile(r".+ \\?[-\N{EN DASH}] \w+\W*")
_LINES_TO_THE_TITLE = 3


def _fits(document: Document) -> bool:
    first = document.head[0].lstrip("#* ") if document.head else ""
    return first.startswith((_NOTES, _TRANSCRIPT)) and any(_TRANSCRIPT in line[:12] for line in document.filled)


def _read(document: Document) -> list[Utterance]:
    start = next((number for number, line in enumerate(document.lines) if _TRANSCRIPT in line[:12]), 0)
    lines = document.lines[start:]
    # A title such as `Roof: second round - Transcript` would pass for a turn.
    titles = [line for line in list(filter(None, lines))[:_LINES_TO_THE_TITLE] if _TITLE.fullmatch(line)]
    return read_lines(replace(document, lines=[line for line in lines if line not in titles[:1] or is_sentence(line)]))


GOOGLE_MEET = Layout(_fits, _read)
