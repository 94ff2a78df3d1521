"""The engine for any server that speaks OpenAI's chat API: GPT-4o, `vllm serve`, llama.cpp and the like."""

import os
import re
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from email.utils import mktime_tz, parsedate_tz
from queue import Empty, SimpleQueue
from typing import Any, Literal

import openai
from openai.types.chat import ChatCompletion

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.core.rate_limit import RateLimit
from meetmix_assets.llm.engine import Answer, Request, Schema
from meetmix_assets.llm.thinking import without_thinking
from meetmix_assets.study.models import Model

_OPENAI = "https://api.openai.com/v1"

# A server tokenises a message together with its template, so a control token that is spelt out in the message would act
# as a real one.
_CONTROL_TOKEN = re.compile(
    r"<\|[^|<>\s]{1,40}\|?>|<\w{1,40}\|>|</?(?:s|bos|eos|think)>|<(?:start|end)_of_turn>|\[/?(?:INST|THINK)\]"
)
# Waiting does not help with an empty account, or with one request that is larger than a whole minute's allowance.
_LASTING_LIMIT = re.compile(r"insufficient_quota|request too large", re.IGNORECASE)
_OVERFLOW = re.compile(r"context[ _](?:length|size|window)|maximum model length", re.IGNORECASE)
_FILTERED = ("content_filter", "content_policy_violation")
# Together and Hugging Face's server have their own words for an answer that ended by itself.
_FINISHED = ("stop", "eos", "eos_token", "stop_sequence")
# Azure refuses a strict schema that has one of these. Each question checks its answer anyway.
_NOT_IN_AZURES_SCHEMAS = ("pattern", "minItems", "maxItems", "minimum", "maximum")


class OpenAIEngine:
    def __init__(self, name: str, model: Model, changed_style: str | None = None) -> None:
        """`changed_style` is the model's API style, if the study first used it with the other one."""
        self._name, self._model, self._changed_style = name, model, changed_style
        self._address = model.base_url or _OPENAI
        self._key = _read_key(name, model)
        self._client = openai.OpenAI(
            base_url=self._address,
            api_key=self._key or "none",
            timeout=model.timeout,
            max_retries=model.max_retries,
            http_client=openai.DefaultHttpxClient(event_hooks={"response": [_leave_rate_limits_to_us]}),
        )
        self._rate_limit, self._has_told_of_the_limit = RateLimit(model.concurrency), False

    @property
    def identity(self) -> dict[str, Any]:
        model = self._model
        served = {"engine": "openai", "precision": None, "model": model.served_identity, "extra_body": model.extra_body}
        return served | model.reasoning | ({"api_style": self._changed_style} if self._changed_style else {})

    def generate(self, requests: Sequence[Request]) -> Iterator[dict[int, Answer]]:
        waiting = deque(range(len(requests)))
        finished: SimpleQueue[tuple[int, Answer | Exception]] = SimpleQueue()
        running = 0
        failure: Exception | None = None

        def ask(position: int) -> None:
            try:
                finished.put((position, self._ask(requests[position])))
            except Exception as error:
                finished.put((position, error))

        # After a failure no new request is sent. Requests in flight are already paid for, so their answers are kept.
        while running or (waiting and not failure):
            while waiting and not failure and running < self._rate_limit.allowed:
                # These are daemon threads, because Python waits for a thread pool before it exits, so Ctrl-C would not
                # end the process while a server hangs.
                threading.Thread(target=ask, args=[waiting.popleft()], daemon=True).start()
                running += 1
            try:
                # The timeout lets the calls start again when the rate limit's pause ends.
                position, result = finished.get(timeout=0.1)
            except Empty:
                continue
            running -= 1
            if isinstance(result, openai.RateLimitError):
                waiting.appendleft(position)
                failure = failure or self._slow_down(result)
            elif isinstance(result, Exception):
                failure = failure or result
            else:
                self._rate_limit.answered()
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

    def _slow_down(self, refusal: openai.RateLimitError) -> MeetMixError | None:
        """Make fewer calls, after a pause. Return an error if waiting has not helped, or cannot."""
        self._rate_limit.refused(_retry_after(refusal.response.headers))
        is_lasting = _LASTING_LIMIT.search(f"{refusal.code} {refusal.message}")
        if is_lasting or self._rate_limit.seconds_without_an_answer > self._model.timeout:
            return self._explained(refusal)
        if not self._has_told_of_the_limit:
            log.info(f"models.{self._name}: the server limits our rate, so the calls are slowed to match")
            self._has_told_of_the_limit = True
        return None

    def _ask(self, request: Request) -> Answer:
        try:
            completion = self._client.chat.completions.create(**self._arguments(request))
        except openai.BadRequestError as error:
            if error.code in _FILTERED:
                return Answer("", 0, 0, "refusal")
            if _OVERFLOW.search(f"{error.code} {error.message}"):
                return Answer("", 0, 0, "overflow")
            raise self._explained(error) from None
        except openai.RateLimitError:
            raise
        except openai.APIError as error:
            raise self._explained(error) from None
        except ValueError:
            completion = None
        try:
            return self._answer(completion)
        except (ValueError, TypeError, AttributeError, KeyError) as error:
            raise self._error(f"gave an answer that cannot be read: {error}. The other answers are kept.") from None

    def _arguments(self, request: Request) -> dict[str, Any]:
        model = self._model
        arguments: dict[str, Any] = {
            "model": model.id,
            "messages": [message | {"content": _as_text(message["content"])} for message in request.chat],
            "extra_body": model.request_extras,
        }
        # OpenAI has retired `max_tokens`, and some other servers ignore `max_completion_tokens`.
        limit = "max_completion_tokens" if model.takes_openais_parameters else "max_tokens"
        if model.reasoning_effort in (None, "none"):
            arguments |= {limit: request.max_new_tokens, "temperature": 0, "seed": 0}
        else:  # Such a model takes no temperature, and its thinking counts towards the limit.
            arguments[limit] = request.max_new_tokens + model.reasoning_tokens
        if model.reasoning_effort:
            arguments["reasoning_effort"] = model.reasoning_effort
        if request.schema:
            allowed = _without_limits(request.schema) if model.takes_openais_parameters else request.schema
            schema = {"name": "answer", "schema": allowed, "strict": True}
            arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
        return arguments

    def _answer(self, completion: object) -> Answer:
        if not (isinstance(completion, ChatCompletion) and completion.choices and completion.usage):
            raise self._error("did not answer with a chat completion and its usage. Check that base_url ends in /v1.")
        choice, usage = completion.choices[0], completion.usage
        counts = (usage.prompt_tokens, usage.completion_tokens)
        if choice.finish_reason in _FILTERED or choice.message.refusal:
            return Answer("", *counts, "refusal", completion.system_fingerprint)
        if choice.finish_reason not in (*_FINISHED, "length"):
            raise self._error(f"broke off an answer ({choice.finish_reason}). Run again.")
        if choice.message.content is None and choice.finish_reason != "length":
            raise self._error("gave an answer with no content. Run again: the other answers are kept.")
        ending: Literal["length", "stop"] = "length" if choice.finish_reason == "length" else "stop"
        return Answer(_text_of(choice.message.content), *counts, ending, completion.system_fingerprint)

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
            400: _advice_on_a_bad_request(error.message),
            404: "Check id and base_url.",
            429: "Check your quota and its tokens a minute. To wait longer for it, raise timeout.",
        }.get(error.status_code, "Run again later.")
        said = error.message.replace(self._key, "[key]") if self._key else error.message
        return self._error(f"answered HTTP {error.status_code}: {said:.300}. {advice}")

    def _error(self, what: str) -> MeetMixError:
        return MeetMixError(f"models.{self._name}: the server at {self._address} {what}")


def _leave_rate_limits_to_us(response: Any) -> None:
    """The client would retry each refused call by itself, at full concurrency, until its retries ran out."""
    if response.status_code == 429:
        response.headers["x-should-retry"] = "false"


def _retry_after(headers: Any) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(?:\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    date = parsedate_tz(headers.get("retry-after", ""))
    return max(0.0, mktime_tz(date) - time.time()) if date else None


def _advice_on_a_bad_request(message: str) -> str:
    if re.search(r"response_format|schema|grammar", message, re.IGNORECASE):
        return "Pruning and judging need a server and a model that can follow a JSON schema (structured outputs)."
    if "temperature" in message:
        return 'For a reasoning model, set reasoning_effort, as in reasoning_effort = "low".'
    return 'If it rejects an argument that MeetMix adds, set api_style = "openai", or extra_body = {}.'


def _read_key(name: str, model: Model) -> str | None:
    if model.key_variable is None:
        return None
    key = os.environ.get(model.key_variable, "").strip()
    if key and key.isascii() and key.isprintable():
        return key
    raise MeetMixError(f"models.{name}: the environment variable {model.key_variable} must hold the API key.")


def _without_limits(schema: Schema) -> Schema:
    plain = {keyword: value for keyword, value in schema.items() if keyword not in _NOT_IN_AZURES_SCHEMAS}
    if "items" in schema:
        plain["items"] = _without_limits(schema["items"])
    if "properties" in schema:
        plain["properties"] = {name: _without_limits(inner) for name, inner in schema["properties"].items()}
    return plain


def _text_of(content: str | list[dict[str, Any]] | None) -> str:
    """Mistral's API gives a list of parts, among which is the thinking."""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    # Half of a surrogate pair, as from an emoji that was cut in two, cannot be stored.
    return without_thinking(content or "").encode(errors="replace").decode()


def _as_text(content: str) -> str:
    return _CONTROL_TOKEN.sub(lambda match: f"{match[0][0]}\N{ZERO WIDTH SPACE}{match[0][1:]}", content)
