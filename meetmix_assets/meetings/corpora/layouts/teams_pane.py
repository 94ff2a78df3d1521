"""Text that was copied from the transcript pane of Teams, which spells each time out in the user's language."""

import re
from dataclasses import replace

from meetmix_assets.core.turns import Utterance
from meetmix_assets.meetings.corpora.layouts.layout import Document, Layout
from meetmix_assets.meetings.corpora.layouts.speaker_lines import read_lines

_SPELT_TIME = r"(?:\d{1,3} ?[^\d\s:.]{1,12},? ?){1,3}"
_ONE_TIME = re.compile(_SPELT_TIME)
_ENDS_IN_A_CLOCK = re.compile(r"\d.{0,60}\d:\d\d")


def _headers(lines: list[str]) -> list[int]:
    """Return where a speaker's name stands above `0 minutes 3 seconds0:03`, which stands above both again."""
    return [
        number
        for number, (name, times, both) in enumerate(zip(lines, lines[1:], lines[2:], strict=False))
        if both.startswith(name) and _ENDS_IN_A_CLOCK.fullmatch(times) and _ONE_TIME.fullmatch(both, len(name) + 1)
    ]


def _read(document: Document) -> list[Utterance]:
    """Rewrite the pane as the Word file that Teams exports, which has a name and a time above each turn."""
    lines, headers = document.filled, _headers(document.filled)
    speakers, skipped = {lines[number] for number in headers}, set()
    for number in headers:
        letters, above = {word[0].upper() for word in lines[number].split()}, lines[number - 1]
        skipped |= {number, number + 1}
        if len(above) <= 2 and set(above) <= letters:
            skipped.add(number - 1)

    def rewritten(line: str) -> str:
        named = (name for name in speakers if line.startswith(f"{name} ") and _ONE_TIME.fullmatch(line, len(name) + 1))
        return next((f"{name}   0:00" for name in named), line)

    kept = [rewritten(line) for number, line in enumerate(lines) if number not in skipped]
    # The line of time shows that what stands above the first turn is a header.
    return read_lines(replace(document, lines=["Transcript, 0:00 long", *kept])) if headers else []


TEAMS_PANE = Layout(lambda document: bool(_headers(document.head)), _read)
