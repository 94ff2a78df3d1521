"""Finds e-mail addresses and phone numbers, as they are typed or as speech recognition spells them out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import regex

from meetmix_assets.meetings.redaction.lexicon import UNSPACED, is_ordinary

_LETTER = rf"[\w--[{UNSPACED}]]"
_EMAIL = regex.compile(
    rf"(?V1)(?<!{_LETTER})(?P<user>{_LETTER}(?:{_LETTER}|[.%+'\\-]){{0,63}})"
    rf"@{_LETTER}(?:{_LETTER}|-)*(?:\.(?:{_LETTER}|-)+)+"
)
_DOT = r"(?: [\[(]?dot[\])]? |\.)"
_SPOKEN_EMAIL = regex.compile(
    rf"\b(?P<user>\w{{1,30}}+(?:(?:{_DOT}| underscore )\w++){{0,3}}) (?:at|\[at\]|\(at\)) [\w-]++"
    rf"(?:{_DOT}[\w-]++){{0,3}}{_DOT}(?:com|org|net|edu|gov|io|eu|uk|de)\b",
    regex.IGNORECASE,
)
_DIGITS = regex.compile(
    r"(?<![\d$£€#]|\d[.,:/-]|\p{Latin})\+?\(?\d(?:(?:[ \u00a0]?[()/\u2010-\u2013-]?[ \u00a0]?|\.)\d){6,14}"
    r"(?![\d%]|[,:]\d|\p{Latin}{2})"
)
_NORTH_AMERICAN = regex.compile(r"(?<![\w$]|\d[.-])(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}(?![.-]?\d)")
# Someone who dials in is labelled with their bare number.
_CALLER = regex.compile(r"(?m)^\d{10,15}(?=\s?:)")
_SPOKEN_DIGIT = r"(?:(?:double|triple) )?(?:zero|oh|nought|one|two|three|four|five|six|seven|eight|nine)\b"
_SPOKEN_DIGITS = regex.compile(rf"\b{_SPOKEN_DIGIT}(?:[ ,-]{{1,2}}{_SPOKEN_DIGIT}){{6,}}", regex.IGNORECASE)
# A transcript does not say which country's numbering plan applies, and numbers are misheard. So they are told from
# other figures by their shape, or by the words before them.
_PHONE_SHAPE = regex.compile(r"\(?\+.{9,}|\(?0(?:\D*\d){8,}")
_DATE_OR_AMOUNT = regex.compile(
    r"(?:\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d\d(?:\d\d)?)(?:[ \u2013-].*)?|(?:19|20)\d\d\D+(?:19|20)\d\d"
    r"|\+?[1-9]\d{0,2}(?:[ .\u00a0]\d{3})*[ .\u00a0]000|\d\d?\.\d\d\D+\d\d?\.\d\d|\d+\.\d+|[1-9]\d{0,2}(?:\.\d{1,3}){3}"
)
_CUE = regex.compile(
    r"\b(?:call|cell|contact|dial|fax|mobile|(?:my|his|her|their|your|direct|office) (?:number|line)|\w*phone|reach"
    r"|ring|tel|text|whatsapp)\b[^\d\n]{0,30}$",
    regex.IGNORECASE,
)
# Japanese and Chinese write digits and signs at full width. Each has one ASCII twin, so no position moves.
_NARROWED = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {ord("\u2212"): ord("-")}
_CUE_CHARACTERS = 50
_SPOKEN_DIGITS_WITHOUT_A_CUE = 9


@dataclass(frozen=True)
class Contact:
    kind: Literal["e-mail address", "phone number"]
    start: int
    end: int
    key: str
    """It is the same however the address or the number is written, with or without its country code."""


def contacts_in(text: str) -> list[Contact]:
    text, found = text.translate(_NARROWED), list[Contact]()
    for contact in sorted([*_emails(text), *_phones(text)], key=lambda contact: (contact.start, -contact.end)):
        if not found or contact.start >= found[-1].end:
            found.append(contact)
    return found


def _emails(text: str) -> Iterator[Contact]:
    spoken = (match for match in _SPOKEN_EMAIL.finditer(text) if not is_ordinary(match["user"].lower()))
    for match in (*(_EMAIL.finditer(text) if "@" in text else ()), *spoken):
        typed = regex.sub(_DOT, ".", regex.sub(r" \W?at\W? ", "@", match[0].lower())).replace(" underscore ", "_")
        yield Contact("e-mail address", match.start(), match.end(), typed)


def _phones(text: str) -> Iterator[Contact]:
    def follows_a_cue(match: regex.Match) -> bool:
        return bool(_CUE.search(text[max(0, match.start() - _CUE_CHARACTERS) : match.start()]))

    numbers = (match for match in _DIGITS.finditer(text) if not _DATE_OR_AMOUNT.fullmatch(match[0]))
    phones = (match for match in numbers if _PHONE_SHAPE.fullmatch(match[0]) or follows_a_cue(match))
    for match in (*phones, *_NORTH_AMERICAN.finditer(text), *_CALLER.finditer(text)):
        start = match.start() + (match[0].startswith("(") and ")" not in match[0])
        yield Contact("phone number", start, match.end(), regex.sub(r"\D", "", match[0])[-7:])
    for match in _SPOKEN_DIGITS.finditer(text):
        words = regex.findall(r"\w+", match[0].lower())
        is_counting = "two three four five" in " ".join(words)
        if (len(words) >= _SPOKEN_DIGITS_WITHOUT_A_CUE and not is_counting) or follows_a_cue(match):
            yield Contact("phone number", match.start(), match.end(), " ".join(words))
