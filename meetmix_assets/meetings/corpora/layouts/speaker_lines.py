"""Transcripts as text: turns that start with a speaker's label, or stand under one."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from meetmix_assets.core.turns import Utterance
from meetmix_assets.meetings.corpora.layouts.call_headings import beside_the_names
from meetmix_assets.meetings.corpora.layouts.headers_and_footers import Page, is_rule
from meetmix_assets.meetings.corpora.layouts.label_patterns import (
    BY_PATTERN,
    labels_by_pattern,
    pattern_of_marks,
    with_a_line_for_each_label,
)
from meetmix_assets.meetings.corpora.layouts.labels import PLAIN, Label, Labels, Shape, find_labels, looks_like_a_name
from meetmix_assets.meetings.corpora.layouts.layout import LINES_TO_RECOGNISE, Document
from meetmix_assets.meetings.corpora.layouts.numbered_lines import without_line_numbers
from meetmix_assets.meetings.corpora.layouts.stamps import (
    HAS_A_CLOCK,
    STAMP_ALONE,
    STAMP_AT_THE_END,
    STAMP_IN_SPEECH,
    UNSPOKEN_STAMP,
)
from meetmix_assets.meetings.corpora.layouts.written_notes import TOPIC, without_linked_notes, written_sections

_LEFT_OF_MARKDOWN = re.compile(r"\\(?=[-+.!#*_()\[\]])")
_LABEL_IN_A_LINE = re.compile(
    r"(?:^|(?<=[.?!\u2026\"])\s+|(?<=[\u3002\uff1f\uff01])\s*)"
    r"([^\W\d_][^\s.?!,:\u3002\uff0c\uff1a]{0,30}(?: [^\s.?!,:]{1,30}){0,3})(?::\s|\uff1a)"
)


def read_lines(document: Document) -> list[Utterance]:
    lines, pattern = without_linked_notes(document.lines), document.speaker_pattern
    if not (pattern and any(map(pattern.match, lines))):  # It may match the numbers too.
        lines = without_line_numbers(lines)
    pattern = pattern or pattern_of_marks(lines)
    lines = with_a_line_for_each_label(lines, pattern) if pattern else _with_a_line_for_each_turn(lines)
    is_apart = [not above for above, line in zip(["", *lines], lines, strict=False) if line]
    lines = list(filter(None, lines))
    shape, labels = (BY_PATTERN, labels_by_pattern(lines, pattern)) if pattern else find_labels(lines)
    if shape == Shape("line's end") and (beside := beside_the_names(lines, labels)):
        lines = [line for number, line in enumerate(lines) if number not in beside]
        is_apart = [apart for number, apart in enumerate(is_apart) if number not in beside]
        shape, labels = find_labels(lines)
    if (written := written_sections(lines, labels)) or None in labels:
        kept = [number for number in _without_marks(lines, labels, shape) if number not in written]
        lines, labels, is_apart = ([column[number] for number in kept] for column in (lines, labels, is_apart))  # type: ignore[assignment]
    said = _speech(lines, labels)
    # A turn's own line ends where its speech does, before any time.
    shown = [
        speech if label and label.speech else line for line, label, speech in zip(lines, labels, said, strict=True)
    ]
    unspoken = Page(shown, labels, is_apart, shape).unspoken_lines()
    # In the plainest files, a line without a label is kept as it stands, and is given to nobody.
    goes_on = shape._replace(time_before=False) != PLAIN or any(label and label.is_set_off for label in labels[:30])
    goes_on |= shape.time_before and names_only_at_changes([label and label.name for label in labels])
    utterances: list[Utterance] = []
    speaker = None
    for number, (label, speech) in enumerate(zip(labels, said, strict=True)):
        if number in unspoken:
            continue
        if label:
            utterances.append((label.name or None, speech))
            speaker = (label.name or None) if goes_on or not label.speech else None
        else:
            utterances.append((speaker, speech))
    return utterances


def names_only_at_changes(names: Sequence[str | None]) -> bool:
    """Whether a line without a name goes on from the one above. Zoom instead omits the names that it does not know."""
    named = list(filter(None, names))
    running = sum(name is not None and name == following for name, following in pairwise(names))
    again = sum(name == following for name, following in pairwise(named))
    return len(named) > 1 and len(names) - len(named) > 1 and 20 * running <= len(named) and 4 * again <= len(named)


def _with_a_line_for_each_turn(lines: list[str]) -> list[str]:
    """Break up a transcript that is one long line. A label there recurs, each time after the end of a sentence."""
    filled = list(filter(None, lines))
    longest = max(filled, key=len, default="")
    if 2 * len(longest) < sum(map(len, filled)):
        return lines
    found = list(_LABEL_IN_A_LINE.finditer(longest))
    counts = Counter(label[1] for label in found)
    if not found or found[0].start() or len(counts) < 2 or max(counts.values()) < 2:
        return lines
    starts = [label.start(1) for label in found if counts[label[1]] > 1 or _stands_out(label, found)]
    turns = [longest[start:end].strip() for start, end in pairwise([*dict.fromkeys([0, *starts]), len(longest)])]
    return [turn for line in lines for turn in (turns if line is longest else [line])]


def _stands_out(label: re.Match[str], found: Sequence[re.Match[str]]) -> bool:
    """Someone who speaks once is known by a name of several words, or by the wide gap that the others have too."""
    is_wide = label[0].startswith("  ") and 2 * sum(other[0].startswith("  ") for other in found) > len(found)
    return is_wide or (" " in label[1] and looks_like_a_name(label[1]))


def _without_marks(lines: Sequence[str], labels: Labels, shape: Shape) -> list[int]:
    """Return the positions of the lines that are more than a time, or a mark of Markdown.

    Where names have a time beside them, a time alone heads a turn whose speaker is not known. It gets an empty label.
    """
    times = {number for number, line in enumerate(lines) if not labels[number] and STAMP_ALONE.fullmatch(line)}
    turns = [number for number, label in enumerate(labels) if label]
    is_markdown = shape != PLAIN or any(label and label.is_set_off for label in labels[:30])
    kept = []
    for number, line in enumerate(lines):
        above = labels[number - 1] if number else None
        is_between_turns = bool(turns) and turns[0] < number < turns[-1]
        if number not in times:
            is_a_mark = is_between_turns and is_markdown and (is_rule(line) or TOPIC.fullmatch(line))
            if labels[number] or not (is_a_mark or (above and not above.speech and is_rule(line))):
                kept.append(number)
        elif len(line) > 12 and not (turns and number > turns[0]):  # A date, which shows that this is a header.
            kept.append(number)
        elif shape.is_heading and shape.time_between:
            if above or number + 1 == len(lines) or labels[number + 1]:  # It is the whole of an answer.
                kept.append(number)
            else:
                labels[number] = Label("", "", shape)
                kept.append(number)
        elif len(times) == 1 and not shape.neighbour and not UNSPOKEN_STAMP.fullmatch(line.lstrip("# ")):
            kept.append(number)
    return kept


def _speech(lines: Sequence[str], labels: Labels) -> list[str]:
    """Return what each line says, without the times that the file puts before, after or within the speech."""
    said = [label.speech if label else _without_leading_time(line) for line, label in zip(lines, labels, strict=True)]
    head = [text for text in said[:LINES_TO_RECOGNISE] if text]
    timed = [text for text in head if HAS_A_CLOCK.search(text)]
    turns = sum(map(bool, labels[:LINES_TO_RECOGNISE])) or len(head)
    ending_in_a_time = sum(bool(STAMP_AT_THE_END.search(text[-60:])) for text in timed)
    if ending_in_a_time > 1 and (2 * ending_in_a_time > len(head) or ending_in_a_time >= max(turns, 3)):
        said = [text[:-60] + STAMP_AT_THE_END.sub("", text[-60:]) for text in said]
    elif sum(bool(STAMP_IN_SPEECH.search(text)) for text in timed) > 1:
        said = [STAMP_IN_SPEECH.sub("", text).strip() for text in said]
    if any(line.startswith(("**", "- **")) for line in lines[:LINES_TO_RECOGNISE]):
        said = [_LEFT_OF_MARKDOWN.sub("", text) for text in said]
    return said


def _without_leading_time(line: str) -> str:
    stamp = UNSPOKEN_STAMP.match(line)
    return line[stamp.end() :].lstrip() if stamp and line[stamp.end() :][:1].isspace() else line
