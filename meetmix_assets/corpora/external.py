"""Minutes made elsewhere: JSON lines with `domain`, `meeting_id` and `text`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.formats.text import MAX_SCORED_CHARACTERS, RowError, as_id, as_text, read_json_lines, refuse_repeats


def read_external_minutes(path: Path, test_meetings: Sequence[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Return the minutes by domain and meeting id.

    Every test meeting must be in the file, because a mean over fewer meetings is not comparable.
    """
    rows = read_json_lines(path, _row)
    refuse_repeats(path, {line: "/".join(meeting) for line, (meeting, _) in rows.items()})
    minutes = dict(rows.values())
    if lacking := ["/".join(meeting) for meeting in test_meetings if meeting not in minutes]:
        strays = sorted("/".join(meeting) for meeting in minutes.keys() - set(test_meetings))
        raise MeetMixError(
            f"{path} lacks {len(lacking)} of the {len(test_meetings)} test meetings: {some_of(lacking)}. "
            'Add a row for each, with "text": "" where the system wrote nothing.'
            + (f" Its rows for {some_of(strays)} match no test meeting." if strays else "")
        )
    return minutes


def _row(row: dict[str, Any]) -> tuple[tuple[str, str], str]:
    meeting = as_id(row.get("domain"), "domain").lower(), as_id(row.get("meeting_id"), "meeting_id")
    if len(text := as_text(row.get("text"), "text")) > MAX_SCORED_CHARACTERS:
        raise RowError(f"'text' has {len(text):,} characters, which is over the limit of {MAX_SCORED_CHARACTERS:,}.")
    return meeting, text
