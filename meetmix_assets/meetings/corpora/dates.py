"""Reading a table's column of dates, however they are spelt."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Self

import dateutil.parser

from meetmix_assets.core.formats.text import RowError

_YEARS = range(1900, 2200)
_EXCELS_DAY_ZERO = date(1899, 12, 30)
_ORDERS = ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d")
_LONGEST = 100


@dataclass(frozen=True)
class DateReader:
    """In a date such as 03/04/2026, the order of day and month is the one that fits the whole column."""

    stated_format: str | None = None
    orders: Sequence[str] = _ORDERS

    @classmethod
    def for_column(cls, cells: Iterable[object], stated_format: str | None) -> Self:
        if stated_format:  # It also gives the order for dates that have a time, other separators or a shorter year.
            stated = re.findall("%[dmy]", stated_format.replace("%Y", "%y"))
            return cls(stated_format, [order for order in _ORDERS if order.lower().split("/") == stated])
        orders = list(_ORDERS)
        for numbers in filter(None, {_numbers_in_any_order(str(cell).strip()) for cell in cells}):
            if fitting := [order for order in _ORDERS if _parsed(numbers, order)]:
                orders = [order for order in orders if order in fitting or _is_other_year(order, fitting[0])]
        return cls(stated_format, orders)

    def date_of(self, cell: object) -> date | None:
        """Return the day as it is written, whatever the time zone, or None for an empty cell."""
        if not (text := "" if cell is None else str(cell).strip()):
            return None
        found = self._parse(text) if len(text) <= _LONGEST else None
        if found is None or found.year not in _YEARS:
            cure = "correct" if self.stated_format else "state"
            raise RowError(f"'{text[:_LONGEST]}' is not a date. Write it as 2026-03-14, or {cure} the `date_format`.")
        return found

    def _parse(self, text: str) -> date | None:
        if self.stated_format and (stated := _parsed(text, self.stated_format)):
            return stated
        with suppress(ValueError):  # A workbook's or a database's own dates arrive in this form.
            return _counted(float(text)) if _is_a_count(text) else datetime.fromisoformat(text).date()
        if not (numbers := _numbers_in_any_order(text)):
            return None if self.stated_format else _spelt_out(text)
        readings = {found for order in self.orders if (found := _parsed(numbers, order))}
        if len(readings) != 1 and not self.stated_format and any(_parsed(numbers, order) for order in _ORDERS):
            raise RowError(
                f"the column's dates do not show whether '{text}' has its day or its month first. State it, as in "
                'date_format = "%d/%m/%Y".'
            )
        return readings.pop() if readings else None


def _is_other_year(order: str, other: str) -> bool:
    """A year of four digits says nothing about the dates that have one of two."""
    return ("%Y" in order) != ("%Y" in other)


def _is_a_count(text: str) -> bool:
    return bool(re.fullmatch(r"(?:\d{5}|\d{10}|\d{13})(?:\.\d+)?", text))


def _counted(number: float) -> date:
    """Read Excel's days, or Unix seconds or milliseconds."""
    if number < 1e5:
        return _EXCELS_DAY_ZERO + timedelta(days=int(number))
    return datetime.fromtimestamp(number / 1000 if number > 1e10 else number, UTC).date()


def _numbers_in_any_order(text: str) -> str | None:
    found = re.match(r"(?:[^\W\d]+\.?,? )?(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b", text)
    return f"{found[1]}/{found[3]}/{found[4]}" if found else None


def _parsed(text: str, spelling: str) -> date | None:
    try:
        return datetime.strptime(text, spelling).date()
    except ValueError:
        return None


def _spelt_out(text: str) -> date | None:
    """Read a date that starts with its year, or has an English month. Two defaults expose a part that is left out."""
    text = re.sub(r"(?<=\d) ?[年月년월] ?", "-", re.sub("[日일]", " ", text))
    if not re.search(r"^\d{4}\b|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", text, re.IGNORECASE):
        return None
    try:
        found = {dateutil.parser.parse(text, default=datetime(2000 + n, n, n), ignoretz=True).date() for n in (1, 3)}
    except (ValueError, OverflowError):
        return None
    return found.pop() if len(found) == 1 else None
