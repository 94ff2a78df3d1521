"""Splitting a text into sentences, and finding the passages in it that are most relevant to a fact."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from meetmix_assets.core.language import ENDS_A_SENTENCE, ENGLISH, has_words, split_sentences, with_spaces, words_of

CountTokens = Callable[[Sequence[str]], list[int]]

_BULLET = re.compile(r"(?:[-*+•–]|\d{1,3}[.)])\s+|[\u30fb\u25cf\u25a0]\s*")  # noqa: RUF001
_COLONS = (":", "\uff1a")
_AROUND_A_HEADING = "#*:\uff1a "
_LABEL = re.compile(r"[^:.!?\u3002]{1,40}: |[^:.!?\u3002\uff0c]{1,20}\uff1a|\(PERSON\d+\) ")
_WRAPPED_LINE_CHARACTERS = range(55, 101)
_STEM_LETTERS = 5
_MOST_WORDS_IN_A_HEADING = 4
# Once the passage contains a word of the fact, that word's weight is multiplied by this for further sentences.
_WEIGHT_OF_A_REPEAT = 0.3

SAME_MATTER = 0.6
"""A sentence with this share of a fact's words is about the same matter."""


def sentences_as_facts(minutes: str, count_tokens: CountTokens, most_tokens: int, language: str = ENGLISH) -> list[str]:
    """Return each distinct sentence or bullet as a fact.

    Nothing is left out. A heading may make a claim, so it joins the sentence under it, and a bare number joins the
    sentence before it.
    """
    facts: list[str] = []
    lead: list[str] = []
    for line in filter(has_words, _unwrapped_lines(minutes)):
        if _is_heading(line):
            lead.append(f"{line.strip(_AROUND_A_HEADING)}:")
            continue
        for sentence in filter(has_words, map(str.strip, split_sentences(line, language))):
            if facts and not lead and not _has_letters(sentence):
                facts[-1] += f" {sentence}"
            else:
                facts.append(" ".join([*lead, sentence]))
                lead = []
    if lead:
        facts.append(" ".join(lead).removesuffix(":"))
    return list(dict.fromkeys(part for fact in facts for part, _ in _in_parts(fact, count_tokens, most_tokens)))


def has_headings_or_bare_numbers(minutes: str) -> bool:
    lines = list(filter(has_words, _unwrapped_lines(minutes)))
    sentences = (sentence for line in lines for sentence in split_sentences(line) if has_words(sentence))
    return any(line.startswith("#") or _is_heading(line) for line in lines) or not all(map(_has_letters, sentences))


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


@dataclass(frozen=True)
class _Sentence:
    line: int
    label: str
    """The speaker, or a word such as `Decision:`, that its line starts with."""
    text: str
    tokens: int


class Passages:
    """A text of any length, indexed by its words."""

    def __init__(
        self, text: str, count_tokens: CountTokens, most_sentence_tokens: int, language: str = ENGLISH
    ) -> None:
        self._sentences: list[_Sentence] = []
        for number, line in enumerate(_unwrapped_lines(text)):
            match = _LABEL.match(line)
            label = match[0] if match else ""
            self._sentences += [
                _Sentence(number, label, part, tokens)
                for sentence in split_sentences(line.removeprefix(label), language)
                for part, tokens in _in_parts(sentence.strip(), count_tokens, most_sentence_tokens)
            ]
        labels = list({sentence.label for sentence in self._sentences})
        self._label_tokens = dict(zip(labels, count_tokens(labels), strict=True))
        self._sentences_with: dict[str, list[int]] = defaultdict(list)
        for position, sentence in enumerate(self._sentences):
            for stem in stems_of(sentence.label + sentence.text):
                self._sentences_with[stem].append(position)

    def best_for(self, fact: str, most_tokens: int) -> str:
        """Return the sentences that best cover the fact's rarer words, in the text's order, or all if they all fit.

        The single best sentence is there even if it is longer than `most_tokens`.
        """
        everything = range(len(self._sentences))
        if self._tokens(everything) <= most_tokens:
            return self._text(everything)
        weights = {
            stem: math.log(1 + len(self._sentences) / len(found))
            for stem in stems_of(fact)
            if (found := self._sentences_with.get(stem))
        }
        chosen: list[int] = []
        while (best := self._best_sentence(weights, chosen, most_tokens)) is not None:
            chosen.append(best)
            for stem in weights.keys() & set(stems_of(self._text([best]))):
                weights[stem] *= _WEIGHT_OF_A_REPEAT
        return self._text(sorted(chosen or [0]))  # With no word in common, any sentence will do.

    def has_close_sentence(self, fact: str) -> bool:
        stems = set(stems_of(fact)) - COMMON_STEMS
        shared = Counter(position for stem in stems for position in self._sentences_with.get(stem, ()))
        return max(shared.values(), default=0) >= SAME_MATTER * max(1, len(stems))

    def _best_sentence(self, weights: dict[str, float], chosen: list[int], most_tokens: int) -> int | None:
        scores: dict[int, float] = defaultdict(float)
        for stem, weight in weights.items():
            for position in self._sentences_with[stem]:
                scores[position] += weight
        room = most_tokens - self._tokens(chosen) if chosen else math.inf
        fitting = [position for position in scores if position not in chosen and self._tokens([position]) <= room]
        return min(fitting, key=lambda position: (-scores[position], position), default=None)

    def _tokens(self, positions: Sequence[int]) -> int:
        sentences = [self._sentences[position] for position in positions]
        labels = {sentence.line: self._label_tokens[sentence.label] for sentence in sentences}
        return sum(labels.values()) + sum(sentence.tokens for sentence in sentences)

    def _text(self, positions: Sequence[int]) -> str:
        parts, line = [], None
        for sentence in (self._sentences[position] for position in positions):
            parts.append(sentence.text if sentence.line == line else sentence.label + sentence.text)
            line = sentence.line
        return " ".join(parts)


def _unwrapped_lines(text: str) -> Iterator[str]:
    """Yield the text's lines without bullets. A line that was only wrapped at the margin is joined to the next."""
    parts: list[str] = []
    goes_on = False
    for written in text.splitlines():
        line = " ".join(written.split())
        bullet = _BULLET.match(line)
        if parts and (bullet or not line or _LABEL.match(line) or not (goes_on or line[0].islower())):
            yield " ".join(parts)
            parts = []
        if line:
            parts.append(line[bullet.end() :] if bullet else line)
        goes_on = len(line) in _WRAPPED_LINE_CHARACTERS and not line.endswith((*ENDS_A_SENTENCE, *_COLONS))
    if parts:
        yield " ".join(parts)


def _is_heading(line: str) -> bool:
    return (
        bool(re.match(r"#+ ", line) or line.rstrip("*").endswith(_COLONS))
        and len(with_spaces(line).split()) <= _MOST_WORDS_IN_A_HEADING
    )


def _in_parts(text: str, count_tokens: CountTokens, most_tokens: int) -> Iterator[tuple[str, int]]:
    """Split the text into parts of at most `most_tokens` tokens, and yield each with its token count.

    This is needed because speech recognisers can leave a whole meeting without a full stop.
    """
    [tokens] = count_tokens([text])
    if tokens <= most_tokens or len(text) == 1:
        yield text, tokens
        return
    middle = len(text) // 2
    space = text.rfind(" ", middle // 2 + 1, middle + 1)
    cut = space if space > 0 else middle
    for half in (text[:cut], text[cut:]):
        yield from _in_parts(half.strip(), count_tokens, most_tokens)


def stems_of(text: str) -> list[str]:
    return list(dict.fromkeys(word[:_STEM_LETTERS] for word in words_of(text)))


COMMON_STEMS = frozenset(
    stems_of("a an and are as at be by for from has have in is it of on that the to was were will with")
)
