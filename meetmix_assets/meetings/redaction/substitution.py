"""Replaces the words of names in a text, where they are used as names. Its inverse restores them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import regex

from meetmix_assets.meetings.redaction.contacts import Contact, contacts_in
from meetmix_assets.meetings.redaction.lexicon import (
    MONTHS,
    TITLES,
    WORD,
    is_common_name,
    is_ordinary,
    is_unspaced,
    key_of,
)
from meetmix_assets.meetings.redaction.recogniser import MarkedText

_ACRONYMS = "AI AM CC CV EU HR ID IP IT ML NA NB OK OS PC PM PR QA TV UI UK US UX VP"
_CONTEXT = 20
_STARTS_A_SENTENCE = regex.compile(r"(?:^|[\n.?!:|])[^\w,]*$")
# "Will you ask?" and "Mark the date."
_OBJECT_OR_SUBJECT = regex.compile(r" (?:I|you|he|she|it|we|they|the|an?|this|that|these|those|there|me|us|them|do)\b")
# "Long to ask", "Price said" and a table's cell.
_AFTER_AN_OWNER = regex.compile(r"(?m)\W{0,3}(?:[:|]|$)|['\u2019]s\b| (?:to|will|said|asked|agreed|noted|reported)\b")
_BEFORE_A_MONTH = regex.compile(r"(?:\d(?:st|nd|rd|th)?|(?i:\b(?:in|of|until|since|early|late|mid|next|last)))[ -]$")
_BETWEEN_NAMES = regex.compile(r"[._-]|[.,]?[ \u00a0]")


class Edit(NamedTuple):
    start: int
    end: int
    new: str


@dataclass(frozen=True)
class Substitution:
    words: Mapping[str, str]
    """What replaces each word of a name, by `key_of`."""
    full_names: Sequence[tuple[str, str]]
    """The keys of each given and family name that belong together."""
    family_names: frozenset[str]
    contact: Callable[[Contact], str | None]
    acronyms: frozenset[str] = frozenset()
    """They are nobody's initials."""
    in_lower_case: bool = True
    """Whether a name is also looked for in lower case."""

    def edits(self, marked: MarkedText) -> list[Edit]:
        text = marked.text
        contacts = [Edit(c.start, c.end, self.contact(c) or text[c.start : c.end]) for c in contacts_in(text)]
        names = (e for e in self._names(marked) if not any(c.start <= e.start < c.end for c in contacts))
        return sorted([*contacts, *names])

    def apply(self, marked: MarkedText) -> str:
        return edited(marked.text, self.edits(marked))

    def _names(self, marked: MarkedText) -> Iterator[Edit]:
        words = list(self._word.finditer(marked.text))
        for position, word in enumerate(words):
            key = key_of(word[0])
            # A recogniser takes "pshah" or "the Shahs" for another person, but Mr Roberts is no form of Robert.
            is_own_name = key in self.words and is_common_name(key)
            if not is_own_name and (derived := self._user_names.get(key) or self._with_an_s(word[0])):
                new: str | None = derived
            elif key in self.words:
                is_a_name = word.start() in marked.starts or self._is_used_as_a_name(words, position)
                new = self.words[key] if is_a_name else None
            elif len(key) == 1:
                new = self._initial(words, position) if word[0].isupper() else None
            else:
                new = self._initials.get(word[0])
            if new:
                yield Edit(word.start(), word.end(), _in_the_case_of(word[0], new))

    def _is_used_as_a_name(self, words: list[regex.Match], position: int) -> bool:
        """A name such as Will, May or Price is also a word, which must stay where it is used as one."""
        word = words[position]
        key, text = key_of(word[0]), word.string
        if word[0].islower() and not self.in_lower_case:
            return False
        if not is_ordinary(key):
            return True
        previous, following = _neighbours(words, position)
        if previous in TITLES or (previous, key) in self.full_names or (key, following) in self.full_names:
            return True
        if (key, previous) in self.full_names or (following, key) in self.full_names:  # "Price, Ana"
            return not word[0].islower()
        before = text[max(0, word.start() - _CONTEXT) : word.start()]
        is_a_date = key in MONTHS and (_BEFORE_A_MONTH.search(before) or regex.match(r" \d", text, pos=word.end()))
        is_in_upper_case_text = word[0].isupper() and not regex.search(r"\p{Ll}", before)
        if word[0].islower() or is_in_upper_case_text or is_a_date:
            return False
        if key in self.family_names:
            return not _STARTS_A_SENTENCE.search(before) or bool(_AFTER_AN_OWNER.match(text, word.end()))
        return not (_STARTS_A_SENTENCE.search(before) and _OBJECT_OR_SUBJECT.match(text, word.end()))

    def _with_an_s(self, word: str) -> str | None:
        """Replace a plural, or a possessive without its apostrophe."""
        key = key_of(word)
        name = key[:-1]
        if word[0].isupper() and word.endswith("s") and len(name) > 3 and name in self.words:
            return None if is_ordinary(name) or is_ordinary(key) else f"{self.words[name]}s"
        return None

    def _initial(self, words: list[regex.Match], position: int) -> str | None:
        """Replace the initial in "P. Shah" and in "Priya S."."""
        letter, (previous, following) = key_of(words[position][0]), _neighbours(words, position)
        if letter in "ai" and not words[position].string.startswith(".", words[position].end()):
            return None
        for given, family in self.full_names:
            if (letter, following) == (given[0], family):
                return self.words[given][0]
            if (previous, letter) == (given, family[0]):
                return self.words[family][0]
        return None

    @cached_property
    def _initials(self) -> dict[str, str]:
        """Minutes often give an action's owner as "PS"."""
        pairs = {
            (given[0] + family[0]).upper(): self.words[given][0] + self.words[family][0]
            for given, family in reversed(self.full_names)
        }
        return {old: new for old, new in pairs.items() if old not in self.acronyms and old not in _ACRONYMS.split()}

    @cached_property
    def _user_names(self) -> dict[str, str]:
        """Such as "pshah" and "priyashah"."""
        pairs = (
            (given[:letters] + family, self.words[given][:letters] + self.words[family])
            for given, family in self.full_names
            for letters in (1, None)
        )
        return {old: new for old, new in pairs if len(old) > 4 and not is_ordinary(old)}

    @cached_property
    def _word(self) -> regex.Pattern:
        unspaced = sorted(filter(is_unspaced, self.words), key=len, reverse=True)
        return regex.compile("|".join([*map(regex.escape, unspaced), WORD.pattern]), regex.V1) if unspaced else WORD


def edited(text: str, edits: Sequence[Edit], start: int = 0, end: int | None = None) -> str:
    """Return `text[start:end]` with the edits, which lie within it and are in order."""
    pieces = []
    for edit in edits:
        pieces += [text[start : edit.start], edit.new]
        start = edit.end
    return "".join([*pieces, text[start:end]])


def _in_the_case_of(old: str, new: str) -> str:
    return new.upper() if old.isupper() else new.lower() if old.islower() else new


def _neighbours(words: list[regex.Match], position: int) -> tuple[str, str]:
    """Return the keys of the words on either side, or "" for one that is too far away to be in the same name."""

    def key_if_joined(left: int, wanted: int) -> str:
        if left < 0 or left + 1 >= len(words):
            return ""
        is_joined = _BETWEEN_NAMES.fullmatch(words[left].string, words[left].end(), words[left + 1].start())
        return key_of(words[wanted][0]) if is_joined else ""

    return key_if_joined(position - 1, position - 1), key_if_joined(position, position + 1)
