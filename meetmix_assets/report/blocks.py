"""The building blocks of a report (sections, tables and charts), independent of the output format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

from meetmix_assets.core.wording import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MINUS = "\N{MINUS SIGN}"
_MOST_CHARACTERS = 12_000


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    """Extra text that is shown in small type, such as an interval."""
    style: str = ""
    """`higher`, `lower`, `best`, `faint` or `unsupported`."""


@dataclass(frozen=True)
class ReportTable:
    name: str
    caption: str
    header: Sequence[str]
    groups: Sequence[Sequence[Sequence[Cell | str]]]
    """Groups of rows. A horizontal line is drawn between groups."""
    data: pl.DataFrame
    """The data for the CSV file, unrounded and with one value in each cell."""
    label_columns: int = 1
    """The number of leading columns that hold labels. The remaining columns hold numbers."""
    is_prose: bool = False
    folded_as: str = ""
    """If set, the table starts collapsed on the page, and this is the text to click to expand it."""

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


def shortened(text: str) -> str:
    """Cut a very long text, so that a few runaway minutes cannot swell the page."""
    left_out = len(text) - _MOST_CHARACTERS
    return f"{text[:_MOST_CHARACTERS]} [and {counted(left_out, 'more character')}]" if left_out > 0 else text


def span_in_words(low: float | None, high: float | None) -> str:
    return "" if low is None else f" (95% interval {number(low)} to {number(high)})"


def number(value: float | None, signed: bool = False) -> str:
    return "NULL" if value is None else f"{value:{'+' if signed else ''}z.3f}".replace("-", MINUS)


def span(low: float | None, high: float | None) -> str:
    return "" if low is None else f"[{number(low)}, {number(high)}]"


def plain_table(name: str, caption: str, data: pl.DataFrame, label_columns: int, folded_as: str = "") -> ReportTable:
    """A table that shows its data as it is."""

    def text(value: object) -> str:
        if isinstance(value, float):
            return number(value)
        if type(value) is int:
            return f"{value:,}"
        return "" if value is None else str(value)

    rows = [list(map(text, row)) for row in data.rows()]
    header = [column.replace("_", " ") for column in data.columns]
    return ReportTable(name, caption, header, [rows], data, label_columns, label_columns == data.width, folded_as)
