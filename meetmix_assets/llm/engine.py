"""The protocol that every engine speaks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from meetmix_assets.llm.prompt import Chat

Schema = dict[str, Any]


@dataclass(frozen=True)
class Request:
    chat: Chat
    max_new_tokens: int
    schema: Schema | None = None


@dataclass(frozen=True)
class Answer:
    text: str
    prompt_tokens: int
    tokens: int
    finish_reason: Literal["stop", "length", "overflow"]
    """With `overflow`, the prompt and the answer's limit exceed the model's context, and nothing was generated."""


class Engine(Protocol):
    """A model, with or without an adapter, that answers chats greedily."""

    @property
    def identity(self) -> dict[str, Any]:
        """All that decides an answer besides the request: engine, precision, model revision and adapter."""

    def generate(self, requests: Sequence[Request]) -> Iterator[dict[int, Answer]]:
        """Yields each batch as it finishes, keyed by position in `requests`."""


class Answerer(Protocol):
    """What the pruner and the judge need of an engine: one answer for each request, in order."""

    def answer(self, requests: Sequence[Request], label: str) -> list[Answer]: ...
