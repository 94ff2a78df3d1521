"""The one result that `run`, the report, `advise`, `compare` and the model card all render."""

from dataclasses import dataclass, field

from meetmix_assets.core.text import Prose, Text, joined, named, some_named
from meetmix_assets.decision.costs import Cost
from meetmix_assets.decision.gaps import Gap
from meetmix_assets.decision.goal import Goal

CLEAR = "clear"
METRICS_DISAGREE = "metrics disagree"
NONE_MEETS_FLOORS = "none meets the floors"
POINT_ESTIMATE = "point estimate"


@dataclass(frozen=True)
class Candidate:
    """One recipe in the ranking, averaged over those of its seeds that are scored."""

    name: str
    model: str
    scheme: str
    budget_tokens: int | None
    condition: str | None
    systems: list[str]
    score: float
    """Its weighted mean on its own meetings. Use `gap` to compare two candidates whose meetings differ."""
    by_domain: dict[str, float | None]
    meets_floors: bool
    """Whether its scores meet the floors and the requirements."""
    meetings: int
    """The test meetings that it has a score on, in the domains that have weight."""
    is_partial: bool = False
    """Whether it lacks too many of a domain's scores to be ranked among the others."""
    ci_low: float | None = None
    ci_high: float | None = None
    gap: Gap | None = None
    """The leader minus this candidate, on the meetings that both have."""
    p_value: float | None = None
    """The p-value of that gap."""
    cost: Cost | None = None
    is_equivalent: bool = False
    """Whether it could be used in the leader's place: it is shown to be within the margin and to meet the floors, it is
    not partial, and the judge finds neither clearly worse."""
    judged_worse: list[str] = field(default_factory=list)
    """The judge's metrics on which it is clearly worse than the leader. For the leader and those within the margin of
    it, than any rival."""


@dataclass(frozen=True)
class Gains:
    """What each domain gains or loses by using the leader in place of one rival."""

    rival: str
    role: str
    """`the baseline`, `zero-shot`, `the runner-up` or `the closest rival`."""
    metric: str
    """The deciding one or, against the rival that the judge prefers, the judge's."""
    by_domain: dict[str, Gap]
    overall: Gap
    """At the goal's weights."""
    is_partial: bool


@dataclass(frozen=True)
class Loss:
    """A domain, or else the weighted mean, in which the leader is clearly worse than a rival on some metric."""

    metric: str
    rival: str
    gap: Gap


@dataclass(frozen=True)
class Challenger:
    name: str
    gap: Gap
    """This system minus the baseline, at the goal's weights."""
    verdict: str
    """The gap's verdict, once the number of challengers is allowed for."""
    worse_in: list[str]
    is_trained: bool
    is_partial: bool
    judged_worse: list[str]
    """The judge's metrics on which it is clearly worse than the baseline."""


@dataclass(frozen=True)
class BaselineResult:
    baseline: str
    meetings: int
    """The scored test meetings in the domains that have weight."""
    challengers: list[Challenger]
    """The trained recipes come first, and the best of each kind."""
    sentence: Prose
    is_open: bool
    """Whether nothing beats the baseline yet, but something may."""


@dataclass(frozen=True, kw_only=True)
class Decision:
    goal: Goal
    metrics: list[str]
    """The metrics whose scores can be trusted."""
    domains: list[str]
    """The domains that the ranking rests on: those that have weight, and scores to use."""
    meetings: int
    """The test meetings in those domains that some candidate has a score on."""
    ranking: list[Candidate]
    """Best first. Partial candidates follow the others, and those that miss a floor come last."""
    leader: Candidate | None
    """The top-ranked system or recipe, or None if none is scored or meets the floors. Rely on it if the verdict is
    `clear`."""
    verdict: str
    """`clear`, `equivalent`, `metrics disagree`, `cannot tell`, `needs seeds`, `none meets the floors` or
    `point estimate`."""
    headline: Prose
    """The leader and the verdict in one sentence, with what they leave out."""
    reason: Prose | None = None
    max_loss: float | None = None
    """With 95% confidence, the leader is at most this much worse than any rival that could be chosen in its place. It
    allows for the number of rivals and for repeated looks. None if no choice is made, or a gap has no interval."""
    baseline: BaselineResult | None = None
    rival: Candidate | None = None
    """The candidate that the headline and the reason set against the leader."""
    seen_series: list[str] = field(default_factory=list)
    """The domains with test series that also occur in training. The meetings of those series count as independent."""
    collapsed: list[str] = field(default_factory=list)
    """The systems that score far worse than another seed of their recipe."""
    limited_by: str | None = None
    """What would settle the verdict: more `seeds`, more `meetings`, the missing `scores`, or a better `judge`."""
    open_rival: Candidate | None = None
    """The closest rival, if the verdict is open only because the gap to it may be noise."""
    unreliable: bool = False
    """Whether the metric comes from a judge that failed its probes."""
    cheapest: Candidate | None = None
    """If `max_loss` is within the margin: the cheapest of the leader and the candidates equivalent to it."""
    gains: list[Gains] = field(default_factory=list)
    """The leader's gaps to other systems in each domain. The first entry is against `rival`."""
    losses: list[Loss] = field(default_factory=list)
    cautions: list[Prose] = field(default_factory=list)
    """Sentences on where the leader loses, what was left out and how to bring it back, and any other limit."""

    @property
    def metric(self) -> str:
        return self.goal.metric.name

    @property
    def lower_is_better(self) -> bool:
        """If true, the ranking starts at the lowest score, and a floor is the highest score that a domain may have."""
        return self.goal.metric.lower_is_better

    @property
    def on_baseline(self) -> str | None:
        return self.baseline.sentence if self.baseline else None

    @property
    def summary(self) -> str:
        """How the systems compare with any baseline, and then the verdict and its reason."""
        return joined([self.on_baseline, self.headline, self.reason])

    @property
    def on_cost(self) -> str | None:
        if self.cheapest is None or self.cheapest.cost is None or self.leader is None:
            return None
        cost, dearer = self.cheapest.cost, self.leader.cost
        said = f"The cheapest system that is shown to be no worse than the best, within {self.goal.margin:g}, is "
        said += named(self.cheapest.name) + f": {cost.price} for a thousand meetings ({cost.basis})"
        if self.cheapest != self.leader and dearer and dearer.money is not None:
            said += f", against {dearer.price} for " + named(self.leader.name)
        usable = [c for c in self.ranking if c == self.leader or c.is_equivalent]
        unpriced = [c.name for c in usable if c.cost is None or c.cost.money is None]
        return Text(said, ".", " Without a price: " + some_named(unpriced, 3) + "." if unpriced else None)

    @property
    def answer(self) -> list[str]:
        """The whole decision in sentences."""
        return list(filter(None, [self.summary, self.on_cost, *self.cautions]))

    @property
    def zero_shot(self) -> Candidate | None:
        return zero_shot_in(self.ranking)

    def lacks_a_domain(self, candidate: Candidate) -> bool:
        """Whether its `score` leaves out a domain that counts in the others' scores. A micro mean needs no domain."""
        lacking = (d for d, weight in self.goal.weights.items() if weight and candidate.by_domain[d] is None)
        is_scored = (other.by_domain[domain] is not None for domain in lacking for other in self.ranking)
        return self.goal.weighting != "micro" and any(is_scored)

    def best_in(self, domain: str) -> Candidate | None:
        """The candidate with the best score in a domain, of those that are scored on the most meetings."""
        whole = [c for c in self.ranking if not c.is_partial]
        scores = [(c.by_domain[domain], c) for c in whole if c.meetings == max(other.meetings for other in whole)]
        scored = [(self.goal.metric.sign * score, c) for score, c in scores if score is not None]
        return max(scored, key=lambda entry: entry[0])[1] if scored else None


def zero_shot_in(ranking: list[Candidate]) -> Candidate | None:
    """Return the zero-shot candidate of the first one's base model if there is one, or else the best zero-shot one."""
    bases = [candidate for candidate in ranking if candidate.scheme == "zero-shot"]
    return min(bases, key=lambda base: base.model != ranking[0].model, default=None)


def cost_of(candidate: Candidate) -> tuple[bool, int]:
    """Order candidates by what they cost to train, which decides between equal scores."""
    return candidate.scheme != "zero-shot", candidate.budget_tokens or 0
