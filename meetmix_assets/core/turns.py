"""A transcript as its turns: who speaks, and what they say."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Turn(NamedTuple):
    """One line of a transcript."""

    speaker: str | None
    """None where the transcript does not say who speaks."""
    text: str
    before_name: str = ""
    after_name: str = ": "
    """With `before_name`, the punctuation of the label. A table's cell keeps its own."""

    @property
    def label(self) -> str:
        return f"{self.before_name}{self.speaker}{self.after_name}" if self.speaker else ""

    @property
    def line(self) -> str:
        return self.label + self.text

    def shortened_to(self, start: str) -> "Turn":
        """Return the turn of which only this start of its line is left."""
        said = start[len(self.label) :]
        return self._replace(text=said) if said else Turn(None, start)


Turns = Sequence[Turn]
Utterance = tuple[str | None, str]
"""A speaker, or None if the file names none, and what was said."""

_MOST_WORDS_IN_A_NAME_USED_ONCE = 6
# With nothing after the colon, a line is a heading or leads into the next one.
_LABEL = re.compile(
    r"\s*+(?:(?:>>|[-*\u2022]\s)\s*+)?+(?:(?P<plain>[^\s:?!\uff1a](?:[^:?!\uff1a]{0,118}?[^\s:?!\uff1a])?)\s?:\s++"
    r"|\((?P<deidentified>PERSON\d+)\)\s*+"
    r"|(?P<unspaced>[^\s:\u3002\uff0c\uff1a]{1,20})\uff1a)(?=.)"
)


def transcript_of(turns: Turns) -> str:
    return "\n".join(turn.line for turn in turns)


def speech_of(turns: Turns) -> str:
    return "\n".join(turn.text for turn in turns)


def turns_up_to(turns: Turns, characters: int | None) -> Turns:
    """Return the turns of the transcript's first `characters`, or all of them for None."""
    lines = transcript_of(turns)[:characters].split("\n")
    return [turn.shortened_to(line) for turn, line in zip(turns, lines, strict=False)]


def merged_turns(utterances: Iterable[Utterance]) -> Turns:
    """Join the utterances that one speaker makes in a row. Those of nobody are not joined."""
    runs: list[tuple[str | None, list[str]]] = []
    for speaker, text in utterances:
        if not text:
            continue
        last = runs[-1][0] if runs else None
        if speaker and last and (last == speaker or last.split() == speaker.split()):
            runs[-1][1].append(text)
        else:
            runs.append((speaker or None, [text]))
    return [Turn(speaker, " ".join(texts)) for speaker, texts in runs]


def turns_in(transcript: str) -> Turns:
    """Find the turns of `Speaker: text` lines that no reader has taken apart, such as those of a table's cell.

    `transcript_of` gives exactly the same text back.
    """
    turns = list(map(_turn, transcript.split("\n")))
    clauses = {name for name, uses in Counter(t.speaker for t in turns).items() if name and may_be_a_clause(name, uses)}
    return [Turn(None, turn.line) if turn.speaker in clauses else turn for turn in turns]


def may_be_a_clause(speaker: str, uses: int) -> bool:
    """Whether this may be speech that leads up to a colon, and no name."""
    return uses == 1 and len(speaker.split()) > _MOST_WORDS_IN_A_NAME_USED_ONCE


def _turn(line: str) -> Turn:
    if not (label := _LABEL.match(line)):
        return Turn(None, line)
    start, end = label.span(str(label.lastgroup))
    return Turn(line[start:end], line[label.end() :], line[:start], line[end : label.end()])
