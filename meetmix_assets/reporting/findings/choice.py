"""Which system to use, by the ranking that `meetmix advise` gives, and whether the other metrics agree."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from meetmix_assets.analysis.advice import CLEAR, Advice, advise
from meetmix_assets.analysis.deployment import Deployment
from meetmix_assets.analysis.recipes import Recipe, recipe_named
from meetmix_assets.analysis.significance import ALPHA, least_p_value
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.reporting.evidence import Evidence


@dataclass(frozen=True)
class Choice:
    evidence: Evidence
    advice: Advice

    @property
    def name(self) -> str:
        return self.advice.ranking[0].name

    @property
    def is_clear(self) -> bool:
        return self.advice.verdict == CLEAR

    @property
    def sentence(self) -> str:
        metric, evidence = self.advice.metric, self.evidence
        title, domains = evidence.board.metrics[metric].title, evidence.domains_for(metric)
        start = (
            "If all domains matter equally" if domains == list(evidence.sizes) else f"Over {', '.join(domains)} alone"
        )
        if self.is_clear:
            return f"{start}, use {self.name}: it is clearly best on {title}."
        if least_p_value(sum(d.units for d in evidence.board.panel.domains if d.name in domains), "paired") > ALPHA:
            return f"{start}, {self.name} leads on {title}, but there are too few test meetings to tell."
        return f"{start}, {self.name} leads on {title}, but that may be noise."

    def recipe(self, name: str) -> Recipe:
        return recipe_named(name, self.evidence.recipes)

    def other_metrics(self) -> Iterator[str]:
        """Yield a sentence on the metrics that have the same leader, and one on each that has another."""
        agreeing, others = [], []
        for metric in self.evidence.answer_metrics:
            advice = None if metric == self.advice.metric else _advice(self.evidence, metric)
            if advice is None:
                continue
            title, leader = self.evidence.board.metrics[metric].title, advice.ranking[0]
            mine = set(self.advice.ranking[0].systems)
            if not any(mine & set(candidate.systems) for candidate in advice.ranking):
                others.append(f"It has no {title} score to compare. Of the systems that do, {leader.name} leads.")
            elif mine & set(leader.systems):
                agreeing.append(title)
            elif advice.verdict == CLEAR:
                others.append(f"The metrics disagree: on {title}, {leader.name} is clearly best.")
            else:
                others.append(f"On {title}, {leader.name} leads instead, but not clearly.")
        yield from [f"It also leads on {', '.join(agreeing)}."] * bool(agreeing)
        yield from others


def choose(evidence: Evidence) -> Choice | None:
    """Return the choice by the first metric that can be trusted, or None unless it ranks two systems or more."""
    advice = _advice(evidence, evidence.answer_metrics[0]) if evidence.answer_metrics else None
    return Choice(evidence, advice) if advice else None


def _advice(evidence: Evidence, metric: str) -> Advice | None:
    board, domains = evidence.board, evidence.domains_for(metric)
    weights = {domain: (domain in domains) / len(domains) for domain in board.panel.names}
    try:
        # Without floors, the ranking and the verdict do not depend on the resamples, and no interval is shown.
        advice = advise(replace(board, resamples=100), evidence.recipes, metric, Deployment(weights, {}))
    except MeetMixError:  # The systems have no scored meeting in common in some domain.
        return None
    return advice if len(advice.ranking) > 1 else None
