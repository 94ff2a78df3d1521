"""Finds the meetings that a corpus's `exclude` names."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from meetmix_assets.core.errors import MeetMixError, some_of, suggest
from meetmix_assets.corpora.tables import Entry


def excluded_ids(domain: str, names: Sequence[str], entries: Sequence[Entry]) -> set[str]:
    """Return the ids of the named meetings. A name is an id, `domain/id`, or the end of the path of a meeting's file.

    A name that matches nothing is an error, because the meeting that was meant would stay in the study.
    """
    ids, by_file = {entry.meeting.id for entry in entries}, defaultdict(set)
    for entry in entries if names else ():
        for file in entry.file.split(" + ") if entry.file and not entry.place else ():
            parts = PurePosixPath(file).parts
            for start in range(len(parts)):
                by_file[PurePosixPath(*parts[start:])].add(entry.meeting.id)
    found = set()
    for name in map(str.strip, names):
        by_id = next(({spelling} for spelling in (name, name.removeprefix(f"{domain}/")) if spelling in ids), None)
        matches = by_id or by_file[PurePosixPath(name.replace("\\", "/"))]
        if not matches:
            raise MeetMixError(f"corpora.{domain}.exclude: there is no meeting '{name}'. {suggest(name, sorted(ids))}")
        if len(matches) > 1:
            choices = some_of(sorted(matches))
            raise MeetMixError(f"corpora.{domain}.exclude: several meetings have '{name}'. Give an id: {choices}.")
        found |= matches
    return found
