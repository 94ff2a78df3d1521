"""What is known of a word without its context: whether it is a title, an ordinary word or a common name."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from typing import Literal

import regex

Kind = Literal["female", "male", "unisex", "family"]
"""Whether a name is a family name and, if it is a given name, who usually has it."""

# In these scripts a name is not set off from its neighbours by spaces, so each character counts as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD = regex.compile(rf"(?V1)[{UNSPACED}]|(?:\b[ODod]['\u2019](?=\p{{L}}{{3}}))?[\p{{L}}\p{{M}}--[{UNSPACED}]]+")

# Someone who is spoken to, as in "Thanks Shiv." and "Not yet, SK."
ADDRESSED = regex.compile(r"(?m)(?<=, |\b(?i:thanks|thank you|hi|hello|bye) )\p{Lu}\p{L}+(?=[.?!]|$)")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TITLES: dict[str, Kind] = {
    **dict.fromkeys(_words("mr mister sir lord herr herrn monsieur senor signor"), "male"),
    **dict.fromkeys(_words("mrs ms miss madam dame lady frau madame mme senora signora"), "female"),
    **dict.fromkeys(
        _words("mx dr doctor prof professor rev councillor councilor cllr councilmember senator commissioner mayor"),
        "unisex",
    ),
}
PARTICLES = _words("al bin da das de del della den der di dos du el ibn ii iii jr la le phd sr ten ter van von y")
"""They are part of a name, but tell nobody apart."""
ROLES = _words(
    """admin agent all analyst android assistant attendee audience boardroom bot caller candidate ceo cfo chair
    chairman chairperson chairwoman clerk client conference coordinator cto customer designer developer director
    engineer everyone expert external facilitator female galaxy guest host industrial interface interpreter interviewee
    interviewer ipad iphone laptop lead male manager marketing member moderator narrator notetaker operator organiser
    organizer panelist participant patient person phone presenter president project rapporteur rep room sales scribe
    secretary speaker spk support team treasurer unidentified unknown user vice voice"""
)
"""What a speaker's label has in place of a name, or beside one."""
MONTHS = _words("jan january february mar march april may june july august september october november december")

_NAMES_THAT_ARE_WORDS = Path(__file__).with_name("names_that_are_words.txt")
"""Those that Faker's short list of English words lacks."""
_UNISEX_NAMES = _words(
    """Alex Alexis Amari Ariel Ashley Aubrey Avery Bailey Blair Cameron Carey Carson Casey Charlie Chris Corey Dana
    Darcy Devon Elliot Emerson Emery Finley Frankie Hadley Harley Harper Hayden Jamie Jesse Jody Jordan Kasey Kelly
    Kendall Kerry Kiran Leigh Leslie Logan Loren Marion Micah Morgan Nicky Noor Parker Peyton Quinn Reese Remy Riley
    Rory Rowan Sasha Shannon Sidney Skyler Taylor Terry Toni Tracy"""
)
INTERJECTIONS = _words(
    """ah aha alright bye doh er gosh hello hey hi hm hmm mm nah oh ok okay ooh oops ouch true uh um wow yay yeah yep
    yes yup"""
)
_LOCALES = _words(
    """en en_GB en_IE en_IN en_KE en_NZ en_US cs_CZ da_DK de_DE es_ES es_MX fi_FI fr_BE fr_FR id_ID it_IT nl_NL no_NO
    pl_PL pt_BR ro_RO sv_SE tr_TR yo_NG"""
)
_LOCALES_OF_STAND_INS = ("en_US", "en_GB", "en_IN", "es_MX")


@lru_cache(maxsize=2**16)
def key_of(word: str) -> str:
    """Return the spelling that "José", "JOSE" and "jose" share."""
    letters = regex.sub(r"(?<=\p{Latin})\p{M}+|['\u2019]", "", unicodedata.normalize("NFKD", word))
    return unicodedata.normalize("NFC", letters).casefold()


def is_unspaced(word: str) -> bool:
    return bool(regex.match(f"[{UNSPACED}]", word))


def is_ordinary(key: str) -> bool:
    """Whether it is an English word. It may be a name as well, as "will" is."""
    return key in _ordinary_words()


def is_given_name(key: str) -> bool:
    return key in _given_names()


def is_common_name(key: str) -> bool:
    return key in _given_names() or key in _family_names()


def kind_of_given_name(key: str) -> Kind:
    lead = _given_names().get(key, 0)
    return "female" if lead > 0 else "male" if lead < 0 else "unisex"


@cache
def stand_ins_for(kind: Kind) -> list[str]:
    """Return common names of the kind that cannot be mistaken for a word."""
    if kind == "unisex":
        names = set(_UNISEX_NAMES)
    elif kind == "family":
        names = {name for name in _listed(_LOCALES_OF_STAND_INS, "last_names") if not is_given_name(key_of(name))}
    else:
        listed = _listed(_LOCALES_OF_STAND_INS, f"first_names_{kind}")
        names = {name for name in listed if kind_of_given_name(key_of(name)) == kind}
    return sorted(name for name in names if regex.fullmatch("[A-Z][a-z]{3,}", name) and not is_ordinary(name.lower()))


def _listed(locales: Iterable[str], field: str) -> list[str]:
    providers = (import_module(f"faker.providers.person.{locale}").Provider for locale in locales)
    return [name for provider in providers for name in getattr(provider, field, ())]


@cache
def _given_names() -> dict[str, int]:
    """For each name, how many more countries give it to women than to men."""
    leads = Counter(map(key_of, _listed(_LOCALES, "first_names_female")))
    leads.subtract(map(key_of, _listed(_LOCALES, "first_names_male")))
    return leads


@cache
def _family_names() -> frozenset[str]:
    return frozenset(map(key_of, _listed(_LOCALES, "last_names")))


@cache
def _ordinary_words() -> frozenset[str]:
    from faker.providers.lorem.en_US import Provider

    listed = (word.lower() for words in (Provider.word_list, *Provider.parts_of_speech.values()) for word in words)
    return frozenset(listed).union(
        _words(_NAMES_THAT_ARE_WORDS.read_text(encoding="utf-8")), INTERJECTIONS, MONTHS, ROLES, TITLES
    )
