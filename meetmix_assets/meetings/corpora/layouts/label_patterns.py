"""Labels that one regular expression finds: a corpus's `speaker_pattern`, or the marks of a published record."""

import re
from collections.abc import Sequence
from itertools import pairwise

from meetmix_assets.meetings.corpora.layouts.labels import PLAIN_LABEL, Label, Labels, Shape
from meetmix_assets.meetings.corpora.layouts.stamps import STAMP

BY_PATTERN = Shape("pattern")

_LEADING_STAMP = re.compile(rf"{STAMP}\s*")
_NAME = r"[^\s:\uff1a(\uff08\u3001\u3002]"
_TITLE = "[君員長臣官人局]"
# A mark, a name and a space. A name has a space of its own within its brackets, or before a title or a wide gap.
_AFTER_A_MARK = re.compile(
    rf"^[\u25cb\u25ef\u3007\u25ce\u25c6\u25c7\u25cf](?: (?=\S{{1,20}}(?:{_TITLE}|\uff09)(?: |$)))?"
    rf"(?P<speaker>{_NAME}{{0,30}}[(\uff08][^)\uff09]{{1,40}}[)\uff09](?:{_NAME}{{0,10}}{_TITLE}(?= |$))?"
    rf"|{_NAME}{{1,12}} {_NAME}{{1,12}}(?:君|議員|委員|さん|氏|(?=  ))(?= |$)|{_NAME}{{1,30}}(?= |$))(?![:\uff1a])\s*"
)
_BEFORE_ITS_NUMBER = re.compile(r"^(?P<speaker>[^\[\]]{1,200}?)\s+\[(?P<number>\d+)\]$")


def pattern_of_marks(lines: Sequence[str]) -> re.Pattern[str] | None:
    """Return the pattern of labels such as `○山田君` or `Operator [1]`, if the lines have those."""
    numbered = [found for line in lines if line.endswith("]") and (found := _BEFORE_ITS_NUMBER.match(line))]
    count_on = [int(found["number"]) for found in numbered] == list(range(1, len(numbered) + 1))
    if count_on and len({found["speaker"] for found in numbered}) < len(numbered):
        return _BEFORE_ITS_NUMBER
    names = [found["speaker"] for found in map(_AFTER_A_MARK.match, lines) if found]
    recur = len(set(names)) < len(names) or all(name.endswith(("君", "員", "長", "\uff09")) for name in names)
    if names and recur and len(names) > sum(bool(PLAIN_LABEL.match(line)) for line in lines):
        return _AFTER_A_MARK
    return None


def with_a_line_for_each_label(lines: Sequence[str], pattern: re.Pattern[str]) -> list[str]:
    """A pattern without `^` may find several turns in a line."""
    return [
        line[start:end].strip()
        for line in lines
        for start, end in pairwise([*sorted({0, *(found.start() for found in pattern.finditer(line))}), len(line)])
    ]


def labels_by_pattern(lines: Sequence[str], pattern: re.Pattern[str]) -> Labels:
    return [_label(line, pattern) for line in lines]


def _label(line: str, pattern: re.Pattern[str]) -> Label | None:
    """The audit suggests a pattern from lines that have lost their times, so it must also match after a time."""
    stamp = _LEADING_STAMP.match(line)
    for text in (line[stamp.end() :], line) if stamp else (line,):
        # A line has lost the space at its end, which a pattern for `Ana > ` needs where Ana's speech is on the next.
        found = pattern.match(text) or pattern.match(f"{text} ")
        if found and (name := (found["speaker"] or "").strip()):
            # A pattern may also match the speech, in a group of that name.
            said = (found.groupdict().get("text") or "") + text[found.end() :]
            return Label(name, said.strip(), BY_PATTERN)
    return None
