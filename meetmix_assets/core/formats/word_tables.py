"""The rows of a Word table, as a reader sees them where cells are merged."""

from bisect import bisect_right
from collections.abc import Callable, Iterator

from meetmix_assets.core.formats.word_xml import Element, as_number, attribute, value_at

_Row = dict[int, str]
"""Each cell's text, by the column of the table's grid in which it starts."""


def table_rows(table: Element, text_of: Callable[[Element], str]) -> list[list[str]]:
    """A cell that spans rows is in each of them. One that spans columns leaves those after it under their headings."""
    rows = list(_rows(table, text_of))
    header = max(range(len(rows)), key=lambda number: len(rows[number]), default=0)
    return [_aligned(row, list(rows[header])) if n > header else list(row.values()) for n, row in enumerate(rows)]


def _rows(table: Element, text_of: Callable[[Element], str]) -> Iterator[_Row]:
    above: _Row = {}
    for row in (row for row in table.iter("{*}tr") if next(row.iterancestors("{*}tbl")) is table):
        own, merged, column = {}, {}, as_number(value_at(row, "trPr/{*}gridBefore"), 0)
        for cell in row.iterchildren("{*}tc", "{*}sdt"):
            within = "" if str(cell.tag).endswith("tc") else "sdtContent/{*}tc/{*}"
            merge = cell.find(f"{{*}}{within}tcPr/{{*}}vMerge")
            own[column] = text_of(cell).strip()
            if merge is not None and attribute(merge, "val") != "restart" and not own[column]:
                merged[column] = above.get(column, "")
            column += as_number(value_at(cell, f"{within}tcPr/{{*}}gridSpan")) or 1
        above = own | merged
        yield above if any(own.values()) else own


def _aligned(row: _Row, starts: list[int]) -> list[str]:
    """`starts` holds the header's columns in the grid."""
    placed = {max(0, bisect_right(starts, column) - 1): text for column, text in row.items()}
    has_own_columns = len(row) == len(starts) or len(placed) < len(row)
    return list(row.values()) if has_own_columns else [placed.get(column, "") for column in range(len(starts))]
