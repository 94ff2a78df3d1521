"""Chooses one meeting's stand-ins. They exist only in memory, and are worked out again from the meeting's files."""

from collections.abc import Iterator, Sequence
from itertools import count, islice

from meetmix_assets.core.hashing import digest, seed_from
from meetmix_assets.meetings.redaction.contacts import Contact, contacts_in
from meetmix_assets.meetings.redaction.lexicon import ADDRESSED, WORD, Kind, is_unspaced, key_of, stand_ins_for
from meetmix_assets.meetings.redaction.people import find_people
from meetmix_assets.meetings.redaction.recogniser import MarkedText
from meetmix_assets.meetings.redaction.substitution import Substitution

_OPENING_WORDS = 100
_DRAWS = 200
_DOMAIN = "@example.com"
_AREA_CODES = (202, 206, 212, 303, 312, 404, 415, 503, 617, 713)


class StandIns:
    """The n-th name of a meeting gets the n-th draw from a seed that is made of its opening words without the names.

    So a stand-in is no function of the name that it replaces, and cannot be turned back by trying names. A copy of the
    meeting, under any id and in any study, gets the same stand-ins.
    """

    def __init__(self, labels: Sequence[str], texts: Sequence[MarkedText]) -> None:
        """The first text is the transcript."""
        self._labels, self._texts = labels, texts
        self.people = find_people(labels, texts)
        self.names: dict[str, str] = {}
        """Each stand-in, by the key of the word that it replaces."""
        self.contacts: dict[str, str] = {}
        """Each stand-in, by the key of the address or number that it replaces."""
        blanks = Substitution(dict.fromkeys(self.people.kinds, "_"), [*self.people.full_names], frozenset(), _blank)
        self._seed = digest([key_of(w[0]) for w in islice(WORD.finditer(blanks.apply(texts[0])), _OPENING_WORDS)])
        in_capitals = frozenset(word for word in WORD.findall(texts[0].text) if word.isupper())
        self._acronyms = in_capitals.difference(ADDRESSED.findall(texts[0].text), labels)
        self._draw_for(list(self.people.kinds))

    @property
    def replacing(self) -> Substitution:
        families = frozenset(key for key, kind in self.people.kinds.items() if kind == "family")
        full_names = [name for name in self.people.full_names if self.names.keys() >= set(name)]
        return Substitution(self.names, full_names, families, lambda c: self.contacts.get(c.key), self._acronyms)

    @property
    def restoring(self) -> Substitution:
        """Return the substitution that puts the real names into what a model wrote from the replaced transcript."""
        transcript, replacing = self._texts[0], self.replacing
        spelt = [transcript.text[edit.start : edit.end] for edit in replacing.edits(transcript)]
        spellings = {key_of(word): word for word in sorted(spelt, key=_is_in_mixed_case)}
        names = {
            key_of(new): word if _is_in_mixed_case(word := spellings.get(key, key)) else word.title()
            for key, new in self.names.items()
            if key not in self.people.short_for
        }
        written = {c.key: transcript.text[c.start : c.end] for c in reversed(contacts_in(transcript.text))}
        contacts = {contacts_in(self.contacts[key])[0].key: old for key, old in written.items()}
        pairs = [(key_of(self.names[given]), key_of(self.names[family])) for given, family in replacing.full_names]
        in_lower_case = any(word.islower() and key_of(word) in self.names for word in spelt)
        return Substitution(names, pairs, frozenset(), lambda c: contacts.get(c.key), self._acronyms, in_lower_case)

    def with_minutes(self, minutes: MarkedText) -> "StandIns":
        """Return the same stand-ins, and more for the people whom only these minutes name.

        The minutes may have been written from the real transcript or from the replaced one, so a stand-in stays. So
        does a word that stays in the meeting, or they would no longer agree with it.
        """
        both = StandIns(self._labels, self._texts)
        both._texts, both.people = [*self._texts, minutes], find_people(self._labels, [*self._texts, minutes])
        in_meeting = {word for text in self._texts for word in WORD.findall(text.text)}
        stays = {key_of(word) for word in in_meeting.intersection(WORD.findall(minutes.text)) if not word.islower()}
        stays.update(map(key_of, self.names.values()))
        both._draw_for([key for key in both.people.kinds if key not in self.names and key not in stays])
        return both

    def _draw_for(self, keys: list[str]) -> None:
        words = dict.fromkeys(key_of(word) for text in self._texts for word in WORD.findall(text.text))
        order = {key: position for position, key in enumerate(words)}
        taken = {*words, *map(key_of, self.names.values())}
        # The transcript's names come first, so that an edit to the minutes leaves them their stand-ins.
        for key in sorted(keys, key=lambda key: order.get(key[0] if is_unspaced(key) else key, len(order))):
            if key not in self.people.short_for:
                self.names[key] = self._new_name(self.people.kinds[key], len(self.names), taken)
        self.names |= {key: self.names[main] for key in keys if (main := self.people.short_for.get(key)) in self.names}
        for contact in (contact for text in self._texts for contact in contacts_in(text.text)):
            is_a_stand_in = any(contact.key == contacts_in(new)[0].key for new in self.contacts.values())
            if contact.key not in self.contacts and not is_a_stand_in:
                self.contacts[contact.key] = self._new_contact(contact, taken)

    def _draws(self, *of: object) -> Iterator[int]:
        return (seed_from(self._seed, *of, attempt) for attempt in count())

    def _new_name(self, kind: Kind, number: int, taken: set[str]) -> str:
        def spell(attempt: int, draw: int) -> str:
            """A roll call can use up the names of one kind, and then the family names too."""
            names = stand_ins_for(kind if attempt < _DRAWS else "family")
            rest, first = divmod(draw, len(names))
            return names[first] + (names[rest % len(names)].lower() if attempt >= 2 * _DRAWS else "")

        name = next(name for name in map(spell, count(), self._draws("name", number)) if key_of(name) not in taken)
        taken.add(key_of(name))
        return name

    def _new_contact(self, contact: Contact, taken: set[str]) -> str:
        number, used = len(self.contacts), set(self.contacts.values())
        if contact.kind == "phone number":
            # The numbers from 555-0100 are reserved for fiction. No two of a meeting may end alike.
            area = _AREA_CODES[next(self._draws("area", number)) % len(_AREA_CODES)]
            phones = sum(not new.endswith(_DOMAIN) for new in used)
            return f"{area}-555-{100 + next(self._draws('line')) % 50 + phones:04}"
        parts = [self.names.get(key_of(word)) for word in WORD.findall(contact.key.partition("@")[0])]
        user = ".".join(filter(None, parts)) or self._new_name("unisex", -1 - number, taken)
        options = (f"{user.lower()}{n if n > 1 else ''}{_DOMAIN}" for n in count(1))
        return next(address for address in options if address not in used)


def _blank(_contact: Contact) -> str:
    return "_"


def _is_in_mixed_case(word: str) -> bool:
    return not word.islower() and not word.isupper()
