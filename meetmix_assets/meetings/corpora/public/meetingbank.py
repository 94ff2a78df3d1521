"""MeetingBank, as published on Hugging Face or on Zenodo."""

import json
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.text import as_id, as_text, decode, parse_json_lines
from meetmix_assets.core.turns import turns_in
from meetmix_assets.meetings.corpora.archive import read_members
from meetmix_assets.meetings.corpora.meeting import SPLIT_SPELLINGS, Meeting, Split

_FILES = r"(?i:(?P<zenodo>Splits/[^/]*?)?(?P<split>train|validation|valid|val|dev|test)(?(zenodo)[^/]*)\.jsonl?)"
_SITTING = re.compile(r"[^_]+_\d{8}")


def read_meetingbank(paths: Sequence[Path]) -> list[Meeting]:
    members = read_members(paths, _FILES)
    meetings: list[Meeting] = []
    # Outside Splits/, the Zenodo archive holds system outputs.
    splits = [member for member in members if member[0]["zenodo"]] or members
    # It may hold a second copy of its files. One that differs is refused for its duplicate ids.
    for match, data in {(match[0].rpartition("/")[2], data): (match, data) for match, data in splits}.values():
        lines = _as_json_lines(decode(data, match.string), match.string)
        parse = partial(_meeting, split=SPLIT_SPELLINGS[match["split"].lower()])
        meetings += parse_json_lines(lines, match.string, parse)
    return meetings


def _as_json_lines(text: str, name: str) -> str:
    """The Hugging Face files are JSON lines despite their names; Zenodo's may be arrays."""
    if not text.lstrip().startswith("["):
        return text
    try:
        return "\n".join(map(json.dumps, json.loads(text)))
    except (ValueError, RecursionError) as error:
        raise MeetMixError(f"{name} is not JSON ({error}).") from error


def _meeting(_place: str, row: dict[str, Any], split: Split) -> Meeting:
    # On Hugging Face `id` is a row number that restarts in each split, and `uid` is the real id.
    name = as_id(row.get("uid", row.get("id")), "id")
    sitting = _SITTING.match(name)
    return Meeting(
        id=name,
        split=split,
        turns=turns_in(as_text(row.get("transcript", row.get("source")), "transcript")),
        references={"1": as_text(row.get("summary"), "summary")},
        group_id=sitting[0] if sitting else None,
    )
