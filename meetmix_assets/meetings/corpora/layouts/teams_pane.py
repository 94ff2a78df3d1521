"""Text that was copied from the transcript pane of Teams, which spells each time out in the user's language."""

import re

from meetmix_assets.meetings.corpora.layouts.layout import Document, Layout, Utterance
from meetmix_assets.meetings.corpora.layouts.speaker_lines import is_teams_notice

_SPELT_TIME = r"(?:\d{1,3} ?[^\d\s:.]{1,12},? ?){1,3}"
_BOTH_TIMES = re.compile(rf"({_SPELT_TIME})\d{{1,2}}(?::\d\d){{1,2}}")
_ONE_TIME = re.compile(_SPELT_TIME)


def _headers(lines: list[str]) -> list[int]:
    """Return where a speaker's name stands above `0 minutes 3 seconds0:03`, which stands above both again."""
    return [
        number
        for number, (name, times, both) in enumerate(zip(lines, lines[1:], lines[2:], strict=False))
        if both.startswith(name) and (found := _BOTH_TIMES.fullmatch(times)) and both == f"{name} {found[1].strip()}"
    ]


def _read(document: Document) -> list[Utterance]:
    lines, headers = document.filled, _headers(document.filled)
    speakers, skipped = {lines[number] for number in headers}, set()
    for number in headers:
        letters, above = {word[0].upper() for word in lines[number].split()}, lines[number - 1]
        skipped |= {number, number + 1}
        if len(above) <= 2 and set(above) <= letters:
            skipped.add(number - 1)
    utterances: list[Utterance] = []
    speaker = None
    for number in range(headers[0] if headers else 0, len(lines)):
        line = lines[number]
        if named := [
            name for name in speakers if line.startswith(f"{name} ") and _ONE_TIME.fullmatch(line, len(name) + 1)
        ]:
            speaker = named[0]
        elif number not in skipped and not is_teams_notice(line, speakers):
            utterances.append((speaker, line))
    return utterances


TEAMS_PANE = Layout(lambda document: bool(_headers(document.head)), _read)
