"""The building blocks of a report (sections, tables and charts), independent of the output format."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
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
    marks: Sequence[str] = ()
    """The passages of the text to highlight."""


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

    def split(self, width_of: Callable[[Cell], int], most: int) -> list["ReportTable"]:
        """Divide the columns of numbers among tables that are at most `most` wide. Each repeats the labels."""
        rows = [list(map(Cell, self.header)), *(row for group in self.cells for row in group)]
        widths, labels = [max(map(width_of, column)) for column in zip(*rows, strict=True)], self.label_columns
        parts = [list(range(labels))]
        for column in range(labels, len(widths)):
            if len(parts[-1]) > labels and sum(widths[n] for n in (*parts[-1], column)) > most:
                parts.append(list(range(labels)))
            parts[-1].append(column)
        return [
            replace(
                self,
                name=f"{self.name}_part{position + 1}" if position else self.name,
                header=[self.header[n] for n in part],
                groups=[[[row[n] for n in part] for row in group] for group in self.groups],
            )
            for position, part in enumerate(parts)
        ]


@dataclass(frozen=True)
class Chart:
    name: str
    caption: str
    figure: "Figure"


@dataclass(frozen=True)
class Dot:
    """A row of a picture: a value with its interval."""

    label: str
    value: float | None
    low: float | None = None
    high: float | None = None
    note: str = ""
    style: str = ""
    """`higher` for good, `lower` for bad, or `best`."""
    heading: str = ""
    """Set on the first row of a group."""


@dataclass(frozen=True)
class Dots:
    """A picture that is drawn in the page itself, so that it fits any screen and follows its theme."""

    caption: str
    rows: Sequence[Dot]
    are_gaps: bool = True

    @cached_property
    def _range(self) -> tuple[float, float]:
        ends = [end for row in self.rows for end in (row.value, row.low, row.high) if end is not None]
        ends += [0.0] if self.are_gaps or not ends else []
        return min(ends), max(ends)

    def place(self, value: float) -> str:
        least, most = self._range
        return f"{4 + 92 * (value - least) / (most - least) if most > least else 50:.1f}%"

    def text(self, row: Dot) -> str:
        return "" if row.value is None else number(row.value, signed=self.are_gaps)


@dataclass(frozen=True)
class Shares:
    """A bar for each mixture, divided among the domains."""

    caption: str
    domains: Sequence[str]
    rows: Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Folded:
    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Caution:
    text: str


Block = str | Caution | ReportTable | Chart | Dots | Shares | Folded


@dataclass(frozen=True)
class ReportSection:
    name: str
    title: str
    blocks: Sequence[Block] = field(default_factory=list)


def within(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from within(block.blocks) if isinstance(block, Folded) else [block]


def shortened(text: str) -> str:
    """Cut a very long text, so that a few runaway minutes cannot swell the page."""
    left_out = len(text) - _MOST_CHARACTERS
    return f"{text[:_MOST_CHARACTERS]} [and {counted(left_out, 'more character')}]" if left_out > 0 else text


def span_in_words(low: float | None, high: float | None) -> str:
    return "" if low is None else f" (95% interval {number(low)} to {number(high)})"


def number(value: float | None, signed: bool = False) -> str:
    return "none" if value is None else f"{value:{'+' if signed else ''}z.3f}".replace("-", MINUS)


def span(low: float | None, high: float | None) -> str:
    return "" if low is None else f"[{number(low)}, {number(high)}]"


def plain_table(name: str, caption: str, data: pl.DataFrame, label_columns: int, folded_as: str = "") -> ReportTable:
    """A table that shows its data as it is."""

    def text(value: object) -> str:
        if isinstance(value, float):
            return number(value)
        if type(value) is int:
            return f"{value:,}"
        return "" if value is None else value if isinstance(value, str) else str(value)

    rows = [list(map(text, row)) for row in data.rows()]
    header = [column.replace("_", " ") for column in data.columns]
    return ReportTable(name, caption, header, [rows], data, label_columns, label_columns == data.width, folded_as)
