"""Finds the speakers' labels in a transcript's lines, whatever product wrote them.

A line is tried against each way of ending a label, with any time and Markdown set aside. The way and the places of the
times make its shape. The file's shape is the one in which the most labels recur, and only that shape counts as a label.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from meetmix_assets.core.language import ENDS_A_SENTENCE, with_spaces
from meetmix_assets.core.turns import Utterance
from meetmix_assets.meetings.corpora.layouts.layout import LINES_TO_RECOGNISE
from meetmix_assets.meetings.corpora.layouts.stamps import EMPHASIS, STAMP, STAMP_ALONE

PLAIN_LABEL = re.compile(r"(?:>>|-)?\s?(\w[^\s:?!\uff1a]{0,40}(?: [^\s:?!\uff1a]{1,40}){0,7}) ?:(?:\s|$)")

_GAP = r"[ \t]*+(?:[-|,\N{EN DASH}\N{EM DASH}\N{MIDDLE DOT}\N{BULLET}][ \t]*+)?"
# In the order in which they are preferred.
_ENDINGS = {
    "colon": rf" ?(?::{EMPHASIS}(?:\s+|$)|\uff1a{EMPHASIS}\s*)",
    "line's end": "$",
    "column": r"(?: *\t\s*| \| )",
    "space": r"(?(between)|(?<=[\]>)*\u3011]))\s+",  # Only a time, brackets or bold type can show where the name ends.
    "dash": r" [-\N{EN DASH}\N{EM DASH}] ",
    "tight colon": r":(?![\d/:])",
}
_PATTERNS = {
    kind: re.compile(
        rf"(?P<bullet>[-*+>\N{{BULLET}}]+ |>>|#+ |\| )?+"
        rf"(?:{EMPHASIS}(?P<before>{STAMP}){EMPHASIS}(?::? |{_GAP}){_GAP})?+"
        rf"(?P<bold>{EMPHASIS})(?P<name>[^\s:\uff1a][^:\uff1a\t]{{0,119}}?){EMPHASIS}"
        rf"(?:(?P<gap>{_GAP}){EMPHASIS}(?P<between>{STAMP}){EMPHASIS})?{ending}"
        rf"(?:{EMPHASIS}(?P<after>{STAMP}){EMPHASIS}(?:\s*[-|:]?\s+|$))?"
    )
    for kind, ending in _ENDINGS.items()
}
_IN_BRACKETS = re.compile(r"\[[^\]]+\]|<[^>]+>|\([^)]+\)|\u3010[^\u3011]+\u3011")
_ADDRESS = re.compile(r" ?[(<][^\s@]+@[^\s@]+[)>]$")
_UNKNOWN_ENDING = re.compile(r"\s[=>~]+$")
_NUMBERED_SPEAKER = re.compile(r"[^\W\d_]+[ _-]?\d{1,3}|(?i:speaker)[ _][A-Z]")
# The European Parliament's records mark a speech's language, as in `(DE)`.
_LANGUAGE = re.compile("BG|CS|DA|DE|EL|EN|ES|ET|FI|FR|GA|HR|HU|IT|LT|LV|MT|NL|PL|PT|RO|SK|SL|SV")
_SPOKEN = re.compile(
    r"\bI(?= [a-z]|['\u2019])|\b(?i:we|let['\u2019]?s|let us|okay|welcome|hello|hi|thanks|thank you|everyone|everybody"
    r"|good (?:morning|afternoon|evening)|bonjour|merci|nous|hallo|willkommen|danke|wir|ich|hola|gracias|buenos)\b"
)
_MISTYPED = re.compile(
    r"(?P<name>\w[^:;]{0,60}?)(?:\s*(?P<colon>(?<!\d):|:(?!\d))(?!//)|\s*;\s*| [-\N{EN DASH}\N{EM DASH}] )(?=\S)"
)
_JOB_TITLE = re.compile(r" (?:--?|[\N{EN DASH}\N{EM DASH}]) (?:(?:[A-Z&]\S*|--?|of|and|for|the)(?: |$)){1,14}$")
_PARTICLES = frozenset("al bin da de del della den der di do dos du el la le van von y zu".split())  # noqa: SIM905
_MOST_WORDS_IN_A_NAME, _MOST_WORDS_IN_A_HEADING = 6, 12
_MOST_LINES_ABOVE_A_HEADING, _MOST_LONG_LINES_IN_A_HEADER = 30, 5


class Shape(NamedTuple):
    ending: str
    time_before: bool = False
    time_between: bool = False
    time_after: bool = False
    neighbour: int = 0
    """For a name on a line of its own: 1 if its time is on the next line, and -1 if on the one before."""

    @property
    def has_times(self) -> bool:
        return self.time_before or self.time_between or self.time_after or bool(self.neighbour)

    @property
    def is_heading(self) -> bool:
        return self.ending == "line's end"


PLAIN = Shape("colon")


class Label(NamedTuple):
    name: str
    speech: str
    """The rest of the line. It is empty under a heading."""
    shape: Shape = PLAIN
    is_set_off: bool = False
    """Whether brackets, bold type or a wide gap mark it out, as they never do in speech."""
    with_its_time: str = ""
    """The speech with the time that follows the label, in case that was spoken."""


Labels = list[Label | None]


def find_labels(lines: Sequence[str], in_cues: bool = False) -> tuple[Shape, Labels]:
    """Return the shape of the labels, and each line's label. In a caption's cues, a name has no time beside it."""
    head = lines[:LINES_TO_RECOGNISE]
    shape = PLAIN if _is_plain(head) else _likeliest_shape(head, in_cues)
    if shape == PLAIN and not in_cues and 2 * sum(bool(PLAIN_LABEL.match(line)) for line in head) < len(head):
        shape = _shape_above_long_speeches(lines)
    plain = list(map(PLAIN_LABEL.match, lines)) if shape == PLAIN else [None] * len(lines)
    parsed = [
        Label(found[1], line[found.end() :]) if found else _parse(line, shape.ending)
        for line, found in zip(lines, plain, strict=True)
    ]
    if all(found and found[1].isascii() and found.end() < found.endpos for found in plain):  # Nothing is in doubt.
        return shape, parsed
    labels = _labels_of_shape(lines, shape, parsed)
    return shape, _with_mistyped_labels(lines, labels) if shape == PLAIN and not in_cues else labels


def labelled(line: str) -> Utterance:
    """Read one line of the plainest shape, `Speaker: text`."""
    label = PLAIN_LABEL.match(line)
    return (label[1], line[label.end() :]) if label and line[label.end() :] else (None, line)


def looks_like_a_name(text: str) -> bool:
    words = text.split()
    if len(words) > _MOST_WORDS_IN_A_NAME or _reads_as_speech(text):
        return False
    return all(not word[0].islower() or word in _PARTICLES for word in words) and len(with_spaces(text).split()) <= 8


def sounds_spoken(text: str) -> bool:
    """Whether the text has a greeting or the first person, which headers and written notes seldom do."""
    return bool(_SPOKEN.search(text))


def is_long(line: str) -> bool:
    """Whether the line is too long for a heading."""
    return len(line.split()) > _MOST_WORDS_IN_A_HEADING


def is_numbered_speaker(label: Label) -> bool:
    """Whether it is a recogniser's label, such as `[speaker 0]`. No sound, such as `[music]`, has a number."""
    return label.is_set_off and bool(_NUMBERED_SPEAKER.fullmatch(label.name))


def _shape_above_long_speeches(lines: Sequence[str]) -> Shape:
    """Look for headings again with the speeches cut short, since the first few can fill all the first lines."""
    is_speech = [_reads_as_speech(line) or is_long(line) for line in lines]
    kept = [n for n in range(len(lines)) if n < 1 or not all(is_speech[n - 1 : n + 2])][: 3 * LINES_TO_RECOGNISE]
    sample = [lines[number] for number in kept]
    if not (shape := _likeliest_shape(sample, in_cues=False)).is_heading:
        return PLAIN
    labels = _labels_of_shape(sample, shape, [_parse(line, shape.ending) for line in sample])
    # In speech without punctuation, a line such as `Okay` would pass for a name.
    ends = [above.endswith(ENDS_A_SENTENCE) for above, label in zip(sample, labels[1:], strict=False) if label]
    names = Counter(label.name for label in labels if label and label.name[0].isalpha() and not label.name.islower())
    # Nor is a sound such as `<laugh/>` a name, or a line that has much speech above it.
    first = next((number for number, label in zip(kept, labels, strict=True) if label), 0)
    starts_the_speech = sum(is_speech[:first]) <= max(3, first / 4)
    is_likely = shape.has_times or (2 * sum(ends) > len(ends) and max(names.values(), default=0) > 1)
    return shape if is_likely and starts_the_speech else PLAIN


def _with_mistyped_labels(lines: Sequence[str], labels: Labels) -> Labels:
    """A label that was typed by hand may lack the space after its colon, or have another mark in its place."""
    speakers = {label.name for label in labels if label}
    are_common = 2 * sum(map(bool, labels)) > len(labels)

    def mistyped(line: str) -> Label | None:
        if not (found := _MISTYPED.match(line)):
            return None
        name, has_a_colon = found["name"], bool(found["colon"])
        is_a_sentence = line.endswith(ENDS_A_SENTENCE) or sounds_spoken(line[found.end() :])
        if name in speakers:
            is_a_label = has_a_colon or (is_a_sentence and are_common)
        else:
            is_a_label = has_a_colon and is_a_sentence and are_common and looks_like_a_name(name)
        return Label(name, line[found.end() :]) if is_a_label else None

    return [label or mistyped(line) for line, label in zip(lines, labels, strict=True)]


def _is_plain(head: Sequence[str]) -> bool:
    """Most files are `Speaker: text` throughout, and need no other shape tried."""
    speeches = [found.string[found.end() :] for found in map(PLAIN_LABEL.match, head) if found]
    timed = sum(speech.lstrip("[(<#*_ \t")[:1].isdigit() for speech in speeches)
    labelled_share = len(speeches) / len(head) if head else 1
    return labelled_share >= 0.75 and timed <= len(speeches) / 2


def _reads_as_speech(text: str) -> bool:
    ends_in_an_initial = re.search(r"\b(?:[A-Z]|Jr|Sr|PhD)\.$", text)
    return text.endswith((*ENDS_A_SENTENCE, ",", "\uff0c", "\N{HORIZONTAL ELLIPSIS}")) and not ends_in_an_initial


def _parse(line: str, ending: str) -> Label | None:
    found = None if STAMP_ALONE.fullmatch(line) else _PATTERNS[ending].match(line)
    if found is None or not any(map(str.isalnum, found["name"])) or _UNKNOWN_ENDING.search(found["name"]):
        return None
    name = found["name"].strip()
    bracketed = _IN_BRACKETS.fullmatch(name)
    shape = Shape(ending, *(found[place] is not None for place in ("before", "between", "after")))
    is_set_off = bool(bracketed or found["bold"] or (found["bullet"] or "").startswith("#"))
    is_set_off |= shape.time_between and (found["gap"] not in ("", " ") or not found["between"][0].isdigit())
    name = name[1:-1].strip() if bracketed else _ADDRESS.sub("", name) or name
    speech = line[found.end() :].removesuffix(" |") if found["bullet"] == "| " else line[found.end() :]
    return Label(name, speech, shape, is_set_off, line[found.start("after") :] if shape.time_after else speech)


def _likeliest_shape(head: Sequence[str], in_cues: bool) -> Shape:
    scores = {PLAIN: 0.1}
    by_colon = [_parse(line, "colon") for line in head]
    for ending in ("colon", "line's end", "space") if in_cues else _ENDINGS:
        parsed = by_colon if ending == "colon" else [_parse(line, ending) for line in head]
        shapes = list(dict.fromkeys(label.shape for label in parsed if label))
        if Shape("line's end") in shapes and not in_cues and any(map(STAMP_ALONE.fullmatch, head)):
            shapes += [Shape(ending, neighbour=1), Shape(ending, neighbour=-1)]
        for shape in (shape for shape in shapes if not (in_cues and shape.has_times)):
            labels = _labels_of_shape(head, shape, parsed)
            scores[shape] = max(scores.get(shape, 0), _score(head, shape, labels, by_colon, in_cues))
    return max(scores, key=scores.__getitem__)


def _score(head: Sequence[str], shape: Shape, labels: Labels, by_colon: Labels, in_cues: bool) -> float:
    """Count the labels that have this very shape, or return 0 if they are more likely to be something else."""
    found = [label for label in labels if label and label.shape == shape._replace(neighbour=0)]
    names = Counter(label.name for label in found)
    recurring = sum(count for count in names.values() if count > 1)
    are_set_off = all(label.is_set_off for label in found)
    if not found or (shape.ending != "colon" and not shape.has_times and all(map(_LANGUAGE.fullmatch, names))):
        return 0
    if shape.ending == "colon":
        is_common = 2 * len(found) > sum(not STAMP_ALONE.fullmatch(line) for line in head)
        return len(found) if is_common or (shape.has_times and len(found) > 1) else recurring
    # Among `Speaker: text` turns, a line such as `Break  10:30` or `## Budget` is no label.
    others = [
        colon
        for colon, label, line in zip(by_colon, labels, head, strict=True)
        if not label and not STAMP_ALONE.fullmatch(line)
    ]
    if 2 * sum(bool(colon and colon.speech) for colon in others) > len(others) and (
        shape.is_heading or len(others) > len(found)
    ):
        return 0
    first = next(number for number, label in enumerate(labels) if label)
    if in_cues:  # `[Music]` is no speaker.
        return len(found) if are_set_off and first == 0 and (len(names) > 1 or is_numbered_speaker(found[0])) else 0
    if shape.is_heading and shape.has_times:
        is_likely = recurring or (len(found) > 1 and not shape.time_before) or are_set_off
        is_likely = is_likely or (len(found) > 1 and 2 * len(found) >= len(head) - first)
        return len(found) if is_likely and first <= _MOST_LINES_ABOVE_A_HEADING else 0
    is_marked = shape.has_times or (are_set_off and not shape.is_heading)
    if shape.is_heading and not are_set_off and sum(map(is_long, head[:first])) > _MOST_LONG_LINES_IN_A_HEADER:
        return 0
    if len(names) < 2 or 5 * len(found) < len(head) - first or not (is_marked or 2 * recurring >= len(found)):
        return 0
    return len(found) - 0.5 if is_marked else 0.6 * len(found)


def _labels_of_shape(lines: Sequence[str], shape: Shape, parsed: Labels) -> Labels:
    """Keep the labels of this shape whose names are believable, and those of a known speaker with other times."""
    if shape.neighbour:
        is_timed = [False, *(bool(STAMP_ALONE.fullmatch(line)) for line in lines), False]
        parsed = [label if is_timed[number + 1 + shape.neighbour] else None for number, label in enumerate(parsed)]
    has_headings = shape.ending == "colon" and _stand_above_their_speech(parsed)
    if has_headings:
        parsed = _without_labels_under_headings(parsed)
    exact = shape._replace(neighbour=0)
    names = Counter(label.name for label in parsed if label and label.shape == exact)
    is_common = 10 * names.total() >= 7 * len(lines)

    def kept(label: Label) -> Label | None:
        recurs = names[label.name] > 1
        if label.shape != exact:
            if shape.ending == "colon" and (label.name in names or _is_plain_but_for_its_time(label)):
                return label if shape.time_after else label._replace(speech=label.with_its_time)
            is_a_label = label.name in names and label.shape.has_times and not shape.neighbour
        elif shape.ending != "colon":
            is_a_label = _is_a_name_without_a_colon(label, recurs)
        elif recurs or shape.has_times or label.is_set_off:
            is_a_label = True
        else:
            is_a_label = _is_a_name_used_once(label.name, is_common) if label.speech else has_headings
        return label if is_a_label else None

    labels = [label and kept(label) for label in parsed]
    return _with_speech_under_them(lines, labels) if shape.is_heading else labels


def _is_a_name_without_a_colon(label: Label, recurs: bool) -> bool:
    signs = label.is_set_off + label.shape.has_times
    name = _JOB_TITLE.sub("", label.name) if label.shape.is_heading and not _reads_as_speech(label.name) else label.name
    if looks_like_a_name(name) or is_numbered_speaker(label):
        return True
    return signs == 2 or (recurs and signs == 1 and not _reads_as_speech(label.name))


def _is_a_name_used_once(name: str, most_lines_have_labels: bool) -> bool:
    has_no_stop = not any(mark in name for mark in ".?!\u3002")
    return bool(PLAIN_LABEL.match(f"{name}: ") or (most_lines_have_labels and has_no_stop)) and not _is_a_clause(name)


def _is_plain_but_for_its_time(label: Label) -> bool:
    return not label.shape.time_between and bool(label.speech) and bool(PLAIN_LABEL.match(f"{label.name}: "))


def _is_a_clause(name: str) -> bool:
    """In a script without spaces, a whole clause before a colon would pass for one word."""
    return not name.isascii() and with_spaces(name) != name and not looks_like_a_name(name.replace("\uff0c", " a "))


def _stand_above_their_speech(parsed: Labels) -> bool:
    """Whether most names stand on lines of their own, as in `Ana:` above what Ana says."""
    has_speech = [bool(label.speech) for label in parsed if label]
    return 2 * has_speech.count(False) > max(2, len(has_speech))


def _without_labels_under_headings(parsed: Labels) -> Labels:
    """Under `Ana:`, the line `One point: the roof leaks.` is what Ana says."""
    headings = {label.name for label in parsed if label and not label.speech}
    return [
        None if label and label.name not in headings and above and not above.speech else label
        for above, label in pairwise([None, *parsed])
    ]


def _with_speech_under_them(lines: Sequence[str], labels: Labels) -> Labels:
    """A heading with nothing under it is a spoken line that ends in a time, unless it is a known speaker's."""
    spoken = [number for number, line in enumerate(lines) if not STAMP_ALONE.fullmatch(line)]
    has_speech = {number for number, following in pairwise(spoken) if not labels[following]}
    speakers = {label.name for number, label in enumerate(labels) if label and number in has_speech}
    kept = [label if label and label.name in speakers else None for label in labels]
    # Where a name's own speech was the line that passed for a heading, the name stands after all.
    for number, following in pairwise(spoken):
        label, under = labels[number], labels[following]
        if label and under and not kept[following] and label.shape.has_times:
            kept[number] = label
    return kept
