"""A judge that runs on a CPU: sentences are the facts, and an entailment model checks each against its best passages.

It is not the paper's judge, and its scores are not comparable with those of a chat model.
"""

from collections.abc import Sequence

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
        return [
            [
                None if support is None else support >= threshold
                for support, threshold in zip(supports, self._thresholds(dimension, check), strict=True)
            ]
            for check, supports in zip(checks, self.support(dimension, checks), strict=True)
        ]

    def _thresholds(self, dimension: str, check: FactCheck) -> list[float]:
        (material, facts), usual, close = check, self._tuning.threshold, self._tuning.close_threshold
        if close is None or dimension == "faithfulness":
            return [usual] * len(facts)
        passages = Passages(material, self._count_tokens, _SENTENCE_TOKENS, self._language)
        return [close if passages.has_close_sentence(fact) else usual for fact in facts]

    def support(self, dimension: str, checks: Sequence[FactCheck]) -> list[list[float | None]]:
        """For each fact, the probability that its best passage entails it; None where it does not fit the model."""
        pairs = [
            (passages, fact)
            for material, facts in checks
            for passages in [Passages(material, self._count_tokens, _SENTENCE_TOKENS, self._language)]
            for fact in facts
        ]
        # In a transcript, one sentence out of its context may be a proposal that was then turned down.
        is_of_minutes = self._tuning.tries_one_sentence and dimension != "faithfulness"
        alone = self._ask(dimension, pairs, 0) if is_of_minutes else [None] * len(pairs)
        open_pairs = [pair for pair, support in zip(pairs, alone, strict=True) if (support or 0) < _SURE]
        in_context = iter(self._ask(dimension, open_pairs, self._tuning.passage_tokens))
        found = (support if (support or 0) >= _SURE else _larger(support, next(in_context)) for support in alone)
        return [[next(found) for _ in facts] for _, facts in checks]

    def _ask(self, dimension: str, pairs: Sequence[tuple[Passages, str]], most_tokens: int) -> list[float | None]:
        requests = [entailment_request(passages.best_for(fact, most_tokens), fact) for passages, fact in pairs]
        answers = self._engine.answer(requests, dimension)
        return [float(answer.text) if answer.finish_reason == "stop" else None for answer in answers]


def _larger(*supports: float | None) -> float | None:
    return max((support for support in supports if support is not None), default=None)
