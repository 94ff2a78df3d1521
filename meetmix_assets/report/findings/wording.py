"""What a comparison found in each place, and the only code that puts such findings into words."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from meetmix_assets.decision.contrasts import Row
from meetmix_assets.decision.gaps import CANNOT_TELL, EQUIVALENT, HIGHER, LOWER, NEEDS_SEEDS, TOO_FEW, TOO_FEW_SCORES
from meetmix_assets.report.blocks import number
from meetmix_assets.study.metrics import Metric

BETTER, WORSE = "better", "worse"
WHY_UNDECIDED = {
    NEEDS_SEEDS: "a verdict on the recipes needs more seeds",
    CANNOT_TELL: "the gap is within noise",
    TOO_FEW: "there are too few test meetings to tell",
    TOO_FEW_SCORES: "too few meetings have a score to tell",
}


class Finding(NamedTuple):
    place: str
    """A domain, macro or micro."""
    outcome: str
    difference: float | None


def outcome_of(verdict: str, metric: Metric) -> str:
    """Return the verdict, with better or worse in place of higher or lower."""
    if verdict not in (HIGHER, LOWER):
        return verdict
    return BETTER if (verdict == LOWER) == metric.lower_is_better else WORSE


def findings_in(rows: Mapping[str, Row], places: Iterable[str], metric: Metric) -> list[Finding]:
    return [Finding(place, outcome_of(rows[place]["verdict"], metric), rows[place]["difference"]) for place in places]


def decided(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.outcome not in WHY_UNDECIDED]


def in_words(arm: str, findings: Sequence[Finding], brief: bool = False) -> str:
    """Say how the first arm does, as in "a is better in ami (+0.020); in icsi, the gap is within noise".

    The brief form is for a reader who knows no terms. It has no numbers, and says "overall" for macro.
    """

    def where(outcome: str) -> str:
        gaps = {place: gap for place, found, gap in findings if found == outcome}
        if brief and "macro" in gaps:
            del gaps["macro"]
            return f"overall and in {', '.join(gaps)}" if gaps else "overall"
        is_sized = outcome in (BETTER, WORSE) and not brief
        named = [f"{place} ({number(gap, signed=True)})" if is_sized else place for place, gap in gaps.items()]
        return f"in {', '.join(named)}" if named else ""

    clear = [f"{outcome} {places}" for outcome in (BETTER, WORSE, EQUIVALENT) if (places := where(outcome))]
    undecided = [f"{places}, {why}" for outcome, why in WHY_UNDECIDED.items() if (places := where(outcome))]
    return "; ".join([f"{arm} is {', but '.join(clear)}", *undecided] if clear else undecided)
