"""A judge that runs on a CPU: statements are the facts, and an entailment model checks each against its best passages.

It is not the paper's judge, and its scores are not comparable with those of a chat model.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from meetmix_assets.core.language import ENGLISH
from meetmix_assets.core.turns import Turns, turns_in
from meetmix_assets.evaluation.entailment_models import Tuning
from meetmix_assets.evaluation.facts import Facts
from meetmix_assets.evaluation.judge import Case, FactCheck, Judgement, judgement_from
from meetmix_assets.evaluation.kinds import Kind, numbers_in
from meetmix_assets.evaluation.passages import CountTokens, Passages, in_parts, share_of_words, start_of
from meetmix_assets.evaluation.statements import Statement, statements_of, with_full_stop
from meetmix_assets.evaluation.zero_shot import ZeroShotClassifier
from meetmix_assets.llm.engine import Answerer
from meetmix_assets.llm.entailment_engine import MAX_TOKENS

T = TypeVar("T")

ENTAILMENT_CAUTION = (
    "The entailment judge checks whole sentences. It is not the paper's judge, and its scores are not comparable."
)

METHOD_VERSION = 1
"""Increase this when the choice of facts or passages changes for any text. That outdates only this judge's scores."""

# The longest fact and the longest sentence fit the model together, each with its heading.
_FACT_TOKENS = 200
_SENTENCE_TOKENS = 96
_PAIR_TOKENS = MAX_TOKENS - 16
_OF_THE_TRANSCRIPT = "faithfulness"

_IS_INCONSISTENT = "This text contradicts itself."
_LIKELY, _LIKELY_DENIAL, _LIKELY_INCONSISTENCY = 0.5, 0.1, 0.05
# A statement with this share of a fact's words is about the same matter.
_SAME_MATTER = 0.75


class _Claim(NamedTuple):
    fact: str
    hypothesis: str
    topic: str
    room: int
    """The most tokens in its passage. With 0, that is the closest statement alone."""
    passages: Passages

    def pair(self, passage_tokens: int) -> tuple[str, str]:
        passage = self.passages.best_for(self.fact, min(passage_tokens, self.room))
        text, heading = Statement.of(self.fact)
        if heading and not passage_tokens and passage.startswith(f"{heading}: "):  # It would only blur a difference.
            return passage.removeprefix(f"{heading}: "), text
        # Other minutes need not repeat a topic's heading, so the premise is given it too.
        return f"{with_full_stop(passage)} Topic: {self.topic}." if self.topic else passage, self.hypothesis


class EntailmentJudge:
    def __init__(self, engine: Answerer, count_tokens: CountTokens, tuning: Tuning, language: str = ENGLISH) -> None:
        self._model, self._tuning = ZeroShotClassifier(engine, tuning, language), tuning
        self._count_tokens, self._language = count_tokens, language

    def facts(self, texts: Sequence[str]) -> list[Facts]:
        return [Facts(tuple(dict.fromkeys(self._facts(text)))) for text in texts]

    def judge(self, dimension: str, cases: Sequence[Case]) -> list[Judgement]:
        checks = [case.check(dimension) for case in cases]
        claims = self._claims(dimension, checks, [case.turns for case in cases])
        failure = "a fact and its passage do not fit the model's context"
        return [
            judgement_from(dimension, case, case_verdicts, failure if None in case_verdicts else None)
            for case, case_verdicts in zip(cases, _by_check(checks, self._verdicts(dimension, claims)), strict=True)
        ]

    def verdicts(self, dimension: str, checks: Sequence[FactCheck]) -> list[list[bool | None]]:
        return _by_check(checks, self._verdicts(dimension, self._claims(dimension, checks)))

    def _verdicts(self, dimension: str, claims: Sequence[_Claim]) -> list[bool | None]:
        tuning = self._tuning
        alone = zip(claims, self._of_one_sentence(dimension, claims), strict=True)
        found = [support > 0 and support >= self._sentence_threshold(claim) for claim, support in alone]
        unfound = [claim for claim, is_found in zip(claims, found, strict=True) if not is_found]
        supports = self._model.ask(dimension, [claim.pair(tuning.passage_tokens) for claim in unfound])
        least = (dimension != _OF_THE_TRANSCRIPT and tuning.minutes_threshold) or tuning.threshold
        in_context = (None if support is None else support >= least for support in supports)
        return [is_found or next(in_context) for is_found in found]

    def support(self, dimension: str, checks: Sequence[FactCheck]) -> list[list[float | None]]:
        """For each fact, the probability that its best passage entails it; None where it does not fit the model."""
        claims = self._claims(dimension, checks)
        in_context = self._model.ask(dimension, [claim.pair(self._tuning.passage_tokens) for claim in claims])
        supports = zip(in_context, self._of_one_sentence(dimension, claims), strict=True)
        return _by_check(checks, (support and max(support, alone) for support, alone in supports))

    def kinds(self, checks: Sequence[FactCheck]) -> list[list[Kind | None]]:
        return _by_check(checks, self._model.kinds([fact for _, facts in checks for fact in facts]))

    def contradictions(self, checks: Sequence[FactCheck]) -> list[list[bool | None]]:
        """The best models have no class for a contradiction. They are asked whether the closest statement denies the
        fact or, if it has most of the fact's words, whether the two are inconsistent.
        """
        pairs = [
            (Statement.of(fact), passages.best_for(fact, 0))
            for minutes, facts in checks
            for passages in [Passages.of_minutes(minutes, self._count_tokens, _SENTENCE_TOKENS, self._language)]
            for fact in facts
        ]
        denials = self._model.ask(
            "contradiction", [(closest, f"It is false that {fact.text}") for fact, closest in pairs]
        )
        together = {
            position: f"{with_full_stop(str(fact))} {closest}"
            for position, (fact, closest) in enumerate(pairs)
            if share_of_words(str(fact), closest) >= _SAME_MATTER
        }
        inconsistent = self._model.classify(together.values(), _IS_INCONSISTENT)
        found = {position for position, text in together.items() if inconsistent[text] >= _LIKELY_INCONSISTENCY}
        return _by_check(checks, (n in found or (denial or 0) >= _LIKELY_DENIAL for n, denial in enumerate(denials)))

    def _facts(self, minutes: str) -> Iterator[str]:
        for text, heading in statements_of(minutes, self._language):
            for part, _ in in_parts(text, self._count_tokens, _FACT_TOKENS):
                yield str(Statement(part, start_of(heading, self._count_tokens)))

    def _claims(self, dimension: str, checks: Sequence[FactCheck], turns: Sequence[Turns] = ()) -> list[_Claim]:
        """`turns` has those of each check's meeting. A probe's transcript has only its text."""
        readings = self._model.readings([fact for _, facts in checks for fact in facts])
        room = {fact: _PAIR_TOKENS - sum(self._count_tokens(reading)) for fact, reading in readings.items()}

        def indexed(material: str, its_turns: Turns) -> Passages:
            how = self._count_tokens, _SENTENCE_TOKENS, self._language
            if dimension == _OF_THE_TRANSCRIPT:
                return Passages.of_transcript(its_turns or turns_in(material), *how)
            return Passages.of_minutes(material, *how)

        def is_alone(fact: str, passages: Passages) -> bool:
            return self._tries_one_sentence(dimension) and _is_an_altered_copy(passages.best_for(fact, 0), fact)

        return [
            _Claim(fact, *readings[fact], 0 if is_alone(fact, passages) else room[fact], passages)
            for (material, facts), its_turns in zip(checks, turns or [()] * len(checks), strict=True)
            if facts
            for passages in [indexed(material, its_turns)]
            for fact in facts
        ]

    def _tries_one_sentence(self, dimension: str) -> bool:
        """In a transcript, one sentence out of its context may be a proposal that was then turned down."""
        return self._tuning.sentence_threshold is not None and dimension != _OF_THE_TRANSCRIPT

    def _sentence_threshold(self, claim: _Claim) -> float:
        """The lower threshold forgives synonyms. Where a number differs, it must be likely to have the same value."""
        texts = Statement.of(claim.fact).text, claim.passages.best_for(claim.fact, 0)
        wanted, said = (set(numbers_in(text, self._language)) for text in texts)
        return max(self._tuning.sentence_threshold or 1, _LIKELY if wanted - said and said - wanted else 0)

    def _of_one_sentence(self, dimension: str, claims: Sequence[_Claim]) -> list[float]:
        if not self._tries_one_sentence(dimension):
            return [0] * len(claims)
        return [support or 0 for support in self._model.ask(dimension, [claim.pair(0) for claim in claims])]


def _is_an_altered_copy(statement: str, fact: str) -> bool:
    """Such a statement is judged alone. Beside its neighbours, the model takes the replaced owner from one of them."""
    return share_of_words(fact, statement) >= _SAME_MATTER and _SAME_MATTER <= share_of_words(statement, fact) < 1


def _by_check(checks: Sequence[FactCheck], results: Iterable[T]) -> list[list[T]]:
    each = iter(results)
    return [[next(each) for _ in facts] for _, facts in checks]
