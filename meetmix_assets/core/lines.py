"""Splits a transcript into the lines that pruning keeps or deletes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from meetmix_assets.core.language import ENGLISH, split_sentences
from meetmix_assets.core.turns import Turn, Turns


@dataclass(frozen=True)
class Lines:
    turns: Turns
    separator: str

    @classmethod
    def of(cls, turns: Turns, language: str = ENGLISH) -> "Lines":
        """Each turn is a line. A transcript of one turn is split into sentences, and the first has its speaker."""
        if len(turns) != 1:
            return cls(turns, "\n")
        sentences = split_sentences(turns[0].line, language)
        return cls([*map(turns[0].shortened_to, sentences[:1]), *(Turn(None, text) for text in sentences[1:])], "")

    @cached_property
    def texts(self) -> list[str]:
        return [turn.line for turn in self.turns]

    def speech(self) -> list[str]:
        return [turn.text for turn in self.turns]

    def joined(self, kept: Sequence[bool]) -> str:
        """Join the kept lines. If every line is kept, the result is exactly the transcript."""
        return self.separator.join(text for text, keep in zip(self.texts, kept, strict=True) if keep).strip()
