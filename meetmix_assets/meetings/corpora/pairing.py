"""Pairing the transcript and minutes files of each meeting in a folder, by their names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from meetmix_assets.meetings.corpora.files import File
from meetmix_assets.meetings.corpora.meeting import SPLIT_SPELLINGS, Split
from meetmix_assets.meetings.corpora.tables import TABLE_SUFFIXES
from meetmix_assets.meetings.corpora.transcripts import CAPTION_SUFFIXES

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
_CHAT_OR_AGENDA = re.compile(
    r"chat(?:[ _-]?(?:log|history|verlauf)|s)?(?![a-z])|agenda|attend(?:ance|ees)|tagesordnung|ordre.du.jour"
    r"|orden.del.d[ií]a|ordine.del.giorno|повестка|чат(?!\w)|チャット|アジェンダ|議題|聊天|议程",
    re.IGNORECASE,
)
_SHARD = re.compile(r"-\d+-of-\d+(?:-[0-9a-f]+)?$")
# The order of preference if a meeting has several transcripts. Teams exports the same one as .vtt and as .docx.
_PREFERRED = (".vtt", ".srt", ".sbv", ".docx", ".txt", ".md", ".json", ".pdf", *TABLE_SUFFIXES)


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
    return sorted(_joined_within_folders(pairs.values()), key=lambda pair: pair.name)


def chats_and_agendas(files: Sequence[File]) -> list[File]:
    """Return the documents that lie beside a meeting, and are neither its transcript nor its minutes.

    A meeting may itself be called `Coffee chat`. Its folder or its minutes then have that name too.
    """
    named = [(file, found[0].lower()) for file in files if (found := _CHAT_OR_AGENDA.search(file.within.stem))]
    roles = defaultdict(set)
    for file, _ in named:
        name, _split, is_minutes = place_of(file)
        roles[name.casefold()].add(is_minutes)
    aside = []
    for file, word in named:
        is_a_meetings_name = word in file.within.parent.name.lower() and file.within.stem.lower() != word
        is_marked = file.suffix in (".vtt", ".srt") or any(pattern.fullmatch(file.within.stem) for pattern in _MARKED)
        if not (is_marked or is_a_meetings_name or len(roles[place_of(file)[0].casefold()]) == 2):
            aside.append(file)
    return aside


def _joined_within_folders(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Pair the one transcript and the one minutes file of a meeting's own folder, whatever their names."""
    by_folder = defaultdict(list)
    for pair in pairs:
        by_folder[(pair.transcripts or pair.minutes)[0].within.parent].append(pair)
    for folder, found in by_folder.items():
        is_a_meetings = folder.name and folder.name.lower() not in (*ROLE_FOLDERS, *SPLIT_SPELLINGS)
        roles = sorted((bool(pair.transcripts), bool(pair.minutes)) for pair in found)
        if is_a_meetings and roles == [(False, True), (True, False)]:
            name = unicodedata.normalize("NFC", "/".join(p for p in folder.parts if p.lower() not in SPLIT_SPELLINGS))
            yield Pair(
                name, found[0].split, found[0].transcripts + found[1].transcripts, found[0].minutes + found[1].minutes
            )
        else:
            yield from found


def split_folder_of(file: File) -> Split | None:
    return next(filter(None, (SPLIT_SPELLINGS.get(part.lower()) for part in file.within.parent.parts)), None)


def splits_of_tables(tables: Sequence[File]) -> dict[str, Split | None]:
    """Return the split that each table's name or folder gives, as `test.csv` and `test-00000-of-00001.parquet` do.

    The end of a name, as in `calls-test.csv`, counts only beside another split, since it may mean something else.
    """
    stems = {file.name: _SHARD.sub("", file.within.stem.lower()) for file in tables}
    endings = {name: SPLIT_SPELLINGS.get(re.split(r"[._ -]", stem)[-1]) for name, stem in stems.items()}
    are_splits = len(set(endings.values()) - {None}) > 1
    return {
        file.name: SPLIT_SPELLINGS.get(stems[file.name])
        or split_folder_of(file)
        or (endings[file.name] if are_splits else None)
        for file in tables
    }


def states_its_role(file: File) -> bool:
    """Whether a word in the file's name or folder says that it is a transcript, or minutes."""
    in_a_folder = any(part.lower() in ROLE_FOLDERS for part in file.within.parent.parts)
    return in_a_folder or any(pattern.fullmatch(file.within.stem) for pattern in _MARKED)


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
    is_minutes = file.suffix not in (*CAPTION_SUFFIXES, *TABLE_SUFFIXES) and (
        roles[-1] if roles else file.suffix == ".md"
    )
    return name, split_folder_of(file), is_minutes


def _precedence(file: File) -> tuple[int, bool, str]:
    return _PREFERRED.index(file.suffix), file.within.stem.lower().endswith(".cc"), file.name
