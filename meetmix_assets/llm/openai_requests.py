"""Turns a request into the arguments of a chat completion, without those that the server has rejected."""

import json
import re
from collections.abc import Set
from typing import Any

from meetmix_assets.llm.engine import Request, Schema
from meetmix_assets.study.models import Model

# A server tokenises a message together with its template, so a control token that is spelt out in the message would act
# as a real one.
_CONTROL_TOKEN = re.compile(
    r"<\|[^|<>\s]{1,40}\|?>|<\w{1,40}\|>|</?(?:s|bos|eos|think)>|<(?:start|end)_of_turn>|\[/?(?:INST|THINK)\]"
)
# Azure refuses a strict schema that has one of these. Each question checks its answer anyway.
_NOT_IN_AZURES_SCHEMAS = ("pattern", "maxLength", "minItems", "maxItems", "minimum", "maximum")
_NOT_UNDERSTOOD = re.compile(
    r"unknown|unrecogni[sz]ed|unexpected|unsupported|unavailable|not (?:support|permitted|allowed)", re.IGNORECASE
)
_SCHEMA_IN_WORDS = "\n\nAnswer with nothing but one JSON object that follows this JSON schema:\n"
# A model that is not held to the schema may add a code fence, indentation or a sentence.
_ROOM_FOR_LOOSE_JSON = 256


def arguments_for(request: Request, model: Model, left_out: Set[str]) -> dict[str, Any]:
    """In place of `max_completion_tokens` there is `max_tokens`, and in place of `response_format` the prompt."""
    messages = [message | {"content": _as_text(message["content"])} for message in request.chat]
    limit = request.max_new_tokens
    arguments: dict[str, Any] = {}
    if request.schema:
        allowed = _without_limits(request.schema) if model.takes_openais_parameters else request.schema
        schema = {"name": "answer", "schema": allowed, "strict": True}
        arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
        if "response_format" in left_out:
            messages[-1]["content"] += _SCHEMA_IN_WORDS + json.dumps(_without_limits(request.schema))
            limit += _ROOM_FOR_LOOSE_JSON
    if model.reasoning_effort:
        arguments["reasoning_effort"] = model.reasoning_effort
    if model.reasoning_effort in (None, "none"):
        arguments |= {"temperature": 0, "seed": 0}
    else:  # Such a model takes no temperature, and its thinking counts towards the limit.
        limit += model.reasoning_tokens
    # OpenAI has retired `max_tokens`, and some other servers ignore `max_completion_tokens`.
    takes_new_name = model.takes_openais_parameters and "max_completion_tokens" not in left_out
    arguments["max_completion_tokens" if takes_new_name else "max_tokens"] = limit
    extras = _without(left_out, model.request_extras) if model.extra_body is None else model.extra_body
    return {"model": model.id, "messages": messages, **_without(left_out, arguments), "extra_body": extras}


def rejected_arguments(arguments: dict[str, Any], model: Model, reason: str) -> set[str]:
    """Return the arguments to leave out of a request that the server has called invalid, if any could help.

    They are never the user's own, nor the temperature, without which the answer would not be greedy.
    """
    optional = arguments.keys() & {"seed", "max_completion_tokens", "response_format"}
    if model.extra_body is None:
        optional |= arguments["extra_body"].keys()
    if "response_format" in optional and re.search(r"response_format|json_schema", reason):
        return {"response_format"}  # Whatever is wrong with it, the schema can go in the prompt.
    named = optional.intersection(re.findall(r"\w+", reason)) if _NOT_UNDERSTOOD.search(reason) else None
    # Not every server says what it rejects, and a greedy answer needs no seed.
    return named or optional & {"seed"}


def _without(names: Set[str], fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}


def _without_limits(schema: Schema) -> Schema:
    plain = {keyword: value for keyword, value in schema.items() if keyword not in _NOT_IN_AZURES_SCHEMAS}
    if "items" in schema:
        plain["items"] = _without_limits(schema["items"])
    if "properties" in schema:
        plain["properties"] = {name: _without_limits(inner) for name, inner in schema["properties"].items()}
    return plain


def _as_text(content: str) -> str:
    return _CONTROL_TOKEN.sub(lambda match: f"{match[0][0]}\N{ZERO WIDTH SPACE}{match[0][1:]}", content)
