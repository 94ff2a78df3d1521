"""What a report is laid out from, in no particular format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MINUS = "\N{MINUS SIGN}"


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    """Set small, such as an interval."""
    style: str = ""
    """`higher`, `lower`, `best` or `faint`."""


@dataclass(frozen=True)
class ReportTable:
    name: str
    caption: str
    header: Sequence[str]
    groups: Sequence[Sequence[Sequence[Cell | str]]]
    """Rows, with a rule between groups."""
    data: pl.DataFrame
    """For the CSV file: unrounded, and one value to a cell."""
    label_columns: int = 1
    """Those after them hold numbers."""
    is_prose: bool = False
    folded_as: str = ""
    """The line to click on, for a table that the page first shows folded."""

    @property
    def cells(self) -> list[list[list[Cell]]]:
        return [[[c if isinstance(c, Cell) else Cell(c) for c in row] for row in group] for group in self.groups]


@dataclass(frozen=True)
class Chart:
    name: str
    caption: str
    figure: "Figure"


Block = str | ReportTable | Chart


@dataclass(frozen=True)
class ReportSection:
    name: str
    title: str
    blocks: Sequence[Block] = field(default_factory=list)


def number(value: float | None, signed: bool = False) -> str:
    return "NULL" if value is None else f"{value:{'+' if signed else ''}z.3f}".replace("-", MINUS)


def span(low: float | None, high: float | None) -> str:
    return "" if low is None else f"[{number(low)}, {number(high)}]"


def plain_table(name: str, caption: str, data: pl.DataFrame, label_columns: int, folded_as: str = "") -> ReportTable:
    """A table that shows its data as it is."""

    def text(value: object) -> str:
        if isinstance(value, float):
            return number(value)
        return "" if value is None else f"{value:,}" if type(value) is int else str(value)

    rows = [list(map(text, row)) for row in data.rows()]
    header = [column.replace("_", " ") for column in data.columns]
    return ReportTable(name, caption, header, [rows], data, label_columns, label_columns == data.width, folded_as)
