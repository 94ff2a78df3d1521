"""The fact-level judge: completeness, faithfulness and conciseness (the paper's Appendices K and L.1)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Protocol, Self

from meetmix_assets.core.language import ENGLISH, has_words
from meetmix_assets.core.turns import Turns, transcript_of
from meetmix_assets.evaluation.facts import Facts, extract_facts
from meetmix_assets.evaluation.kinds import ACTION, DECISION, OTHER, Kind
from meetmix_assets.llm.engine import Answerer, Request
from meetmix_assets.llm.prompt import Prompt
from meetmix_assets.llm.questions import BadAnswerError, Reply, ask, halves_of, object_schema

FactCheck = tuple[str, Sequence[str]]
"""A text, and the facts to check against it."""

NO_WORDS = "no facts were extracted: the reference has no words"
_MATERIALS = {"completeness": "minutes", "faithfulness": "transcript", "conciseness": "reference"}
_MATERIALS |= {"contradiction": "minutes", "kinds": "reference", "figures": "reference"}
_VERDICTS = {"yes": True, "no": False}
_KINDS = {name: name for name in (DECISION, ACTION, OTHER)}
_TOKENS_AROUND_AN_ANSWER = 11  # Enough for `"200": "", ` at a token a character.


@dataclass(frozen=True)
class Case:
    """One system's minutes of one meeting."""

    turns: Turns
    reference: str
    reference_facts: Facts
    minutes: str
    minutes_facts: Facts

    @property
    def transcript(self) -> str:
        return transcript_of(self.turns)

    def facts_for(self, dimension: str) -> Facts:
        return self.reference_facts if dimension == "completeness" else self.minutes_facts

    def check(self, dimension: str) -> FactCheck:
        """The one text that the facts may be checked against, and those facts. Blank minutes need no check."""
        return getattr(self, _MATERIALS[dimension]), self.facts_for(dimension).items if has_words(self.minutes) else ()


@dataclass(frozen=True)
class Judgement:
    score: float | None
    verdicts: tuple[tuple[str, bool | None], ...] = ()
    """Each fact with its verdict; None where the call failed."""
    failure: str | None = None


class Judge(Protocol):
    def facts(self, texts: Sequence[str]) -> list[Facts]:
        """The facts of each text."""

    def judge(self, dimension: str, cases: Sequence[Case]) -> list[Judgement]:
        """Each meeting's score on one dimension, with its verdicts."""

    def verdicts(self, dimension: str, checks: Sequence[FactCheck]) -> list[list[bool | None]]:
        """For each text, a verdict on each of its facts; None where the call failed."""

    def kinds(self, checks: Sequence[FactCheck]) -> list[list[Kind | None]]:
        """For each reference, the kind of each of its facts."""

    def contradictions(self, checks: Sequence[FactCheck]) -> list[list[bool | None]]:
        """For each system's minutes, whether they contradict each of the facts that they do not record."""


@dataclass(frozen=True)
class ChatJudge:
    """The paper's judge: a chat model lists the facts, and gives its verdicts on them in batches."""

    engine: Answerer
    prompt_named: Callable[[str], Prompt]
    max_new_tokens: int
    facts_per_call: int
    language: str = ENGLISH

    def facts(self, texts: Sequence[str]) -> list[Facts]:
        return extract_facts(self.engine, self.prompt_named("facts"), texts, self.max_new_tokens, self.language)

    def judge(self, dimension: str, cases: Sequence[Case]) -> list[Judgement]:
        asked = self._ask(dimension, [case.check(dimension) for case in cases], _VERDICTS)
        return [
            judgement_from(dimension, case, _verdicts(replies), next(filter(None, (r.problem for r in replies)), None))
            for case, replies in zip(cases, asked, strict=True)
        ]

    def verdicts(self, dimension: str, checks: Sequence[FactCheck]) -> list[list[bool | None]]:
        return self._answers(dimension, checks, _VERDICTS)

    def kinds(self, checks: Sequence[FactCheck]) -> list[list[Kind | None]]:
        answers = zip(self._answers("kinds", checks, _KINDS), self._answers("figures", checks, _VERDICTS), strict=True)
        return [[None if None in kind else Kind(*kind) for kind in zip(*both, strict=True)] for both in answers]

    def contradictions(self, checks: Sequence[FactCheck]) -> list[list[bool | None]]:
        return self._answers("contradiction", checks, _VERDICTS)

    def _answers(self, task: str, checks: Sequence[FactCheck], choices: Mapping[str, Any]) -> list[list[Any]]:
        return list(map(_verdicts, self._ask(task, checks, choices)))

    def _ask(self, task: str, checks: Sequence[FactCheck], choices: Mapping[str, Any]) -> list[list[Reply["_Batch"]]]:
        prompt = self.prompt_named(task)
        whole = (_Batch(prompt, {_MATERIALS[task]: material}, facts, choices) for material, facts in checks)
        return ask(self.engine, [batch.parts(self.facts_per_call) for batch in whole], task)


@dataclass(frozen=True)
class _Batch:
    prompt: Prompt
    material: Mapping[str, str]
    facts: Sequence[str]
    choices: Mapping[str, Any]
    """What the model may say of each fact, and the value that each word stands for."""

    @property
    def _numbers(self) -> list[str]:
        return [str(number) for number in range(1, len(self.facts) + 1)]

    def request(self) -> Request:
        listed = "\n".join(f"{number}. {fact}" for number, fact in zip(self._numbers, self.facts, strict=True))
        return Request(
            self.prompt.chat(facts=listed, **self.material),
            max_new_tokens=(_TOKENS_AROUND_AN_ANSWER + max(map(len, self.choices))) * (len(self.facts) + 1),
            # Keyed by number, so that a skipped fact cannot shift the verdicts after it.
            schema=object_schema({number: {"type": "string", "enum": list(self.choices)} for number in self._numbers}),
        )

    def parse(self, answer: dict[str, Any]) -> list[Any]:
        if answer.keys() != set(self._numbers):
            raise BadAnswerError(f"the {len(answer)} verdicts do not match the {len(self.facts)} facts")
        try:
            return [self.choices[str(answer[number]).lower()] for number in self._numbers]
        except KeyError:
            raise BadAnswerError(f"a verdict is neither {' nor '.join(self.choices)}") from None

    def halves(self) -> list[Self]:
        return [replace(self, facts=half) for half in halves_of(self.facts)]

    def parts(self, size: int) -> list[Self]:
        return [replace(self, facts=self.facts[start : start + size]) for start in range(0, len(self.facts), size)]


def _verdicts(replies: Sequence[Reply[_Batch]]) -> list[Any]:
    return [verdict for reply in replies for verdict in reply.value or [None] * len(reply.question.facts)]


def judgement_from(dimension: str, case: Case, verdicts: Sequence[bool | None], failure: str | None) -> Judgement:
    facts = case.facts_for(dimension)
    if not has_words(case.minutes):
        return Judgement(0.0 if dimension == "completeness" else None, tuple((fact, False) for fact in facts.items))
    if not facts.items:
        return Judgement(None, failure=f"no facts were extracted: {facts.problem}" if facts.problem else NO_WORDS)
    return Judgement(
        None if failure else fmean(map(bool, verdicts)), tuple(zip(facts.items, verdicts, strict=True)), failure
    )
