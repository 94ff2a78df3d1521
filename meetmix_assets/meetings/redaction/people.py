"""Works out which of a meeting's words are names, from its speakers' labels, from titles and from a recogniser."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations

import regex
from nicknames import NickNamer

from meetmix_assets.meetings.redaction.contacts import contacts_in
from meetmix_assets.meetings.redaction.lexicon import (
    PARTICLES,
    ROLES,
    TITLES,
    UNSPACED,
    WORD,
    Kind,
    is_common_name,
    is_given_name,
    is_ordinary,
    is_unspaced,
    key_of,
    kind_of_given_name,
)
from meetmix_assets.meetings.redaction.recogniser import MarkedText

# What follows a name in a label, as in "Ana Ruiz (she/her)", "Ana Ruiz | Sales" and "Ana's iPhone".
_BEFORE_A_REMARK = regex.compile(r"\s*[(\[|]|\s[-\u2013\u2014/]\s")
_AFTER_THE_NAME = regex.compile(rf"(?<=\w)(?:{_BEFORE_A_REMARK.pattern}|\s*@|['\u2019]s\b).*")
# "Speaker 2", "SPEAKER_00", "me003" and "PERSON6" name nobody.
_NUMBERED = regex.compile(r"\W*(\p{L}+)[\s_#-]*\d+\W*")
_WITHIN_A_NAME = regex.compile(rf"(?i)[ \u00a0_-]?(?:(?:\p{{L}}\.?|{'|'.join(PARTICLES)})[ \u00a0-])*")
_AFTER_A_TITLE = regex.compile(rf"\b(?P<title>(?i:{'|'.join(TITLES)}))(?P<stop>\.?)[ \u00a0]+(?=(?P<name>\p{{L}}+))")
_ABBREVIATED_TITLES = ("mr", "mrs", "ms", "mx", "dr", "prof", "rev", "cllr")
_LONGEST_ACRONYM = 3


@dataclass
class People:
    """A name is known word by word, by `key_of`. So "Ms Shah" and "Priya Shah" agree without being linked."""

    kinds: dict[str, Kind] = field(default_factory=dict)
    full_names: dict[tuple[str, str], None] = field(default_factory=dict)
    """Given and family names that were seen together, in order."""
    speakers: set[str] = field(default_factory=set)
    short_for: dict[str, str] = field(default_factory=dict)
    """The words that share another's stand-in, as "bob" does with "robert"."""

    def add(self, name: Sequence[str], is_titled: bool = False) -> None:
        """Add the words of one mention. The first mention of a word decides its kind."""
        has_family_name = is_titled or len(name) > 1 or (is_common_name(name[0]) and not is_given_name(name[0]))
        for position, key in enumerate(name):
            is_family = has_family_name and (position == len(name) - 1 or (position and not is_given_name(key)))
            self.kinds.setdefault(key, "family" if is_family else kind_of_given_name(key))
        if len(name) > 1:
            self.full_names[name[0], name[-1]] = None


def find_people(labels: Iterable[str], texts: Sequence[MarkedText]) -> People:
    people = People()
    labelled = [(name, _has_title(label)) for label in labels if (name := name_in_label(label))]
    people.speakers = {key for name, _ in labelled for key in name}
    titled = [mention for text in texts for mention in _titled(text.text)]
    mentions = [*labelled, *(([key], True) for _, key in titled if not is_given_name(key))]
    mentions += [(name, False) for text in texts for name in _marked_names(text)]
    mentions += [([key], True) for _, key in titled]
    for name, is_titled in sorted(mentions, key=lambda mention: len(mention[0]) == 1):
        people.add(name, is_titled)
    for title, key in titled:  # "Ms Shah" shows that Priya Shah is a woman.
        for given in (given for given, family in people.full_names if key in (given, family)):
            if people.kinds[given] == "unisex":
                people.kinds[given] = TITLES[title]
    people.short_for = dict(_short_forms(people, texts))
    return people


def name_in_label(label: str) -> list[str]:
    """Return the words of the name in a speaker's label, with the given name first. A role or a number has none."""
    if name := _name_at_the_start(label):
        return name
    # "Boardroom (Ana Ruiz)" names someone, and "Speaker 2 (remote)" does not.
    later = (_name_at_the_start(part) for part in _BEFORE_A_REMARK.split(label)[1:])
    return next((name for name in later if len(name) > 1 and is_given_name(name[0])), [])


def _name_at_the_start(label: str) -> list[str]:
    label = _AFTER_THE_NAME.sub("", label)
    if (numbered := _NUMBERED.fullmatch(label)) and not _is_a_name_or_login(key_of(numbered[1])):
        return []
    family, _, rest = label.partition(",")
    is_one_name = sum(key_of(word) not in PARTICLES for word in WORD.findall(family)) <= 1
    if is_one_name and not _is_a_description(WORD.findall(rest)):  # "Shah, Priya" and "van der Berg, Jan"
        family = f"{rest} {family}"
    words = regex.findall(rf"(?V1)[{UNSPACED}]+|{WORD.pattern.removeprefix('(?V1)')}", family)
    keys = [key_of(word) for word in words if _could_be_a_name(word, len(words) > 1)]
    return [] if not _has_title(label) and _is_a_description(keys) else keys


def _is_a_name_or_login(key: str) -> bool:
    """As in "Priya 2", "Smith2" and "jsmith42"."""
    is_a_family_name = len(key) > _LONGEST_ACRONYM + 1 and (is_common_name(key) or is_common_name(key[1:]))
    return not is_ordinary(key) and (is_given_name(key) or is_a_family_name)


def _has_title(label: str) -> bool:
    return any(key_of(word) in TITLES for word in WORD.findall(label))


def _is_a_description(words: Sequence[str]) -> bool:
    keys = [key for key in map(key_of, words) if key not in ROLES]
    return not any(is_given_name(key) or not is_ordinary(key) for key in keys) and not (
        keys and all(map(is_common_name, keys))
    )


def _could_be_a_name(word: str, has_neighbours: bool) -> bool:
    key = key_of(word)
    if word.isupper() and len(word) <= _LONGEST_ACRONYM and not has_neighbours:  # "BOB" is a name, and "PM" is not.
        return len(word) == _LONGEST_ACRONYM and is_common_name(key)
    return _tells_people_apart(word) and key not in ROLES and key not in ("the", "and", "of")


def _tells_people_apart(word: str) -> bool:
    key = key_of(word)
    return (len(key) > 1 or is_unspaced(key)) and key not in TITLES and not (key in PARTICLES and word.islower())


def _titled(text: str) -> Iterator[tuple[str, str]]:
    """Yield each title with the word after it, as in "Dr Okoro", but not "20 ms later" or "Madam Chair"."""
    for match in _AFTER_A_TITLE.finditer(text):
        title, word = match["title"], WORD.match(text, match.end())[0]
        key, is_abbreviated = key_of(word), title.lower() in _ABBREVIATED_TITLES
        is_written_as_a_name = (title.istitle() and word[0].isupper()) or title.lower() in ("mr", "mrs")
        is_a_word = is_ordinary(key) and (word.islower() or not is_common_name(key))
        if is_written_as_a_name and not is_a_word and (is_abbreviated or not match["stop"]) and len(key) > 1:
            yield title.lower(), key


def _marked_names(marked: MarkedText) -> Iterator[list[str]]:
    """Yield the words of each name that the recogniser marked. An address that holds one is replaced whole."""
    text, contacts = marked.text, contacts_in(marked.text)
    words = (WORD.match(text, start) for start in sorted(marked.starts))
    outside = (word for word in words if not any(c.start <= word.start() < c.end for c in contacts))
    name: list[str] = []
    end = 0
    for word in (word for word in outside if _tells_people_apart(word[0])):
        if name and end == word.start() and is_unspaced(word[0]):
            name[-1] += key_of(word[0])
        elif name and _WITHIN_A_NAME.fullmatch(text, end, word.start()):
            name.append(key_of(word[0]))
        else:
            yield from filter(None, [name])
            name = [key_of(word[0])]
        end = word.end()
    yield from filter(None, [name])


def _short_forms(people: People, texts: Sequence[MarkedText]) -> Iterator[tuple[str, str]]:
    """Yield each other form of a name with the form that a speaker's label has, if it can mean only that one."""

    def families(key: str) -> set[str]:
        return {family for given, family in people.full_names if given == key}

    def are_one_person(first: str, second: str) -> bool:
        short, long = sorted((first, second), key=len)
        if {first, second} <= people.speakers:
            return False
        if is_unspaced(short):
            return short in long
        is_clipped = len(short) > 2 and long.startswith(short) and not is_given_name(short)  # "Pri" for Priya.
        if len(short) == len(long) or not (is_clipped or short in _nicknames().nicknames_of(long)):
            return False
        if families(first) and families(second):
            return not families(first).isdisjoint(families(second))
        listed = regex.compile(rf"(?i)\b(?:{short}(?:,| and| or| &) {long}|{long}(?:,| and| or| &) {short})\b")
        return not people.speakers.isdisjoint((first, second)) and not any(listed.search(t.text) for t in texts)

    given = [key for key, kind in people.kinds.items() if kind != "family" or is_unspaced(key)]
    given.sort(key=lambda key: key not in people.speakers)
    pairs = [(other, main) for main, other in combinations(given, 2) if are_one_person(main, other)]
    others = [other for other, _ in pairs]
    return ((other, main) for other, main in pairs if others.count(other) == 1 and main not in others)


@cache
def _nicknames() -> NickNamer:
    return NickNamer()
