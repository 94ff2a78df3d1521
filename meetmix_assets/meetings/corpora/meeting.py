"""The common format that every corpus is read into."""

import datetime
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

from meetmix_assets.core.language import ENGLISH, language_of
from meetmix_assets.core.turns import Turns, speech_of, transcript_of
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


@dataclass(frozen=True)
class Meeting:
    id: str
    split: Split
    turns: Turns
    references: dict[str, str]
    """Reference minutes by their ids."""
    subset: str | None = None
    group_id: str | None = None
    language: str = ENGLISH
    minutes_language: str = ENGLISH
    date: datetime.date | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    """Its table's other columns. Each is text, a number, true or false, or a list of those."""

    @cached_property
    def transcript(self) -> str:
        """A `Speaker: text` turn on each line."""
        return transcript_of(self.turns)

    @cached_property
    def summary(self) -> str:
        """The one reference to train on. It is empty for a transcript that has no minutes."""
        return consolidate(self.references, self.minutes_language) if self.references else ""

    def in_its_language(self, stated: str | None) -> Self:
        """Return the meeting with the language that its corpus states, or else with those that its texts show."""
        spoken = stated or language_of(speech_of(self.turns))
        written = stated or language_of("\n".join(self.references.values()), expected=spoken)
        return replace(self, language=spoken, minutes_language=written)
