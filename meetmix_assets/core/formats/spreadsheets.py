"""Reading CSV, TSV and xlsx tables, and writing CSV in which a spreadsheet will not run any cell as a formula."""

import csv
import io
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, time
from typing import Any, TextIO

from meetmix_assets.core.errors import MeetMixError, problems_in, some_of
from meetmix_assets.core.formats.office import open_office_file
from meetmix_assets.core.formats.text import MAX_ROW_CHARACTERS, decode

SPREADSHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
MAX_CELL_CHARACTERS = 32_767
"""The most characters that an Excel cell can hold."""

_STARTS_A_FORMULA = re.compile(r"[\t\r]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
_SEPARATORS = ",;\t|"
_ROWS_ABOVE_THE_HEADER = 30
_MAX_COLUMNS = 1000

Cells = Sequence[object]
Rows = dict[str, dict[str, str]]
"""Cell texts, keyed by the row's location (such as `row 7`) and then by column name."""
HeaderTest = Callable[[Sequence[str]], bool]


class ColumnsError(MeetMixError):
    """A table lacks the columns that are needed, so it may be about something else."""


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    for row in (columns, *rows):
        # The writer quotes a carriage return only if its own line ending has one.
        line = io.StringIO()
        csv.writer(line).writerow(f"'{v}" if isinstance(v, str) and _STARTS_A_FORMULA.match(v) else v for v in row)
        file.write(line.getvalue().removesuffix("\r\n") + "\n")


def column_name(written: object) -> str:
    return re.sub(r"[\s_-]+", "_", _text(written).strip().lower())


def read_sheets(
    name: str, data: bytes, is_header: HeaderTest, wanted: str, encoding: str | None = None
) -> dict[str, Rows]:
    """Return the rows under the header, keyed by sheet name. A CSV file has one sheet, whose name is empty.

    `wanted` describes the expected header, for the error that is raised if no sheet has it.
    """
    seen: list[list[str]] = []
    sheets: dict[str, Rows] = {}
    is_workbook = name.lower().endswith(".xlsx")
    for sheet, lines in _workbook_sheets(name, data) if is_workbook else _csv_readings(name, data, encoding):
        numbered = enumerate(lines, start=1)
        for _, cells in itertools.islice(numbered, _ROWS_ABOVE_THE_HEADER):
            header = [column_name(cell)[:80] for cell in cells[:_MAX_COLUMNS]]
            seen.append(header)
            if is_header(header):
                sheets[sheet] = _rows_under(name, f"sheet '{sheet}', " if sheet else "", header, numbered)
                break
        if sheets and not is_workbook:
            break
    if not sheets:
        first = max(
            (list(filter(None, row)) for row in seen), key=lambda row: sum(len(c) < 30 for c in row), default=[]
        )
        raise ColumnsError(f"{name} has no header with {wanted}. The likeliest has: {some_of(first, 12) or 'nothing'}.")
    return sheets


def _rows_under(name: str, prefix: str, header: list[str], lines: Iterator[tuple[int, Cells]]) -> Rows:
    problems = [f"the column '{c}' is there twice. Keep one." for c, n in Counter(header).items() if c and n > 1]
    rows = {}
    for number, cells in lines:
        texts = list(map(_text, cells))
        if any(text.strip() for text in texts[len(header) :]):
            problems.append(
                f"{prefix}row {number} has more cells than the header. Quote text that holds the separator."
            )
        elif any(len(text) == MAX_CELL_CHARACTERS for text in texts):
            problems.append(
                f"{prefix}row {number} has a cell of exactly {MAX_CELL_CHARACTERS:,} characters, where Excel cuts text "
                "off. Supply the whole text in a format that has not been through a spreadsheet."
            )
        elif any(text.strip() for text in texts) and [column_name(text[:80]) for text in texts] != header:
            rows[f"{prefix}row {number}"] = {
                c: text for c, text in itertools.zip_longest(header, texts, fillvalue="") if c
            }
    if problems:
        raise problems_in(name, problems)
    return rows


def _csv_readings(name: str, data: bytes, encoding: str | None) -> Iterator[tuple[str, Iterator[Cells]]]:
    """Yield the file parsed with each possible separator. The caller keeps the first that gives the expected header."""
    text = decode(data, name, encoding)
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    for separator in _SEPARATORS:
        yield "", _csv_lines(name, text, separator)


def _csv_lines(name: str, text: str, separator: str) -> Iterator[Cells]:
    lines = (match[0] for match in re.finditer(r".*\n?", text))
    reader, cells = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t"), []
    try:
        for cells in reader:
            yield cells
    except csv.Error as error:
        raise MeetMixError(f"{name}: line {reader.line_num} is not CSV ({error}).") from error
    if cells:  # The last line is always empty, unless an unclosed quoted cell swallowed it.
        raise MeetMixError(f"{name}: a quotation mark opens a cell that never ends. Is the file cut short?")


def _workbook_sheets(name: str, data: bytes) -> Iterator[tuple[str, Iterator[Cells]]]:
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    open_office_file(name, data).close()
    try:
        # openpyxl warns about styles and extensions, which are not read here.
        with warnings.catch_warnings(action="ignore"):
            sheets = {}
            for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some programs record too few rows, and the rest would not be read.
                rows = sheet.iter_rows(values_only=True)
                sheets[sheet.title] = [[unescape(c) if isinstance(c, str) else c for c in row] for row in rows]
    except Exception as error:  # openpyxl lets through whatever its parsers raise.
        raise MeetMixError(f"{name} is damaged or is not an Excel workbook ({error}).") from error
    return ((title, iter(rows)) for title, rows in sheets.items())


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return "" if cell is None else str(cell)
