"""A judge that runs on a CPU: sentences are the facts, and an entailment model checks each against its best passages.

It is not the paper's judge, and its scores are not comparable with those of a chat model.
"""

from collections.abc import Sequence
from typing import NamedTuple

from meetmix_assets.core.language import ENGLISH, has_words
from meetmix_assets.evaluation.entailment_models import Tuning
from meetmix_assets.evaluation.facts import Facts
from meetmix_assets.evaluation.judge import Case, FactCheck, Judgement, judgement_from
from meetmix_assets.evaluation.passages import CountTokens, Passages, sentences_as_facts
from meetmix_assets.llm.engine import Answerer
from meetmix_assets.llm.entailment_engine import entailment_request

ENTAILMENT_CAUTION = (
    "The entailment judge checks whole sentences. It is not the paper's judge, and its scores are not comparable."
)

METHOD_VERSION = 1
"""Increase this when the choice of facts or passages changes. That outdates only this judge's scores."""

# The longest fact and the longest passage fit a model of 512 tokens together.
_FACT_TOKENS = 200
_SENTENCE_TOKENS = 96
# With this much support from one sentence, the longer passage is not worth its time.
_SURE = 0.95
_MOST_TIMES_LIKELIER_BACKWARDS = 2
# In a transcript, one sentence out of its context may be a proposal that was then turned down.
_OF_THE_TRANSCRIPT = "faithfulness"


class _Claim(NamedTuple):
    fact: str
    passages: Passages

    def closest_sentence(self) -> str:
        return self.passages.best_for(self.fact, 0)


class EntailmentJudge:
    def __init__(self, engine: Answerer, count_tokens: CountTokens, tuning: Tuning, language: str = ENGLISH) -> None:
        self._engine, self._count_tokens, self._language = engine, count_tokens, language
        self._tuning = tuning

    def facts(self, texts: Sequence[str]) -> list[Facts]:
        return [
            Facts(tuple(sentences_as_facts(text, self._count_tokens, _FACT_TOKENS, self._language))) for text in texts
        ]

    def judge(self, dimension: str, cases: Sequence[Case]) -> list[Judgement]:
        checks = [
            (material, facts.items if has_words(case.minutes) else ())
            for case in cases
            for facts, materials in [case.evidence(dimension)]
            for material in materials.values()
        ]
        failure = "a fact and its passage do not fit the model's context"
        return [
            judgement_from(dimension, case, case_verdicts, failure if None in case_verdicts else None)
            for case, case_verdicts in zip(cases, self.verdicts(dimension, checks), strict=True)
        ]

    def verdicts(self, dimension: str, checks: Sequence[FactCheck]) -> list[list[bool | None]]:
        claims = self._claims(checks)
        supports = self._supports(dimension, claims)
        reworded = self._reworded(dimension, claims, supports)
        verdicts = (
            None if support is None else support >= self._tuning.threshold or position in reworded
            for position, support in enumerate(supports)
        )
        return [[next(verdicts) for _ in facts] for _, facts in checks]

    def support(self, dimension: str, checks: Sequence[FactCheck]) -> list[list[float | None]]:
        """For each fact, the probability that its best passage entails it; None where it does not fit the model."""
        supports = iter(self._supports(dimension, self._claims(checks)))
        return [[next(supports) for _ in facts] for _, facts in checks]

    def _claims(self, checks: Sequence[FactCheck]) -> list[_Claim]:
        return [
            _Claim(fact, passages)
            for material, facts in checks
            for passages in [Passages(material, self._count_tokens, _SENTENCE_TOKENS, self._language)]
            for fact in facts
        ]

    def _supports(self, dimension: str, claims: Sequence[_Claim]) -> list[float | None]:
        alone: list[float | None] = [None] * len(claims)
        if self._tuning.tries_one_sentence and dimension != _OF_THE_TRANSCRIPT:
            alone = self._ask(dimension, [(claim.closest_sentence(), claim.fact) for claim in claims])
        unsure = [claim for claim, support in zip(claims, alone, strict=True) if (support or 0) < _SURE]
        pairs = [(passages.best_for(fact, self._tuning.passage_tokens), fact) for fact, passages in unsure]
        in_context = iter(self._ask(dimension, pairs))
        return [support if (support or 0) >= _SURE else _larger(support, next(in_context)) for support in alone]

    def _reworded(self, dimension: str, claims: Sequence[_Claim], supports: Sequence[float | None]) -> set[int]:
        """Return the positions of the facts that fall short of the threshold only because of a synonym.

        The model doubts a synonym about equally in both directions. It rules another choice out in at least one, and a
        weaker claim, such as `might` for `will`, follows from the fact far better than the fact does from it.
        """
        doubt = self._tuning.doubt
        if doubt is None or dimension == _OF_THE_TRANSCRIPT:
            return set()
        close = {
            position: support
            for position, (support, (fact, passages)) in enumerate(zip(supports, claims, strict=True))
            if support and doubt.least <= support < self._tuning.threshold and passages.has_close_sentence(fact)
        }
        doubted = [position for position, support in close.items() if support < doubt.most]
        backwards = self._ask(dimension, [(claims[n].fact, claims[n].closest_sentence()) for n in doubted])
        return close.keys() - {
            position
            for position, backward in zip(doubted, backwards, strict=True)
            if not doubt.least <= (backward or 0) <= _MOST_TIMES_LIKELIER_BACKWARDS * close[position]
        }

    def _ask(self, dimension: str, pairs: Sequence[tuple[str, str]]) -> list[float | None]:
        answers = self._engine.answer([entailment_request(*pair) for pair in pairs], dimension)
        return [float(answer.text) if answer.finish_reason == "stop" else None for answer in answers]


def _larger(*supports: float | None) -> float | None:
    return max((support for support in supports if support is not None), default=None)
