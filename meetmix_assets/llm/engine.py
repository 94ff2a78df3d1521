"""The protocol that every engine implements, with its requests and answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from meetmix_assets.llm.prompt import Chat

Schema = dict[str, Any]

# JSON spacing options for llguidance. Without fixed spacing, a model could fill its whole token limit with whitespace.
JSON_SPACING: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


@dataclass(frozen=True)
class Request:
    chat: Chat
    max_new_tokens: int
    schema: Schema | None = None
    source: str | tuple[str, ...] | None = field(default=None, compare=False, repr=False)
    """Each transcript or minutes that the answer may quote. It is None if the answer holds only numbers or verdicts."""
    is_usable: Callable[["Answer"], bool] | None = field(default=None, compare=False, repr=False)
    """A server's answer is cached only if this returns True, so that a temporary failure is not kept."""


@dataclass(frozen=True)
class Answer:
    text: str
    prompt_tokens: int
    tokens: int
    finish_reason: Literal["stop", "length", "overflow", "refusal"]
    """`overflow` means the prompt plus the answer's limit exceeds the model's context, so nothing was generated."""
    system_fingerprint: str | None = None
    """The server's identifier for the build that gave the answer."""
    thinking_tokens: int = 0
    """Those of `tokens` that a server reports as the model's thinking. They are paid for, but are not in `text`."""

    def __post_init__(self) -> None:
        """Answers come from servers and from the cache, and neither can be trusted to give the right types."""
        if not all(type(count) is int and count >= 0 for count in (self.prompt_tokens, self.tokens)):
            raise ValueError("it does not count the prompt's and the answer's tokens")
        if not isinstance(self.text, str) or not isinstance(self.system_fingerprint, str | None):
            raise ValueError("its content or its system_fingerprint is not text")


class Engine(Protocol):
    """A model, with or without an adapter, that answers chats greedily."""

    @property
    def identity(self) -> dict[str, Any]:
        """Everything besides the request that determines an answer: engine, precision, model revision and adapter."""

    def generate(self, requests: Sequence[Request]) -> Iterator[dict[int, Answer]]:
        """Yields each batch as it finishes, keyed by position in `requests`."""

    def close(self) -> None:
        """Frees the model's memory, or the connections."""


class Answerer(Protocol):
    """What the pruner and the judge need of an engine: one answer for each request, in order."""

    def answer(self, requests: Sequence[Request], label: str) -> list[Answer]: ...
