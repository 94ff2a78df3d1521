"""Splits a transcript into the lines that pruning keeps or deletes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from meetmix_assets.core.language import ENGLISH, split_sentences

_LABEL = re.compile(
    r"\s*(?:[^\s:?!]+\s){0,5}[^\s:?!]+\s?:(?:\s+|$)|\s*\(PERSON\d+\)\s*|[^\s:\u3002\uff0c\uff1a]{1,20}\uff1a"
)


@dataclass(frozen=True)
class Lines:
    texts: list[str]
    separator: str

    @classmethod
    def of(cls, transcript: str, language: str = ENGLISH) -> "Lines":
        """Split a transcript into lines, or into sentences if it has no line breaks."""
        return (
            cls(transcript.split("\n"), "\n") if "\n" in transcript else cls(split_sentences(transcript, language), "")
        )

    def speech(self) -> list[str]:
        """Return each line without its speaker label. If the lines are sentences, only the first can have a label."""
        labelled = len(self.texts) if self.separator else 1
        return [_without_label(text) if n < labelled else text for n, text in enumerate(self.texts)]

    def labels(self) -> list[str]:
        """Return each line's speaker label, which is the part that `speech` leaves out."""
        return [text.removesuffix(speech).strip() for text, speech in zip(self.texts, self.speech(), strict=True)]

    def joined(self, kept: Sequence[bool]) -> str:
        """Join the kept lines. If every line is kept, the result is exactly the transcript."""
        return self.separator.join(text for text, keep in zip(self.texts, kept, strict=True) if keep).strip()


def _without_label(line: str) -> str:
    label = _LABEL.match(line)
    # With nothing after the colon, the line is a heading or leads into the next one.
    return (line[label.end() :] or line) if label else line
