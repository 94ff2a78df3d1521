"""A query's result as a table for a paper: rounded numbers, the metrics' titles, and the best scores marked."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import groupby
from typing import Any

import polars as pl

from meetmix_assets.report.best_scores import Best, QueryResult
from meetmix_assets.report.blocks import MINUS, Cell, ReportTable
from meetmix_assets.report.choice import labelled
from meetmix_assets.study.metrics import Metric

MOST_DIGITS = 12
_USUAL_DIGITS, _MOST_DIGITS_OF_A_ROUNDED_COLUMN = 3, 6
_NULL = "\N{EN DASH}"
_P_VALUE = re.compile(r"(?:^|[\W_])p(?:val\w*)?(?:$|[\W_])", re.IGNORECASE)
_IDENTIFIER = re.compile(r"(?:^|[\W_])(?:seed|id|year|line)$", re.IGNORECASE)
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def query_table(
    result: QueryResult, name: str, caption: str, best: Best | None, digits: int | None, is_bundled: bool
) -> ReportTable:
    """A bundled query has every label that any study could need, so those that never vary move to the caption."""
    cells = [list(row) for row in zip(*(_cells(result, n, digits) for n in range(len(result.columns))), strict=True)]
    for (row, column), rivals in best.rivals.items() if best else ():
        shown = cells[row][column].text.partition(" ")[0]
        for r, c in rivals:  # A reader cannot tell apart two scores that are printed alike, so they tie.
            if cells[r][c].text.partition(" ")[0] == shown:
                cells[r][c] = replace(cells[r][c], style="best")
    header = [_title(result, column) for column in result.columns]
    _mark_partial(result, header, cells)
    labels = next((n for n in result.numeric_columns if _is_a_measurement(result, n)), len(header))
    kept, constants = list(range(len(header))), []
    if is_bundled and len(cells) > 1 and labels < len(header):
        constants = [n for n in range(labels) if len({row[n].text for row in cells}) == 1]
        kept = [n for n in kept if n not in constants]
    stated = ", ".join(f"{header[n]} {cells[0][n].text}" for n in constants if cells[0][n].text != _NULL)
    caption = re.sub(r"(?<=\w)$", ".", caption.strip())
    caption = " ".join(filter(None, [caption, stated and f"All rows have {stated}.", best.rule if best else ""]))
    groups = [[[cells[row][n] for n in kept] for row in rows] for rows in _rows_by_metric(result)]
    return ReportTable(name, caption, [header[n] for n in kept], groups, pl.DataFrame(), labels - len(constants))


def _mark_partial(result: QueryResult, header: list[str], cells: list[list[Cell]]) -> None:
    """Mark the system's name where that holds for its whole row or column, and else the score itself."""
    if not (partial := result.partial_cells):
        return
    known, rows = result.vocabulary, range(len(cells))
    scores = [{n for n in result.numeric_columns if result.metric_of(row, n)} for row in rows]
    columns = {n for n, name in enumerate(result.columns) if known.system(name)}
    columns = {n for n in columns if all((row, n) in partial for row in rows)}
    for column in columns:
        header[column] = str(labelled(header[column], True))
    of_partial = {
        name for systems in known.coverage.values() for s in systems if s.is_partial for name in (s.key, s.recipe)
    }
    for row in rows:
        marked = {n for n in scores[row] - columns if (row, n) in partial}
        names = [n for n, value in enumerate(result.rows[row]) if n != result.metric_column and known.system(value)]
        if marked and marked == scores[row] and names:
            marked = {max(reversed(names), key=lambda n: known.system(result.rows[row][n]) in of_partial)}
        for column in (n for n in marked if result.rows[row][n] is not None):
            cells[row][column] = replace(cells[row][column], text=str(labelled(cells[row][column].text, True)))


def _is_a_measurement(result: QueryResult, column: int) -> bool:
    return not all(type(value) is int for value in result.values(column))


def _rows_by_metric(result: QueryResult) -> list[list[int]]:
    """A line parts one metric's rows from the next one's, unless that would draw a line under most rows."""
    rows = list(range(len(result.rows)))
    if (column := result.metric_column) is None:
        return [rows]
    runs = [list(run) for _, run in groupby(rows, key=lambda row: result.rows[row][column])]
    return runs if 0 < 2 * len(runs) <= len(rows) else [rows]


def _title(result: QueryResult, column: str) -> str:
    if metric := result.vocabulary.metrics.get(column):
        return _title_of_metric(metric)
    is_a_budget = column.isascii() and column.isdigit() and column.endswith("000") and len(column) < 20
    return f"{int(column):,}" if is_a_budget else column.replace("_", " ")


def _title_of_metric(metric: Metric) -> str:
    return f"{metric.title} ▼" if metric.lower_is_better else metric.title


def _cells(result: QueryResult, column: int, digits: int | None) -> Iterator[Cell]:
    # In the paper's layouts, the column `figure` says which quantity a row holds, and each is rounded by itself.
    figure = result.position("figure")
    numbers: dict[str, list[float | Decimal]] = defaultdict(list)
    quantities = ["" if figure is None else repr(row[figure]) for row in result.rows]
    for quantity, row in zip(quantities, result.rows, strict=True):
        numbers[quantity] += _numbers_in(row[column])
    formats = {quantity: _number_format(result, column, found, digits) for quantity, found in numbers.items()}
    is_numeric = column in result.numeric_columns
    for quantity, row in zip(quantities, result.rows, strict=True):
        value = row[column]
        if column == result.metric_column and (metric := result.vocabulary.metrics.get(str(value))):
            value = _title_of_metric(metric)
        text = _text(value, formats[quantity])
        yield Cell(text.replace("-", MINUS), style="number") if is_numeric else Cell(text)


def _numbers_in(value: Any) -> list[float | Decimal]:
    if isinstance(value, list | tuple | dict):
        return [n for item in (value.values() if isinstance(value, dict) else value) for n in _numbers_in(item)]
    return [value] if isinstance(value, float | Decimal) and math.isfinite(value) else []


def _text(value: Any, format_number: Callable[[Any], str], is_nested: bool = False) -> str:
    if isinstance(value, list | tuple | dict):
        if isinstance(value, dict):
            items = [f"{key}: {_text(item, format_number, True)}" for key, item in value.items()]
        else:
            items = [_text(item, format_number, True) for item in value]
        text = ("; " if any("," in item for item in items) else ", ").join(items)
        return f"({text})" if is_nested else text
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float | Decimal):
        return format_number(value).replace("-", MINUS)
    return _NULL if value is None else str(value)


def _number_format(
    result: QueryResult, column: int, numbers: Sequence[float | Decimal], digits: int | None
) -> Callable[[Any], str]:
    """All of a column's numbers get the same decimals, so that they line up."""
    name, is_rounded = result.columns[column], bool(re.search(r"(?i)\bround\w*\s*\(", result.query))
    is_a_p_value = bool(_P_VALUE.search(name)) and all(0 <= number <= 1 for number in numbers)
    decimals = _decimals(numbers, is_rounded and not is_a_p_value) if digits is None else digits
    least, largest = 10.0**-decimals, max((abs(float(number)) for number in numbers), default=0)
    has_negatives = any(number < 0 for number in numbers)

    def format_number(number: float | Decimal) -> str:
        if isinstance(number, int):
            return str(number) if _IDENTIFIER.search(name) else f"{number:,}"
        if not math.isfinite(number):
            return "NaN" if math.isnan(number) else "∞" if number > 0 else "-∞"
        if is_a_p_value and float(number) < least:
            return f"<{least:.{decimals}f}"
        if number and (largest < least or (isinstance(number, float) and abs(number) >= 1e15)):
            mantissa, exponent = f"{number:.1e}".split("e")
            return f"{mantissa}\N{MULTIPLICATION SIGN}10{str(int(exponent)).translate(_SUPERSCRIPTS)}"
        # A gap that rounds to zero is zero enough. Any other tiny number may be a p-value under another name.
        if 0 < number < least / 2 and not has_negatives:
            return f"<{least:.{decimals}f}"
        return f"{number:z,.{decimals}f}"

    return format_number


def _decimals(numbers: Sequence[float | Decimal], is_rounded: bool) -> int:
    written = max((max(0, -int(_without_padding(number).as_tuple().exponent)) for number in numbers), default=0)
    # Adding zeros to a number that the query has rounded would claim a precision that it does not have.
    is_rounded = is_rounded or any(isinstance(number, Decimal) for number in numbers)
    is_a_count = written == 0 and any(abs(float(number)) > 1 for number in numbers)
    if is_a_count or (is_rounded and written <= _MOST_DIGITS_OF_A_ROUNDED_COLUMN):
        return written
    smallest = min((abs(float(number)) for number in numbers), default=0)
    return 0 if smallest >= 1000 else 1 if smallest >= 100 else 2 if smallest >= 10 else _USUAL_DIGITS


def _without_padding(number: float | Decimal) -> Decimal:
    return number if isinstance(number, Decimal) else Decimal(repr(number)).normalize()
