"""Errors to plant in an English sentence of minutes. Each function returns None if it finds no place."""

import re
from collections.abc import Sequence

from meetmix_assets.core.language import words_of
from meetmix_assets.evaluation.kinds.cues import CUES
from meetmix_assets.evaluation.kinds.sorting import is_everyone, owner_of

_OPPOSITES = {
    "decided to": "decided not to",
    "agreed to": "refused to",
    "approved": "rejected",
    "approves": "rejects",
    "adopted": "rejected",
    "carried": "defeated",
    "will": "will not",
    "should": "should not",
}
_REVERSIBLE = re.compile(rf"\b(?:{'|'.join(_OPPOSITES)})\b", re.IGNORECASE)
_STRANGERS = ("Priya", "Tomas")


def reversed_decision(sentence: str) -> str | None:
    if CUES["en"].denial.search(sentence) or not (found := _REVERSIBLE.search(sentence)):
        return None
    opposite = _OPPOSITES[found[0].lower()]
    return (
        sentence[: found.start()]
        + (opposite if found[0].islower() else opposite.capitalize())
        + sentence[found.end() :]
    )


def with_another_owner(sentence: str, others: Sequence[str]) -> str | None:
    """Give the action to the owner of one of `others`, or else to a stranger."""
    owner = owner_of(sentence)
    if owner is None or is_everyone(owner):
        return None
    known = set(words_of(sentence)) - {"the"}
    candidates = (other for other in (*map(owner_of, others), *_STRANGERS) if other and not is_everyone(other))
    return sentence.replace(owner, next(other for other in candidates if known.isdisjoint(words_of(other))), 1)
