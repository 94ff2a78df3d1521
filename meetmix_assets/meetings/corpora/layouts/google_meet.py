"""Google Meet's transcript document, alone or under Gemini's notes. The notes are a summary, and are never read."""

import re

from meetmix_assets.meetings.corpora.layouts.layout import Document, Layout, Utterance, labelled

# These two signs head the notes and the transcript in every language.
_NOTES, _TRANSCRIPT = "\N{MEMO}", "\N{OPEN BOOK}"
_MARKDOWN = re.compile(r"^#+\s+|\*\*|\s*\{#[^}]*\}$|\\(?=[-+.!#*_()\[\]])")
_TITLE = re.compile(r".+ [-\N{EN DASH}] \w+")
_TIME_MARK = re.compile(r"\d\d:\d\d:\d\d")
_CLOSING = re.compile(r"[^\d.?!]{0,60}\d\d:\d\d:\d\d[^\d.?!]{0,30}")
_MOST_HEADER_LINES = 8
_MOST_CLOSING_LINES = 3


def without_markup(lines: list[str]) -> list[str]:
    return [_MARKDOWN.sub("", line).strip() for line in lines]


def _closing_at(lines: list[str]) -> int:
    """Return the number of the line `Meeting ended after 00:06:12`, or the number of lines if there is none."""
    for number in range(len(lines) - 1, max(0, len(lines) - 1 - _MOST_CLOSING_LINES), -1):
        if labelled(lines[number])[0] or _TIME_MARK.fullmatch(lines[number]):
            break
        if _CLOSING.fullmatch(lines[number]):
            return number
    return len(lines)


def _fits(document: Document) -> bool:
    [first] = without_markup(document.head[:1] or [""])
    if first.startswith((_NOTES, _TRANSCRIPT)):
        return any(_TRANSCRIPT in line[:12] for line in document.filled)
    if not _TITLE.fullmatch(first):
        return False
    tail = without_markup(document.filled[-1 - _MOST_CLOSING_LINES :])
    has_turns = any(labelled(line)[0] for line in without_markup(document.head[1:_MOST_HEADER_LINES]))
    return has_turns and _closing_at(tail) < len(tail)


def _read(document: Document) -> list[Utterance]:
    lines = without_markup(document.filled)
    start = next((number for number, line in enumerate(lines) if line.startswith(_TRANSCRIPT)), 0)
    lines = lines[start : _closing_at(lines)]
    speakers = [labelled(line)[0] for line in lines]

    def is_header(number: int) -> bool:
        is_title = _TITLE.fullmatch(lines[number]) and speakers.count(speakers[number]) == 1
        return not _TIME_MARK.fullmatch(lines[number]) and bool(speakers[number] is None or is_title)

    first = next((number for number in range(min(len(lines), _MOST_HEADER_LINES)) if not is_header(number)), 0)
    return [labelled(line) for line in lines[first:] if not _TIME_MARK.fullmatch(line)]


GOOGLE_MEET = Layout(_fits, _read)
