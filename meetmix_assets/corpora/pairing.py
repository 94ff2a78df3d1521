"""Pairing the transcript and minutes files of each meeting in a folder, by their names."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

from meetmix_assets.corpora.files import File
from meetmix_assets.corpora.meeting import SPLIT_SPELLINGS, Split
from meetmix_assets.corpora.transcripts import CAPTION_SUFFIXES

ROLE_FOLDERS = {"transcripts": False, "transcript": False, "minutes": True, "summaries": True, "summary": True}
"""Folder names that say what their files are: True for minutes, and False for transcripts."""

_ROLE = r"(?P<role>minutes|summary|transcript)"
_MARKED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:(?P<name>.*?[^._ -])[._ -]+)?{_ROLE}",
        r"(?P<name>.+)\.(?P<role>minutes(?=\d)|cc)\d?",  # A second reference, and Zoom's live captions.
        rf"{_ROLE}(?:[._ -]+|(?=\d))(?P<name>.+)",
    )
]
# The order of preference if a meeting has several transcripts. Teams exports the same one as .vtt and as .docx.
_PREFERRED = (".vtt", ".srt", ".docx", ".txt", ".md")


@dataclass
class Pair:
    name: str
    split: Split | None
    transcripts: list[File] = field(default_factory=list)
    minutes: list[File] = field(default_factory=list)


def pair_up(files: Iterable[File]) -> list[Pair]:
    """Group the files by meeting.

    A meeting's name is its file's path without the folders, or the part of the file name, that give a role (transcript
    or minutes) or a split.
    """
    pairs: dict[tuple[str, Split | None], Pair] = {}
    placed = [(file, *place_of(file)) for file in files]
    for file, name, split, is_minutes in sorted(placed, key=lambda p: (p[3], _precedence(p[0]))):
        pair = pairs.setdefault((" ".join(name.casefold().split()), split), Pair(name, split))
        (pair.minutes if is_minutes else pair.transcripts).append(file)
    return sorted(pairs.values(), key=lambda pair: pair.name)


def split_folder_of(file: File) -> Split | None:
    return next(filter(None, (SPLIT_SPELLINGS.get(part.lower()) for part in file.within.parent.parts)), None)


def place_of(file: File) -> tuple[str, Split | None, bool]:
    """The meeting's name, its split if a folder gives one, and whether the file is minutes."""
    folders = file.within.parent.parts
    roles = [ROLE_FOLDERS[part.lower()] for part in folders if part.lower() in ROLE_FOLDERS]
    stem = file.within.stem
    # Remove role words repeatedly, so that "Budget summary.vtt" pairs with "Budget summary.minutes.docx".
    while marked := next(filter(None, (pattern.fullmatch(stem) for pattern in _MARKED)), None):
        stem = marked["name"] or ""
        # A folder's name decides the role. Without such a folder, the outermost role word in the file name does.
        roles.insert(0, marked["role"].lower() in ("minutes", "summary"))
    kept = [part for part in folders if part.lower() not in ROLE_FOLDERS and part.lower() not in SPLIT_SPELLINGS]
    # macOS and Windows spell an accented letter in a file's name differently.
    name = unicodedata.normalize("NFC", "/".join(filter(None, [*kept, stem.strip()])) or "meeting")
    is_minutes = file.suffix not in CAPTION_SUFFIXES and (roles[-1] if roles else file.suffix == ".md")
    return name, split_folder_of(file), is_minutes


def _precedence(file: File) -> tuple[int, bool, str]:
    return _PREFERRED.index(file.suffix), file.within.stem.lower().endswith(".cc"), file.name
