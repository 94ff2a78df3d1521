"""The amounts, dates and counts in a text, by their value and not their spelling."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from text_to_num import alpha2digit

from meetmix_assets.core.language import ENGLISH

_SPELT_OUT_IN = ("en", "de", "fr", "es", "pt", "it", "nl", "da")
_WITH_A_DECIMAL_POINT = ("en", "zh", "ja", "ko", "hi", "th", "ar", "he")
# In English, German, French and Spanish.
_MONTHS = [
    "jan(?:uary?|vier)?|enero",
    "feb(?:ruary?|rero)?|février",
    "mar(?:ch|s|zo)?|märz",
    "apr(?:il)?|avril|abril",
    "may|mai|mayo",
    "jun[ei]?|juin|junio",
    "jul[yi]?|juillet|julio",
    "aug(?:ust)?|août|agosto",
    "sep(?:t|tember|tembre|tiembre)?",
    "o[ck]t(?:ober|obre|ubre)?",
    "nov(?:ember|embre|iembre)?",
    "de[cz](?:ember)?|décembre|diciembre",
]
_WEEKDAYS = [
    "monday|montag|lundi|lunes|月曜",
    "tuesday|dienstag|mardi|martes|火曜",
    "wednesday|mittwoch|mercredi|miércoles|水曜",
    "thursday|donnerstag|jeudi|jueves|木曜",
    "friday|freitag|vendredi|viernes|金曜",
    "saturday|samstag|samedi|sábado|土曜",
    "sunday|sonntag|dimanche|domingo|日曜",
]
_SCALES = {"k": 3, "m": 6, "mn": 6, "mio": 6, "bn": 9, "mrd": 9, "千": 3, "万": 4, "億": 8, "亿": 8}
_SCALE_WORDS = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9}

_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?"
_YEAR = r"(?:,? (?:de )?(?P<year>\d{4})\b)?"
_DIGITS = r"\d{1,3}(?:[,. ']\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)?"
# In "the steel one" and "Speaker 2", nothing is counted.
_NOT_A_COUNT = re.compile(
    r"\b(?:(?:no|the|this|that|which|each|another|(?:an?|the) \w+) one|one (?:of|another)|(?:speaker|person) \d+)\b"
)
_ARTICLES = re.compile(r"\b(?:une?|un[oa]|uma?|eine?[mnrs]?|een|e[nt])\b(?! mil)")


@dataclass(frozen=True)
class Figure:
    unit: str
    """`number`, `date`, `weekday` or `time`."""
    readings: frozenset[str]
    """There are two for a date such as 3/4."""
    year: int | None = None

    def equals(self, other: "Figure") -> bool:
        years = {self.year, other.year} - {None}
        return self.unit == other.unit and not self.readings.isdisjoint(other.readings) and len(years) < 2

    def __str__(self) -> str:
        return " or ".join(f"{self.year}-{reading}" if self.year else reading for reading in sorted(self.readings))


def figures_in(text: str, language: str = ENGLISH) -> list[Figure]:
    rest = with_digits(_NOT_A_COUNT.sub(" ", unicodedata.normalize("NFKC", text).lower()), language)
    found: list[Figure] = []
    for pattern, read in _READERS:
        for match in pattern.finditer(rest):
            if figure := read(match, language):
                found.append(figure)
                rest = rest.replace(match[0], " ; ", 1)
    return list(dict.fromkeys(found))


def with_digits(text: str, language: str) -> str:
    if language not in _SPELT_OUT_IN:
        return text
    return str(alpha2digit(text if language == ENGLISH else _ARTICLES.sub(" ", text), language, 0))


def _position(word: str, patterns: list[str]) -> int:
    return next(number for number, pattern in enumerate(patterns, start=1) if re.fullmatch(pattern, word))


def _date(found: re.Match[str], _language: str) -> Figure | None:
    parts = found.groupdict()
    month = int(parts["month"]) if parts["month"].isdigit() else _position(parts["month"], _MONTHS)
    day, year = (
        int(parts["day"]),
        parts["year"] and int(parts["year"]) % 100 + (1900 if parts["year"][:-2] == "19" else 2000),
    )
    orders = [(month, day), (day, month)] if "either_way" in parts else [(month, day)]
    readings = frozenset(f"{m:02}-{d:02}" for m, d in orders if 1 <= m <= 12 and 1 <= d <= 31)
    return Figure("date", readings, year or None) if readings else None


def _month(found: re.Match[str], _language: str) -> Figure:
    return Figure("date", frozenset([f"month {_position(found['month'], _MONTHS)}"]), int(found["year"] or 0) or None)


def _weekday(found: re.Match[str], _language: str) -> Figure:
    return Figure("weekday", frozenset([_WEEKDAYS[_position(found[0], _WEEKDAYS) - 1].partition("|")[0]]))


def _time(found: re.Match[str], _language: str) -> Figure:
    hour, half = int(found["hour"]), (found["half"] or "")[:1]
    hours = [hour % 12 + 12 * (half == "p")] if half else [hour, hour % 12 + 12]
    return Figure("time", frozenset(f"{each:02}:{found['minute'] or '00'}" for each in hours))


def _number(found: re.Match[str], language: str) -> Figure:
    point, other = (".", ",") if language in _WITH_A_DECIMAL_POINT else (",", ".")
    digits = re.sub(rf"[ '{other}](?=\d{{3}}(?!\d))", "", found["digits"])
    digits = digits.replace(point, "") if digits.count(point) > 1 else digits
    whole, _, part = digits.replace(",", ".").rpartition(".")
    value = Decimal(f"{whole.replace('.', '')}.{part}" if whole else part) + Decimal(found["cents"] or 0) / 100
    scale = found["scale"] or ""
    value = value.scaleb(len(scale) - 1 if scale.isdigit() else (_SCALES | _SCALE_WORDS).get(scale, 0))
    return Figure("number", frozenset([f"{value.normalize():f}"]))


def _patterns() -> Iterator[tuple[str, Callable[[re.Match[str], str], Figure | None]]]:
    yield r"(?<!\d)(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)(?!\d)", _date
    yield r"(?<![\d.])(?P<month>\d\d?)(?P<either_way>[-/.])(?P<day>\d\d?)(?P=either_way)(?P<year>\d{4}|\d\d)\b", _date
    yield r"(?<!\d)(?P<year>)(?P<month>\d\d?)月(?P<day>\d\d?)日", _date
    yield rf"\b{_DAY} (?:of |de )?{_MONTH}{_YEAR}", _date
    yield rf"\b{_MONTH} (?:the )?{_DAY}(?!\d|,\d{{3}}\b){_YEAR}", _date
    yield rf"\b(?:in|by|until|from|before|of|next|im|bis|en) {_MONTH}{_YEAR}", _month
    yield "|".join(_WEEKDAYS), _weekday
    yield r"\b(?P<hour>\d\d?)(?=:\d\d|(?:\.\d\d)? ?[ap]\.?m\b)(?:[:.](?P<minute>\d\d))? ?(?P<half>[ap]\.?m\b)?", _time
    # text2num writes "1.5 million" as "1.5 1000000". An ordinal, as in "the first step", is rarely a figure.
    scale = rf" ?(?P<scale>(?:{'|'.join(_SCALES | _SCALE_WORDS)})(?![a-z])|(?<= )10{{2,9}}(?!\d))"
    cents = r" (?:euro|dollar|pound)s? (?:and )?(?P<cents>\d\d?)(?: cents?| pence)"
    yield rf"(?<![a-z\d_])(?P<digits>(?>{_DIGITS}))(?!st\b|nd\b|rd\b|th\b)(?:{scale}|{cents})?", _number


_READERS = [(re.compile(pattern), read) for pattern, read in _patterns()]
