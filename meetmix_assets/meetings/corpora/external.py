"""Minutes made elsewhere: a table, or a folder or archive of minutes files and tables, matched by meeting id."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from meetmix_assets.core.errors import MeetMixError, problems_in, some_of
from meetmix_assets.core.formats.spreadsheets import column_name
from meetmix_assets.core.formats.text import MAX_SCORED_CHARACTERS, JsonLine, RowError, as_id, as_text, parse_rows
from meetmix_assets.meetings.corpora.files import File, file_at, files_of, holds_files
from meetmix_assets.meetings.corpora.pairing import place_of, states_its_role
from meetmix_assets.meetings.corpora.rows import Row
from meetmix_assets.meetings.corpora.tables import TABLE_SUFFIXES, table_rows
from meetmix_assets.meetings.corpora.transcripts import DOCUMENT_SUFFIXES, document_text
from meetmix_assets.meetings.corpora.turn_tables import holds_one_transcript
from meetmix_assets.study.settings import Corpus, External

MeetingKey = tuple[str, str]

_COLUMNS = {
    "id": ("meeting_id", "id", "uid", "meeting", "name", "file", "filename"),
    "domain": ("domain",),
    "minutes": ("text", "minutes", "summary", "prediction", "output", "notes"),
}
_ENDINGS = re.compile(r"(?:\.(?:minutes|summary|draft|transcript))?(?:\.(?:docx|txt|md|pdf|vtt|srt))?$", re.IGNORECASE)
_UNSAFE_IN_A_FILE_NAME = re.compile(r'[\x00-\x1f/\\:*?"<>|%~]|^\.')


@dataclass
class ExternalMinutes:
    texts: dict[MeetingKey, str] = field(default_factory=dict)
    unmatched: list[str] = field(default_factory=list)
    """The files and rows that belong to no test meeting."""


@dataclass(frozen=True)
class _Item:
    origin: str
    names: Sequence[str]
    """What its meeting may be called, the likeliest first."""
    text: str
    domain: str | None = None
    is_a_row: bool = False


def match_external_minutes(
    settings: External, test_meetings: Sequence[MeetingKey], other_ids: Mapping[MeetingKey, str] | None = None
) -> ExternalMinutes:
    """Find each file's or row's test meeting. An id needs its domain only if two domains share it."""
    by_name = defaultdict(list)
    for domain, name in test_meetings:
        for known_as in {name, (other_ids or {}).get((domain, name), name)}:
            for spelling in (known_as, f"{domain}/{known_as}"):
                by_name[_plain(spelling)].append((domain, name))
    found, origins, problems = ExternalMinutes(), dict[MeetingKey, str](), []
    for item in _items(settings, found.unmatched):
        options = ([m for m in by_name.get(_plain(name), ()) if item.domain in (None, m[0])] for name in item.names)
        meetings: list[MeetingKey] = next(filter(None, options), [])
        if len({domain for domain, _ in meetings}) == 1:  # Two ids may differ only in their letter case.
            meetings = [m for m in meetings if {m[1], "/".join(m)} & set(item.names)] or meetings
        if not meetings:
            found.unmatched.append(f"{item.origin} ('{item.names[0]}')" if item.is_a_row else item.origin)
        elif len(meetings) > 1:
            named = " or ".join(map("/".join, meetings))
            problems.append(f"{item.origin} could be {named}. Add a column `domain`, or a folder for each domain.")
        elif (first := origins.setdefault(meetings[0], item.origin)) != item.origin:
            problems.append(f"{item.origin}: duplicate id '{'/'.join(meetings[0])}', first used on {first}. Keep one.")
        elif len(item.text) > MAX_SCORED_CHARACTERS:
            problems.append(
                f"{item.origin} has {len(item.text):,} characters, which is over the limit of "
                f"{MAX_SCORED_CHARACTERS:,}."
            )
        else:
            found.texts[meetings[0]] = item.text
    if problems:
        raise problems_in(settings.path, problems)
    if not found.texts:
        raise MeetMixError(
            f"{settings.path} has minutes for none of the {len(test_meetings)} test meetings, such as "
            f"{some_of(['/'.join(meeting) for meeting in test_meetings], 3)}. It holds: "
            f"{some_of(found.unmatched, 3) or 'no minutes'}."
        )
    return found


def file_stem_for(meeting_id: str) -> str:
    """Spell a meeting's id so that every system accepts it as a file's name, and so that it is matched again."""
    return _UNSAFE_IN_A_FILE_NAME.sub(lambda c: {".": "%2E", "~": "%7E"}.get(c[0], quote(c[0], safe="")), meeting_id)


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _items(settings: External, unread: list[str]) -> Iterator[_Item]:
    path = settings.path
    if not holds_files(path):
        file = file_at(path)
        yield from [_document(file, settings)] if file.suffix in (".docx", ".pdf") else _rows(file, settings)
        return
    files = files_of(path)
    not_pdf = {place_of(file)[0] for file in files if file.suffix != ".pdf" and _is_minutes(file)}
    for file in files:
        if file.suffix in TABLE_SUFFIXES and not _is_a_transcript(file, settings):
            yield from _rows(file, settings)
        elif _is_minutes(file) and not (file.suffix == ".pdf" and place_of(file)[0] in not_pdf):
            yield _document(file, settings)
        elif file.suffix not in DOCUMENT_SUFFIXES:
            unread.append(file.name)


def _is_a_transcript(file: File, settings: External) -> bool:
    """A vendor may send back a recogniser's JSON. Any other table here holds minutes."""
    return file.suffix == ".json" and holds_one_transcript(file, Corpus(encoding=settings.encoding))


def _is_minutes(file: File) -> bool:
    """Any document is minutes here, unless its name says transcript: a vendor may send back what it was sent."""
    if file.suffix not in DOCUMENT_SUFFIXES:
        return False
    return not states_its_role(file) or place_of(file)[2]


def _document(file: File, settings: External) -> _Item:
    data = file.read()
    text = document_text(file.name, data, settings.encoding) if data else ""
    names = [str(file.within.with_suffix("")), _ENDINGS.sub("", str(file.within), count=1), place_of(file)[0]]
    return _Item(file.name, [spelling for name in names for spelling in (name, unquote(name))], text)


def _rows(file: File, settings: External) -> list[_Item]:
    names = _COLUMNS | {key: (column_name(written),) for key, written in settings.columns.items()}

    def is_header(columns: Sequence[str]) -> bool:
        return not any(set(columns).isdisjoint(names[key]) for key in ("id", "minutes"))

    def column(row: Row, key: str) -> str:
        return next((name for name in names[key] if name in row), names[key][0])

    def item(place: str, row: Row, _split: object) -> _Item | None:
        if column(row, "minutes") not in row:
            raise RowError(f"'{column(row, 'minutes')}' is missing. It needs {wanted}.")
        if row[column(row, "minutes")] is None:  # A null says that the meeting was not summarised.
            return None
        texts = [name for name in names["minutes"] if name in row]
        # The first release's JSON lines have `domain`, `meeting_id` and `text`, and any other keys.
        is_first_form = isinstance(place, JsonLine) and {"domain", "meeting_id", "text"} <= set(row)
        if len(texts) > 1 and not is_first_form:
            raise RowError(f"the minutes could be in {' or '.join(texts)}. Name one: columns = {{ minutes = ... }}.")
        has_id = bool(place) or column(row, "id") in row
        name = as_id(row.get(column(row, "id")), column(row, "id")) if has_id else str(file.within.with_suffix(""))
        has_domain = row.get(column(row, "domain")) not in (None, "")
        return _Item(
            f"{file.name}, {place}" if place else file.name,
            [name, _ENDINGS.sub("", name, count=1), unquote(_ENDINGS.sub("", name, count=1))],
            as_text(row[column(row, "minutes")], column(row, "minutes")),
            as_id(row[column(row, "domain")], "domain").lower() if has_domain else None,
            is_a_row=bool(place),
        )

    wanted = "the columns 'meeting_id' and 'minutes' (the study file can name others under `columns`)"
    rows = table_rows(file.name, file.read(), is_header, wanted, settings.encoding)
    return list(filter(None, parse_rows(file.name, rows, item)))
