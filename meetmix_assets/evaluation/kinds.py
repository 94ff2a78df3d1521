"""The kinds of a reference's facts, and what minutes can make of a fact. The judge decides both."""

import re
from typing import NamedTuple

from meetmix_assets.study.metrics import KIND_METRICS

DECISION, ACTION, FIGURE, OTHER = "decision", "action", "figure", "other"
METRIC_OF_KIND = dict(zip((DECISION, ACTION, FIGURE), KIND_METRICS, strict=True))
RECORDED, CONTRADICTED, LEFT_OUT = "recorded", "contradicted", "left out"

NUMERAL = re.compile(r"(?<![A-Za-z\d_])\d+(?:[.,:/-]\d+)*")
"""A number in digits. The end of a name such as PERSON4 is none."""


class Kind(NamedTuple):
    name: str
    """`decision`, `action` or `other`."""
    has_figure: bool

    def counts_for(self, metric: str) -> bool:
        return metric == METRIC_OF_KIND.get(self.name) or (self.has_figure and metric == METRIC_OF_KIND[FIGURE])
