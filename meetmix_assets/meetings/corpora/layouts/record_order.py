"""Puts records in the order in which they were spoken. A recogniser may list one channel after the other."""

import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import groupby, pairwise
from typing import Any

_START = re.compile(
    r"(?:start(?:ed|s)?|begin|offset)(?:time|timestamp|ts|offset|at)?(?:in)?(?:s|ms|m?secs?|millis|(?:milli)?seconds|ticks)?"
)
_ANY_TIME = ("timestamp", "timestamps", "timestampms", "time", "timems", "timecode", "ts", "offsets", "createdat")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d+(?:[.,]\d+)?)")
_TWELVE_HOURS = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?\s?([ap])\.? ?m\.?", re.IGNORECASE)
_DURATION = re.compile(r"(?:PT)?(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:[.,]\d+)?)S?)?", re.IGNORECASE)
_FEWEST_RECORDS_IN_A_PART = 3


def start_of(record: Mapping[str, Any]) -> float | None:
    """Return when the record starts, in the file's own unit."""
    keys = [*filter(_START.fullmatch, record), *_ANY_TIME, *(["from"] if _is_a_span(record) else [])]
    return next((time for key in keys if (time := _as_time(record.get(key))) is not None), None)


def spoken_order(starts: Sequence[float | None], speakers: Sequence[Hashable], are_words: bool = False) -> list[int]:
    """Return the records' positions in order of time, or as they are where the times do not show a better order."""
    as_listed = list(range(len(starts)))
    times: list[float] = []
    for start in starts:  # Punctuation has no time, and stays with its word.
        times.append(start if start is not None else times[-1] if times else 0)
    # Words that are listed turn by turn would be shuffled together where two people speak at once.
    are_in_turns = are_words and len(list(groupby(speakers))) > len(set(speakers))
    if 2 * starts.count(None) >= len(starts) or are_in_turns or _clock_restarts(times, speakers):
        return as_listed
    return sorted(as_listed, key=times.__getitem__)


def _is_a_span(record: Mapping[str, Any]) -> bool:
    """Whether `from` is a time, and not the number of whoever speaks."""
    start, end = _as_time(record.get("from")), _as_time(record.get("to", record.get("from")))
    return start is not None and end is not None and (start < end or ":" in str(record["from"]))


def _clock_restarts(times: Sequence[float], speakers: Sequence[Hashable]) -> bool:
    """Whether the records are parts of one conversation, such as several recordings, that each have their own clock."""
    restarts = [n for n in range(1, len(times)) if times[n] < times[n - 1] / 2]
    parts = [set(speakers[start:end]) for start, end in pairwise([0, *restarts, len(times)])]
    steps_back = sum(later < earlier for earlier, later in pairwise(times)) - len(restarts)
    are_in_order = 10 * steps_back < len(times) and len(times) >= _FEWEST_RECORDS_IN_A_PART * len(parts)
    return are_in_order and any(earlier & later for earlier, later in pairwise(parts))


def _as_time(value: object) -> float | None:
    if isinstance(value, int | float):
        return value
    if isinstance(value, list):  # A start and an end.
        return _as_time(value[0]) if value else None
    if isinstance(value, dict) and (start := start_of(value)) is not None:
        return start
    if isinstance(value, dict):
        seconds = _as_time(value.get("relative", value.get("seconds", 0 if "nanos" in value else None)))
        return None if seconds is None else seconds + (_as_time(value.get("nanos")) or 0) / 1e9
    if not isinstance(value, str) or not (written := value.strip()):
        return None
    if found := _TWELVE_HOURS.fullmatch(written):
        hour = int(found[1]) % 12 + 12 * (found[4].lower() == "p")
        return 3600 * hour + 60 * int(found[2]) + int(found[3] or 0)
    if found := _CLOCK.fullmatch(written) or _DURATION.fullmatch(written):
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in found.groups("0"))
        return 3600 * hours + 60 * minutes + seconds
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(written).timestamp()
    return None
