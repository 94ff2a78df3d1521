"""A user's corpus: JSON lines with `id`, `source`, `summary` and `split`."""

from pathlib import Path
from typing import Any

from meetmix_assets.corpora.meeting import SPLIT_SPELLINGS, SPLITS, Meeting, Split
from meetmix_assets.errors import problems_in, suggest
from meetmix_assets.hashing import seed_from
from meetmix_assets.textfiles import RowError, as_filled_text, as_id, read_json_lines, refuse_repeats

_SEEDED_SPLITS: tuple[Split, ...] = ("test", "dev", *("train",) * 8)


def read_jsonl_corpus(path: Path, test_only: bool = False) -> list[Meeting]:
    """Where no row states a split, about 80% train, 10% are dev and 10% test; or all test, with `test_only`."""
    rows = read_json_lines(path, lambda row: (_meeting(row, test_only), bool(row.get("split"))))
    refuse_repeats(path, {line: meeting.id for line, (meeting, _) in rows.items()})
    unstated = [
        f"line {line}: meeting '{meeting.id}': 'split' is missing, though other rows have one. Give train, dev or test."
        for line, (meeting, stated) in rows.items()
        if not stated
    ]
    if 0 < len(unstated) < len(rows):
        raise problems_in(path, unstated)
    return [meeting for meeting, _ in rows.values()]


def _meeting(row: dict[str, Any], test_only: bool) -> Meeting:
    meeting_id = as_id(row.get("id"), "id")
    try:
        group_id = _label(row, "group_id")
        # From the id alone, so that adding meetings moves no old one, and a series stays together.
        seeded = _SEEDED_SPLITS[seed_from("split", group_id or meeting_id) % len(_SEEDED_SPLITS)]
        return Meeting(
            id=meeting_id,
            split=_split(row) or ("test" if test_only else seeded),
            transcript=as_filled_text(_either(row, "source", "transcript"), "source"),
            references=_references(_either(row, "summary", "minutes")),
            subset=_label(row, "subset"),
            group_id=group_id,
        )
    except RowError as error:
        raise RowError(f"meeting '{meeting_id}': {error}") from None


def _either(row: dict[str, Any], key: str, synonym: str) -> Any:
    if key in row and synonym in row and row[key] != row[synonym]:
        raise RowError(f"'{key}' and '{synonym}' mean the same here, but differ. Keep one.")
    return row.get(key, row.get(synonym))


def _split(row: dict[str, Any]) -> Split | None:
    if not (written := row.get("split")):
        # A split that the user meant to state must not be replaced by a seeded one.
        for key, value in row.items():
            if isinstance(value, str) and value.lower() in SPLIT_SPELLINGS:
                raise RowError(f"'split' is missing, but '{key}' is '{value}'. Rename that key to 'split'.")
        return None
    if split := SPLIT_SPELLINGS.get(str(written).strip().lower()):
        return split
    raise RowError(f"unknown split '{written}'. {suggest(str(written), SPLITS)}")


def _references(summary: object) -> dict[str, str]:
    texts = (summary or [""]) if isinstance(summary, list) else [summary]
    return {str(number): as_filled_text(text, "summary") for number, text in enumerate(texts, start=1)}


def _label(row: dict[str, Any], key: str) -> str | None:
    return None if row.get(key) in (None, "") else as_id(row[key], key)
