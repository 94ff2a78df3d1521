"""Calls a user's own recogniser, in the process that `core.user_function` starts for it."""

import inspect
import operator
from collections.abc import Callable, Iterable
from typing import Any

from meetmix_assets.core.user_function_process import WrongAnswerError

USAGE = "It must take a text, and may also take language."

_WRONG = (
    "gave a wrong kind of answer. It must return a list of the names, each as a string or as a pair (start, end) "
    "within the text."
)


def call(function: Callable[..., object], text: str, language: str) -> list[str | tuple[int, int]]:
    takes_language = "language" in inspect.signature(function).parameters
    answer = function(text, language=language) if takes_language else function(text)
    if isinstance(answer, str) or not isinstance(answer, Iterable):
        raise WrongAnswerError(_WRONG)
    return [name if isinstance(name, str) else _span(name, text) for name in answer]


def _span(pair: Any, text: str) -> tuple[int, int]:
    try:
        start, end = map(operator.index, pair)
    except (TypeError, ValueError):
        raise WrongAnswerError(_WRONG) from None
    if not 0 <= start < end <= len(text):
        raise WrongAnswerError(_WRONG)
    return start, end
