"""Notes that a product or a secretary wrote into a transcript. Read as speech, they would give away its minutes."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from meetmix_assets.core.language import ENDS_A_SENTENCE, with_spaces
from meetmix_assets.meetings.corpora.layouts.labels import Labels, sounds_spoken
from meetmix_assets.meetings.corpora.layouts.stamps import STAMP_ALONE, UNSPOKEN_STAMP

SUMMARY_HEADINGS = (
    r"(?:ai |meeting )?summary(?: keywords)?|action items?|(?:suggested )?next steps|key (?:takeaways|points)"
    r"|conclusions?|decisions?|zusammenfassung|fazit|résumé|resumen|結論|结论"
)
TOPIC = re.compile(r"#+ .*")

_SUMMARY_HEADING = re.compile(rf"[\W\d_]*(?:{SUMMARY_HEADINGS})[*_:\uff1a ]*", re.IGNORECASE)
# These show notes only within a marked heading, since they could also be a line of speech or a speaker's name.
_SUMMARY_WORD = re.compile(
    r"\b(?:summary|recap|conclusions?|outcomes?|resolutions?|resolved|agreed|decisions?|takeaways|actions?|to-?dos?"
    r"|follow-?ups?|ergebnis(?:se)?|beschluss|beschlüsse|aufgaben|décisions?|conclusi[oó]n(?:es)?|acuerdos)\b"
    r"|まとめ|決定事項|要約|总结|待办",
    re.IGNORECASE,
)
_TRANSCRIPT_HEADING = re.compile(r"\W*(?:full |meeting )?trans[ck]ript(?:ion)?\W*", re.IGNORECASE)
_NOTE_ON_A_LINE = re.compile(
    rf"(?P<bracket>\[)?[*_]*(?P<tag>{SUMMARY_HEADINGS}|keywords)[*_]*:[*_]* \S.*", re.IGNORECASE
)
_BOLD_LINE = re.compile(r"\*\*[^*(\[][^*]*\*\*:?")
_ITEM = re.compile(r"(?:[-*+]|\d{1,2}[.)]|\[[ xX]\])\s|[\u2022\u25cf\u2610\u30fb]")
_MOST_WORDS_IN_A_HEADING, _MOST_WORDS_IN_AN_ITEM, _MOST_WORDS_IN_A_CONCLUSION = 3, 30, 120

_TAG = r"[^\W\d_]{2,20}(?: [^\W\d_]{2,20}){0,2}"
_CAPITALS_IN_SPEECH = r"(?<=[a-z,] )(?=[A-Z]{4,}(?: [A-Z]+){0,2}: )"
_LINKED_NOTE = re.compile(
    rf"(?:^|(?<=[.?!] )|(?<=  )|{_CAPITALS_IN_SPEECH})(?:[-*] )?[*_]*(?P<tag>{_TAG})[*_]*:[*_]* "
    rf"(?:(?!(?<!\b[DM]r)(?<!\bMs)[.?!] +\**{_TAG}:|{_CAPITALS_IN_SPEECH}).){{1,500}}?"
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

    def unless_a_note(note: re.Match[str]) -> str:
        is_in_capitals = note["tag"].isupper() and note["call"].isupper()
        if note["link"]:
            is_a_note = is_in_capitals or (note["call"].istitle() and bool(_LINK_TO_A_MOMENT.search(note["link"])))
        else:  # A Word file keeps the link's text alone.
            is_a_note = is_in_capitals and (note["call"] == "WATCH" or bool(_SUMMARY_WORD.search(note["tag"])))
        return "" if is_a_note and note["tag"] not in speakers else note[0]

    return [_LINKED_NOTE.sub(unless_a_note, line).strip() if n in found else line for n, line in enumerate(lines)]


def written_sections(lines: Sequence[str], labels: Labels) -> set[int]:
    """Return the positions of the notes, with their headings."""
    if not (turns := _turns(lines, labels)):
        return set()
    first, written = min(turns), _notes_on_a_line(lines, labels) | _notes_around_the_speech(lines, turns)
    headings = {number for number in range(len(lines)) if number not in turns and _is_a_heading(lines, labels, number)}
    # A heading without a mark may be a part of the section above it.
    starts = sorted(turns | headings)
    starts = [n for above, n in pairwise([-1, *starts]) if n in turns or above not in headings or _is_marked(lines[n])]
    marks_of_topics = {_mark(lines[number]) for number in headings if number + 1 in turns} - {""}
    for start, end in pairwise([*starts, len(lines)]):
        if start not in headings:
            continue
        heading, body = lines[start], [line for line in lines[start + 1 : end] if not STAMP_ALONE.fullmatch(line)]
        # Topics lead turns. Notes have another mark than theirs, or else a section to themselves.
        is_a_topic = _mark(heading) in marks_of_topics if marks_of_topics else end in turns
        if start < first:
            is_written = bool(_SUMMARY_HEADING.fullmatch(heading))
        else:
            is_written = _is_written(heading, body, is_a_topic, end in turns)
        if body and is_written:
            written.update(range(start, end))
    return written and written | {number for number in headings if number > first and TOPIC.fullmatch(lines[number])}


def _notes_on_a_line(lines: Sequence[str], labels: Labels) -> set[int]:
    """People also say "Action item: ...", so a note must stand as a label does, or be in capitals or brackets."""
    notes = ((number, note) for number, line in enumerate(lines) if (note := _NOTE_ON_A_LINE.fullmatch(line)))
    return {
        number
        for number, note in notes
        if note["bracket"]
        or note["tag"].isupper()
        or (labels[number] and note["tag"][0].isupper() and not sounds_spoken(note[0]))
    }


def _notes_around_the_speech(lines: Sequence[str], turns: set[int]) -> set[int]:
    """Find the notes whose items look like turns, as `Bram: hire a press` does."""
    if not (summaries := [number for number, line in enumerate(lines) if _SUMMARY_HEADING.fullmatch(line)]):
        return set()
    start = next((number for number, line in enumerate(lines) if _TRANSCRIPT_HEADING.fullmatch(line)), -1)
    is_above = summaries[0] < start and 2 * sum(number < start for number in turns) < len(turns)
    # Turns may follow the agenda's item `Next steps` too, but those end as the others do.
    end, is_a_sentence = summaries[-1], [line.endswith(ENDS_A_SENTENCE) for line in lines]
    is_below = 2 * end > len(lines) and 4 * sum(is_a_sentence[:end]) > 3 * end and not any(is_a_sentence[end:])
    return {*range(summaries[0], start + 1 if is_above else 0), *range(end, len(lines) if is_below else 0)}


def _turns(lines: Sequence[str], labels: Labels) -> set[int]:
    """Under a heading, `- Bram: hire a press` is a list's item, unless most turns are written in that way."""
    named = [n for n, label in enumerate(labels) if label and not _SUMMARY_HEADING.fullmatch(label.name)]
    plain = {number for number in named if not _ITEM.match(lines[number])}
    uses = Counter(label.name for number, label in enumerate(labels) if label and number in plain)
    return plain if 2 * len(plain) >= len(named) or max(uses.values(), default=0) > 1 else set(named)


def _is_a_heading(lines: Sequence[str], labels: Labels, number: int) -> bool:
    line, above = lines[number], labels[number - 1] if number else None
    if (above and not above.speech) or STAMP_ALONE.fullmatch(line) or _ITEM.match(line) or line[0].islower():
        return False
    if _is_marked(line):
        return True
    # Word's headings and those of plain text have no mark, but stand between a sentence and a list.
    is_short = len(line) < 40 and len(with_spaces(line).split()) <= _MOST_WORDS_IN_A_HEADING
    leads_a_list = any(map(_ITEM.match, lines[number + 1 : number + 2])) and lines[number - 1].endswith(ENDS_A_SENTENCE)
    return is_short and leads_a_list and not labels[number] and not line.endswith((*ENDS_A_SENTENCE, ":", ",", ")"))


def _is_marked(line: str) -> bool:
    return bool(TOPIC.fullmatch(line) or _BOLD_LINE.fullmatch(line) or _SUMMARY_HEADING.fullmatch(line))


def _mark(heading: str) -> str:
    return heading[: len(heading) - len(heading.lstrip("#*"))]


def _is_written(heading: str, body: Sequence[str], is_a_topic: bool, leads_a_turn: bool) -> bool:
    """Under a topic, prose is a speech that goes on. A topic can be called `Next steps` too."""
    if body and all(map(UNSPOKEN_STAMP.match, body)) and is_a_topic:
        return False
    if not _is_marked(heading):  # It may be a speaker's name, above speech that starts with a dash.
        return all(len(line.split()) <= _MOST_WORDS_IN_AN_ITEM for line in body)
    prose = " ".join(line for line in body if not _ITEM.match(line))
    is_short = len(with_spaces(prose).split()) <= _MOST_WORDS_IN_A_CONCLUSION
    names_notes = bool(_SUMMARY_HEADING.fullmatch(heading) or _SUMMARY_WORD.search(heading))
    if not sounds_spoken(prose):
        # A bold line may be the name of someone whose label was not found.
        return not prose or names_notes or (is_short and not is_a_topic and bool(TOPIC.fullmatch(heading)))
    if leads_a_turn:
        return names_notes and is_short and not (is_a_topic and TOPIC.fullmatch(heading))
    return bool(_SUMMARY_HEADING.fullmatch(heading)) or (names_notes and is_short)
