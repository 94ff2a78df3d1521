"""Errors that a user can fix, and helpers for wording their messages."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Literal

Severity = Literal["error", "warning", "note"]
"""What a failed check means: results are wrong, results may mislead, or there is something to know."""


class MeetMixError(Exception):
    """An error that the user can fix, shown without a traceback.

    Its message names the file, row or key at fault, and says how to fix it.
    """


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the closest valid spelling, or that lists the choices if none is close."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(wrong.lower(), by_lowercase, n=1):
        return f"Did you mean '{by_lowercase[nearest[0]]}'?"
    if not by_lowercase:
        return "There are none to choose from."
    return f"Choose from: {some_of(list(by_lowercase.values()), most=20)}."


def some_of(items: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    """Join the first `most` items, and say how many more there are."""
    rest = f"{separator}and {len(items) - most} more" if len(items) > most else ""
    return separator.join(items[:most]) + rest


def problems_in(source: object, problems: Sequence[str]) -> MeetMixError:
    """Return one error that lists a file's problems, so that the user can fix them all at once."""
    if len(problems) == 1:
        return MeetMixError(f"{source}: {problems[0]}")
    return MeetMixError(f"{source} has {len(problems)} problems:\n  " + some_of(problems, 20, "\n  "))
