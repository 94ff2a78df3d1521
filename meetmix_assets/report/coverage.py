"""Showing candidates side by side when some lack meetings. Means over different meetings never name a best one."""

from collections.abc import Iterable
from typing import NamedTuple

from meetmix_assets.core.text import Text
from meetmix_assets.decision.result import Candidate, Decision
from meetmix_assets.report.choice import label_of


class DomainBest(NamedTuple):
    candidate: Candidate
    lead: float
    """How far it is ahead of the first of the ranking, on the meetings that both have."""


def label_with_count(decision: Decision, candidate: Candidate) -> Text:
    is_counted = candidate.meetings < decision.meetings and not candidate.is_partial
    return Text(label_of(candidate), f" ({candidate.meetings:,} of {decision.meetings:,})" if is_counted else None)


def counts_in_words(decision: Decision, shown: Iterable[Candidate]) -> str | None:
    if all(candidate.meetings == decision.meetings for candidate in shown):
        return None
    return (
        " A system with a count has scores on only that many test meetings, so its mean cannot be compared with the "
        "others'. Systems are ranked on the meetings that they share."
    )


def best_on_shared_meetings(decision: Decision, domain: str) -> DomainBest | None:
    """Return None if the best of the best-covered candidates has no paired gap to the first in this domain."""
    sign = decision.goal.metric.sign
    scored = [(c, sign * s) for c in decision.ranking if not c.is_partial and (s := c.by_domain[domain]) is not None]
    if not scored:
        return None
    best_covered, _ = max(scored, key=lambda entry: (entry[0].meetings, entry[1]))
    if _lead(decision, best_covered, domain) is None:
        return None
    leads = [DomainBest(c, lead) for c, _ in scored if (lead := _lead(decision, c, domain)) is not None]
    return max(leads, key=lambda best: best.lead)


def _lead(decision: Decision, candidate: Candidate, domain: str) -> float | None:
    first, sign = decision.ranking[0], decision.goal.metric.sign
    shared = candidate.gap.n if candidate.gap else candidate.meetings
    own, of_first = candidate.by_domain[domain], first.by_domain[domain]
    if shared == candidate.meetings == first.meetings and own is not None and of_first is not None:
        return sign * own - sign * of_first
    paired = (
        g.by_domain.get(domain) for g in decision.gains if (g.rival, g.metric) == (candidate.name, decision.metric)
    )
    gap = next(paired, None)
    return None if gap is None or gap.difference is None else -sign * gap.difference
