"""Converting transcripts exported by Teams, Zoom or a captioning tool to one `Speaker: text` turn on each line."""

import html
import re
from collections import Counter
from collections.abc import Callable, Container, Iterator

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.corpora.meeting import join_turns
from meetmix_assets.formats.office import word_text
from meetmix_assets.formats.text import decode

CAPTION_SUFFIXES = (".vtt", ".srt")
DOCUMENT_SUFFIXES = (".docx", ".txt", ".md")
MAX_DOCUMENT_MB = 100
# Increase this when a change makes the same file give a different transcript, so that stored corpora are read again.
READER_VERSION = 2

Utterance = tuple[str | None, str]

_TIME = r"\d{1,3}:\d{1,2}(?::\d{1,2})?(?:[.,]\d+)?"
_TIMING = re.compile(rf"{_TIME}\s*-->\s*{_TIME}")
_CUE_ID = re.compile(r"\d+|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\S*")
_NOT_A_CUE = re.compile(r"(?:NOTE|STYLE|REGION)(?:\s|$)")
_VOICE = re.compile(r"<v(?:\.[^\s>]*)?(?:\s([^>]{0,200}))?>")
_MARKUP = re.compile(rf"</?(?:[cibuv]|lang|ruby|rt|font)(?:[.\s][^>]{{0,200}})?>|<{_TIME}>|\{{\\an\d\}}", re.IGNORECASE)
_LABEL = re.compile(r"(?:>>|-)?\s?(\w[^\s:?!]{0,40}(?: [^\s:?!]{1,40}){0,7}) ?:(?:\s|$)")
_LEADING_TIME = re.compile(rf"(?:\[{_TIME}\]|\({_TIME}\)|\d+:\d\d:\d\d(?:[.,]\d+)?)\s+")
# A speaker and a time on a line of their own: Zoom's saved captions; Teams' Word file and Otter's text.
_HEADING = re.compile(rf"\[([^\]]{{1,80}})\] {_TIME}|(\S.{{0,78}}?)(?: {{2,9}}|\t){_TIME}")
_TEAMS_NOTICE = re.compile(r"(.{0,80}?) ?(?:started|stopped) transcription")
_OTHER_SPACE = re.compile(r"[\xa0\u2000-\u200a\u202f\u205f\u3000]")
_CUE_SETTINGS = re.compile(r"(?:\s+\w+:\S+)*\s*")
_ENDS_A_SENTENCE = (".", "?", "!")
_TITLE_LINES = 5
_MOST_LINES_FOR_A_CUE = 8


def document_text(name: str, data: bytes, encoding: str | None = None) -> str:
    text = word_text(name, data) if name.lower().endswith(".docx") else decode(data, name, encoding)
    return "\n".join(line.rstrip() for line in text.split("\n")).strip()


def read_transcript(name: str, data: bytes, encoding: str | None = None) -> str:
    lines = [line.strip() for line in _OTHER_SPACE.sub(" ", document_text(name, data, encoding)).split("\n")]
    if _has_cues(name, lines):
        utterances = _from_cues(lines, is_captions=name.lower().endswith(CAPTION_SUFFIXES))
    elif name.lower().endswith(CAPTION_SUFFIXES):
        if sum(bool(line) for line in lines if not line.startswith(("WEBVTT", "NOTE", "Kind:", "Language:"))):
            raise MeetMixError(
                f"{name} has no cues, such as 00:00:01.000 --> 00:00:04.000. If it is plain text, name it .txt."
            )
        return ""
    else:
        utterances = _from_lines(list(filter(None, lines)))
    return join_turns([(speaker and " ".join(speaker.split()), " ".join(text.split())) for speaker, text in utterances])


def _has_cues(name: str, lines: list[str]) -> bool:
    """Whether the file is made of caption cues. In plain text, a stray `10:00 --> 10:30` is only a span of time."""
    timings = [number for number, line in enumerate(lines) if "-->" in line and _TIMING.match(line)]
    if not timings or name.lower().endswith(CAPTION_SUFFIXES) or lines[0].startswith("WEBVTT"):
        return bool(timings)
    bare = [number for number in timings if _CUE_SETTINGS.fullmatch(_TIMING.sub("", lines[number], count=1))]
    if bare and not any(map(_is_speech(lines), lines[: bare[0]])):
        return True
    return len(bare) > max(1, sum(map(bool, lines)) / _MOST_LINES_FOR_A_CUE)


def _is_speech(lines: list[str]) -> Callable[[str], bool]:
    """Return a function that tells speech from a title or a date, for the lines above the first cue or heading."""
    speakers = Counter(_labelled(line)[0] for line in lines)

    def is_speech(line: str) -> bool:
        speaker = _labelled(line)[0]
        is_sentence = line.endswith(_ENDS_A_SENTENCE) and not re.search(r"\b[ap]\.m\.$", line, re.IGNORECASE)
        return is_sentence or (speaker is not None and speakers[speaker] > 1)

    return is_speech


def _from_cues(lines: list[str], is_captions: bool) -> list[Utterance]:
    first = next(number for number, line in enumerate(lines) if "-->" in line and _TIMING.match(line))
    # The WebVTT format says that text above the first cue is not speech.
    above = [] if lines[0].startswith("WEBVTT") else list(filter(_is_speech(lines), lines[:first]))
    return [*map(_labelled, above), *_utterances_in(list(_cues(lines)), is_captions)]


def _utterances_in(cues: list[list[str]], is_captions: bool) -> list[Utterance]:
    # Teams' older Word file gives each cue its speaker on a line of their own.
    if not is_captions and all(len(cue) > 1 and not _LABEL.match(cue[0]) and "<v" not in cue[0] for cue in cues):
        return [(cue[0], " ".join(cue[1:])) for cue in cues]
    utterances: list[Utterance] = []
    for cue in cues:
        for position, (speaker, text) in enumerate(piece for line in cue for piece in _voices(line)):
            # A cue with no speaker continues the previous one only in mid-sentence, because Zoom omits names that it
            # does not know.
            if speaker is None and utterances and (position or not utterances[-1][1].endswith(_ENDS_A_SENTENCE)):
                utterances[-1] = (utterances[-1][0], f"{utterances[-1][1]} {text}")
            else:
                utterances.append((speaker, text))
    return utterances


def _cues(lines: list[str]) -> Iterator[list[str]]:
    """Each cue's lines of text. Blank lines are not relied on: editors add them and drop them."""
    starts = [number for number, line in enumerate(lines) if "-->" in line and _TIMING.match(line)]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        body = lines[start + 1 : end]
        filled = [number for number, line in enumerate(body) if line]
        if end < len(lines) and filled:
            last, is_attached = filled[-1], filled[-1] == len(body) - 1
            stands_apart = last > 0 and not body[last - 1]
            if (is_attached and stands_apart) or (
                len(filled) > 1 and (is_attached or stands_apart) and _CUE_ID.fullmatch(body[last])
            ):
                filled.pop()
        notes = (n for n in filled if n and not body[n - 1] and _NOT_A_CUE.match(body[n]))
        first_note = next(notes, len(body))
        after_timing = _TIMING.sub("", lines[start], count=1)
        on_the_same_line = [] if _CUE_SETTINGS.fullmatch(after_timing) else [after_timing.strip()]
        if cue := on_the_same_line + [body[number] for number in filled if number < first_note]:
            yield cue


def _voices(line: str) -> Iterator[Utterance]:
    untagged, *tagged = _VOICE.split(line)
    if text := _plain(untagged):
        yield _labelled(text)
    for speaker, text in zip(tagged[::2], tagged[1::2], strict=True):
        yield html.unescape(speaker or "").strip() or None, _plain(text)


def _plain(text: str) -> str:
    return html.unescape(_MARKUP.sub("", text)).strip()


def _labelled(line: str) -> Utterance:
    label = _LABEL.match(line)
    return (label[1], line[label.end() :]) if label and line[label.end() :] else (None, line)


def _from_lines(lines: list[str]) -> list[Utterance]:
    names = [_heading_name(line) for line in lines]
    # A heading with nothing under it, whose name comes nowhere else, is a spoken line that ends in a time.
    counts = Counter(names)
    is_bare = [counts[name] == 1 and (n + 1 == len(lines) or bool(names[n + 1])) for n, name in enumerate(names)]
    names = [None if bare else name for name, bare in zip(names, is_bare, strict=True)]
    first = next((number for number, name in enumerate(names) if name), len(lines))
    if not _has_headings(lines, names, first):
        return [_labelled(_without_time(line)) for line in lines]
    utterances = list(map(_labelled, filter(_is_speech(lines), lines[:first])))
    speaker = None
    for line, name in zip(lines[first:], names[first:], strict=True):
        if name:
            speaker = name
        elif not _is_teams_notice(line, counts):
            utterances.append((speaker, line))
    return utterances


def _has_headings(lines: list[str], names: list[str | None], first: int) -> bool:
    """Whether speakers stand on lines of their own. Among `Speaker: text` turns, `Break  10:30` is only a line."""
    headings = sum(map(bool, names))
    if first > min(_TITLE_LINES, len(lines) - 1) or (first and headings < 2):
        return False
    under = [line for line, name in zip(lines[first:], names[first:], strict=True) if not name]
    return 2 * sum(_labelled(_without_time(line))[0] is not None for line in under) <= len(under)


def _heading_name(line: str) -> str | None:
    heading = _HEADING.fullmatch(line) if len(line) < 120 else None
    name = heading and (heading[1] or heading[2])
    return None if not name or _labelled(line)[0] else name


def _is_teams_notice(line: str, speakers: Container[str | None]) -> bool:
    """Whether Teams added the line: `Ana Ruiz started transcription`, but not `I have started transcription`."""
    if (notice := _TEAMS_NOTICE.fullmatch(line)) is None:
        return False
    words = notice[1].split()
    return notice[1] in speakers or not any(word.islower() or word in ("I", "We", "You") for word in words)


def _without_time(line: str) -> str:
    return line[stamp.end() :] if (stamp := _LEADING_TIME.match(line)) else line
