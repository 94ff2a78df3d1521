"""Suggests a `speaker_pattern` for a transcript in which no speakers were found."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence

_MARKS = r"[^\w\s.,'?!\u2019\u3001\u3002]{1,4}"
# What may stand before a name, and the first marks after it. A hyphen or a bracket can also be part of a name.
_AROUND_A_NAME = re.compile(rf"(?P<number>\d+[.)]? )?(?P<before>{_MARKS} ?)?\w")
_LONGEST_NAME, _MOST_CANDIDATES = 60, 8


def likely_speaker_pattern(lines: Sequence[str]) -> str | None:
    """Return, as a string of TOML, the pattern by which the most lines start with a name that recurs."""
    candidates = Counter(pattern for line in lines for pattern in dict.fromkeys(_patterns_that_fit(line)))
    scores = {pattern: _recurring_names(pattern, lines) for pattern, _ in candidates.most_common(_MOST_CANDIDATES)}
    best = max(scores, key=scores.__getitem__, default=None)
    if best is None or 5 * scores[best] < len(lines):
        return None
    return json.dumps(best, ensure_ascii=False) if "'" in best else f"'{best}'"


def _patterns_that_fit(line: str) -> Iterator[str]:
    if start := _AROUND_A_NAME.match(line):
        before = (r"\d+[.)]?\s+" if start["number"] else "") + _literally(start["before"] or "")
        for after in re.finditer(rf" ?{_MARKS} ?|\. ", line[start.end() : start.end() + _LONGEST_NAME]):
            yield rf"^{before}(?P<speaker>[^:]{{1,{_LONGEST_NAME}}}?){_literally(after[0])}"


def _literally(marks: str) -> str:
    """The file may have more spaces than the transcript kept."""
    return r"\s+".join(map(re.escape, marks.split(" ")))


def _recurring_names(pattern: str, lines: Sequence[str]) -> int:
    names = Counter(found["speaker"] for line in lines if (found := re.match(pattern, line)))
    recurring = sum(count for count in names.values() if count > 1)
    return recurring if len(names) > 1 and 2 * recurring >= names.total() else 0
