"""A judge that runs on a CPU: statements are the facts, and an entailment model checks each against its best passages.

It is not the paper's judge, and its scores are not comparable with those of a chat model.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

from meetmix_assets.core.language import ENGLISH, has_words
from meetmix_assets.evaluation.entailment_models import Tuning
from meetmix_assets.evaluation.facts import Facts
from meetmix_assets.evaluation.judge import Case, FactCheck, Judgement, judgement_from
from meetmix_assets.evaluation.kinds import ACTION, DECISION, NUMERAL, OTHER, Kind
from meetmix_assets.evaluation.passages import CountTokens, Passages, in_parts, share_of_words, start_of
from meetmix_assets.evaluation.statements import Statement, statements_of, with_full_stop
from meetmix_assets.llm.engine import Answerer
from meetmix_assets.llm.entailment_engine import MAX_TOKENS, entailment_request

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

# The model is a zero-shot classifier too.
_IS_A_DECISION = "A decision was made."
_IS_AN_ACTION_ITEM = "This is an action item for someone."
_IS_A_PROMISE = "A person will do a task."
_HAS_A_FIGURE = "This contains a specific number."
_IS_A_PERSON = "It is about a person."
_IS_INCONSISTENT = "This text contradicts itself."
_LIKELY_PERSON, _LIKELY_DENIAL, _LIKELY_INCONSISTENCY = 0.5, 0.1, 0.05
# A statement with this share of a fact's words is about the same matter.
_SAME_MATTER = 0.75

_FEW_WORDS = r"([^\s:()\[\],;]{1,20}(?: [^\s:()\[\],;]{1,20}){0,2}?)"
_LABEL_BEFORE = re.compile(rf"\[{_FEW_WORDS}\] (?=[A-Z])|@(\w{1, 20}) |{_FEW_WORDS}(?:: |\uff1a| [-\u2013\u2014] )")
_LABEL_AFTER = re.compile(rf"(?:\({_FEW_WORDS}[,;)][^(]*| [-\u2013\u2014] {_FEW_WORDS})\W*$")


class _Claim(NamedTuple):
    fact: str
    hypothesis: str
    topic: str
    room: int
    """The most tokens in its passage. With 0, that is the closest statement alone."""
    passages: Passages

    def pair(self, passage_tokens: int) -> tuple[str, str]:
        passage = self.passages.best_for(self.fact, min(passage_tokens, self.room))
        # Other minutes need not repeat a topic's heading, so the premise is given it too.
        return f"{with_full_stop(passage)} Topic: {self.topic}." if self.topic else passage, self.hypothesis


class EntailmentJudge:
    def __init__(self, engine: Answerer, count_tokens: CountTokens, tuning: Tuning, language: str = ENGLISH) -> None:
        self._engine, self._count_tokens, self._language = engine, count_tokens, language
        self._tuning = tuning

    def facts(self, texts: Sequence[str]) -> list[Facts]:
        return [Facts(tuple(dict.fromkeys(self._facts(text)))) for text in texts]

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
        tuning, claims = self._tuning, self._claims(dimension, checks)
        found = [support >= (tuning.sentence_threshold or 1) for support in self._of_one_sentence(dimension, claims)]
        unfound = [claim for claim, is_found in zip(claims, found, strict=True) if not is_found]
        supports = self._ask(dimension, [claim.pair(tuning.passage_tokens) for claim in unfound])
        in_context = (None if support is None else support >= tuning.threshold for support in supports)
        return _by_check(checks, (is_found or next(in_context) for is_found in found))

    def support(self, dimension: str, checks: Sequence[FactCheck]) -> list[list[float | None]]:
        """For each fact, the probability that its best passage entails it; None where it does not fit the model."""
        claims = self._claims(dimension, checks)
        in_context = self._ask(dimension, [claim.pair(self._tuning.passage_tokens) for claim in claims])
        supports = zip(in_context, self._of_one_sentence(dimension, claims), strict=True)
        return _by_check(checks, (support and max(support, alone) for support, alone in supports))

    def kinds(self, checks: Sequence[FactCheck]) -> list[list[Kind | None]]:
        least, facts = self._tuning.kinds, [fact for _, of_text in checks for fact in of_text]
        decided, assigned = self._classify(facts, _IS_A_DECISION), self._actions(facts)
        texts = {fact: Statement.of(fact).text for fact in facts}
        # Without a numeral, any digits are parts of names, which the model would take for numbers.
        in_words = {fact: re.sub(r"\d", "", text) for fact, text in texts.items() if not NUMERAL.search(text)}
        counted = self._classify(in_words.values(), _HAS_A_FIGURE)

        def kind(fact: str) -> Kind:
            has_figure = fact not in in_words or counted[in_words[fact]] >= least.figure
            # Giving someone a task is a decision too, so it takes a sure decision to outweigh an action.
            if fact in assigned and decided[fact] < max(assigned[fact], least.sure_decision):
                return Kind(ACTION, has_figure)
            return Kind(DECISION if decided[fact] >= least.decision else OTHER, has_figure)

        return _by_check(checks, map(kind, facts))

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
        denials = self._ask("contradiction", [(closest, f"It is false that {fact.text}") for fact, closest in pairs])
        together = {
            position: f"{with_full_stop(str(fact))} {closest}"
            for position, (fact, closest) in enumerate(pairs)
            if share_of_words(str(fact), closest) >= _SAME_MATTER
        }
        inconsistent = self._classify(together.values(), _IS_INCONSISTENT)
        found = {position for position, text in together.items() if inconsistent[text] >= _LIKELY_INCONSISTENCY}
        return _by_check(checks, (n in found or (denial or 0) >= _LIKELY_DENIAL for n, denial in enumerate(denials)))

    def _facts(self, minutes: str) -> Iterator[str]:
        for text, heading in statements_of(minutes, self._language):
            for part, _ in in_parts(text, self._count_tokens, _FACT_TOKENS):
                yield str(Statement(part, start_of(heading, self._count_tokens)))

    def _claims(self, dimension: str, checks: Sequence[FactCheck]) -> list[_Claim]:
        index = Passages.of_transcript if dimension == _OF_THE_TRANSCRIPT else Passages.of_minutes
        readings = self._readings([fact for _, facts in checks for fact in facts])
        room = {fact: _PAIR_TOKENS - sum(self._count_tokens(reading)) for fact, reading in readings.items()}

        def is_alone(fact: str, passages: Passages) -> bool:
            return self._tries_one_sentence(dimension) and _is_an_altered_copy(passages.best_for(fact, 0), fact)

        return [
            _Claim(fact, *readings[fact], 0 if is_alone(fact, passages) else room[fact], passages)
            for material, facts in checks
            if facts
            for passages in [index(material, self._count_tokens, _SENTENCE_TOKENS, self._language)]
            for fact in facts
        ]

    def _readings(self, facts: Sequence[str]) -> dict[str, tuple[str, str]]:
        """Return each fact's hypothesis and topic. The model says whether a label is a person, an outcome or a topic.

        It takes `Bram: hire a press` to follow from anyone's hiring one, so an owner is spelt out.
        """
        statements = {fact: Statement.of(fact) for fact in facts}
        labels = {fact: _labels(its, self._tuning.sentence_threshold is not None) for fact, its in statements.items()}
        about = {label: f"It is about {label}." for its in labels.values() for label in chain(*its)}
        is_a_person, is_an_outcome = self._classify(about.values(), _IS_A_PERSON), self._classify(about, _IS_A_DECISION)
        people = {label for label in about if is_a_person[about[label]] >= _LIKELY_PERSON}
        topics = {label for label in about.keys() - people if is_an_outcome[label] < self._tuning.kinds.decision}
        owners = {fact: label for fact, its in labels.items() for label in chain(*its) if label in people}
        tasks = {fact: _without_owner(statements[fact], owners[fact]) for fact in self._actions(owners)}
        names_its_doer = self._classify(tasks.values(), _IS_A_PROMISE)
        return {
            fact: (f"Task for {owners[fact]}: {tasks[fact]}", "")
            if fact in tasks and names_its_doer[tasks[fact]] < self._tuning.kinds.promise
            else (fact.replace("\n", " "), ": ".join(label for label in labels[fact][0] if label in topics))
            for fact in facts
        }

    def _actions(self, facts: Iterable[str]) -> dict[str, float]:
        """Return the facts that are actions, with their probabilities. One hypothesis suits notes, and one prose."""
        least, as_notes = self._tuning.kinds, self._classify(facts, _IS_AN_ACTION_ITEM)
        as_prose = self._classify((fact for fact, its in as_notes.items() if its < least.action_item), _IS_A_PROMISE)
        return {
            fact: as_prose.get(fact, its) for fact, its in as_notes.items() if as_prose.get(fact, 1) >= least.promise
        }

    def _tries_one_sentence(self, dimension: str) -> bool:
        """In a transcript, one sentence out of its context may be a proposal that was then turned down."""
        return self._tuning.sentence_threshold is not None and dimension != _OF_THE_TRANSCRIPT

    def _of_one_sentence(self, dimension: str, claims: Sequence[_Claim]) -> list[float]:
        if not self._tries_one_sentence(dimension):
            return [0] * len(claims)
        return [support or 0 for support in self._ask(dimension, [claim.pair(0) for claim in claims])]

    def _classify(self, texts: Iterable[str], hypothesis: str) -> dict[str, float]:
        asked = sorted(set(texts))
        found = self._ask("kinds", [(text.replace("\n", " "), hypothesis) for text in asked])
        return {text: probability or 0 for text, probability in zip(asked, found, strict=True)}

    def _ask(self, label: str, pairs: Sequence[tuple[str, str]]) -> list[float | None]:
        answers = self._engine.answer([entailment_request(*pair) for pair in pairs], label)
        return [float(answer.text) if answer.finish_reason == "stop" else None for answer in answers]


def _labels(statement: Statement, within_the_text: bool) -> tuple[list[str], list[str]]:
    """Return the headings and the few words that stand apart at the text's ends: those that may be topics, and others.

    What stands after the text is no topic, and neither is a figure or a status such as `AGREED:` before it.
    """
    found = (_LABEL_BEFORE.match(statement.text), _LABEL_AFTER.search(statement.text))
    before, after = (end[end.lastindex or 0] if end and within_the_text else "" for end in found)
    may_be_topics, others = statement.heading.split(": "), [after]
    (others if before.isupper() or NUMERAL.search(before) else may_be_topics).append(before)
    return list(filter(None, may_be_topics)), list(filter(None, others))


def _without_owner(statement: Statement, owner: str) -> str:
    if owner in statement.heading:
        return statement.text
    label = rf"[(\[]{re.escape(owner)}[)\]]|@?{re.escape(owner)}[,;:\uff1a]? ?"
    return re.sub(label, "", statement.text, count=1).strip(" -\u2013\u2014")


def _is_an_altered_copy(statement: str, fact: str) -> bool:
    """Such a statement is judged alone. Beside its neighbours, the model takes the replaced owner from one of them."""
    return share_of_words(fact, statement) >= _SAME_MATTER and _SAME_MATTER <= share_of_words(statement, fact) < 1


def _by_check(checks: Sequence[FactCheck], results: Iterable[T]) -> list[list[T]]:
    each = iter(results)
    return [[next(each) for _ in facts] for _, facts in checks]
