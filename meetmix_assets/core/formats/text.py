"""Reading the text files that users supply: study files, prompts and JSON lines."""

import codecs
import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any, TypeVar

import chardet

from meetmix_assets.core.errors import MeetMixError, problems_in
from meetmix_assets.core.progress import log

T = TypeVar("T")

MAX_ROW_CHARACTERS = 20_000_000
# The longest minutes or reference that is scored. ROUGE-L's time and memory grow with the product of the two lengths.
MAX_SCORED_CHARACTERS = 200_000

# Plain text can pass for HZ or UTF-7, and a text with one accent for any encoding of DOS or the classic Mac.
_ENCODINGS_IN_USE: dict[str, Any] = {
    "encoding_era": chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
    "exclude_encodings": ["hz", "utf-7"],
}
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_ENCODING_ADVICE = 'Save it as UTF-8, or give its corpus the key `encoding`, as in encoding = "windows-1251".'


class RowError(ValueError):
    """A problem with one row. The code that reads the file adds the file name and the line number."""


class JsonLine(str):
    """The place of a row in a file of JSON lines, such as `line 7`."""


def read_bytes(path: Path, max_mb: int) -> bytes:
    try:
        if path.stat().st_size > max_mb * 1_000_000:
            raise MeetMixError(f"{path} is over the limit of {max_mb:,} MB for such a file.")
        return path.read_bytes()
    except OSError as error:
        raise MeetMixError(f"{path} cannot be read: {error.strerror}.") from error


def read_text(path: Path, max_mb: int) -> str:
    return decode(read_bytes(path, max_mb), path)


def decode(data: bytes, source: object, encoding: str | None = None) -> str:
    """Decode `data` as Unicode or else as `encoding`, which by default is detected."""
    if data[8:12] == b"DUCK" and b"\0" in data[:20]:
        raise MeetMixError(
            f"{source} is a DuckDB database. In place of `path`, give its corpus a query, as in "
            f"query = \"ATTACH '{PurePath(str(source)).name}' AS db; SELECT * FROM db.meetings\"."
        )
    name = _detected(data, source) if encoding is None or data.startswith(_BYTE_ORDER_MARKS) else encoding
    text = _decoded(data, name)
    if name == encoding and (unicode := _decoded(data, "utf-8")) is not None:
        # A folder may mix UTF-8 with the stated encoding, which would split each of its letters into several.
        is_garbled = text is None or len(text) > len(unicode) or name.lower().startswith(("utf-16", "utf-32"))
        text = unicode if is_garbled else text
    if text is None:
        advice = "Correct the key `encoding`, or save it as UTF-8." if encoding else _ENCODING_ADVICE
        raise MeetMixError(f"{source} is not text in {name}, or holds a NUL. {advice}")
    return unix_newlines(text)


def _detected(data: bytes, source: object) -> str:
    detected = chardet.detect(data, max_bytes=len(data) + 1, prefer_superset=True, **_ENCODINGS_IN_USE)
    name = (detected["encoding"] or "utf-8").lower()
    if not name.startswith("utf") and not data.isascii():
        log.warning(f"{source} is not Unicode, and seems to be {name}. If that is wrong: {_ENCODING_ADVICE}")
    return name


def _decoded(data: bytes, encoding: str) -> str | None:
    with suppress(UnicodeError):
        if "\0" not in (text := data.decode(encoding)):
            return text
    return None


def unix_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_rows(source: object, rows: Iterable[Sequence[Any]], parse: Callable[..., T]) -> list[T]:
    """Call `parse` with the items of each row, of which the first is its place. One error lists every bad row."""
    parsed, problems = [], []
    for place, *row in rows:
        try:
            parsed.append(parse(place, *row))
        except RowError as error:
            problems.append(f"{place}: {error}" if place else str(error))
    if problems:
        raise problems_in(source, problems)
    return parsed


def parse_json_lines(text: str, source: object, parse: Callable[[str, dict[str, Any]], T]) -> list[T]:
    """`parse` gets each row's place, and the row with lower-case keys. It raises `RowError` for a bad row."""
    if text.lstrip().startswith("["):
        raise MeetMixError(f"{source} holds a JSON array. Save it as JSON lines: one object on each line.")
    # splitlines() would also split at U+2028 and similar characters, which can appear unescaped in a JSON string.
    lines = [(JsonLine(f"line {n}"), line) for n, line in enumerate(text.split("\n"), start=1) if line.strip()]
    if not lines:
        raise MeetMixError(f"{source} has no rows.")
    return parse_rows(source, lines, lambda place, line: parse(place, _parse_object(line)))


def _parse_object(line: str) -> dict[str, Any]:
    if len(line) > MAX_ROW_CHARACTERS:
        raise RowError(f"longer than the limit of {MAX_ROW_CHARACTERS:,} characters.")
    try:
        # Tuples keep a repeated key, which a dict would silently drop.
        pairs = json.loads(line, object_pairs_hook=tuple)
    except RecursionError:
        raise RowError("nested too deeply. A row holds only text, numbers and lists of text.") from None
    except ValueError as error:
        raise RowError(f"not JSON ({getattr(error, 'msg', error)}). Each line holds one object.") from None
    return row_of_pairs(pairs)


def row_of_pairs(pairs: object) -> dict[str, Any]:
    """Turn a JSON object that was parsed as a tuple of pairs into a dict with lower-case keys."""
    if not isinstance(pairs, tuple):
        raise RowError("not a JSON object, as each row must be.")
    row: dict[str, Any] = {}
    for key, value in pairs:
        if (name := key.strip().lower()) in row:
            raise RowError(f"the key '{name}' is there twice. Keep one.")
        row[name] = value
    return row


def as_text(value: object, key: str) -> str:
    if value is None:
        raise RowError(f"'{key}' is missing.")
    if not isinstance(value, str):
        raise RowError(f"'{key}' must be text.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise RowError(f"'{key}' holds half of a Unicode surrogate pair. Remove it.") from None
    return unix_newlines(value).strip()


def as_filled_text(value: object, key: str) -> str:
    if text := as_text(value, key):
        return text
    raise RowError(f"'{key}' is empty. Fill it in or remove the row.")


def as_id(value: object, key: str) -> str:
    return as_filled_text(str(value) if type(value) is int else value, key)
