"""The kinds of a reference's facts, and what minutes can make of a fact. The judge decides both."""

import re
from typing import NamedTuple

from text_to_num import alpha2digit

from meetmix_assets.study.metrics import KIND_METRICS

DECISION, ACTION, FIGURE, OTHER = "decision", "action", "figure", "other"
METRIC_OF_KIND = dict(zip((DECISION, ACTION, FIGURE), KIND_METRICS, strict=True))
RECORDED, CONTRADICTED, LEFT_OUT = "recorded", "contradicted", "left out"

# The end of a name such as PERSON4 is no number.
_NUMERAL = re.compile(r"(?<![A-Za-z\d_])\d+(?:[.,:/-]\d+)*")
_LANGUAGES_OF_TEXT2NUM = ("en", "de", "fr", "es", "pt", "it", "nl", "da")


class Kind(NamedTuple):
    name: str
    """`decision`, `action` or `other`."""
    has_figure: bool

    def counts_for(self, metric: str) -> bool:
        return metric == METRIC_OF_KIND.get(self.name) or (self.has_figure and metric == METRIC_OF_KIND[FIGURE])


def numbers_in(text: str, language: str) -> list[str]:
    """Return the numbers in digits, and those in words that can be parsed. Ordinals and a lone "one" seldom count."""
    written = _NUMERAL.findall(text)
    if language not in _LANGUAGES_OF_TEXT2NUM:
        return written
    cardinals = re.findall(r"\b\d++(?:[.,]\d+)?\b", alpha2digit(re.sub(r"\d", "", text), language, 2))
    return [*written, *cardinals]
