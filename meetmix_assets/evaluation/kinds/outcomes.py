"""What minutes made of each fact of the reference: they record it, contradict it, or leave it out.

The judge's verdict says whether a fact is there. Judges overlook a changed name or number, so those are compared
exactly, in the sentence of the minutes that is closest to the fact.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from meetmix_assets.core.language import ENGLISH, with_spaces, words_of
from meetmix_assets.evaluation.kinds.cues import CLAUSE_BREAK, CUES
from meetmix_assets.evaluation.kinds.figures import Figure, figures_in, with_digits
from meetmix_assets.evaluation.kinds.sorting import ACTION, DECISION, FIGURE, is_everyone, owner_of, without_label
from meetmix_assets.evaluation.passages import COMMON_STEMS, SAME_MATTER, sentences_as_facts, stems_of
from meetmix_assets.study.metrics import KIND_METRICS

RECORDED, CONTRADICTED, LEFT_OUT = "recorded", "contradicted", "left out"
METRIC_OF_KIND = dict(zip((DECISION, ACTION, FIGURE), KIND_METRICS, strict=True))

# A sentence with this share of a fact's words may be about the same matter.
_RELATED = 0.3
_MOST_WORDS_IN_A_SENTENCE = 150


@dataclass(frozen=True)
class Outcome:
    kind: str
    figure: str
    """The value that was looked for, if the kind is `figure`."""
    outcome: str | None
    """None if it depends on a verdict that the judge failed to give."""
    passage: str | None


@dataclass(frozen=True)
class _Statement:
    text: str
    language: str

    @cached_property
    def stems(self) -> frozenset[str]:
        return _stems(without_label(self.text), self.language)

    @cached_property
    def matter(self) -> frozenset[str]:
        return frozenset(stem for stem in self.stems if not stem[0].isdigit())

    @cached_property
    def figures(self) -> list[Figure]:
        return figures_in(self.text, self.language)

    @cached_property
    def owner(self) -> frozenset[str]:
        """The words that name who is to act, or none if that may be anyone."""
        owner = owner_of(self.text) if self.language == ENGLISH else None
        return _stems(owner, self.language) if owner and not is_everyone(owner) else frozenset()

    @property
    def has_initials(self) -> bool:
        return any(word.isupper() and word.isalpha() for word in (owner_of(self.text) or "").split())

    def denies_matter_of(self, other: "_Statement") -> bool:
        """A clause about something that the other leaves out, such as `without downtime`, denies none of it."""
        if self.language not in CUES:
            return False
        denials = 0
        for clause in CLAUSE_BREAK.split(self.text):
            rest, count = CUES[self.language].denial.subn(" ", clause)
            if not count:
                continue
            denied = _stems(rest, self.language)
            if not denied or denied & other.stems:
                denials += count
        return denials % 2 == 1

    def has(self, figure: Figure) -> bool:
        return any(map(figure.equals, self.figures))

    def names_owner_of(self, fact: "_Statement") -> bool:
        """Whole words are compared, because `the interface design` does not name the interface designer."""
        return set(words_of(owner_of(fact.text) or "")) - COMMON_STEMS <= set(words_of(self.text))

    def share_in(self, other: "_Statement") -> float:
        return len(self.matter & other.matter) / max(1, len(self.matter))


class Record:
    """One system's minutes of one meeting."""

    def __init__(self, minutes: str, language: str = ENGLISH) -> None:
        sentences = sentences_as_facts(minutes, _count_words, _MOST_WORDS_IN_A_SENTENCE, language)
        self._language, self._sentences = language, [_Statement(sentence, language) for sentence in sentences]

    def outcomes(self, text: str, kind: str, verdict: bool | None) -> Iterator[Outcome]:
        """Yield the outcome of the fact, and then that of each figure in it. `verdict` is on its completeness."""
        fact = _Statement(text, self._language)
        closest = max(
            self._sentences,
            key=lambda sentence: (fact.share_in(sentence), len(fact.stems & sentence.stems), -len(sentence.stems)),
            default=_Statement("", self._language),
        )
        share = fact.share_in(closest)
        passage = closest.text if share >= _RELATED or (verdict and share) else None
        of_figures = [self._of_figure(figure, fact, closest, verdict) for figure in fact.figures]
        is_reversed = verdict is False and fact.denies_matter_of(closest) != closest.denies_matter_of(fact)
        is_anothers = kind == ACTION and _has_another_owner(fact, closest)
        if CONTRADICTED in of_figures or (share >= SAME_MATTER and is_reversed) or is_anothers:
            outcome: str | None = CONTRADICTED
        else:
            outcome = LEFT_OUT if kind == ACTION and LEFT_OUT in of_figures else _by_verdict(verdict)
        yield Outcome(kind, "", outcome, passage)
        for figure, found in zip(fact.figures, of_figures, strict=True):
            yield Outcome(FIGURE, str(figure), found, passage)

    def _of_figure(self, figure: Figure, fact: _Statement, closest: _Statement, verdict: bool | None) -> str | None:
        share = fact.share_in(closest)
        least = 0 if verdict else _RELATED
        holding = max((fact.share_in(sentence) for sentence in self._sentences if sentence.has(figure)), default=-1)
        has_a_rival = any(other.unit == figure.unit and not fact.has(other) for other in closest.figures)
        if holding >= max(least, share if has_a_rival and share >= SAME_MATTER else 0):
            return RECORDED
        if has_a_rival and (share >= SAME_MATTER or (verdict and share >= _RELATED)):
            return CONTRADICTED
        if verdict and closest.matter <= fact.matter:  # The sentence has no word that could be the figure.
            return LEFT_OUT
        return _by_verdict(verdict)  # The judge may know a spelling that the comparison does not, such as "a dozen".


def _by_verdict(verdict: bool | None) -> str | None:
    return None if verdict is None else RECORDED if verdict else LEFT_OUT


def _has_another_owner(fact: _Statement, sentence: _Statement) -> bool:
    """`Ana` is not another owner than `Ana Ruiz`, and `ID` may be the industrial designer."""
    task = fact.matter - fact.owner
    is_the_same_task = len(task & sentence.matter) >= SAME_MATTER * max(1, len(task))
    is_spelt_out = fact.owner and sentence.owner and fact.has_initials == sentence.has_initials
    is_the_same_owner = sentence.owner <= fact.owner or fact.owner <= sentence.owner or sentence.names_owner_of(fact)
    return bool(is_the_same_task and is_spelt_out and not is_the_same_owner)


def _stems(text: str, language: str) -> frozenset[str]:
    """PERSON1 and PERSON2 differ only after their stem. `The two designers` and `the 2 designers` do not differ."""
    text = with_digits(text.lower(), language)
    return frozenset(stems_of(text)).union(word for word in words_of(text) if not word.isalpha()) - COMMON_STEMS


def _count_words(texts: Sequence[str]) -> list[int]:
    return [len(with_spaces(text).split()) for text in texts]
