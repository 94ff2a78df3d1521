"""A product's header, notices and footer, which are known by their place and shape and not by their words."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cached_property

from meetmix_assets.core.language import ENDS_A_SENTENCE, with_spaces
from meetmix_assets.meetings.corpora.layouts.labels import (
    PLAIN,
    Labels,
    Shape,
    is_long,
    looks_like_a_name,
    sounds_spoken,
)

_MOST_HEADER_LINES, _MOST_FOOTER_LINES = 30, 4
_MOST_WORDS_IN_A_DISCLAIMER, _MOST_WORDS_IN_A_BARE_HEADER, _MOST_SMALL_WORDS_IN_A_FIELD = 25, 200, 5
# With fewer turns, nothing can be said about how the file sets its speech out.
_MIN_TURNS = 4
_DATE_OR_TIME = re.compile(r"\d:\d\d|(?<!\d)(?:19|20)\d\d(?!\d)|\d[./-]\d\d?[./-]\d")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?:[01]\d[0-3]\d)?(?!\d)")
_LENGTH = re.compile(r"\d:\d\d:\d\d")
_WEB_ADDRESS = re.compile(r"https?://\S+|\b[\w-]+\.(?:ai|io|com|app|net|us|co|tv)\b", re.IGNORECASE)
_FIELD = re.compile(r"(?:meeting ?)?(?:title|subject|topic|name)?|attendees|participants|invitees", re.IGNORECASE)
_RULE = re.compile(r"[-=_*~ ]{3,}|\|[-:| ]+\|")
_TEAMS_NOTICE = re.compile(r"(.{0,80}?) ?(?:started|stopped) transcription")


def is_rule(line: str) -> bool:
    return bool(_RULE.fullmatch(line))


def is_sentence(line: str) -> bool:
    """The dot of `50 Sek.` or `10 a.m.` ends no sentence."""
    return line.endswith(ENDS_A_SENTENCE) and not re.search(r"\d ?(?:[^\W\d]{1,3}|[ap]\.m)\.$", line, re.IGNORECASE)


class Page:
    """A transcript's lines with their labels. `is_apart` says which have a blank line above them."""

    def __init__(self, lines: Sequence[str], labels: Labels, is_apart: Sequence[bool], shape: Shape) -> None:
        self._lines, self._labels, self._is_apart, self._shape = lines, labels, is_apart, shape
        self._turns = [number for number, label in enumerate(labels) if label]
        self._speakers = Counter(label.name for label in labels if label)

    def unspoken_lines(self) -> set[int]:
        """Return the positions of the lines that nobody said."""
        if not self._turns:
            return {len(self._lines) - 1} if len(self._lines) > 1 and _is_credit(self._lines[-1]) else set()
        if len(self._turns) == len(self._lines) and self._is_sure(0):
            return set()
        header = self._header()
        notices = self._notices(header)
        return header | notices | self._footer(header, notices)

    def _header(self) -> set[int]:
        first = next((number for number in self._turns if self._is_sure(number)), self._turns[0])
        # A call lists its participants, and the name of a firm may end in a full stop.
        prose = sum(is_long(line) or is_sentence(line) for line in self._lines[:first])
        is_a_long_list = self._has_headings and 4 * prose < first and self._is_punctuated
        if (first > _MOST_HEADER_LINES and not is_a_long_list) or self._has_lines_between_turns(first):
            return set()
        end = max((number + 1 for number in range(first) if self._is_a_header_line(number)), default=0)
        first = next(number for number in self._turns if number >= end)
        above = [line for line in self._lines[:first] if not is_sentence(line)]
        is_a_products = any(_DATE_OR_TIME.search(line) or line.startswith("#") for line in above if not is_long(line))
        words = sum(len(line.split()) for line in self._lines[:first] if is_sentence(line))
        if words > _MOST_WORDS_IN_A_BARE_HEADER and not is_a_products:  # It is speech whose labels were not found.
            return set()
        # A sentence up here is a disclaimer if a product wrote the lines around it, or if all speech has a label.
        is_boilerplate = any(_DATE_OR_TIME.search(line) or self._lists_speakers(line) for line in above)
        is_short = all(len(line.split()) <= _MOST_WORDS_IN_A_DISCLAIMER for line in self._lines[:first])
        is_short &= not any(is_sentence(line) and sounds_spoken(line) for line in self._lines[:first])
        is_boilerplate |= not self._has_headings and len(self._turns) >= _MIN_TURNS and is_short

        def is_speech(number: int) -> bool:
            line = self._lines[number]
            if is_sentence(line) and sounds_spoken(line) and not is_a_products:
                return True
            return is_sentence(line) and number >= end and (line.endswith(("?", "\uff1f")) or not is_boilerplate)

        speech_starts = next((number for number in range(first) if _is_a_spoken_paragraph(self._lines[number])), first)
        return {number for number in range(speech_starts) if not is_speech(number)}

    def _is_sure(self, number: int) -> bool:
        """Whether the line starts a turn, and is not one such as `Date: 3 March`."""
        label = self._labels[number]
        if label is None:
            return False
        if self._speakers[label.name] > 1 or not label.name:
            return True
        said = next(iter(self._lines[number + (not label.speech) :]), "")
        if label.shape.has_times and (label.is_set_off or label.speech) and not self._is_punctuated:
            return True
        return is_sentence(said) and bool(label.speech or self._shape.has_times) and not self._is_dated(number)

    def _is_dated(self, number: int) -> bool:
        """Whether the heading has a year, where the last turn's has none."""
        has_a_year, last_has_one = (bool(_YEAR.search(self._lines[line])) for line in (number, self._turns[-1]))
        label = self._labels[number]
        return self._has_headings and has_a_year and (not last_has_one or bool(label and _YEAR.search(label.name)))

    def _is_a_header_line(self, number: int) -> bool:
        line, label = self._lines[number], self._labels[number]
        above = self._labels[number - 1] if number else None
        if label is None and not (above and not above.speech):
            return not is_sentence(line)
        if label and not label.speech:
            return self._is_dated(number) or label.shape != self._shape._replace(neighbour=0)
        if is_sentence(line) or (label and sounds_spoken(label.speech) and not _FIELD.fullmatch(label.name)):
            return False
        is_under_a_date = self._is_punctuated and any(map(_YEAR.search, self._lines[:number]))
        is_unlike_the_turns = label is not None and (label.shape != self._shape or label.shape.has_times)
        is_a_field = not label or sum(map(str.islower, line.split())) <= _MOST_SMALL_WORDS_IN_A_FIELD
        names_a_time_or_people = bool(_DATE_OR_TIME.search(line)) or self._lists_speakers(line)
        return (is_a_field and names_a_time_or_people) or is_under_a_date or is_unlike_the_turns

    def _lists_speakers(self, line: str) -> bool:
        named = [name for name in self._speakers if name and name in line]
        return len(named) > 1 or named == [line]

    @cached_property
    def _has_headings(self) -> bool:
        return 2 * sum(not label.speech for label in self._labels if label) > len(self._turns)

    def _has_lines_between_turns(self, first: int) -> bool:
        """In a plain file that has such lines, they are its agenda or its paragraphs, and so is one at the top."""
        between = range(first, self._turns[-1])
        return (
            self._shape == PLAIN
            and not self._has_headings
            and any(self._is_loose(number) for number in between)
            and not any(map(_YEAR.search, self._lines[:first]))
        )

    def _is_loose(self, number: int) -> bool:
        """Whether the line has no label, and is not the first under a heading."""
        above = self._labels[number - 1] if number else None
        return self._labels[number] is None and not (above and not above.speech)

    def _notices(self, header: set[int]) -> set[int]:
        """Find the lines that repeat a notice of the header with a word changed, as when a recording stops."""
        opening = [self._lines[number] for number in header if len(with_spaces(self._lines[number]).split()) > 2]
        speakers, last = tuple(filter(None, self._speakers)), len(self._lines) - 1

        def is_notice(number: int) -> bool:
            line = self._lines[number]
            if teams := line.endswith("transcription") and _TEAMS_NOTICE.fullmatch(line):
                return teams[1] in speakers or (looks_like_a_name(teams[1]) and teams[1] not in ("I", "We", "You"))
            if not (number == last or line.startswith(speakers)) or not self._is_loose(number):
                return False
            return any(SequenceMatcher(None, line[:200], notice[:200]).ratio() >= 0.7 for notice in opening)

        return {number for number, label in enumerate(self._labels) if label is None and is_notice(number)}

    def _footer(self, header: set[int], notices: set[int]) -> set[int]:
        after = range(self._turns[-1] + 1, len(self._lines))
        tail = [number for number in after if self._is_loose(number)][-_MOST_FOOTER_LINES:]
        loose = [n for n in range(self._turns[0], self._turns[-1]) if self._is_loose(n) and n not in header]
        start = next((number for number in tail if number in notices or self._starts_the_footer(number, loose)), None)
        if start is None or (start in notices and start < len(self._lines) - 2):
            return set()
        return set(range(start, len(self._lines)))

    def _starts_the_footer(self, number: int, loose: Sequence[int]) -> bool:
        """`loose` is the lines between turns that have no label."""
        line = self._lines[number]
        has_enough_turns = len(self._turns) >= _MIN_TURNS
        if is_rule(line) or _is_credit(line):
            return True
        if not is_sentence(line):
            names_a_speaker = any(line.startswith(name) for name in self._speakers if name) and self._is_punctuated
            if _LENGTH.search(line) or names_a_speaker or (has_enough_turns and not loose and self._is_punctuated):
                return True
        elif not loose and (_LENGTH.search(line) or _WEB_ADDRESS.search(line)):
            return True
        # No other turn has a second paragraph.
        return has_enough_turns and self._is_apart[number] and not any(self._is_apart[n] for n in loose)

    @cached_property
    def _is_punctuated(self) -> bool:
        """Whether the turns of those who speak again end as sentences do."""
        labels = [label for label in self._labels if label]
        ends = [
            self._lines[following - 1]
            for label, following in zip(labels, self._turns[1:], strict=False)
            if self._speakers[label.name] > 1 or len(self._speakers) == len(labels)
        ] or self._lines[-2:-1]
        return 10 * sum(line.endswith(ENDS_A_SENTENCE) for line in ends) >= 9 * len(ends)


def _is_a_spoken_paragraph(line: str) -> bool:
    return len(line.split()) > _MOST_WORDS_IN_A_DISCLAIMER and sounds_spoken(line)


def _is_credit(line: str) -> bool:
    return bool(_WEB_ADDRESS.search(line)) and len(line.split()) <= 9 and not line.endswith(ENDS_A_SENTENCE)
