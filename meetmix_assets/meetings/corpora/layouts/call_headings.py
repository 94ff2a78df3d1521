"""The lines that stand beside the names in a call's transcript: the titles of its parts, and the speakers' jobs."""

import re
from collections.abc import Sequence

from meetmix_assets.core.language import ENDS_A_SENTENCE
from meetmix_assets.meetings.corpora.layouts.labels import Labels, is_long, looks_like_a_name

_PART = re.compile(
    r"(?:contents|presentation|(?:prepared|opening|closing) remarks"
    r"|(?:business |financial )?(?:outlook|guidance|overview|highlights|results)|"
    r"(?:questions?[- ](?:and|&)[- ]answers?|q ?& ?a)(?: session| section)?"
    r"|(?P<list>(?:call )?participants)|duration: \d+ minutes):?",
    re.IGNORECASE,
)


def beside_the_names(lines: Sequence[str], labels: Labels) -> set[int]:
    """Return the positions of those lines. `labels` are the names that stand alone above a speech."""
    parts = {number: found for number, line in enumerate(lines) if (found := _PART.fullmatch(line))}
    last_said = max([len(lines) // 2, *(number for number, line in enumerate(lines) if _is_speech(line))])
    closing_list = next((n for n, found in parts.items() if found["list"] and n > last_said), len(lines))
    return {*parts, *range(closing_list, len(lines)), *_jobs(lines, labels, set(parts))}


def _jobs(lines: Sequence[str], labels: Labels, parts: set[int]) -> set[int]:
    """A job on the line under its holder's name passes for the name, but is never without a name above it."""
    turns = [number for number, label in enumerate(labels) if label]
    under_a_name = {
        n for n in turns if n and n - 1 not in parts and " " in lines[n - 1] and looks_like_a_name(lines[n - 1])
    }
    names = {lines[number] for number in turns if number not in under_a_name}
    jobs = {number for number in under_a_name if lines[number] not in names}
    return jobs if len(jobs) > 2 and 3 * len(jobs) >= len(turns) else set()


def _is_speech(line: str) -> bool:
    return line.endswith(ENDS_A_SENTENCE) or is_long(line)
