"""WebVTT and SubRip captions as Teams, Zoom and Whisper write them, and Teams' older Word file."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from meetmix_assets.core.language import ENDS_A_SENTENCE
from meetmix_assets.core.turns import Utterance
from meetmix_assets.meetings.corpora.layouts.headers_and_footers import is_sentence
from meetmix_assets.meetings.corpora.layouts.label_patterns import labels_by_pattern
from meetmix_assets.meetings.corpora.layouts.labels import (
    PLAIN_LABEL,
    Label,
    Labels,
    find_labels,
    is_numbered_speaker,
    labelled,
)
from meetmix_assets.meetings.corpora.layouts.layout import TIME, Document
from meetmix_assets.meetings.corpora.layouts.speaker_lines import names_only_at_changes

TIMING = re.compile(rf"{TIME}\s*-->\s*{TIME}")
_CUE_ID = re.compile(r"\d+|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\S*")
_NOT_A_CUE = re.compile(r"(?:NOTE|STYLE|REGION)(?:\s|$)")
_VOICE = re.compile(r"<v(?:\.[^\s>]*)?(?:\s([^>]{0,200}))?>")
_MARKUP = re.compile(rf"</?(?:[cibuv]|lang|ruby|rt|font)(?:[.\s][^>]{{0,200}})?>|<{TIME}>|\{{\\an\d\}}", re.IGNORECASE)
_CUE_SETTINGS = re.compile(r"(?:\s+\w+:\S+)*\s*")
_SPEAKER_BY_NUMBER = re.compile(r"^\[?(?P<speaker>(?i:speaker)[ _](?:\d+|[A-Z]))(?:\]|$)")
_MOST_LINES_FOR_A_CUE = 8


def has_cues(document: Document) -> bool:
    """Whether the file is made of caption cues. In plain text, a stray `10:00 --> 10:30` is only a span of time."""
    lines = document.lines
    timings = (number for number, line in enumerate(lines) if "-->" in line and TIMING.match(line))
    if document.is_caption_file or lines[0].startswith("WEBVTT"):
        return next(timings, None) is not None
    bare = [number for number in timings if _CUE_SETTINGS.fullmatch(TIMING.sub("", lines[number], count=1))]
    if bare and not _speech_above(lines, bare[0]):
        return True
    return len(bare) > 1 and len(bare) > len(document.filled) / _MOST_LINES_FOR_A_CUE


def read_cues(document: Document) -> list[Utterance]:
    lines, is_captions = document.lines, document.is_caption_file
    first = next((number for number, line in enumerate(lines) if "-->" in line and TIMING.match(line)), 0)
    # The WebVTT format says that text above the first cue is not speech.
    above = [] if lines[0].startswith("WEBVTT") else _speech_above(lines, first)
    cues = list(_cues(lines, is_captions or lines[0].startswith("WEBVTT")))
    return [*above, *utterances_in(cues, is_captions, document.speaker_pattern)]


def utterances_in(cues: list[list[str]], is_captions: bool, pattern: re.Pattern[str] | None) -> list[Utterance]:
    if not (is_captions or pattern) and _start_with_names(cues):
        return [(cue[0].strip("[]"), " ".join(cue[1:])) if len(cue) > 1 else (None, cue[0]) for cue in cues]
    lines = [line for cue in cues for line in cue]
    parts = [_VOICE.split(line) for line in lines]
    untagged = [first and without_markup(first) for first, *_ in parts]
    labels = labels_by_pattern(untagged, pattern) if pattern else _labels_in(untagged)
    voices = map(_voices, untagged, labels, parts)
    by_cue = [[piece for _ in cue for piece in next(voices)] for cue in cues]
    goes_on = names_only_at_changes([pieces[0][0] for pieces in by_cue if pieces])
    goes_on |= bool(pattern) or any(label and is_numbered_speaker(label) for label in labels)
    utterances: list[Utterance] = []
    for pieces in by_cue:
        for position, (speaker, text) in enumerate(pieces):
            last_speaker, last = utterances[-1] if utterances else (None, ".")
            # Otherwise a cue with no speaker continues the previous one only in mid-sentence.
            if (
                speaker is None
                and utterances
                and (position or (goes_on and last_speaker) or not last.endswith(ENDS_A_SENTENCE))
            ):
                utterances[-1] = (last_speaker, f"{last} {text}")
            else:
                utterances.append((speaker, text))
    return utterances


def _labels_in(lines: list[str]) -> Labels:
    labels = find_labels(lines, in_cues=True)[1] if any(lines) else []
    if any(labels):
        return labels
    by_number = labels_by_pattern(lines, _SPEAKER_BY_NUMBER)
    return [label and label._replace(is_set_off=True) for label in by_number]


def _speech_above(lines: list[str], first: int) -> list[Utterance]:
    """Return what is spoken above line number `first`: sentences, and the turns of those who speak again."""
    above = [line for line in lines[:first] if line and not line.isdigit()]
    speakers = Counter(labelled(line)[0] for line in lines) if above else Counter()
    return [
        labelled(line) for line in above if is_sentence(line) or (labelled(line)[0] and speakers[labelled(line)[0]] > 1)
    ]


def _start_with_names(cues: list[list[str]]) -> bool:
    """Whether each cue has its speaker on a line of their own, as in Teams' older Word file. A few may lack one."""
    if any(PLAIN_LABEL.match(cue[0]) or "<v" in cue[0] for cue in cues):
        return False
    names = [cue[0] for cue in cues if len(cue) > 1]
    return len(names) == len(cues) or (2 * len(names) > len(cues) and len(set(names)) < len(names))


def _cues(lines: list[str], has_named_cues: bool) -> Iterator[list[str]]:
    """Each cue's lines of text. Blank lines are not relied on: editors add them and drop them."""
    starts = [number for number, line in enumerate(lines) if "-->" in line and TIMING.match(line)]
    for start, end in pairwise([*starts, len(lines)]):
        body = lines[start + 1 : end]
        filled = [number for number, line in enumerate(body) if line]
        if end < len(lines) and filled:
            last, is_attached = filled[-1], filled[-1] == len(body) - 1
            stands_apart = last > 0 and not body[last - 1]
            # Outside a caption file, a cue's only line is its text, unless it is the next cue's number.
            may_be_a_name = has_named_cues or len(filled) > 1 or _CUE_ID.fullmatch(body[last])
            if (is_attached and stands_apart and may_be_a_name) or (
                len(filled) > 1 and (is_attached or stands_apart) and _CUE_ID.fullmatch(body[last])
            ):
                filled.pop()
        notes = (n for n in filled if n and not body[n - 1] and _NOT_A_CUE.match(body[n]))
        first_note = next(notes, len(body))
        after_timing = TIMING.sub("", lines[start], count=1)
        on_the_same_line = [] if _CUE_SETTINGS.fullmatch(after_timing) else [after_timing.strip()]
        if cue := on_the_same_line + [body[number] for number in filled if number < first_note]:
            yield cue


def _voices(untagged: str, label: Label | None, parts: list[str]) -> Iterator[Utterance]:
    """`parts` is the line split at its voice tags: the untagged text, and then each speaker and their speech."""
    if untagged:
        yield (label.name, label.speech) if label else (None, untagged)
    for speaker, text in zip(parts[1::2], parts[2::2], strict=True):
        yield html.unescape(speaker or "").strip() or None, without_markup(text)


def without_markup(text: str) -> str:
    return html.unescape(_MARKUP.sub("", text) if "<" in text or "{" in text else text).strip()
