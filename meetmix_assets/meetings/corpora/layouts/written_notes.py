"""Notes that a product or a secretary wrote into a transcript. Read as speech, they would give away its minutes."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from meetmix_assets.core.language import ENDS_A_SENTENCE, with_spaces
from meetmix_assets.meetings.corpora.layouts.labels import Labels
from meetmix_assets.meetings.corpora.layouts.stamps import STAMP_ALONE

SUMMARY_HEADINGS = (
    r"(?:ai |meeting )?summary(?: keywords)?|action items?|(?:suggested )?next steps|key (?:takeaways|points)"
    r"|conclusions?|decisions?|zusammenfassung|fazit|résumé|resumen|結論|结论"
)
TOPIC = re.compile(r"#+ .*")

_SUMMARY_HEADING = re.compile(rf"[\W\d_]*(?:{SUMMARY_HEADINGS})[*_:\uff1a ]*", re.IGNORECASE)
_BOLD_LINE = re.compile(r"\*\*[^*]+\*\*:?")
_ITEM = re.compile(r"(?:[-*+]|\d{1,2}[.)]|\[[ xX]\])\s|[\u2022\u25cf\u2610\u30fb]")
_MOST_WORDS_IN_A_HEADING, _MOST_WORDS_IN_AN_ITEM, _MOST_WORDS_IN_A_CONCLUSION = 3, 30, 120

_TAG = r"[^\W\d_]{2,20}(?: [^\W\d_]{2,20}){0,2}"
_LINKED_NOTE = re.compile(
    rf"(?:^|(?<=[.?!] )|(?<=  ))(?:[-*] )?[*_]*(?P<tag>{_TAG})[*_]*:[*_]* (?:(?![.?!] +\**{_TAG}:).){{1,500}}?"
    r" [-|\N{EN DASH}\N{EM DASH}] [*_+\[]*(?P<call>[^\W\d_]{2,20})"
    r"(?:(?::? |\]\()(?P<link>https?://[^\s)]+)[)*_+]*|$|(?=  ))"
)
_LINK_TO_A_MOMENT = re.compile(r"[?&#](?:t|ts|time|timestamp|start)=\d")


def without_linked_notes(lines: list[str]) -> list[str]:
    """Remove notes that end in a link into the recording, as in `ACTION ITEM: Hire a press - WATCH: https://...`."""
    found = {n: notes for n, line in enumerate(lines) if ":" in line and (notes := list(_LINKED_NOTE.finditer(line)))}
    if not found:
        return lines
    starts = (line for n, line in enumerate(lines) if n not in found or found[n][0].start())
    speakers = {line.partition(": ")[0].strip("-*_ ") for line in starts if ": " in line}
    names_are_in_capitals = any(name.isupper() and not re.search(r"\d", name) for name in speakers)

    def unless_a_note(note: re.Match[str]) -> str:
        is_in_capitals = note["tag"].isupper() and note["call"].isupper()
        if note["link"]:
            is_a_note = is_in_capitals or (note["call"].istitle() and bool(_LINK_TO_A_MOMENT.search(note["link"])))
        else:  # A Word file keeps the link's text alone.
            is_a_note = is_in_capitals and not names_are_in_capitals
        return "" if is_a_note and note["tag"] not in speakers else note[0]

    return [_LINKED_NOTE.sub(unless_a_note, line).strip() if n in found else line for n, line in enumerate(lines)]


def written_sections(lines: Sequence[str], labels: Labels) -> set[int]:
    """Return the positions of the headings and of the text under them that has no speaker, if there is such text."""
    if not (turns := _turns(lines, labels)):
        return set()
    first, written = min(turns), set[int]()
    headings = {number for number in range(len(lines)) if number not in turns and _is_a_heading(lines, labels, number)}
    # A heading without a mark may be a part of the section above it.
    starts = sorted(turns | headings)
    starts = [n for above, n in pairwise([-1, *starts]) if n in turns or above not in headings or _is_marked(lines[n])]
    for start, end in pairwise([*starts, len(lines)]):
        if start in headings and _is_written(lines[start], lines[start + 1 : end], is_in_the_header=start < first):
            written.update(range(start, end))
    return written and written | {number for number in headings if number > first and TOPIC.fullmatch(lines[number])}


def _turns(lines: Sequence[str], labels: Labels) -> set[int]:
    """Under a heading, `- Bram: hire a press` is a list's item, unless most turns are written in that way."""
    named = [n for n, label in enumerate(labels) if label and not _SUMMARY_HEADING.fullmatch(label.name)]
    plain = {number for number in named if not _ITEM.match(lines[number])}
    uses = Counter(label.name for number, label in enumerate(labels) if label and number in plain)
    return plain if 2 * len(plain) >= len(named) or max(uses.values(), default=0) > 1 else set(named)


def _is_a_heading(lines: Sequence[str], labels: Labels, number: int) -> bool:
    line, above = lines[number], labels[number - 1] if number else None
    if (above and not above.speech) or STAMP_ALONE.fullmatch(line) or _ITEM.match(line):
        return False
    if _is_marked(line):
        return True
    # Word's headings and those of plain text have no mark, but stand between a sentence and a list.
    is_short = len(line) < 40 and len(with_spaces(line).split()) <= _MOST_WORDS_IN_A_HEADING
    leads_a_list = any(map(_ITEM.match, lines[number + 1 : number + 2])) and lines[number - 1].endswith(ENDS_A_SENTENCE)
    return is_short and leads_a_list and not labels[number] and not line.endswith((*ENDS_A_SENTENCE, ":", ","))


def _is_marked(line: str) -> bool:
    return bool(TOPIC.fullmatch(line) or _BOLD_LINE.fullmatch(line) or _SUMMARY_HEADING.fullmatch(line))


def _is_written(heading: str, body: Sequence[str], is_in_the_header: bool) -> bool:
    """A long text under a topic is a speech that goes on."""
    body = [line for line in body if not STAMP_ALONE.fullmatch(line)]
    if not body or _SUMMARY_HEADING.fullmatch(heading):
        return bool(body)
    if not _is_marked(heading):  # It may be a speaker's name, above speech that starts with a dash.
        return not is_in_the_header and all(len(line.split()) <= _MOST_WORDS_IN_AN_ITEM for line in body)
    prose = " ".join(line for line in body if not _ITEM.match(line))
    return not is_in_the_header and len(with_spaces(prose).split()) <= _MOST_WORDS_IN_A_CONCLUSION
