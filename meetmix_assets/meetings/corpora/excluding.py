"""Finds the meetings that a corpus's `exclude`, or `audit --show`, names."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from meetmix_assets.core.errors import MeetMixError, some_of, suggest
from meetmix_assets.meetings.corpora.tables import Entry


def excluded_ids(domain: str, names: Sequence[str], entries: Sequence[Entry]) -> set[str]:
    """Return the ids of the named meetings. A name is an id, `domain/id`, or the end of the path of a meeting's file.

    A name that matches nothing is an error, because the meeting that was meant would stay in the study.
    """
    if not names:
        return set()
    ids, by_file, found = {entry.meeting.id for entry in entries}, _ids_by_file(entries), set()
    for name in map(str.strip, names):
        if not (matches := _matches(domain, name, ids, by_file)):
            raise MeetMixError(f"corpora.{domain}.exclude: there is no meeting '{name}'. {suggest(name, sorted(ids))}")
        if len(matches) > 1:
            choices = some_of(sorted(matches))
            raise MeetMixError(f"corpora.{domain}.exclude: several meetings have '{name}'. Give an id: {choices}.")
        found |= matches
    return found


def entries_named(domain: str, name: str, entries: Sequence[Entry]) -> list[Entry]:
    """Return the meetings that `name` can mean, spelt as for `exclude`."""
    matches = _matches(domain, name, {entry.meeting.id for entry in entries}, _ids_by_file(entries))
    return [entry for entry in entries if entry.meeting.id in matches]


def _ids_by_file(entries: Sequence[Entry]) -> dict[PurePosixPath, set[str]]:
    by_file = defaultdict(set)
    for entry in entries:
        for file in () if entry.place else (entry.file, *entry.minutes_files):
            parts = PurePosixPath(file).parts
            for start in range(len(parts)):
                by_file[PurePosixPath(*parts[start:])].add(entry.meeting.id)
    return by_file


def _matches(domain: str, name: str, ids: set[str], by_file: dict[PurePosixPath, set[str]]) -> set[str]:
    by_id = next(({spelling} for spelling in (name, name.removeprefix(f"{domain}/")) if spelling in ids), None)
    return by_id or by_file.get(PurePosixPath(name.replace("\\", "/")), set())
