"""Captions that need more than the plain reader: YouTube's, Webex's, Google Meet's and SubViewer's."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from meetmix_assets.core.turns import Utterance
from meetmix_assets.meetings.corpora.layouts.captions import TIMING, read_cues, utterances_in, without_markup
from meetmix_assets.meetings.corpora.layouts.layout import TIME, Document, Layout

_LONGEST_HOLD_SECONDS = 0.05
_WEBEX_CUE_NAME = re.compile(r'\d+\s+"([^"]*)"(?:\s+\(\d+\))?')
_MEET_SPEAKER = re.compile(r"\((.{0,80})\)")
_SUBVIEWER_TIMING = re.compile(r"(\d+:\d\d:\d\d\.\d+),(\d+:\d\d:\d\d\.\d+)")


def _timed_cues(lines: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each cue's timing line and the lines under it, without the next cue's number."""
    starts = [number for number, line in enumerate(lines) if "-->" in line and TIMING.match(line)]
    is_numbered = len(starts) > 1 and all(start and lines[start - 1].isdigit() for start in starts)
    for start, end in pairwise([*starts, len(lines)]):
        yield lines[start], lines[start + 1 : end - (is_numbered and end < len(lines))]


def _is_hold(timing: str) -> bool:
    """Whether the cue lasts only an instant. YouTube uses such a cue to move a finished line up."""
    start, end = (
        sum(float(part) * 60**place for place, part in enumerate(reversed(time.replace(",", ".").split(":"))))
        for time in re.findall(TIME, timing)[:2]
    )
    return end - start <= _LONGEST_HOLD_SECONDS


def _is_rolling(document: Document) -> bool:
    return "-->" in document.head_text and any(
        text and earlier and "<v" not in text[0] and text[0] == without_markup(earlier[-1]) and _is_hold(timing)
        for (_, earlier), (timing, text) in pairwise(_timed_cues(document.head))
    )


def _read_rolling(document: Document) -> list[Utterance]:
    spoken: list[str] = []
    for timing, cue in _timed_cues(document.filled):
        lines = list(map(without_markup, cue))
        is_carried_over = lines[:1] == spoken[-1:] and (len(lines) > 1 or _is_hold(timing))
        spoken += lines[is_carried_over:]
    return utterances_in([[line] for line in spoken], is_captions=True, pattern=document.speaker_pattern)


def _is_webex(document: Document) -> bool:
    return '"' in document.head_text and any(
        _WEBEX_CUE_NAME.fullmatch(name) and TIMING.match(timing) for name, timing in pairwise(document.head)
    )


def _read_webex(document: Document) -> list[Utterance]:
    utterances: list[Utterance] = []
    speaker, has_begun = None, False
    for line, following in pairwise([*document.filled, ""]):
        named = _WEBEX_CUE_NAME.fullmatch(line)
        if (named or line.isdigit()) and TIMING.match(following):
            speaker = named[1] if named and named[1].strip().lower() not in ("", "unknown") else None
        elif TIMING.match(line):
            has_begun = True
        elif has_begun:
            utterances.append((speaker, without_markup(line)))
    return utterances


def _is_meet(document: Document) -> bool:
    """Whether most cues start with a name in brackets. A sound such as (applause) is in few cues, or stands alone."""
    cues = [cue for _, cue in _timed_cues(document.head)] if "\n(" in document.head_text else []
    return 2 * sum(len(cue) > 1 and bool(_MEET_SPEAKER.fullmatch(cue[0])) for cue in cues) > len(cues)


def _read_meet(document: Document) -> list[Utterance]:
    utterances: list[Utterance] = []
    speaker = None
    for _, cue in _timed_cues(document.filled):
        for above, line, below in zip(["-", *cue], cue, [*cue[1:], ""], strict=False):
            if above == "-" and below and (named := _MEET_SPEAKER.fullmatch(line)):
                speaker = named[1].strip() or None
            elif line != "-":
                utterances.append((speaker, without_markup(line)))
    return utterances


def _read_subviewer(document: Document) -> list[Utterance]:
    lines = [
        " --> ".join(found.groups()) if (found := _SUBVIEWER_TIMING.fullmatch(line)) else line
        for line in document.filled
    ]
    return read_cues(
        replace(document, lines=[part for line in lines for part in line.split("[br]")], is_caption_file=True)
    )


YOUTUBE = Layout(_is_rolling, _read_rolling)
WEBEX = Layout(_is_webex, _read_webex)
MEET_CAPTIONS = Layout(_is_meet, _read_meet)
SUBVIEWER = Layout(lambda document: any(map(_SUBVIEWER_TIMING.fullmatch, document.head[:10])), _read_subviewer)
