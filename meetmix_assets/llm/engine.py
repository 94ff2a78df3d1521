"""The protocol that every engine speaks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from meetmix_assets.llm.prompt import Chat

Schema = dict[str, Any]

# For llguidance. Without fixed spacing a model could fill its whole token limit with white space.
JSON_SPACING: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


@dataclass(frozen=True)
class Request:
    chat: Chat
    max_new_tokens: int
    schema: Schema | None = None
    is_usable: Callable[["Answer"], bool] | None = field(default=None, compare=False, repr=False)
    """A server's answer is cached only if this holds, so that passing trouble does not stick."""


@dataclass(frozen=True)
class Answer:
    text: str
    prompt_tokens: int
    tokens: int
    finish_reason: Literal["stop", "length", "overflow", "refusal"]
    """With `overflow`, the prompt and the answer's limit exceed the model's context, and nothing was generated."""
    system_fingerprint: str | None = None
    """What a server calls the build that answered."""


class Engine(Protocol):
    """A model, with or without an adapter, that answers chats greedily."""

    @property
    def identity(self) -> dict[str, Any]:
        """All that decides an answer besides the request: engine, precision, model revision and adapter."""

    def generate(self, requests: Sequence[Request]) -> Iterator[dict[int, Answer]]:
        """Yields each batch as it finishes, keyed by position in `requests`."""

    def close(self) -> None:
        """Frees the model's memory, or the connections."""


class Answerer(Protocol):
    """What the pruner and the judge need of an engine: one answer for each request, in order."""

    def answer(self, requests: Sequence[Request], label: str) -> list[Answer]: ...
