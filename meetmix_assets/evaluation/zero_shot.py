"""Uses an entailment model as a zero-shot classifier, to tell what a fact is and what its headings stand for."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

from meetmix_assets.evaluation.entailment_models import Tuning
from meetmix_assets.evaluation.kinds import ACTION, DECISION, OTHER, Kind, numbers_in
from meetmix_assets.evaluation.statements import Statement
from meetmix_assets.llm.engine import Answerer
from meetmix_assets.llm.entailment_engine import entailment_request

_IS_A_DECISION = "A decision was made."
_IS_A_VOTE = "A motion was passed or defeated."
_IS_AN_ACTION_ITEM = "This is an action item for someone."
_IS_A_PROMISE = "A person will do a task."
_HAS_A_FIGURE = "This contains a specific number."
_IS_A_PERSON = "It is about a person."
_LIKELY_PERSON = 0.5

_FEW_WORDS = r"([^\s:()\[\],;]{1,20}(?: [^\s:()\[\],;]{1,20}){0,2}?)"
_LABEL_BEFORE = re.compile(rf"\[{_FEW_WORDS}\] (?=[A-Z])|@(\w{{1,20}}) |{_FEW_WORDS}(?:: |\uff1a| [-\u2013\u2014] )")
_LABEL_AFTER = re.compile(rf"(?:\({_FEW_WORDS}[,;)][^(]*| [-\u2013\u2014] {_FEW_WORDS})\W*$")


class ZeroShotClassifier:
    def __init__(self, engine: Answerer, tuning: Tuning, language: str) -> None:
        self._engine, self._tuning, self._language = engine, tuning, language

    def kinds(self, facts: Sequence[str]) -> list[Kind]:
        least = self._tuning.kinds
        decided, assigned = self.classify(facts, _IS_A_DECISION), self._actions(facts)
        voted = self.classify(
            (fact for fact in facts if least.vote and decided[fact] < least.sure_decision), _IS_A_VOTE
        )
        texts = {fact: Statement.of(fact).text for fact in facts}
        # Without a number, any digits are parts of names, which the model would take for numbers.
        unparsed = {
            fact: re.sub(r"\d", "", text) for fact, text in texts.items() if not numbers_in(text, self._language)
        }
        counted = self.classify(unparsed.values(), _HAS_A_FIGURE)

        def kind(fact: str) -> Kind:
            has_figure = fact not in unparsed or counted[unparsed[fact]] >= least.figure
            if least.vote and voted.get(fact, 0) >= least.vote:  # A motion is often worded as a task.
                return Kind(DECISION, has_figure)
            # Giving someone a task is a decision too, so it takes a sure decision to outweigh an action.
            if fact in assigned and decided[fact] < max(assigned[fact], least.sure_decision):
                return Kind(ACTION, has_figure)
            return Kind(DECISION if decided[fact] >= least.decision else OTHER, has_figure)

        return list(map(kind, facts))

    def readings(self, facts: Sequence[str]) -> dict[str, tuple[str, str]]:
        """Return each fact's hypothesis and topic. The model says whether a label is a person, an outcome or a topic.

        It takes `Bram: hire a press` to follow from anyone's hiring one, so an owner is spelt out.
        """
        statements = {fact: Statement.of(fact) for fact in facts}
        labels = {fact: _labels(its, self._tuning.sentence_threshold is not None) for fact, its in statements.items()}
        about = {label: f"It is about {label}." for its in labels.values() for label in chain(*its)}
        is_a_person, is_an_outcome = self.classify(about.values(), _IS_A_PERSON), self.classify(about, _IS_A_DECISION)
        people = {label for label in about if is_a_person[about[label]] >= _LIKELY_PERSON}
        topics = {label for label in about.keys() - people if is_an_outcome[label] < self._tuning.kinds.decision}
        owners = {fact: label for fact, its in labels.items() for label in chain(*its) if label in people}
        tasks = {fact: _without_owner(statements[fact], owners[fact]) for fact in self._actions(owners)}
        names_its_doer = self.classify(tasks.values(), _IS_A_PROMISE)
        return {
            fact: (f"Task for {owners[fact]}: {tasks[fact]}", "")
            if fact in tasks and names_its_doer[tasks[fact]] < self._tuning.kinds.promise
            else (fact.replace("\n", " "), ": ".join(label for label in labels[fact][0] if label in topics))
            for fact in facts
        }

    def _actions(self, facts: Iterable[str]) -> dict[str, float]:
        """Return the facts that are actions, with their probabilities. One hypothesis suits notes, and one prose."""
        least, as_notes = self._tuning.kinds, self.classify(facts, _IS_AN_ACTION_ITEM)
        as_prose = self.classify((fact for fact, its in as_notes.items() if its < least.action_item), _IS_A_PROMISE)
        return {
            fact: as_prose.get(fact, its) for fact, its in as_notes.items() if as_prose.get(fact, 1) >= least.promise
        }

    def classify(self, texts: Iterable[str], hypothesis: str) -> dict[str, float]:
        asked = sorted(set(texts))
        found = self.ask("classifying", [(text.replace("\n", " "), hypothesis) for text in asked])
        return {text: probability or 0 for text, probability in zip(asked, found, strict=True)}

    def ask(self, label: str, pairs: Sequence[tuple[str, str]]) -> list[float | None]:
        answers = self._engine.answer([entailment_request(*pair) for pair in pairs], label)
        return [float(answer.text) if answer.finish_reason == "stop" else None for answer in answers]


def _labels(statement: Statement, within_the_text: bool) -> tuple[list[str], list[str]]:
    """Return the headings and the few words that stand apart at the text's ends: those that may be topics, and others.

    What stands after the text is no topic, and neither is a figure or a status such as `AGREED:` before it.
    """
    found = (_LABEL_BEFORE.match(statement.text), _LABEL_AFTER.search(statement.text))
    before, after = (end[end.lastindex or 0] if end and within_the_text else "" for end in found)
    may_be_topics, others = statement.heading.split(": "), [after]
    (others if before.isupper() or re.search(r"\b\d", before) else may_be_topics).append(before)
    return list(filter(None, may_be_topics)), list(filter(None, others))


def _without_owner(statement: Statement, owner: str) -> str:
    if owner in statement.heading:
        return statement.text
    label = rf"[(\[]{re.escape(owner)}[)\]]|@?{re.escape(owner)}[,;:\uff1a]? ?"
    return re.sub(label, "", statement.text, count=1).strip(" -\u2013\u2014")
