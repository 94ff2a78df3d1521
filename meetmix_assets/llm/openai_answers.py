"""Reads the answers and errors of servers that speak OpenAI's chat API, each in its own dialect."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from openai.types import CompletionUsage
from openai.types.chat import ChatCompletion

from meetmix_assets.llm.engine import Answer, Schema
from meetmix_assets.llm.thinking import without_thinking

_FILTERED_PROMPT = re.compile(
    r"\b(?:content_filter|content_policy_violation|invalid_prompt)\b"  # OpenAI and Azure
    r"|violates usage guidelines"  # xAI
    r"|content exists risk"  # DeepSeek
    r"|data_inspection_failed"  # Alibaba
    r"|input was flagged",  # OpenRouter
    re.IGNORECASE,
)
_OVERFLOW = re.compile(
    r"context[ _](?:length|size|window)|maximum (?:model|prompt) length|input token count|prompt is too long",
    re.IGNORECASE,
)
# Gemini adds its cause, as in "content_filter: RECITATION", and some proxies pass on the cause alone.
_FILTERED_ANSWER = re.compile(
    r"content_filter|content_policy_violation|refusal|safety|recitation|prohibited_content|blocklist|spii",
    re.IGNORECASE,
)
# Together and Hugging Face's server have their own words for an answer that ended by itself.
_FINISHED = ("stop", "eos", "eos_token", "stop_sequence")
# The other fields of an error can hold the rejected input, which is a meeting's text.
_FIELDS_OF_A_REASON = ("error", "code", "message", "detail", "loc", "msg", "param", "metadata", "raw")


class NoAnswerError(Exception):
    """The message says what the server did in place of answering."""


def answer_in(completion: object) -> Answer:
    if not (isinstance(completion, ChatCompletion) and completion.choices):
        return _answer_without_a_choice(completion)
    choice = completion.choices[0]
    if _FILTERED_ANSWER.match(choice.finish_reason or "") or (choice.message and choice.message.refusal):
        answer = Answer("", 0, 0, "refusal", completion.system_fingerprint)
        return _with_usage(answer, completion.usage) if completion.usage else answer
    if choice.finish_reason == "length":  # Gemini sends no message if its thinking has used up the limit.
        answer = Answer(_text_of(choice.message.content) if choice.message else "", 0, 0, "length")
    elif choice.finish_reason not in _FINISHED:
        raise NoAnswerError(f"broke off an answer ({choice.finish_reason}). Run again.")
    elif not choice.message or choice.message.content is None:
        raise NoAnswerError("gave an answer with no content. Run again: the other answers are kept.")
    else:
        answer = Answer(_text_of(choice.message.content), 0, 0, "stop")
    if not completion.usage:
        raise NoAnswerError("did not answer with a chat completion and its usage. Choose a server that counts tokens.")
    return _with_usage(replace(answer, system_fingerprint=completion.system_fingerprint), completion.usage)


def _answer_without_a_choice(completion: object) -> Answer:
    # A router reports its provider's error with the status 200.
    if reason := reason_in(getattr(completion, "error", None)):
        if answer := answer_in_error(reason):
            return answer
        raise NoAnswerError(f"answered with an error: {reason}. Run again: the other answers are kept.")
    if not (isinstance(completion, ChatCompletion) and (completion.usage or completion.choices == [])):
        raise NoAnswerError("did not answer with a chat completion. Check that base_url ends in /v1.")
    # Gemini counts the tokens of a prompt that it blocks, and writes none.
    if completion.usage and completion.usage.prompt_tokens and not completion.usage.completion_tokens:
        return _with_usage(Answer("", 0, 0, "refusal", completion.system_fingerprint), completion.usage)
    raise NoAnswerError("gave a chat completion with no answer in it. Run again: the other answers are kept.")


def answer_in_error(reason: str) -> Answer | None:
    """Return the result of a request that was turned down for its own text, and so says nothing about the others."""
    if _FILTERED_PROMPT.search(reason):
        return Answer("", 0, 0, "refusal")
    return Answer("", 0, 0, "overflow") if _OVERFLOW.search(reason) else None


def reason_in(body: object) -> str:
    """Return the server's words in an error's body. The SDK's own message has them only in OpenAI's layout."""
    if isinstance(body, str) and body.startswith(("{", "[")):  # A gateway quotes the error of the server behind it.
        with suppress(ValueError):
            body = json.loads(body)
    if isinstance(body, dict):
        body = [body.get(field) for field in _FIELDS_OF_A_REASON]
    if isinstance(body, list):
        return ": ".join(filter(None, map(reason_in, body)))
    return " ".join(body.split()).rstrip(".") if isinstance(body, str) else ""


def ignores_schema(answer: Answer, schema: Schema) -> bool:
    """Whether a server that enforces the schema could not have given this answer, or this start of one."""
    text = re.sub(r"\s", "", answer.text)
    openings = [f'{{"{name}"' for name in schema["properties"]]
    if answer.finish_reason == "stop":
        return not (text.startswith(tuple(openings)) and _is_json(answer.text))
    starts_right = any(text.startswith(opening) or opening.startswith(text) for opening in openings)
    has_words_around = with_bare_json(answer).text != answer.text
    return has_words_around or not starts_right


def with_bare_json(answer: Answer) -> Answer:
    """Remove a code fence or words around the answer's JSON object. An answer with several objects stays as it is."""
    text = answer.text[answer.text.find("{") : answer.text.rfind("}") + 1]
    return replace(answer, text=text) if _is_json(text) else answer


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _with_usage(answer: Answer, usage: CompletionUsage) -> Answer:
    """OpenAI counts thinking among the completion's tokens. Gemini and xAI count it only in the total."""
    read, completion = usage.prompt_tokens, usage.completion_tokens
    if answer.finish_reason == "refusal":
        read = read or 0
    if not answer.text:  # Gemini leaves out a count of 0.
        completion = completion or 0
    if read is None or completion is None:
        raise NoAnswerError("does not count the prompt's and the answer's tokens. Choose a server that does.")
    written = max(completion, (usage.total_tokens or 0) - read)
    details = usage.completion_tokens_details
    thinking = written - completion or min(written, (details.reasoning_tokens or 0) if details else 0)
    return replace(answer, prompt_tokens=read, tokens=written, thinking_tokens=thinking)


def _text_of(content: str | list[dict[str, Any]] | None) -> str:
    """Mistral's API gives a list of parts, among which is the thinking."""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    # Half of a surrogate pair, as from an emoji that was cut in two, cannot be stored.
    return without_thinking(content or "").encode(errors="replace").decode()
