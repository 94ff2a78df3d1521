"""The engine for any server that speaks OpenAI's chat API: GPT-4o, `vllm serve`, llama.cpp and the like."""

import os
import random
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import replace
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import openai

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.core.rate_limit import RateLimit
from meetmix_assets.llm.engine import Answer, Request
from meetmix_assets.llm.openai_answers import (
    NoAnswerError,
    answer_in,
    answer_in_error,
    ignores_schema,
    reason_in,
    with_bare_json,
)
from meetmix_assets.llm.openai_requests import arguments_for, rejected_arguments
from meetmix_assets.study.models import Model

_OPENAI = "https://api.openai.com/v1"

# Waiting does not help with an empty account, or with one request that is larger than a whole minute's allowance.
_LASTING_LIMIT = re.compile(r"insufficient_quota|request too large", re.IGNORECASE)
# Gemini and xAI say this with the status 400.
_WRONG_KEY = re.compile(r"(?:incorrect|invalid|valid) api key|api key not valid", re.IGNORECASE)
_INVALID_REQUEST = (400, 422)
_LONGEST_BACKOFF, _LONGEST_RETRY_AFTER = 8.0, 120.0


class OpenAIEngine:
    def __init__(self, name: str, model: Model, changed_style: str | None = None, is_priced: bool = False) -> None:
        """`changed_style` is the model's API style, if the study first used it with the other one.

        `is_priced` says that a system's price will come from the answers' tokens.
        """
        self._name, self._model, self._changed_style, self._is_priced = name, model, changed_style, is_priced
        self._address = model.base_url or _OPENAI
        self._key = _read_key(name, model)
        # The SDK would retry each rate-limited call by itself, at full concurrency, until its retries ran out.
        self._client = openai.OpenAI(
            base_url=self._address, api_key=self._key or "none", timeout=model.timeout, max_retries=0
        )
        self._rate_limit = RateLimit(model.concurrency)
        self._rejected: frozenset[str] = frozenset()
        self._logged: set[str] = set()

    @property
    def identity(self) -> dict[str, Any]:
        model = self._model
        served: dict[str, Any] = {
            "engine": "openai",
            "precision": None,
            "model": model.served_identity,
            "extra_body": model.extra_body,
        }
        if self._is_priced and model.counts_thinking_apart:  # Answers cached without this field have too few tokens.
            served["counts thinking"] = True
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
            _with_retries(partial(self._client.models.list, timeout=30), min(1, self._model.max_retries))
        except openai.APIError as error:
            if isinstance(error, openai.APIConnectionError) or _is_wrong_key(error):
                raise self._explained(error) from None

    def close(self) -> None:
        self._client.close()

    def _slow_down(self, refusal: openai.RateLimitError) -> MeetMixError | None:
        """Make fewer calls, after a pause. Return an error if waiting has not helped, or cannot."""
        self._rate_limit.refused(_retry_after(refusal.response.headers))
        is_lasting = _LASTING_LIMIT.search(reason_in(refusal.body))
        if is_lasting or self._rate_limit.seconds_without_an_answer > self._model.timeout:
            return self._explained(refusal)
        self._log_once(log.info, "the server limits our rate, so the calls are slowed to match")
        return None

    def _ask(self, request: Request) -> Answer:
        answer = self._complete(request)
        had_less_room = answer.thinking_tokens and answer.tokens - answer.thinking_tokens < request.max_new_tokens
        if answer.finish_reason == "length" and (had_less_room or not answer.text):
            cure = "Raise reasoning_tokens" if self._model.reasoning else "Set reasoning_effort, which adds room for it"
            self._log_once(log.warning, f"the model's thinking used up an answer's token limit. {cure}.")
        if not (request.schema and ignores_schema(answer, request.schema)):
            return answer
        answer = with_bare_json(answer)
        if "response_format" in self._rejected or (request.is_usable and request.is_usable(answer)):
            return answer
        self._log_once(
            log.warning,
            "the server ignores response_format, so a question with an unusable answer is asked again with its JSON "
            "schema in the prompt. If calls still fail, choose a server with structured outputs.",
        )
        again = with_bare_json(self._complete(request, left_out={"response_format"}))
        counts = ("prompt_tokens", "tokens", "thinking_tokens")  # Both calls were paid for.
        return replace(again, **{name: getattr(answer, name) + getattr(again, name) for name in counts})

    def _complete(self, request: Request, left_out: Set[str] = frozenset()) -> Answer:
        arguments = arguments_for(request, self._model, self._rejected | left_out)
        try:
            completion = _with_retries(
                partial(self._client.chat.completions.create, **arguments), self._model.max_retries
            )
        except openai.RateLimitError:
            raise
        except openai.APIStatusError as error:
            reason = reason_in(error.body)
            if error.status_code in (*_INVALID_REQUEST, 403) and (answer := answer_in_error(reason)):
                return answer
            is_invalid = error.status_code in _INVALID_REQUEST and not _is_wrong_key(error)
            if not (is_invalid and (rejected := rejected_arguments(arguments, self._model, reason))):
                raise self._explained(error) from None
            answer = self._complete(request, left_out | rejected)  # If this fails too, they were not the cause.
            self._rejected |= rejected
            self._log_once(log.info, f"the server rejected a request, so calls leave out {', '.join(sorted(rejected))}")
            return answer
        except openai.APIError as error:
            raise self._explained(error) from None
        except ValueError:
            completion = None
        try:
            return answer_in(completion)
        except NoAnswerError as error:
            raise self._error(self._without_key(str(error))) from None
        except (ValueError, TypeError, AttributeError, KeyError) as error:
            raise self._error(f"gave an answer that cannot be read: {error}. The other answers are kept.") from None

    def _explained(self, error: openai.APIError) -> MeetMixError:
        if isinstance(error, openai.APITimeoutError):
            return self._error("did not answer in time. Raise timeout, or lower concurrency.")
        if not isinstance(error, openai.APIStatusError):
            return self._error("cannot be reached. Check base_url, and that the server is running.")
        if _is_wrong_key(error):  # The server's message is not shown, as it may quote part of the key.
            variable = self._model.key_variable
            return self._error(
                f"does not accept the key in {variable}."
                if variable
                else "needs a key. Set api_key_env to the name of the environment variable that holds it."
            )
        reason = self._without_key(reason_in(error.body)) or "it gave no reason"
        return self._error(f"answered HTTP {error.status_code}: {reason:.300}. {_advice(error, reason)}")

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text

    def _error(self, what: str) -> MeetMixError:
        return MeetMixError(f"models.{self._name}: the server at {self._address} {what}")

    def _log_once(self, write: Callable[[str], None], message: str) -> None:
        if message not in self._logged:
            self._logged.add(message)
            write(f"models.{self._name}: {message}")


def _with_retries(call: Callable[[], object], retries: int) -> object:
    for attempt in range(retries):
        try:
            return call()
        except openai.APIError as error:
            if not _is_temporary(error):
                raise
            asked = _retry_after(error.response.headers) if isinstance(error, openai.APIStatusError) else None
            backoff = min(2**attempt / 2, _LONGEST_BACKOFF) * random.uniform(0.75, 1)
            time.sleep(min(asked or backoff, _LONGEST_RETRY_AFTER))
    return call()


def _is_temporary(error: openai.APIError) -> bool:
    """A rate limit does not count, because `generate` slows all the calls down for it."""
    if isinstance(error, openai.APIStatusError):
        return error.status_code in (408, 409) or error.status_code >= 500
    return isinstance(error, openai.APIConnectionError)


def _is_wrong_key(error: openai.APIError) -> bool:
    return isinstance(error, openai.AuthenticationError) or bool(_WRONG_KEY.search(reason_in(error.body)))


def _retry_after(headers: Any) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(?:\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    date = parsedate_tz(headers.get("retry-after", ""))
    return max(0.0, mktime_tz(date) - time.time()) if date else None


def _advice(error: openai.APIStatusError, reason: str) -> str:
    if _is_temporary(error):
        return "Run again later."
    if error.status_code not in _INVALID_REQUEST:
        return {
            402: "Check your account's balance.",
            403: "Check that your key may use this model.",
            413: "Lower the window, or let the server take larger requests.",
            429: "Check your quota and its tokens a minute. To wait longer for it, raise timeout.",
        }.get(error.status_code, "Check id and base_url.")
    if re.search(r"response_format|schema|grammar", reason, re.IGNORECASE):
        return "Pruning and judging need a server and a model that can follow a JSON schema (structured outputs)."
    if "temperature" in reason:
        return 'For a reasoning model, set reasoning_effort, as in reasoning_effort = "low".'
    return 'Check id and extra_body. If it rejects an argument that MeetMix adds, set api_style = "openai".'


def _read_key(name: str, model: Model) -> str | None:
    if model.key_variable is None:
        return None
    key = os.environ.get(model.key_variable, "").strip()
    if key and key.isascii() and key.isprintable():
        return key
    raise MeetMixError(f"models.{name}: the environment variable {model.key_variable} must hold the API key.")
