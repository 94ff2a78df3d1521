"""Documents with a heading for each turn: Otter's, Fireflies', and those that put the time before the speaker."""

import re
from collections import Counter
from collections.abc import Sequence

from meetmix_assets.meetings.corpora.layouts.layout import (
    ENDS_A_SENTENCE,
    TIME,
    Document,
    Layout,
    Utterance,
    labelled,
    speech_above,
)
from meetmix_assets.meetings.corpora.layouts.speaker_lines import without_credit

_OTTER_DATE = re.compile(rf".{{6,60}} [\N{{BULLET}}\N{{MIDDLE DOT}}] {TIME}")
_OTTER_HEADING = re.compile(rf"(?:(\S.{{0,78}}?)(\s+))?{TIME}")
_OTTER_HEADER_LINES = 6
_TIME_FIRST = re.compile(rf"{TIME}\s+(?:[-\N{{EN DASH}}]\s+)?(\S.{{0,78}})")
_STARTS_WITH_A_TIME = re.compile(rf"\n{TIME}[ \t]+(?!-->)")
_MOST_WORDS_IN_A_NAME = 6
_FIREFLIES_TURN = re.compile(rf"\*\*([^*]{{1,80}}?):?\*\*\s*[*_]?[\[(]{TIME}[\])][*_]?:?\s*(.*)")


def _under_headings(lines: Sequence[str], names: Sequence[str | None]) -> list[Utterance]:
    """Give each line to the heading above it. `names` has None for a line of speech, and "" for a nameless heading."""
    utterances: list[Utterance] = []
    speaker = None
    for line, name in zip(lines, names, strict=True):
        if name is None:
            utterances.append((speaker, line))
        else:
            speaker = name or None
    return utterances


def _is_otter(document: Document) -> bool:
    return any(map(_OTTER_DATE.fullmatch, document.head[:2])) and any(map(_OTTER_HEADING.fullmatch, document.head[2:8]))


def _read_otter(document: Document) -> list[Utterance]:
    lines = without_credit(document.filled)
    found = [None if _OTTER_DATE.fullmatch(line) else _OTTER_HEADING.fullmatch(line) for line in lines]
    first = next((number for number, heading in enumerate(found[: _OTTER_HEADER_LINES + 2]) if heading), 0)
    listed = {name.strip() for line in lines[:first] for name in line.split(",")}
    counts = Counter(heading[1] for heading in found if heading)

    def name_in(heading: re.Match[str]) -> str | None:
        """One space before the time is not enough by itself: `See you at 10:30` is speech."""
        name = heading[1] or ""
        is_known = (
            name in listed or (counts[name] > 1 and name.istitle()) or re.fullmatch(r"\w+ \d+|Unknown Speaker", name)
        )
        return name if not name or heading[2] != " " or is_known else None

    return _under_headings(lines[first:], [name_in(heading) if heading else None for heading in found[first:]])


def _time_first_names(lines: Sequence[str]) -> list[str | None]:
    def name_in(line: str) -> str | None:
        heading = _TIME_FIRST.fullmatch(line)
        name = heading[1] if heading else ""
        is_speech = name.endswith((*ENDS_A_SENTENCE, ",")) or name[:1].islower() or labelled(name)[0]
        return name if 0 < len(name.split()) <= _MOST_WORDS_IN_A_NAME and not is_speech and "-->" not in name else None

    return list(map(name_in, lines))


def _is_time_first(document: Document) -> bool:
    """Whether `00:00:05 Speaker 1` heads the turns. In a list of timed lines or an agenda, no such line comes twice."""
    if not _STARTS_WITH_A_TIME.search(document.head_text):
        return False
    lines, names = document.head, _time_first_names(document.head)
    headings = [number for number, name in enumerate(names) if name]
    speech = [line for line, name in zip(lines, names, strict=True) if not name]
    if len({names[number] for number in headings}) == len(headings) or any(map(_TIME_FIRST.fullmatch, speech)):
        return False
    is_alternating = not any(names[number + 1] for number in headings if number + 1 < len(lines))
    return is_alternating and 2 * sum(labelled(line)[0] is not None for line in speech) < len(speech)


def _read_time_first(document: Document) -> list[Utterance]:
    lines, names = document.filled, _time_first_names(document.filled)
    first = next((number for number, name in enumerate(names) if name), 0)
    return [*speech_above(lines, first), *_under_headings(lines[first:], names[first:])]


def _read_fireflies(document: Document) -> list[Utterance]:
    lines, turns = document.filled, list(map(_FIREFLIES_TURN.fullmatch, document.filled))
    first = next((number for number, turn in enumerate(turns) if turn), 0)
    utterances, speaker = speech_above(lines, first), None
    for line, turn in zip(lines[first:], turns[first:], strict=True):
        speaker = turn[1] if turn else speaker
        utterances.append((speaker, turn[2] if turn else line))
    return utterances


OTTER = Layout(_is_otter, _read_otter)
TIME_FIRST = Layout(_is_time_first, _read_time_first)
FIREFLIES = Layout(lambda document: any(map(_FIREFLIES_TURN.fullmatch, document.head[:12])), _read_fireflies)
