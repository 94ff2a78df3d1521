"""Gives the user's own columns their types. A CSV file has only text, and as text "10" would sort before "9"."""

import json
import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from meetmix_assets.core.progress import log

_MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
_TRUTH = {"true": True, "false": False}
# A leading zero or a great many digits mark a code, and not a quantity.
_WHOLE = re.compile(r"[-+]?(?:0|[1-9]\d{0,17})")
_FRACTION = re.compile(r"[-+]?(?:\d*\.\d+|\d+\.\d*|\d+(?=e))(?:e[-+]?\d{1,3})?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")


def own_columns(attributes: Sequence[str | None]) -> list[pl.Series]:
    """Turn the values of `meetings.attributes` into columns. A meeting that lacks a column has null there."""
    rows = [json.loads(written or "{}") for written in attributes]
    names = sorted({name for row in rows for name in row})
    return [column for name in names for column in _columns(name, [row.get(name) for row in rows])]


def _columns(name: str, values: list[Any]) -> list[pl.Series]:
    if any(isinstance(value, list) for value in values):
        lists = [value if isinstance(value, list | None) else [value] for value in values]
        items = _columns(name, [item for each in lists for item in each or ()])[-1]
        typed = iter(items.to_list())
        return [pl.Series(name, [each and [next(typed) for _ in each] for each in lists], pl.List(items.dtype))]

    as_text = pl.Series(name, [None if value is None else str(value) for value in values], pl.String)
    texts = [None if text is None or text.lower() in _MISSING else text.lower() for text in as_text]
    given = [text for text in texts if text is not None]
    if given and all(text in _TRUTH for text in given):
        return [pl.Series(name, [_TRUTH.get(text or "") for text in texts], pl.Boolean)]
    has_thousands = all(_THOUSANDS.fullmatch(text) for text in given if "," in text)
    numbers = [None if text is None else _number(text.replace(",", "" if has_thousands else ".")) for text in texts]
    found = [number for number in numbers if number is not None]
    if len(found) <= len(given) / 2:
        return [as_text]
    column = pl.Series(name, numbers, pl.Int64 if all(isinstance(n, int) for n in found) else pl.Float64)
    if len(found) == len(given):
        return [column]
    log.warning(
        f"The column '{name}' has numbers, but {len(given) - len(found):,} of its {len(given):,} values are not. Those "
        f"are null in a scheme's pool, and '{name}_text' has every value as it was written."
    )
    return [column, as_text.alias(f"{name}_text")]


def _number(text: str) -> int | float | None:
    """A percentage keeps its number, so 85% is 85."""
    text = text.removesuffix("%").strip().replace("\N{MINUS SIGN}", "-")
    return int(text) if _WHOLE.fullmatch(text) else float(text) if _FRACTION.fullmatch(text) else None
