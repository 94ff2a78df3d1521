"""The common format that every corpus is read into."""

import re
from dataclasses import dataclass, field, replace
from datetime import date as Date
from functools import cached_property, lru_cache
from typing import Any, Literal, Self

from meetmix_assets.core.language import ENGLISH, language_of
from meetmix_assets.meetings.corpora.references import consolidate

Split = Literal["train", "dev", "test"]
SPLITS: tuple[Split, ...] = ("train", "dev", "test")
SPLIT_SPELLINGS: dict[str, Split] = {
    **{split: split for split in SPLITS},
    "training": "train",
    "development": "dev",
    "validation": "dev",
    "valid": "dev",
    "val": "dev",
}

_LABELS = re.compile(r"\n[^:\n]{1,60}:(?= )")


@dataclass(frozen=True)
class Meeting:
    id: str
    split: Split
    transcript: str
    """A `Speaker: text` turn on each line."""
    references: dict[str, str]
    """Reference minutes by their ids."""
    subset: str | None = None
    group_id: str | None = None
    language: str = ENGLISH
    minutes_language: str = ENGLISH
    date: Date | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    """Its table's other columns. Each is text, a number, true or false, or a list of those."""

    @cached_property
    def summary(self) -> str:
        """The one reference to train on. It is empty for a transcript that has no minutes."""
        return consolidate(self.references, self.minutes_language) if self.references else ""

    def in_its_language(self, stated: str | None) -> Self:
        """Return the meeting with the language that its corpus states, or else with those that its texts show."""
        spoken = stated or language_of(_LABELS.sub("", f"\n{self.transcript}"))
        written = stated or language_of("\n".join(self.references.values()), expected=spoken)
        return replace(self, language=spoken, minutes_language=written)


def join_turns(utterances: list[tuple[str | None, str]]) -> str:
    """Join utterances into a transcript, with one line for each speaker's turn. Unlabelled text is not merged."""
    turns: list[tuple[str | None, list[str]]] = []
    for speaker, text in utterances:
        if not text:
            continue
        if speaker and turns and _is_same_name(turns[-1][0], speaker):
            turns[-1][1].append(text)
        else:
            turns.append((speaker, [text]))
    return "\n".join(f"{speaker}: {' '.join(texts)}" if speaker else texts[0] for speaker, texts in turns)


@lru_cache(maxsize=1024)
def _is_same_name(first: str | None, second: str) -> bool:
    return (first or "").split() == second.split()
