"""Errors that a user can put right, and the wording they share."""

import difflib
from collections.abc import Iterable, Sequence


class MeetMixError(Exception):
    """Names the file, row or key at fault and the fix. Shown without a traceback."""


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """A sentence with the nearest right spelling, or with the choices when none is near."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(wrong.lower(), by_lowercase, n=1):
        return f"Did you mean '{by_lowercase[nearest[0]]}'?"
    if not by_lowercase:
        return "There are none to choose from."
    return f"Choose from: {some_of(list(by_lowercase.values()), most=20)}."


def some_of(items: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    """The first few items, and how many more there are."""
    rest = f"{separator}and {len(items) - most} more" if len(items) > most else ""
    return separator.join(items[:most]) + rest


def problems_in(source: object, problems: Sequence[str]) -> MeetMixError:
    """One error for everything wrong with a file, so that it can be mended in one go."""
    if len(problems) == 1:
        return MeetMixError(f"{source}: {problems[0]}")
    return MeetMixError(f"{source} has {len(problems)} problems:\n  " + some_of(problems, 20, "\n  "))
