"""From a transcript as Teams, Zoom or a captioner exports it to a `Speaker: text` turn on each line."""

import html
import re
from collections.abc import Iterator

from meetmix_assets.corpora.meeting import join_turns
from meetmix_assets.errors import MeetMixError
from meetmix_assets.office import word_text
from meetmix_assets.textfiles import decode

CAPTION_SUFFIXES = (".vtt", ".srt")
DOCUMENT_SUFFIXES = (".docx", ".txt", ".md")
MAX_DOCUMENT_MB = 100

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
_HEADING = re.compile(rf"\[([^\]]{{1,80}})\] {_TIME}|(\S.{{0,78}}?)(?:[ \xa0]{{2,9}}|\t){_TIME}")
_TEAMS_NOTICE = re.compile(r".{0,80}(?:started|stopped) transcription")
_TITLE_LINES = 5


def document_text(name: str, data: bytes) -> str:
    text = word_text(name, data) if name.lower().endswith(".docx") else decode(data, name)
    return "\n".join(line.rstrip() for line in text.split("\n")).strip()


def read_transcript(name: str, data: bytes) -> str:
    lines = [line.strip() for line in document_text(name, data).split("\n")]
    if any("-->" in line and _TIMING.match(line) for line in lines):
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


def _from_cues(lines: list[str], is_captions: bool) -> list[Utterance]:
    cues = list(_cues(lines))
    # Teams' older Word file gives each cue its speaker on a line of their own.
    if not is_captions and all(len(cue) > 1 and not _LABEL.match(cue[0]) and "<v" not in cue[0] for cue in cues):
        return [(cue[0], " ".join(cue[1:])) for cue in cues]
    utterances: list[Utterance] = []
    for cue in cues:
        for position, (speaker, text) in enumerate(piece for line in cue for piece in _voices(line)):
            # A cue with no speaker goes on from the last only in mid-sentence: Zoom omits names that it does not know.
            if speaker is None and utterances and (position or not utterances[-1][1].endswith((".", "?", "!"))):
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
        if cue := [body[number] for number in filled if number < first_note]:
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
    headings = [_HEADING.fullmatch(line) if len(line) < 120 else None for line in lines]
    first = next((number for number, heading in enumerate(headings) if heading), len(lines))
    # Under a title, a heading comes at once and then again; a lone one among labelled turns is only a line with a time.
    if first > min(_TITLE_LINES, len(lines) - 1) or (first and sum(map(bool, headings)) < 2):
        return [_labelled(line[stamp.end() :] if (stamp := _LEADING_TIME.match(line)) else line) for line in lines]
    utterances: list[Utterance] = []
    speaker = None
    for line, heading in zip(lines[first:], headings[first:], strict=True):
        if heading:
            speaker = heading[1] or heading[2]
        elif not _TEAMS_NOTICE.fullmatch(line):
            utterances.append((speaker, line))
    return utterances
