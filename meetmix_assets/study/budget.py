"""Parses token budgets as users write them, and formats them in the one spelling that partition keys use."""

import re
from decimal import Decimal
from typing import Final

MAX_BUDGET = 10**10
ALL: Final = "all"
"""The budget that is as large as the training data. It has no number of tokens until a mixture is drawn."""

_UNITS = {"B": 10**9, "M": 10**6, "K": 10**3, "": 1}
_BUDGET = re.compile(r"(\d{1,20}(?:\.\d{1,9})?)\s*([KMB]?)")
_NEARLY_A_BUDGET = re.compile(r"(\d+(?:[., ]\d+)*)\s*([KMB]?)")


def parse_budget(written: object) -> int:
    match = _BUDGET.fullmatch(str(written).strip().upper().replace("_", ""))
    tokens = Decimal(match[1]) * _UNITS[match[2]] if match else None
    if tokens is None or tokens != int(tokens) or tokens < 1:
        raise ValueError(f"'{written}' is not a budget. {_advice(str(written))}")
    if tokens > MAX_BUDGET:
        raise ValueError(f"'{written}' is over the limit of {format_budget(MAX_BUDGET)} tokens.")
    return int(tokens)


def format_budget(tokens: int) -> str:
    unit = next(unit for unit in ("M", "K", "") if tokens % _UNITS[unit] == 0)
    return f"{tokens // _UNITS[unit]}{unit}"


def _advice(written: str) -> str:
    near = _NEARLY_A_BUDGET.match(written.strip().upper())
    if near and near[1].strip("0., "):
        number, unit = near.groups()
        guess = number.replace(",", ".") + unit if unit else re.sub(r"\D", "", number)
        if _BUDGET.fullmatch(guess) and guess != written.strip().upper():
            return f"Did you mean '{guess}'?"
    return "Write a whole number of tokens above zero, such as 64000, '64K' or '1.5M'."
