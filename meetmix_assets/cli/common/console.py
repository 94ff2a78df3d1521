"""Printing results to standard output, as a table, CSV or JSON."""

import json
import math
import re
import sys
import textwrap
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

from meetmix_assets.core.formats.spreadsheets import write_csv
from meetmix_assets.core.progress import printable

Rows = Sequence[Sequence[Any]]

USER_MISTAKE = 2
"""The exit code for a problem that the user can fix."""

WIDTH = 100
_BETWEEN_COLUMNS = 2
_COMMAND = re.compile(r"`meetmix [^`]*`|(?<=: )meetmix .*")


def print_table(columns: Sequence[str], rows: Rows, title: str | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, column in enumerate(columns):
        numeric = any(isinstance(row[position], int | float | Decimal) for row in rows)
        table.add_column(
            Text(printable(column)), justify="right" if numeric else "left", overflow="fold", max_width=WIDTH
        )
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    # The console is wider than any terminal, because a key or number that is cut or wrapped is easy to misread.
    console = Console(width=10_000, highlight=False)
    if title:
        console.print(Text(title, style="bold"))
    console.print(table)


def print_wrapped(text: str) -> None:
    """A command stays on one line, so that it can be pasted."""
    for line in printable(text).split("\n"):
        indent = " " * (len(line) - len(line.lstrip()) + 2)
        glued = _COMMAND.sub(lambda found: found[0].replace(" ", "\0"), line)
        wrapped = textwrap.fill(glued, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
        print(wrapped.replace("\0", " "))


def print_grouped(columns: Sequence[str], groups: Mapping[str, Rows], short_names: Mapping[str, str]) -> None:
    """Print groups of rows under their titles.

    If the table is too wide, its rows get their short names. Columns that still do not fit go on in a further table.
    """
    cells = {title: [list(map(_cell, row)) for row in rows] for title, rows in groups.items()}
    widths = [max(map(len, column)) for column in zip(columns, *chain(*cells.values()), strict=True)]
    if sum(widths) + _BETWEEN_COLUMNS * (len(widths) - 1) > WIDTH:
        for row in chain(*cells.values()):
            row[0] = short_names[row[0]]
        widths[0] = max(len(row[0]) for row in chain([columns], *cells.values()))
    tables: list[list[int]] = []
    for position in range(1, len(columns)):
        if not tables or widths[0] + sum(_BETWEEN_COLUMNS + widths[n] for n in (*tables[-1], position)) > WIDTH:
            tables.append([])
        tables[-1].append(position)

    def line(row: Sequence[str], shown: list[int]) -> str:
        return row[0].ljust(widths[0]) + "".join(row[n].rjust(_BETWEEN_COLUMNS + widths[n]) for n in shown)

    for shown in tables:
        print(line(columns, shown))
        for title, rows in cells.items():
            print("\n".join([f"{printable(title)}:", *(line(row, shown) for row in rows)]))
        print()


def print_csv(columns: Sequence[str], rows: Rows) -> None:
    shown = ([printable(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    write_csv(sys.stdout, list(map(printable, columns)), shown)


def print_json(columns: Sequence[str], rows: Rows) -> None:
    print(json.dumps([_as_json(dict(zip(columns, row, strict=True))) for row in rows], indent=2, default=str))


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or abs(value) >= 0.001 else f"{value:.2e}"
    return "NULL" if value is None else printable(str(value))
