"""Reading the text files that users supply: study files, prompts and JSON lines."""

import codecs
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from bs4.dammit import UnicodeDammit

from meetmix_assets.core.errors import MeetMixError, problems_in
from meetmix_assets.core.progress import log

T = TypeVar("T")

MAX_ROW_CHARACTERS = 20_000_000
# The longest minutes or reference that is scored. ROUGE-L's time and memory grow with the product of the two lengths.
MAX_SCORED_CHARACTERS = 200_000

_ENCODING_ADVICE = 'Save it as UTF-8, or give its corpus the key `encoding`, as in encoding = "windows-1251".'


class RowError(ValueError):
    """A problem with one row. The code that reads the file adds the file name and the line number."""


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
    """Decode `data` as Unicode, or else as `encoding`.

    `encoding` defaults to Windows-1252, in which Excel and Notepad have long saved files.
    """
    if data in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return ""  # UnicodeDammit treats an empty result as a failure.
    other = codecs.lookup(encoding or "windows-1252").name
    decoded = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), other])
    text, used = decoded.unicode_markup or "", str(decoded.original_encoding)
    if "\0" in text or decoded.contains_replacement_characters or not used.startswith(("utf", other)):
        named = f"{encoding}, which its corpus's key `encoding` names" if encoding else "Unicode or Windows-1252"
        raise MeetMixError(f"{source} is not text in {named}, or holds a NUL. {_ENCODING_ADVICE}")
    if not encoding and used == other:
        log.warning(
            f"{source} is not UTF-8, and is read as Windows-1252. That garbles a file in another encoding, or UTF-8 "
            f"with one stray byte. {_ENCODING_ADVICE}"
        )
    return unix_newlines(text)


def unix_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_json_lines(text: str, source: object, parse_row: Callable[[dict[str, Any]], T]) -> dict[int, T]:
    """Return the parsed rows by line number. `parse_row` gets lower-case keys, and raises `RowError` for a bad row."""
    if text.lstrip().startswith("["):
        raise MeetMixError(f"{source} holds a JSON array. Save it as JSON lines: one object on each line.")
    rows, problems = {}, []
    # splitlines() would also split at U+2028 and similar characters, which can appear unescaped in a JSON string.
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            try:
                rows[number] = parse_row(_parse_object(line))
            except RowError as error:
                problems.append(f"line {number}: {error}")
    if problems:
        raise problems_in(source, problems)
    if not rows:
        raise MeetMixError(f"{source} has no rows.")
    return rows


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
