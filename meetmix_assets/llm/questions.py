"""Asks a model questions that have JSON answers.

A question with a bad answer is split in half and asked again. If that does not help, it is recorded as failed.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, Protocol, Self, TypeVar

from meetmix_assets.llm.engine import Answer, Answerer, Request, Schema

T = TypeVar("T")
MAX_HALVINGS = 2


class BadAnswerError(ValueError):
    """Raised when an answer cannot be used. The message says why."""


class Question(Protocol):
    def request(self) -> Request: ...

    def parse(self, answer: dict[str, Any]) -> Any:
        """Parse the answer or raise `BadAnswerError`. Check everything, since not every engine enforces the schema."""

    def halves(self) -> Sequence[Self]:
        """Return two smaller questions that together ask the same thing, or none if this one cannot be split."""


Q = TypeVar("Q", bound=Question)


@dataclass(frozen=True)
class Reply(Generic[Q]):
    question: Q
    value: Any = None
    problem: str | None = None


def ask(engine: Answerer, topics: Sequence[Sequence[Q]], label: str) -> list[list[Reply[Q]]]:
    """Ask the questions, and return each topic's replies in order. A split question has one reply for each part."""
    replies: dict[tuple[int, ...], Reply[Q]] = {}
    waiting: dict[tuple[int, ...], Q] = {
        (topic, position): question
        for topic, questions in enumerate(topics)
        for position, question in enumerate(questions)
    }
    for halvings in range(MAX_HALVINGS + 1):
        asked, waiting = waiting, {}
        requests = [replace(pending.request(), is_usable=partial(_is_usable, pending)) for pending in asked.values()]
        answers = engine.answer(requests, f"{label}, in smaller parts" if halvings else label) if requests else []
        for (place, question), answer in zip(asked.items(), answers, strict=True):
            try:
                replies[place] = Reply(question, question.parse(_json_object(answer)))
            except BadAnswerError as error:
                halves = question.halves() if halvings < MAX_HALVINGS else ()
                waiting |= {(*place, number): half for number, half in enumerate(halves)}
                if not halves:
                    replies[place] = Reply(question, problem=str(error))
    by_topic: list[list[Reply[Q]]] = [[] for _ in topics]
    for place in sorted(replies):
        by_topic[place[0]].append(replies[place])
    return by_topic


def object_schema(properties: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def halves_of(items: Sequence[T]) -> list[Sequence[T]]:
    middle = len(items) // 2
    return [items[:middle], items[middle:]] if middle else []


def _is_usable(question: Question, answer: Answer) -> bool:
    try:
        question.parse(_json_object(answer))
    except BadAnswerError:
        return False
    return True


def _json_object(answer: Answer) -> dict[str, Any]:
    if answer.finish_reason == "overflow":
        raise BadAnswerError("the prompt does not fit the model's context")
    if answer.finish_reason == "refusal":
        raise BadAnswerError("the model refused to answer")
    if answer.finish_reason != "stop":
        raise BadAnswerError("the answer was cut at the token limit")
    try:
        value = json.loads(answer.text)
        # JSON can contain half of a surrogate pair, which is not valid text.
        json.dumps(value, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        raise BadAnswerError("the answer is not JSON") from None
    if not isinstance(value, dict):
        raise BadAnswerError("the answer is not a JSON object")
    return value
