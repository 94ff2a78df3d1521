"""Finds what still looks like a name in a redacted meeting, for the audit. A false alarm costs only a glance."""

from collections import Counter
from collections.abc import Collection, Sequence

import regex

from meetmix_assets.meetings.redaction.lexicon import (
    ADDRESSED,
    WORD,
    is_common_name,
    is_given_name,
    is_ordinary,
    key_of,
)

_SPELT_OUT = regex.compile(r"(?<![\w'\u2019])\p{Latin}(?:[ -]\p{Latin}\b){3,}")
_SHORTEST_STEM, _LONGEST_ENDING = 4, 3


def names_left_in(
    texts: Sequence[str], replaced: Collection[str], stand_ins: Collection[str], is_english: bool
) -> Counter[str]:
    """The first text is the transcript. `replaced` and `stand_ins` are keys of words."""
    addressed, has_no_capitals = set(ADDRESSED.findall(texts[0])), texts[0].islower()
    stems = {name[: max(_SHORTEST_STEM, len(name) - 1)] for name in replaced if len(name) >= _SHORTEST_STEM}

    def looks_like_a_name(word: str) -> bool:
        key = key_of(word)
        if is_english and not regex.search(r"\p{Latin}", word):
            return True
        if is_ordinary(key) or len(key) < 3:
            return word.istitle() and key in replaced
        if word.istitle() or (word.isupper() and len(key) > 3):  # A list of attendees may have "CHEN".
            is_inflected = any(key[: len(key) - ending] in stems for ending in range(_LONGEST_ENDING + 1))
            return is_common_name(key) or is_inflected or word in addressed
        return is_given_name(key) and has_no_capitals

    words = (word for text in texts for word in WORD.findall(text) if key_of(word) not in stand_ins)
    spelt = (letters for text in texts for letters in _SPELT_OUT.findall(text))
    return Counter([*filter(looks_like_a_name, words), *spelt])
