"""What a layout's reader is given and returns, and the patterns that several readers share."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

Utterance = tuple[str | None, str]
"""A speaker, or None if the file names none, and what was said."""

TIME = r"\d{1,3}:\d{1,2}(?::\d{1,2})?(?:[.,]\d+)?"
LABEL = re.compile(r"(?:>>|-)?\s?(\w[^\s:?!]{0,40}(?: [^\s:?!]{1,40}){0,7}) ?:(?:\s|$)")
ENDS_A_SENTENCE = (".", "?", "!")

_LINES_TO_RECOGNISE = 60


@dataclass(frozen=True)
class Document:
    lines: list[str]
    """Every line, blank ones too, without the spaces around it."""
    is_caption_file: bool = False

    @cached_property
    def filled(self) -> list[str]:
        return list(filter(None, self.lines))

    @cached_property
    def head(self) -> list[str]:
        """The first lines that are not blank. A layout is recognised from these, so that trying them all is quick."""
        return self.filled[:_LINES_TO_RECOGNISE]

    def starts_a_line(self, *prefixes: str) -> bool:
        """Whether a line of the head starts with one of these. It is a quick way to rule a layout out."""
        return any(f"\n{prefix}" in self.head_text for prefix in prefixes)

    @cached_property
    def head_text(self) -> str:
        """The head as one text, with a line break before every line."""
        return "\n" + "\n".join(self.head)


@dataclass(frozen=True)
class Layout:
    fits: Callable[[Document], bool]
    read: Callable[[Document], list[Utterance]]


def labelled(line: str) -> Utterance:
    label = LABEL.match(line)
    return (label[1], line[label.end() :]) if label and line[label.end() :] else (None, line)


def speech_test(lines: list[str]) -> Callable[[str], bool]:
    """Return a function that tells speech from a title or a date, for the lines above the first cue or heading."""
    speakers = Counter(labelled(line)[0] for line in lines)

    def is_speech(line: str) -> bool:
        speaker = labelled(line)[0]
        is_sentence = line.endswith(ENDS_A_SENTENCE) and not re.search(r"\b[ap]\.m\.$", line, re.IGNORECASE)
        return is_sentence or (speaker is not None and speakers[speaker] > 1)

    return is_speech


def speech_above(lines: list[str], first: int) -> list[Utterance]:
    """Return what is spoken above line number `first`. Titles and dates are left out."""
    return list(map(labelled, filter(speech_test(lines), lines[:first]))) if first else []
