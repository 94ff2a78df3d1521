"""Redacts whole meetings: their turns, their references and their other columns."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import regex

from meetmix_assets.core.language import ENGLISH, language_of
from meetmix_assets.core.turns import Turn
from meetmix_assets.meetings.corpora.meeting import Meeting
from meetmix_assets.meetings.redaction.contacts import contacts_in
from meetmix_assets.meetings.redaction.left_over import names_left_in
from meetmix_assets.meetings.redaction.lexicon import WORD, is_common_name, is_ordinary, key_of
from meetmix_assets.meetings.redaction.marks import with_handles_marked, with_labels_marked, with_listed_people_marked
from meetmix_assets.meetings.redaction.recogniser import CachedRecogniser, MarkedText, Text
from meetmix_assets.meetings.redaction.stand_ins import StandIns
from meetmix_assets.meetings.redaction.substitution import Edit, edited

VERSION = 1
"""Raise it when other words would be replaced, or by other stand-ins. That outdates every redacted corpus."""

_SHORTEST_PASSAGE = 160
_PASSAGE = regex.compile(rf".{{{_SHORTEST_PASSAGE},1000}}")
_RUN_OF_LINES = regex.compile(rf"(?s:.{{{_SHORTEST_PASSAGE}}}).*")
_MOST_IN_ANOTHER_LANGUAGE = 0.05
# Its cells may be bare digits, which nothing else tells from any other number.
_PHONE_COLUMN = regex.compile(r"(?i)phone|mobile|msisdn|(?<![a-z])(?:tel|fax|cell)(?![a-z])")
_JOINT = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})")
_SHORTEST_NAME_WITHIN_A_WORD = 4


@dataclass(frozen=True)
class Redacted:
    original: Meeting
    meeting: Meeting
    """Its id, series and subset are still the original's, because their replacements depend on the whole corpus."""
    stand_ins: StandIns
    replaced: Counter[tuple[str, str]]
    """How often each word, address or number was replaced, and by what."""
    revealing: frozenset[str]
    """Those of its id, series and subset that seem to hold a name, an address or a number."""

    @property
    def left_over(self) -> Counter[str]:
        """Count the words that were not replaced, and look like names."""
        new = {key_of(word) for _, stand_in in self.replaced for word in WORD.findall(stand_in)}
        texts = [self.meeting.transcript, *_written(self.meeting)]
        return names_left_in(texts, self.stand_ins.names, new, self.meeting.language == ENGLISH)


def texts_of(meeting: Meeting) -> list[Text]:
    """Return what a recogniser reads: the transcript, references and attributes, and then the `_names_of` it."""
    spaced = (" ".join(WORD.findall(_JOINT.sub(" ", name))).title() for name in _names_of(meeting))
    return [
        Text(meeting.transcript, meeting.language),
        *(Text(t, meeting.minutes_language) for t in (*_written(meeting), *spaced)),
    ]


def other_languages(texts: Sequence[Text], recogniser: CachedRecogniser, are_stated: bool) -> set[str]:
    """Return the languages in the texts that the recogniser cannot read. A meeting may change its language midway."""
    unread = {language for _, language in texts if not recogniser.recogniser.reads(language)}
    if unread or are_stated or recogniser.recogniser.reads("any"):
        return unread
    for text, language in texts:
        passages = [(language_of(passage, language), len(passage)) for passage in _passages(text)]
        others = [(other, length) for other, length in passages if other != language]
        if sum(length for _, length in others) > _MOST_IN_ANOTHER_LANGUAGE * len(text):
            unread.update(other for other, _ in others)
    return unread


def _passages(text: str) -> list[str]:
    """A short line does not show its language, so the short ones are read together."""
    short_lines = "\n".join(line for line in text.split("\n") if len(line) < _SHORTEST_PASSAGE)
    return [*_PASSAGE.findall(text), *_RUN_OF_LINES.findall(short_lines)]


def redact(meetings: Sequence[Meeting], recogniser: CachedRecogniser) -> Iterator[Redacted]:
    return map(_redacted, meetings, recogniser.mark(list(map(texts_of, meetings))))


def redact_minutes(minutes: Sequence[Text], meetings: Sequence[Redacted], recogniser: CachedRecogniser) -> list[str]:
    """Give minutes that were made elsewhere the stand-ins of their meetings."""
    marked = recogniser.mark([[text] for text in minutes], [each.original.transcript for each in meetings])
    texts = (with_handles_marked(text) for [text] in marked)
    return [each.stand_ins.with_minutes(text).replacing.apply(text) for each, text in zip(meetings, texts, strict=True)]


def _redacted(meeting: Meeting, marked: list[MarkedText]) -> Redacted:
    names = _names_of(meeting)
    texts, spaced_names = marked[: len(marked) - len(names)], marked[len(marked) - len(names) :]
    texts = list(map(with_handles_marked, texts))
    texts[0] = with_labels_marked(texts[0], meeting.turns)
    columns = [column for column, value in meeting.attributes.items() for _ in _strings(value)]
    first_cell = len(texts) - len(columns)
    texts[first_cell:] = map(with_listed_people_marked, texts[first_cell:], columns)
    stand_ins = StandIns(list(dict.fromkeys(turn.speaker for turn in meeting.turns if turn.speaker)), texts)
    edits = list(map(stand_ins.replacing.edits, texts))
    written = (edited(text.text, its) for text, its in zip(texts[1:], edits[1:], strict=True))

    def with_next_texts(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(with_next_texts, value))
        return next(written) if isinstance(value, str) else value

    return Redacted(
        meeting,
        replace(
            meeting,
            turns=list(_edited_turns(meeting, edits[0])),
            references={name: next(written) for name in meeting.references},
            attributes={
                column: None if _PHONE_COLUMN.search(column) else new
                for column, new in zip(meeting.attributes, with_next_texts([*meeting.attributes.values()]), strict=True)
            },
        ),
        stand_ins,
        Counter((text.text[e.start : e.end], e.new) for text, its in zip(texts, edits, strict=True) for e in its),
        frozenset(name for name, spaced in zip(names, spaced_names, strict=True) if _reveals(name, spaced, stand_ins)),
    )


def _written(meeting: Meeting) -> list[str]:
    return [*meeting.references.values(), *_strings(list(meeting.attributes.values()))]


def _names_of(meeting: Meeting) -> list[str]:
    return list(filter(None, [meeting.id, meeting.group_id, meeting.subset]))


def _strings(value: Any) -> list[str]:
    if isinstance(value, list):
        return [text for item in value for text in _strings(item)]
    return [value] if isinstance(value, str) else []


def _reveals(name: str, spaced: MarkedText, stand_ins: StandIns) -> bool:
    """An id has no grammar to go by, and little is lost by replacing it. So any sign is enough."""
    keys, people = [key_of(word) for word in WORD.findall(spaced.text)], stand_ins.people.kinds
    rare = [
        key
        for key in people
        if not is_ordinary(key) and (len(key) >= _SHORTEST_NAME_WITHIN_A_WORD or not key.isascii())
    ]
    return (
        bool(spaced.starts or contacts_in(name.replace("_", " ")))
        or any(key in people or (len(key) > 2 and is_common_name(key) and not is_ordinary(key)) for key in keys)
        or any(key in key_of(name) for key in rare)
    )


def _edited_turns(meeting: Meeting, edits: list[Edit]) -> Iterator[Turn]:
    position = 0

    def take(old: str) -> str:
        nonlocal position
        start, position = position, position + len(old)
        return edited(
            meeting.transcript, edits[bisect_left(edits, (start,)) : bisect_left(edits, (position,))], start, position
        )

    for turn in meeting.turns:
        if turn.speaker:
            before, speaker, after = map(take, (turn.before_name, turn.speaker, turn.after_name))
            yield Turn(speaker, take(turn.text), before, after)
        else:
            yield turn._replace(text=take(turn.text))
        position += 1
