"""What a comparison found in each place, and the only code that puts such findings into words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Self

from meetmix_assets.core.text import Text, joined
from meetmix_assets.decision.contrasts import Row
from meetmix_assets.decision.gaps import CANNOT_TELL, EQUIVALENT, HIGHER, LOWER, NEEDS_SEEDS, TOO_FEW, TOO_FEW_SCORES
from meetmix_assets.report.blocks import Dot, number, span_in_words
from meetmix_assets.study.metrics import Metric

BETTER, WORSE = "better", "worse"
OVERALL, UNWEIGHTED = "overall", "unweighted mean"
"""The mean at the decision's weights, and macro where the decision has other weights."""

_WHY_UNDECIDED = {
    NEEDS_SEEDS: "a verdict on the recipes needs more seeds",
    CANNOT_TELL: "the gap is within noise",
    TOO_FEW: "there are too few test meetings to tell",
    TOO_FEW_SCORES: "too few meetings have a score to tell",
}
# Only the decision calls two systems equivalent, since that also takes the judge and the floors.
_WORDS = {CANNOT_TELL: "unclear", EQUIVALENT: "within the margin"}
_MEANS = {OVERALL: OVERALL, UNWEIGHTED: f"on the {UNWEIGHTED}"}


@dataclass(frozen=True)
class Finding:
    place: str
    """A domain, or a mean over the domains."""
    outcome: str
    """The gap's verdict, with better or worse in place of higher or lower."""
    difference: float | None
    ci_low: float | None
    ci_high: float | None

    @classmethod
    def of(cls, gap: Row, metric: Metric, place: str | None = None) -> Self:
        """`gap` has the columns of `contrasts`."""
        outcome = gap["verdict"]
        if outcome in (HIGHER, LOWER):
            outcome = BETTER if (outcome == LOWER) == metric.lower_is_better else WORSE
        return cls(place or gap["domain"], outcome, gap["difference"], gap["ci_low"], gap["ci_high"])

    @property
    def is_decided(self) -> bool:
        return self.outcome not in _WHY_UNDECIDED

    @property
    def word(self) -> str:
        return _WORDS.get(self.outcome, self.outcome)

    @property
    def style(self) -> str:
        return {BETTER: "higher", WORSE: "lower", EQUIVALENT: "best"}.get(self.outcome, "")

    def dot(self, heading: str = "") -> Dot:
        return Dot(self.place, self.difference, self.ci_low, self.ci_high, self.word, self.style, heading)


@dataclass(frozen=True)
class PairFindings:
    """How arm a does against arm b on one metric. A sentence and its picture are both made from one of these."""

    a: str
    b: str
    metric: Metric
    setting: str
    """What the arms share, and their seeds."""
    domains: Sequence[Finding]
    means: Sequence[Finding] = ()

    @property
    def findings(self) -> list[Finding]:
        return [*self.domains, *self.means]

    @property
    def is_open(self) -> bool:
        return not any(finding.is_decided for finding in self.findings)

    def with_one_mean(self, weighting: str) -> Self:
        """Keep the mean that has the decision's weights, or else macro, and name it for a reader who knows no terms."""
        by_place = {mean.place: mean for mean in self.means}
        mean = by_place.get(weighting) or by_place.get("macro")
        place = OVERALL if weighting in by_place else UNWEIGHTED
        return replace(self, means=[replace(mean, place=place)] if mean else [])

    def sentence(self, brief: bool = False) -> Text:
        """The brief form has no numbers, and leaves out the undecided places if any is decided."""
        on = self.metric.label + (f" ({self.setting})" if self.setting else "")
        if not self.is_open:
            shown = [finding for finding in self.findings if finding.is_decided or not brief]
            return Text(f"On {on}, compared with ", self.b, ", ", in_words(self.a, shown, brief), ".")
        said = Text("Cannot tell yet between ", self.a, " and ", self.b, f" on {on}: ")
        if brief:
            outcomes = {finding.outcome for finding in self.findings}
            return Text(said, next(why for outcome, why in _WHY_UNDECIDED.items() if outcome in outcomes), ".")
        said = Text(said, in_words(self.a, self.findings), ".")
        if not self.means or (mean := self.means[0]).difference is None:
            return said
        gap = f"{number(mean.difference, signed=True)}{span_in_words(mean.ci_low, mean.ci_high)}"
        scope = ", which describes the systems at hand and not their recipes" if mean.outcome == NEEDS_SEEDS else ""
        return Text(said, f" The {mean.place} gap is {gap}{scope}.")

    def dots(self, heading: str = "") -> list[Dot]:
        return [finding.dot("" if n else heading) for n, finding in enumerate([*self.means, *self.domains])]


def in_places(places: Sequence[str], notes: Sequence[str] = ()) -> str:
    """Name places, as in "overall and in ami, icsi". Each may be followed by a note."""
    noted = list(zip_longest(places, notes, fillvalue=""))
    others = ", ".join(place + note for place, note in noted if place not in _MEANS)
    return joined([*(_MEANS[p] + note for p, note in noted if p in _MEANS), others and f"in {others}"], " and ")


def in_words(arm: str, findings: Sequence[Finding], brief: bool = False) -> Text:
    """Say how the first arm does, as in "a is better in ami (+0.020); in icsi, the gap is within noise"."""

    def where(outcome: str) -> str:
        found = [finding for finding in findings if finding.outcome == outcome]
        sizes = [f" ({number(f.difference, signed=True)})" for f in found if outcome in (BETTER, WORSE) and not brief]
        return in_places([finding.place for finding in found], sizes)

    clear = [f"{_WORDS.get(o, o)} {places}" for o in (BETTER, WORSE, EQUIVALENT) if (places := where(o))]
    undecided = [f"{places}, {why}" for outcome, why in _WHY_UNDECIDED.items() if (places := where(outcome))]
    return joined([Text(arm, f" is {', but '.join(clear)}") if clear else None, *undecided], "; ")


def tally_in_words(findings: Sequence[Finding]) -> str:
    """Count several comparisons' findings, as in "better in 2 and undecided in 1"."""
    counts = Counter(finding.word if finding.is_decided else "undecided" for finding in findings)
    *others, last = (f"{word} in {count}" for word, count in counts.most_common())
    return joined([", ".join(others), last], " and ")
