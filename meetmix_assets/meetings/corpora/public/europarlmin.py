"""EuroParlMin: one meeting for each pair of transcript and minutes files."""

import html
import re
from collections.abc import Sequence
from pathlib import Path

from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.formats.text import decode
from meetmix_assets.core.turns import Turns, merged_turns
from meetmix_assets.meetings.corpora.archive import read_members
from meetmix_assets.meetings.corpora.meeting import Meeting, Split

_FILES = (
    r"(?P<split>train|dev|test_data/Europarlmin/test1)/(?P<sitting>\d{4}-\d\d-\d\d)/"
    r"(?P<kind>ep|min)-(?P<id>\d{4}-\d\d-\d\d-ch\d+-\d+)\.txt"
)
_SPLITS: dict[str, Split] = {"train": "train", "dev": "dev", "test_data/Europarlmin/test1": "test"}

# Not XML: the tags stand on lines of their own and are never closed.
_TAG = re.compile(r"<(CHAPTER|SPEAKER|P)\b.*>")
_NAME = re.compile(r'\bNAME="([^"]*)"')


def read_europarlmin(paths: Sequence[Path]) -> list[Meeting]:
    members = [member for member in read_members(paths, _FILES) if "submissions-and-scores/" not in member[0].string]
    texts = {(match["split"], match["id"], match["kind"]): decode(data, match.string) for match, data in members}
    unpaired = [m.string for m, _ in members if not all((m["split"], m["id"], k) in texts for k in ("ep", "min"))]
    if unpaired:
        raise MeetMixError(f"these files lack their transcript or their minutes: {some_of(unpaired)}.")
    return [
        Meeting(
            id=match["id"],
            split=_SPLITS[match["split"]],
            turns=_turns(texts[match["split"], match["id"], "ep"]),
            references={"1": texts[match["split"], match["id"], "min"].strip()},
            group_id=match["sitting"],
        )
        for match, _ in members
        if match["kind"] == "ep"
    ]


def _turns(tagged: str) -> Turns:
    speaker = None
    utterances: list[tuple[str | None, str]] = []
    for line in map(str.strip, tagged.split("\n")):
        if not (tag := _TAG.fullmatch(line)):
            utterances.append((speaker, line))
        elif tag[1] != "P":
            name = _NAME.search(line)
            speaker = " ".join(html.unescape(name[1]).split()).rstrip(" .,:-\N{EN DASH}") if name else None
    return merged_turns(utterances)
