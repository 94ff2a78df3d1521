"""Gives one spelling to a word that people type in several ways, and finds the words that are not in Latin letters.

Only ROUGE's scores use this. `words_of` must not: stored mixtures, prunings and verdicts depend on it.
"""

import unicodedata
from collections.abc import Callable
from functools import cache

import regex

_NON_LATIN = "am ar as ba be bg bn dz el fa gu he hi hy ja ka kk km kn ko ky lo mk ml mn mr my ne or pa ps ru sa si"
NON_LATIN_LANGUAGES = frozenset(f"{_NON_LATIN} ta te tg th tt ug uk ur yi zh".split())

# A letter of another script than Latin, or a digit or full-width letter from such a script's keyboard.
_OTHER = r"[[\p{L}\p{Nl}]--[\p{Latin}\p{Common}]][\p{Nd}--[0-9]]\uff21-\uff3a\uff41-\uff5a"
_OTHER_WORD = rf"[{_OTHER}][{_OTHER}\p{{M}}\p{{Lm}}\p{{DI}}]*"
_OTHER_PHRASE = regex.compile(rf"{_OTHER_WORD}(?:\p{{Zs}}+{_OTHER_WORD})*", regex.V1)
_GREEK_SYMBOLS = regex.compile(r"(?:(?:\p{Greek}\p{M}*){1,2}(?:\p{Zs}++|$))++")
_NON_ASCII_LETTERS = regex.compile(r"[[\p{L}\p{M}]--\p{ASCII}]+", regex.V1)
_NON_ASCII_DIGIT = regex.compile(r"[\p{Nd}--[0-9]]", regex.V1)

_TONE = r"[\u0300\u0301\u0303\u0309\u0323]"
_CHILLUS = dict(zip("\u0d23\u0d28\u0d30\u0d32\u0d33\u0d15", "\u0d7a\u0d7b\u0d7c\u0d7d\u0d7e\u0d7f", strict=True))

# Each pattern, its replacement, and the languages that it is `only` for, or not for. They apply in order, to NFD.
_FOLDS: list[tuple[str, str, str]] = [
    *((f"{consonant}\u0d4d\u200d", chillu, "") for consonant, chillu in _CHILLUS.items()),  # Malayalam's older form
    (r"(?<=\p{Joining_Type=D}\p{M}{0,3})\u200c", " ", ""),  # A non-joiner that shows is often typed as a space.
    (r"[\p{DI}\u0640]", "", ""),  # invisible characters and tatweel
    (r"[\u02bb\u02bc\u00b4]", "'", ""),
    (r"[\p{Hebrew}&&\p{Mn}]", "", ""),  # vowel points and cantillation
    (r"[\u064b-\u0652\u0656-\u065f\u0670]", "", ""),  # Arabic vowel marks
    (r"\u0671|\u0627[\u0653-\u0655]", "\u0627", ""),  # alef with wasla, madda or hamza
    (r"[\u0647\u06c1\u06d5]\u0654|[\u0629\u06c1\u06c3]", "\u0647", ""),  # heh and teh marbuta
    (r"[\u0649\u06cc]", "\u064a", "not ps ug"),  # yeh
    (r"\u06a9", "\u0643", ""),  # kaf
    # Persian's verb prefix, plurals, comparatives and personal endings are written joined or apart.
    (r"\b(\u0646?\u0645\u064a)\p{Zs}+(?=\p{Arabic})", r"\1", "only fa en"),
    (r"(?<=\p{Arabic})\p{Zs}+(?=(?:\u0647\u0627\u064a{0,2}|\u062a\u0631(?:\u064a\u0646?)?)\b)", "", "only fa en"),
    (r"(?<=\u0647)\p{Zs}+(?=\u0627(?:[\u0645\u062a\u0634]|\u064a[\u0645\u062f]?|\u0646\u062f)\b)", "", "only fa en"),
    (r"(?i)(?<=[\u0430\u0435\u0438\u043e\u0443\u044b\u044d\u044e\u044f\u0456\u0454]\u0308?)\u0301", "", ""),  # stress
    (r"(?<=[\u0415\u0435])\u0308", "", "not be"),  # Russian's optional dots
    (r"\u0e40\u0e40", "\u0e41", ""),  # Thai's sara ae, typed as two sara e
    (r"(?<=[SsTt])\u0327", "\u0326", "only ro"),  # a cedilla for a comma
    (r"I(?!\p{M})", "\u0131", "only tr az"),  # the capital of the dotless i
    (r"(?<=[Ii])\u0307", "", ""),
    (r"[\u0152\u0153]", "oe", ""),
    (rf"(?i)(?<=[ou])({_TONE})([aey])\b", r"\2\1", "only vi"),  # the two places for a tone mark
]


def folded(text: str, language: str) -> str:
    """Return the text without the differences that come only from a keyboard or a habit of typing."""
    # Punctuation keeps its form, since sentences are split at it.
    text = _NON_ASCII_LETTERS.sub(lambda letters: unicodedata.normalize("NFKD", letters[0]), text)
    text = _NON_ASCII_DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0], digit[0])), text)
    for pattern, replacement in _folds_of(language):
        text = pattern.sub(replacement, text)
    return unicodedata.normalize("NFC", text)


def replace_other_scripts(text: str, replace: Callable[[str], str]) -> str:
    """Replace each phrase that is not in Latin letters. One or two Greek letters alone are a symbol, and stay."""
    if text.isascii():
        return text
    return str(_OTHER_PHRASE.sub(lambda run: run[0] if _GREEK_SYMBOLS.fullmatch(run[0]) else replace(run[0]), text))


def has_other_scripts(text: str) -> bool:
    return replace_other_scripts(text, lambda _: "") != text


@cache
def _folds_of(language: str) -> list[tuple[regex.Pattern, str]]:
    return [
        (regex.compile(pattern, regex.V1), replacement)
        for pattern, replacement, languages in _FOLDS
        if languages.startswith("only") == (language in languages.split())
    ]
