"""Finds the passages of a text that are most relevant to a fact."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from meetmix_assets.core.language import ENGLISH, split_sentences, words_of
from meetmix_assets.core.turns import Turns
from meetmix_assets.evaluation.plain_text import unwrapped
from meetmix_assets.evaluation.statements import statements_of, with_full_stop

CountTokens = Callable[[Sequence[str]], list[int]]

_BULLET = re.compile(r"(?:[-*+•–]|\d{1,3}[.)])\s+|[\u30fb\u25cf\u25a0]\s*")  # noqa: RUF001
_STEM_LETTERS = 5
_MOST_TOKENS_IN_A_HEADING = 48
# Once the passage contains a word of the fact, that word's weight is multiplied by this for further sentences.
_WEIGHT_OF_A_REPEAT = 0.3


@dataclass(frozen=True)
class _Sentence:
    line: int
    label: str
    """Its speaker or its heading. A passage has it once for the sentences of one line."""
    text: str
    tokens: int


class Passages:
    """A text of any length, indexed by its words."""

    def __init__(self, sentences: list[_Sentence], count_tokens: CountTokens) -> None:
        self._sentences = sentences
        labels = list({sentence.label for sentence in sentences})
        self._label_tokens = dict(zip(labels, count_tokens(labels), strict=True))
        self._sizes = np.array([self._tokens([position]) for position in range(len(sentences))])
        self._whole_size = self._tokens(range(len(sentences)))
        found: dict[str, list[int]] = defaultdict(list)
        for position, sentence in enumerate(sentences):
            for stem in _stems(sentence.label + sentence.text):
                found[stem].append(position)
        self._sentences_with = {stem: np.array(positions) for stem, positions in found.items()}

    @classmethod
    def of_transcript(cls, turns: Turns, count_tokens: CountTokens, most_tokens: int, language: str = ENGLISH) -> Self:
        """`most_tokens` is the most in one sentence."""
        sentences = []
        paragraphs = list(_paragraphs(turns))
        labels = {label: _within_limit(label, count_tokens) for label in dict(paragraphs)}
        for number, (label, said) in enumerate(paragraphs):
            for sentence in split_sentences(said, language):
                parts = in_parts(sentence.strip(), count_tokens, most_tokens)
                sentences += [_Sentence(number, labels[label], *part) for part in parts]
        return cls(sentences, count_tokens)

    @classmethod
    def of_minutes(cls, text: str, count_tokens: CountTokens, most_tokens: int, language: str = ENGLISH) -> Self:
        statements, sentences = statements_of(text, language), []
        labels = {its: its and f"{start_of(its, count_tokens)}: " for its in {heading for _, heading in statements}}
        for number, (said, heading) in enumerate(statements, start=1):
            parts = in_parts(with_full_stop(said) if number < len(statements) else said, count_tokens, most_tokens)
            sentences += [_Sentence(number, labels[heading], *part) for part in parts]
        return cls(sentences, count_tokens)

    def best_for(self, fact: str, most_tokens: int) -> str:
        """Return the sentences that best cover the fact's rarer words, in the text's order, or all if they all fit.

        The single best sentence is there even if it is longer than `most_tokens`.
        """
        if self._whole_size <= most_tokens:
            return self._text(range(len(self._sentences)))
        weights = {
            stem: math.log(1 + len(self._sentences) / len(self._sentences_with[stem]))
            for stem in _stems(fact)
            if stem in self._sentences_with
        }
        chosen: list[int] = []
        while (best := self._best_sentence(weights, chosen, most_tokens)) is not None:
            chosen.append(best)
            for stem in weights.keys() & set(_stems(self._text([best]))):
                weights[stem] *= _WEIGHT_OF_A_REPEAT
        return self._text(sorted(chosen or [0]))  # With no word in common, any sentence will do.

    def _best_sentence(self, weights: dict[str, float], chosen: list[int], most_tokens: int) -> int | None:
        scores = np.zeros(len(self._sentences))
        for stem, weight in weights.items():
            scores[self._sentences_with[stem]] += weight
        if chosen:
            scores[chosen] = 0
            scores[self._sizes > most_tokens - self._tokens(chosen)] = 0
        return int(scores.argmax()) if scores.any() else None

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


def _paragraphs(turns: Turns) -> Iterator[tuple[str, str]]:
    """Yield each paragraph's label and speech. A line without a speaker may only have been wrapped at the margin."""
    starts = [number for number, turn in enumerate(turns) if turn.speaker or not number]
    for start, end in pairwise([*starts, len(turns)]):
        label = _without_bullet(re.sub(r"\s+", " ", turns[start].label))
        lines = (line for turn in turns[start:end] for line in turn.line.splitlines())
        for paragraph in map(_without_bullet, unwrapped(lines, _BULLET)):
            yield label, paragraph.removeprefix(label)
            label = ""


def _without_bullet(written: str) -> str:
    line = written.lstrip()
    return line[bullet.end() :] if (bullet := _BULLET.match(line)) else line


def _within_limit(label: str, count_tokens: CountTokens) -> str:
    return label if (start := start_of(label, count_tokens)) == label else f"{start}: "


def in_parts(text: str, count_tokens: CountTokens, most_tokens: int) -> Iterator[tuple[str, int]]:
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
        yield from in_parts(half.strip(), count_tokens, most_tokens)


def start_of(heading: str, count_tokens: CountTokens) -> str:
    return next(in_parts(heading, count_tokens, _MOST_TOKENS_IN_A_HEADING))[0]


def share_of_words(text: str, other: str) -> float:
    """Return the share of the text's longer words that the other has too. Bytes suit Chinese better than letters do."""
    stems = {stem for stem in _stems(text) if len(stem.encode()) > 3}
    return len(stems.intersection(_stems(other))) / max(1, len(stems))


def _stems(text: str) -> list[str]:
    return list(dict.fromkeys(word[:_STEM_LETTERS] for word in words_of(text)))
