"""The files of a user's corpus, whether it is one file, a folder or an archive."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.text import read_bytes
from meetmix_assets.meetings.corpora.archive import ARCHIVE_SUFFIXES, read_members
from meetmix_assets.meetings.corpora.tables import MAX_TABLE_MB, TABLE_SUFFIXES
from meetmix_assets.meetings.corpora.transcripts import CAPTION_SUFFIXES, DOCUMENT_SUFFIXES, MAX_DOCUMENT_MB

READ_SUFFIXES = (*TABLE_SUFFIXES, *CAPTION_SUFFIXES, *DOCUMENT_SUFFIXES)
MAX_FILES = 200_000

# Files to ignore: recordings, study files, and the files that Office, Windows and macOS leave behind.
_CLUTTER = r"\.(?:mp[34]|m4[av]|wav|mov|webm|mkv|toml)|thumbs\.db|desktop\.ini|(?<![^/])readme(?:\.\w+)?"
_UNSEEN = re.compile(rf"(?:^|/)(?:\.(?!\.?/)|~\$|__MACOSX/)|(?:{_CLUTTER})$", re.IGNORECASE)
# What the library `datasets` saves beside its Arrow tables.
_BESIDE_ARROW = re.compile(r"(?:dataset_dict|dataset_infos?|state)\.json|cache-\w+\.arrow")


@dataclass(frozen=True)
class File:
    name: str
    """The path to show in messages, as the user would look for it."""
    within: PurePosixPath
    """The file's path relative to the corpus."""
    read: Callable[[], bytes]

    @property
    def suffix(self) -> str:
        return self.within.suffix.lower()


def file_at(path: Path, within: str | None = None) -> File:
    limit = MAX_DOCUMENT_MB if path.suffix.lower() in (*CAPTION_SUFFIXES, *DOCUMENT_SUFFIXES) else MAX_TABLE_MB
    return File(str(path), PurePosixPath(within or path.name), partial(read_bytes, path, limit))


def holds_files(path: Path) -> bool:
    return path.is_dir() or path.suffix in ARCHIVE_SUFFIXES


def is_ignored(name: str) -> bool:
    return bool(_UNSEEN.search(name))


def files_of(path: Path) -> list[File]:
    """List the files of a folder or an archive."""
    files = _all_files(path)
    has_arrow = any(file.suffix == ".arrow" for file in files)
    return [file for file in files if not (has_arrow and _BESIDE_ARROW.fullmatch(file.within.name))]


def _all_files(path: Path) -> list[File]:
    if path.is_dir():
        return [file_at(path / within, within) for within in paths_in(path)]
    members = read_members([path], rf"(?i:(?!.*(?:{_CLUTTER})$).*[^/])")
    found = {PurePosixPath(match.string): data for match, data in members if not is_ignored(match.string)}
    # Drop a single enclosing folder, so that the meetings have the same ids as when the archive is unpacked.
    tops = {within.parts[0] if len(within.parts) > 1 else None for within in found}
    skipped = int(len(tops) == 1 and None not in tops)
    return [
        File(f"{path}/{within}", PurePosixPath(*within.parts[skipped:]), partial(bytes, data))
        for within, data in found.items()
    ]


def paths_in(folder: Path) -> list[str]:
    found = sorted(islice(_walk(folder), MAX_FILES + 1))
    if len(found) > MAX_FILES:
        raise MeetMixError(f"{folder} is over the limit of {MAX_FILES:,} files.")
    return found


def _walk(folder: Path) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise MeetMixError(f"{error.filename} cannot be read: {error.strerror}.")

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        # Skip a folder that a symbolic link leads back to, and a study's output folder that is among the meetings.
        real = os.path.realpath(parent)
        if real in seen or "format.json" in names:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_ignored(f"{name}/"))
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        yield from (prefix + name for name in names if not is_ignored(name))
