"""Plain transcripts: `Speaker: text` turns, or a speaker and a time on a line above what they say."""

import re
from collections import Counter
from collections.abc import Container

from meetmix_assets.meetings.corpora.layouts.layout import TIME, Document, Utterance, labelled, speech_above

_LEADING_TIME = re.compile(rf"(?:\[{TIME}\]|\({TIME}\)|\d+:\d\d:\d\d(?:[.,]\d+)?)\s+")
# A speaker and a time on a line of their own: Zoom's saved captions; Teams' Word file and Otter's text.
_HEADING = re.compile(rf"\[([^\]]{{1,80}})\] {TIME}|(\S.{{0,78}}?)(?: {{2,9}}|\t){TIME}")
_TEAMS_NOTICE = re.compile(r"(.{0,80}?) ?(?:started|stopped) transcription")
_TITLE_LINES = 5
_PRODUCT_CREDIT = re.compile(
    r"(?:\S+ ){1,6}(?:https?://)?(?:www\.)?(?:otter\.ai|notta\.ai|sonix\.ai|turboscribe\.ai|fireflies\.ai|tactiq\.io)/?"
    r"(?: \S+){0,2}(?<![.?!])",
    re.IGNORECASE,
)


def read_lines(document: Document) -> list[Utterance]:
    lines = without_credit(document.filled)
    names = [_heading_name(line) for line in lines]
    # A heading with nothing under it, whose name comes nowhere else, is a spoken line that ends in a time.
    counts = Counter(names)
    is_bare = [counts[name] == 1 and (n + 1 == len(lines) or bool(names[n + 1])) for n, name in enumerate(names)]
    names = [None if bare else name for name, bare in zip(names, is_bare, strict=True)]
    first = next((number for number, name in enumerate(names) if name), len(lines))
    if not _has_headings(lines, names, first):
        return [labelled(_without_time(line)) for line in lines]
    utterances = speech_above(lines, first)
    speaker = None
    for line, name in zip(lines[first:], names[first:], strict=True):
        if name:
            speaker = name
        elif not is_teams_notice(line, counts):
            utterances.append((speaker, line))
    return utterances


def _has_headings(lines: list[str], names: list[str | None], first: int) -> bool:
    """Whether speakers stand on lines of their own. Among `Speaker: text` turns, `Break  10:30` is only a line."""
    headings = sum(map(bool, names))
    if first > min(_TITLE_LINES, len(lines) - 1):
        return False
    if first and headings < 2 and not any(is_teams_notice(line, names) for line in lines[:first]):
        return False
    under = [line for line, name in zip(lines[first:], names[first:], strict=True) if not name]
    return 2 * sum(labelled(_without_time(line))[0] is not None for line in under) <= len(under)


def _heading_name(line: str) -> str | None:
    heading = _HEADING.fullmatch(line) if len(line) < 120 else None
    name = heading and (heading[1] or heading[2])
    return None if not name or labelled(line)[0] else name


def is_teams_notice(line: str, speakers: Container[str | None]) -> bool:
    """Whether Teams added the line: `Ana Ruiz started transcription`, but not `I have started transcription`."""
    if (notice := _TEAMS_NOTICE.fullmatch(line)) is None:
        return False
    words = notice[1].split()
    return notice[1] in speakers or not any(word.islower() or word in ("I", "We", "You") for word in words)


def _without_time(line: str) -> str:
    stamp = _LEADING_TIME.match(line)
    return line[stamp.end() :] if stamp else line


def without_credit(lines: list[str]) -> list[str]:
    """Drop a last line such as `Transcribed by https://otter.ai`, unless it is all that the speaker above it says."""
    is_credit = len(lines) > 1 and _PRODUCT_CREDIT.fullmatch(lines[-1]) and labelled(lines[-1])[0] is None
    return lines[:-1] if is_credit and not _heading_name(lines[-2]) else lines
