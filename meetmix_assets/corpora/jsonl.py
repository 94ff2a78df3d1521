"""A user's corpus: JSON lines with `id`, `source`, `summary` and `split`."""

from functools import partial
from pathlib import Path
from typing import Any

from meetmix_assets.corpora.meeting import SPLITS, Meeting, Split
from meetmix_assets.errors import suggest
from meetmix_assets.textfiles import RowError, as_filled_text, as_id, read_json_lines, refuse_repeats

_SPLIT_SPELLINGS: dict[str, Split] = {
    **{split: split for split in SPLITS},
    "training": "train",
    "development": "dev",
    "validation": "dev",
    "valid": "dev",
    "val": "dev",
}


def read_jsonl_corpus(path: Path, test_only: bool = False) -> list[Meeting]:
    meetings = read_json_lines(path, partial(_meeting, default_split="test" if test_only else None))
    refuse_repeats(path, {line: meeting.id for line, meeting in meetings.items()})
    return list(meetings.values())


def _meeting(row: dict[str, Any], default_split: Split | None) -> Meeting:
    meeting_id = as_id(row.get("id"), "id")
    try:
        return Meeting(
            id=meeting_id,
            split=_split(row.get("split") or default_split),
            transcript=as_filled_text(_either(row, "source", "transcript"), "source"),
            references=_references(_either(row, "summary", "minutes")),
            subset=_label(row, "subset"),
            group_id=_label(row, "group_id"),
        )
    except RowError as error:
        raise RowError(f"meeting '{meeting_id}': {error}") from None


def _either(row: dict[str, Any], key: str, synonym: str) -> Any:
    if key in row and synonym in row and row[key] != row[synonym]:
        raise RowError(f"'{key}' and '{synonym}' mean the same here, but differ. Keep one.")
    return row.get(key, row.get(synonym))


def _split(written: object) -> Split:
    if written is None:
        raise RowError("'split' is missing. Give train, dev or test.")
    if split := _SPLIT_SPELLINGS.get(str(written).strip().lower()):
        return split
    raise RowError(f"unknown split '{written}'. {suggest(str(written), SPLITS)}")


def _references(summary: object) -> dict[str, str]:
    texts = (summary or [""]) if isinstance(summary, list) else [summary]
    return {str(number): as_filled_text(text, "summary") for number, text in enumerate(texts, start=1)}


def _label(row: dict[str, Any], key: str) -> str | None:
    return None if row.get(key) in (None, "") else as_id(row[key], key)
