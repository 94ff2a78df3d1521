"""The engine for any server that speaks OpenAI's chat API: GPT-4o, `vllm serve`, llama.cpp and the like."""

import os
import re
import threading
from collections.abc import Iterator, Sequence
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

import openai
from openai.types.chat import ChatCompletion

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.llm.engine import Answer, Request
from meetmix_assets.study.settings import Model

_OPENAI = "https://api.openai.com/v1"

# A server tokenises a message together with its template, so a control token that is spelt out in the message would act
# as a real one.
_CONTROL_TOKEN = re.compile(r"<\|[^|<>\s]{1,40}\|>|</?(?:s|bos|eos|think)>|<(?:start|end)_of_turn>|\[/?INST\]")
_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_OVERFLOW = re.compile(r"context[ _](?:length|size|window)|maximum model length", re.IGNORECASE)
_FILTERED = ("content_filter", "content_policy_violation")


class OpenAIEngine:
    def __init__(self, name: str, model: Model) -> None:
        self._name, self._model = name, model
        self._address = model.base_url or _OPENAI
        self._key = _read_key(name, model)
        self._client = openai.OpenAI(
            base_url=self._address, api_key=self._key or "none", timeout=model.timeout, max_retries=model.max_retries
        )

    @property
    def identity(self) -> dict[str, Any]:
        model = self._model
        return {"engine": "openai", "precision": None, "model": model.served_identity, "extra_body": model.extra_body}

    def generate(self, requests: Sequence[Request]) -> Iterator[dict[int, Answer]]:
        waiting = iter(enumerate(requests))
        finished: SimpleQueue[tuple[int, Answer | Exception]] = SimpleQueue()
        running, failure = 0, None

        def ask(position: int, request: Request) -> None:
            try:
                finished.put((position, self._ask(request)))
            except Exception as error:
                finished.put((position, error))

        while True:
            # After a failure no new request is sent. Requests in flight are already paid for, so their answers are
            # kept.
            for numbered in islice(waiting, 0 if failure else self._model.concurrency - running):
                # These are daemon threads, because Python waits for a thread pool before it exits, so Ctrl-C would not
                # end the process while a server hangs.
                threading.Thread(target=ask, args=numbered, daemon=True).start()
                running += 1
            if not running:
                break
            try:
                # The timeout is needed because, with polars loaded, Ctrl-C does not interrupt a wait that has none.
                position, result = finished.get(timeout=1)
            except Empty:
                continue
            running -= 1
            if isinstance(result, Exception):
                failure = failure or result
            else:
                yield {position: result}
        if failure:
            raise failure

    def check_access(self) -> None:
        """Check that the server is reachable and accepts the key, by listing its models. This costs no tokens.

        Not every server or key allows listing models, so only a connection or authentication error counts as a failure.
        """
        try:
            self._client.with_options(timeout=30, max_retries=min(1, self._model.max_retries)).models.list()
        except (openai.APIConnectionError, openai.AuthenticationError) as error:
            raise self._explained(error) from None
        except openai.APIError:
            return

    def close(self) -> None:
        self._client.close()

    def _ask(self, request: Request) -> Answer:
        try:
            completion = self._client.chat.completions.create(**self._arguments(request))
        except openai.BadRequestError as error:
            if error.code in _FILTERED:
                return Answer("", 0, 0, "refusal")
            if _OVERFLOW.search(f"{error.code} {error.message}"):
                return Answer("", 0, 0, "overflow")
            raise self._explained(error) from None
        except openai.APIError as error:
            raise self._explained(error) from None
        except ValueError:
            completion = None
        return self._answer(completion)

    def _arguments(self, request: Request) -> dict[str, Any]:
        arguments: dict[str, Any] = {
            "model": self._model.id,
            "messages": [message | {"content": _as_text(message["content"])} for message in request.chat],
            "temperature": 0,
            "seed": 0,
            # OpenAI has retired `max_tokens`, and some other servers ignore `max_completion_tokens`.
            "max_tokens" if self._model.base_url else "max_completion_tokens": request.max_new_tokens,
            "extra_body": self._model.request_extras,
        }
        if request.schema:
            schema = {"name": "answer", "schema": request.schema, "strict": True}
            arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
        return arguments

    def _answer(self, completion: object) -> Answer:
        if not (isinstance(completion, ChatCompletion) and completion.choices and completion.usage):
            raise self._error("did not answer with a chat completion and its usage. Check that base_url ends in /v1.")
        choice, usage = completion.choices[0], completion.usage
        counts = (usage.prompt_tokens, usage.completion_tokens)
        if choice.finish_reason in _FILTERED or choice.message.refusal:
            return Answer("", *counts, "refusal", completion.system_fingerprint)
        if choice.finish_reason not in ("stop", "length"):
            raise self._error(f"broke off an answer ({choice.finish_reason}). Run again.")
        if choice.message.content is None and choice.finish_reason == "stop":
            raise self._error("gave an answer with no content. Run again: the other answers are kept.")
        # Half of a surrogate pair, as from an emoji that was cut in two, cannot be stored.
        text = _THINKING.sub("", choice.message.content or "").strip().encode(errors="replace").decode()
        return Answer(text, *counts, choice.finish_reason, completion.system_fingerprint)

    def _explained(self, error: openai.APIError) -> MeetMixError:
        if isinstance(error, openai.APITimeoutError):
            return self._error("did not answer in time. Raise timeout, or lower concurrency.")
        if not isinstance(error, openai.APIStatusError):
            return self._error("cannot be reached. Check base_url, and that the server is running.")
        if error.status_code == 401:  # The server's message is not shown, as it may quote part of the key.
            variable = self._model.key_variable
            return self._error(
                f"does not accept the key in {variable}."
                if variable
                else "needs a key. Set api_key_env to the name of the environment variable that holds it."
            )
        advice = {
            400: "If it rejects an argument that MeetMix adds, set extra_body = {}.",
            404: "Check id and base_url.",
            429: "Check your quota, or lower concurrency.",
        }.get(error.status_code, "Run again later.")
        said = error.message.replace(self._key, "[key]") if self._key else error.message
        return self._error(f"answered HTTP {error.status_code}: {said:.300}. {advice}")

    def _error(self, what: str) -> MeetMixError:
        return MeetMixError(f"models.{self._name}: the server at {self._address} {what}")


def _read_key(name: str, model: Model) -> str | None:
    if model.key_variable is None:
        return None
    key = os.environ.get(model.key_variable, "").strip()
    if key and key.isascii() and key.isprintable():
        return key
    raise MeetMixError(f"models.{name}: the environment variable {model.key_variable} must hold the API key.")


def _as_text(content: str) -> str:
    return _CONTROL_TOKEN.sub(lambda match: f"{match[0][0]}\N{ZERO WIDTH SPACE}{match[0][1:]}", content)
