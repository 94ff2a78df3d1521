"""The common format that every corpus is read into."""

from dataclasses import dataclass
from typing import Literal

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
    transcript: str
    """A `Speaker: text` turn on each line."""
    references: dict[str, str]
    """Reference minutes by their ids."""
    subset: str | None = None
    group_id: str | None = None


def join_turns(utterances: list[tuple[str | None, str]]) -> str:
    """Join utterances into a transcript, with one line for each speaker's turn. Unlabelled text is not merged."""
    turns: list[tuple[str | None, list[str]]] = []
    for speaker, text in utterances:
        if not text:
            continue
        if speaker and turns and (turns[-1][0] or "").split() == speaker.split():
            turns[-1][1].append(text)
        else:
            turns.append((speaker, [text]))
    return "\n".join(f"{speaker}: {' '.join(texts)}" if speaker else texts[0] for speaker, texts in turns)
