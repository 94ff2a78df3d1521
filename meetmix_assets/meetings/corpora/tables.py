"""A user's meetings in a table: JSON lines, JSON, CSV, TSV, Parquet, Arrow or xlsx."""

import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import polars as pl

from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.formats.spreadsheets import (
    SPREADSHEET_SUFFIXES,
    ColumnsError,
    HeaderTest,
    column_name,
    read_sheets,
)
from meetmix_assets.core.formats.text import RowError, decode, parse_json_lines, parse_rows, row_of_pairs
from meetmix_assets.meetings.corpora.meeting import SPLIT_SPELLINGS, Meeting, Split
from meetmix_assets.meetings.corpora.rows import Row, RowReader

TABLE_SUFFIXES = (".jsonl", ".ndjson", ".json", ".parquet", ".arrow", *SPREADSHEET_SUFFIXES)
MAX_TABLE_MB = 2000

_Placed = tuple[str, Row, Split | None]
"""A row's position in its file, the row, and the split that its sheet or list is named after."""


class EmptyTableError(MeetMixError):
    """A table has no rows."""


@dataclass(frozen=True)
class Entry:
    meeting: Meeting
    file: str
    place: str
    """The meeting's position within a table, or empty if it does not come from a table."""
    split_is_stated: bool
    layout: str | None = None
    """The layout that its transcript's file was read in. It is None for a row of a table."""
    share_read: float | None = None
    minutes_files: Sequence[str] = ()

    @property
    def origin(self) -> str:
        return f"{self.file}, {self.place}" if self.place else " + ".join([self.file, *self.minutes_files])


def read_table(name: str, data: bytes, reader: RowReader, split: Split | None = None) -> list[Entry]:
    """Read the meetings in a table, or raise an error that lists every bad row.

    `split` is the split that the file or its folder is named after.
    """
    rows = table_rows(name, data, reader.is_header, reader.wanted, reader.corpus.encoding)
    if not any(reader.is_a_meeting(row) for _, row, _ in rows):
        raise ColumnsError(f"{name} has no row with {reader.wanted}. Its first has: {some_of(list(rows[0][1]), 12)}.")
    reader = reader.for_table([row for _, row, _ in rows])
    has_ids = any(reader.has_id(row) for _, row, _ in rows)

    def entry(place: str, row: Row, named_split: Split | None) -> Entry:
        if has_ids and not reader.has_id(row):
            raise RowError("'id' is missing, though other rows have one.")
        meeting = reader.meeting(row, None if place else PurePath(name).stem, named_split or split)
        return Entry(meeting, name, place, bool(named_split or split or reader.states_split(row)))

    return parse_rows(name, rows, entry)


def table_rows(name: str, data: bytes, is_header: HeaderTest, wanted: str, encoding: str | None) -> list[_Placed]:
    """Return the rows that are not empty. `wanted` describes a spreadsheet's header, for an error."""
    found = _rows(name, data, is_header, wanted, encoding)
    rows = [(place, row, split) for place, row, split in found if any(cell not in (None, "") for cell in row.values())]
    if not rows:
        raise EmptyTableError(f"{name} has no rows.")
    return rows


def _rows(name: str, data: bytes, is_header: HeaderTest, wanted: str, encoding: str | None) -> Iterator[_Placed]:
    suffix = PurePath(name).suffix.lower()
    if suffix in SPREADSHEET_SUFFIXES:
        for sheet, rows in read_sheets(name, data, is_header, wanted, encoding).items():
            yield from ((place, row, SPLIT_SPELLINGS.get(sheet.strip().lower())) for place, row in rows.items())
        return
    binary = {".parquet": _parquet_rows, ".arrow": _arrow_rows}.get(suffix)
    for place, row, split in binary(name, data) if binary else _json_rows(name, decode(data, name, encoding)):
        yield place, {column_name(key): value for key, value in row.items()} | row, split


def _parquet_rows(name: str, data: bytes) -> Iterator[_Placed]:
    import pyarrow.parquet

    try:
        described = pyarrow.parquet.read_metadata(io.BytesIO(data))
        if sum(described.row_group(n).total_byte_size for n in range(described.num_row_groups)) > MAX_TABLE_MB * 1e6:
            raise MeetMixError(f"{name} is over the limit of {MAX_TABLE_MB:,} MB unpacked.")
        frame = pl.read_parquet(io.BytesIO(data)).with_columns(pl.col(pl.Date).cast(pl.String))
    except (OSError, pyarrow.ArrowException, pl.exceptions.PolarsError) as error:
        raise MeetMixError(f"{name} is damaged or is not Parquet ({error}).") from error
    return ((f"row {number}", row, None) for number, row in enumerate(frame.iter_rows(named=True), start=1))


def _arrow_rows(name: str, data: bytes) -> Iterator[_Placed]:
    import pyarrow.ipc

    rows, size = [], 0
    try:
        file = pyarrow.ipc.open_file(data) if data.startswith(b"ARROW1") else None
        for batch in map(file.get_batch, range(file.num_record_batches)) if file else pyarrow.ipc.open_stream(data):
            if (size := size + batch.nbytes) > MAX_TABLE_MB * 1e6:
                raise MeetMixError(f"{name} is over the limit of {MAX_TABLE_MB:,} MB unpacked.")
            rows += batch.to_pylist()
    except (OSError, pyarrow.ArrowException) as error:
        raise MeetMixError(f"{name} is damaged or is not an Arrow table ({error}).") from error
    return ((f"row {number}", row, None) for number, row in enumerate(rows, start=1))


def _json_rows(name: str, text: str) -> Iterator[_Placed]:
    """Yield the rows of JSON lines or of one JSON document.

    A document may be a list of meetings, lists under the splits' names, a list under a single key, or one meeting.
    """
    try:
        document = json.loads(text, object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        if text.lstrip().startswith(("[", "{\n")):
            raise MeetMixError(f"{name} is not JSON ({error}).") from None
        document = None
    if isinstance(document, tuple) and name.lower().endswith(".json"):
        lists = [
            (key, value) for key, value in document if isinstance(value, list) and all(type(r) is tuple for r in value)
        ]
        if len(lists) != len(document) or not (len(lists) == 1 or all(k.lower() in SPLIT_SPELLINGS for k, _ in lists)):
            lists = []
    elif isinstance(document, list):
        lists = [("item", document)]
    else:
        yield from parse_json_lines(text, name, lambda place, row: (place, row, None))
        return
    items = [
        (f"{key} {n}", row, SPLIT_SPELLINGS.get(key.lower())) for key, value in lists for n, row in enumerate(value, 1)
    ]
    for place, pairs, split in items if lists else [("", document, None)]:
        try:
            yield place, row_of_pairs(pairs), split
        except RowError as error:
            raise MeetMixError(f"{name}: {place or 'it'}: {error}") from None
