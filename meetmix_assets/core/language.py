"""What a word, a sentence and a text's language are. Scores, pruning, the judges and the checks all ask here."""

import math
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import TypeVar

import regex
import sentencex
from icu4py.breakers import WordBreaker

Item = TypeVar("Item")
Result = TypeVar("Result")

ENGLISH = "en"
ENDS_A_SENTENCE = tuple(".?!\u3002\uff1f\uff01\u061f\u06d4\u0964\u0589\u1362")
"""With the stops and question marks of Chinese, Japanese, Arabic, Urdu, Hindi, Armenian and Amharic."""
WRITTEN_WITHOUT_SPACES = ("zh", "ja", "th", "lo", "km", "my")

_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]+")
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}_]+")
# Names say little about a text's language, and minutes are full of them.
_NAMES = regex.compile(r"(?<=[\p{Ll},;] )(?:\p{Lu}\p{Ll}+\b ?)+")
_SAMPLES, _SAMPLE_CHARACTERS = 7, 160
# The log-odds by which another language must lead, in all and for each byte. A few words, or a list of names, is less.
_LEAST_LEAD, _LEAST_LEAD_PER_BYTE = 20, 0.6


def words_of(text: str) -> list[str]:
    """Return the runs of letters and digits in any script, in one letter case and one Unicode form."""
    return list(_WORD.findall(with_spaces(unicodedata.normalize("NFKC", text)).casefold()))


def has_words(text: str) -> bool:
    return any(character.isalnum() for character in text)


def with_spaces(text: str) -> str:
    """Put spaces around the words of a script that has none, by ICU's dictionaries. Other text is left as it is."""
    return text if text.isascii() else str(_UNSPACED.sub(lambda run: f" {' '.join(WordBreaker(run[0], 'und'))} ", text))


def is_unspaced(character: str) -> bool:
    return bool(_UNSPACED.match(character))


def is_mostly_not_english_letters(text: str) -> bool:
    if text.isascii():
        return False
    letters = [character for character in text if character.isalpha()]
    return 2 * sum(letter.isascii() for letter in letters) < len(letters)


def split_sentences(line: str, language: str = ENGLISH) -> list[str]:
    """Split `line` into sentences that join back into exactly `line`."""
    starts = [boundary["start_index"] for boundary in sentencex.get_sentence_boundaries(language, line)]
    return [line[start:end] for start, end in pairwise([0, *starts[1:], len(line)])]


def language_of(text: str, expected: str = ENGLISH) -> str:
    """Return the text's language as an ISO 639-1 code. It is `expected`, unless most of the text is clearly another."""
    step = max(_SAMPLE_CHARACTERS, len(text) // _SAMPLES)
    starts = range(0, max(1, len(text) - _SAMPLE_CHARACTERS // 2), step)
    others = []
    for seen, start in enumerate(starts, start=1):
        sample = _NAMES.sub("", text[start : start + _SAMPLE_CHARACTERS]).lower()
        if _is_clearly_not(expected, sample):
            others.append(sample)
        elif 2 * (seen - len(others)) >= len(starts):
            return expected
    scores = _scores(" ".join(others))
    return max(scores, key=scores.__getitem__)


def in_each_language(
    items: Sequence[Item], languages: Sequence[str], work: Callable[[str, list[Item]], Iterable[Result]]
) -> list[Result]:
    """Call `work` once for each language with its items, and return the results in the items' order."""
    results = {
        language: iter(work(language, [item for item, its in zip(items, languages, strict=True) if its == language]))
        for language in dict.fromkeys(languages)
    }
    return [next(results[language]) for language in languages]


def _is_clearly_not(language: str, sample: str) -> bool:
    import py3langid

    if py3langid.classify(sample)[0] == language:  # This is the usual case, and is quicker than ranking them all.
        return False
    scores = _scores(sample)
    lead = max(scores.values()) - scores.get(language, math.inf)
    return lead >= max(_LEAST_LEAD, _LEAST_LEAD_PER_BYTE * len(sample.encode()))


def _scores(text: str) -> dict[str, float]:
    import py3langid

    return {code: score for code, score in py3langid.rank(text) if len(code) == 2}  # The others are mostly dialects.
