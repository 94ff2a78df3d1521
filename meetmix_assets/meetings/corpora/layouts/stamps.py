"""The ways in which a transcript's file writes the time of a turn."""

import re

_CLOCK = r"\d{1,3}:\d{1,2}(?::\d{1,2})?(?:[.,-]\d{1,3}(?!:?\d))?"
_MONTH = r"[^\W\d_]{3,9}\.?"
_DATE = (
    rf"\d{{1,4}}[-./]\d{{1,2}}[-./]\d{{1,4}}|{_MONTH} \d{{1,2}},? \d{{4}}|\d{{1,2}}\.? {_MONTH} \d{{4}}"
    r"|\d{4}年\d{1,2}月\d{1,2}日"
)
_MOMENT = (
    rf"(?:(?:{_DATE})(?:[,T]| at| -)? ?)?(?:(?:[上下]午|午[前後]|오[전후]) ?)?{_CLOCK}"
    r"(?: ?[AaPp]\.? ?[Mm]\b\.?| Uhr\b)?(?:Z\b| (?:UTC|GMT)\b)?"
)
_SECONDS = r"\d+\.\d+ ?s?|(?:\d+ ?[hms] ?){1,3}"
_TO = r" ?(?:-{1,2}>|[-~\N{EN DASH}\N{RIGHTWARDS ARROW}]) ?"
_INSIDE = rf" ?(?:{_MOMENT}|{_SECONDS})(?:{_TO}(?:{_MOMENT}|{_SECONDS}))? ?"
_LINK = r"(?:\(\w+:[^\s()]+\))?"

BRACKETED_STAMP = rf"(?:\\?[\[(<#\uff08\u3010]{_INSIDE}\\?[\])>#\uff09\u3011]{_LINK})"
STAMP = rf"(?>{BRACKETED_STAMP}|(?<![\d:])@?{_MOMENT}(?:{_TO}{_MOMENT})?)"
EMPHASIS = r"[*_`]{0,3}"

STAMP_ALONE = re.compile(rf"(?:#+ )?{EMPHASIS}{STAMP}{EMPHASIS}(?: \{{#[^}}]*\}})?")
STAMP_AT_THE_END = re.compile(rf"\s*{EMPHASIS}{STAMP}{EMPHASIS}$")
STAMP_IN_SPEECH = re.compile(rf"\s*(?:\[{_CLOCK}\]|#{_CLOCK}#)")
# People say "at 10:30". They do not say seconds or brackets.
UNSPOKEN_STAMP = re.compile(rf"{EMPHASIS}(?:{BRACKETED_STAMP}|(?=\d+:\d\d(?::\d\d|[.,]\d)){STAMP}){EMPHASIS}")
HAS_A_CLOCK = re.compile(r"\d:\d\d")
