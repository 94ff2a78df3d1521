"""A record whose lines are numbered, as a court reporter's are. The numbers may start again on each page."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise

from meetmix_assets.meetings.corpora.layouts.headers_and_footers import is_sentence
from meetmix_assets.meetings.corpora.layouts.labels import labelled, looks_like_a_name

# A time may stand before the number. After `1:` there must be a name, or else that is one.
_NUMBER = re.compile(r"(?:\d\d:\d\d(?::\d\d)?\s+)?\[?(\d{1,5})(?:(?:[.)\]]?|:(?= [^:.?!]{1,40}: ))\s+(?:\| )?|$)")
_QUESTION_OR_ANSWER = re.compile(r"^([QA])(?:\.\s+|\s{2,}|\t)")
_FEWEST_IN_A_ROW = 4


def without_line_numbers(lines: list[str]) -> list[str]:
    """Return the lines without their numbers and their pages' headers and footers, with each turn on one line."""
    # A court reporter's PDF fills its gaps with dots.
    are_dotted = any(line.startswith("\N{MIDDLE DOT}1\N{MIDDLE DOT}") for line in lines)
    filled = list(
        filter(None, (line.replace("\N{MIDDLE DOT}", " ").strip() for line in lines) if are_dotted else lines)
    )
    numbered = _line_numbers(filled)
    # Numbers that stand for speakers count on too, but not for long.
    runs = (len(list(run)) for _, run in groupby(int(found[1]) - n for n, found in enumerate(numbered.values())))
    if 5 * len(numbered) < 2 * len(filled) or 2 * sum(run for run in runs if run >= _FEWEST_IN_A_ROW) <= len(numbered):
        return lines
    if _is_a_list(filled, numbered):
        return lines
    margins = _margins(filled, numbered)
    texts = (line[numbered[n].end() :] if n in numbered else line for n, line in enumerate(filled) if n not in margins)
    return _unwrapped(list(filter(None, texts)))


def _line_numbers(lines: Sequence[str]) -> dict[int, re.Match[str]]:
    """Find the numbers that count on from the last, or that the next counts on from. A page's number does neither."""
    found = [(position, number) for position, line in enumerate(lines) if (number := _NUMBER.match(line))]
    kept, last = {}, None
    for (position, number), following in zip(found, [*(int(n[1]) for _, n in found[1:]), None], strict=False):
        value = int(number[1])
        is_alone_on_the_last_page = value == 1 and following is None and bool(last) and number.end() < number.endpos
        # A scan can lose a number.
        if last in (value - 1, value - 2) or following in (value + 1, value + 2) or is_alone_on_the_last_page:
            kept[position], last = number, value
    return kept


def _is_a_list(lines: Sequence[str], numbered: dict[int, re.Match[str]]) -> bool:
    """Whether the numbers are those of a speaker's points, so that the turns start on other lines."""
    texts = [lines[position][number.end() :] for position, number in numbered.items()]
    if not any(texts) or any(map(_QUESTION_OR_ANSWER.match, texts)):
        return False
    within = sum(bool(labelled(text)[0]) for text in texts)
    others = [line for position, line in enumerate(lines) if position not in numbered]
    have_stops = all(number[0].rstrip().endswith((".", ")")) for number in numbered.values())
    return within < sum(bool(labelled(line)[0]) for line in set(others)) or (have_stops and not within)


def _margins(lines: Sequence[str], numbered: dict[int, re.Match[str]]) -> set[int]:
    """Return the positions of the pages' headers and footers: the lines between two pages, and those that repeat."""
    others = {n: re.sub(r"\d+", "", line) for n, line in enumerate(lines) if n not in numbered}
    counts = Counter(others.values())
    gaps = [(range(a + 1, b), int(numbered[b][1]) < int(numbered[a][1])) for a, b in pairwise(numbered)]
    between_pages = {others[n] for gap, starts_a_page in gaps if starts_a_page for n in gap}
    within_pages = {others[n] for gap, starts_a_page in gaps if not starts_a_page for n in gap}
    # A PDF can give a page's numbers first, and then its text.
    numbers_have_text = 2 * sum(number.end() < number.endpos for number in numbered.values()) > len(numbered)
    is_all_speech_numbered = numbers_have_text and not within_pages

    def is_a_margin(text: str) -> bool:
        if numbers_have_text and text in between_pages and (counts[text] > 1 or is_all_speech_numbered):
            return True
        return (counts[text] > 1 or is_all_speech_numbered) and not (is_sentence(text) or labelled(text)[0])

    return {position for position, text in others.items() if is_a_margin(text)}


def _unwrapped(lines: list[str]) -> list[str]:
    if {found[1] for found in map(_QUESTION_OR_ANSWER.match, lines) if found} == {"Q", "A"}:
        lines = [_QUESTION_OR_ANSWER.sub(r"\1: ", line) for line in lines]
    names = [labelled(line)[0] for line in lines]
    speakers = {name for name, count in Counter(names).items() if name and (count > 1 or looks_like_a_name(name))}
    starts = [number for number, name in enumerate(names) if name in speakers]
    if len(starts) < 2:
        return lines
    return lines[: starts[0]] + [" ".join(lines[start:end]) for start, end in pairwise([*starts, len(lines)])]
