"""Whether anything beats the system in use, for a study that names a baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

from meetmix_assets.decision.contrasts import headline_of
from meetmix_assets.decision.gaps import CANNOT_TELL, HIGHER, LOWER, Gap, better_and_worse
from meetmix_assets.decision.goal import Goal
from meetmix_assets.decision.questions import Comparison
from meetmix_assets.decision.ranking import ComparisonContext, are_partial
from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.decision.statistics.significance import holm, is_significant


@dataclass(frozen=True)
class Challenger:
    name: str
    gap: Gap
    """This system minus the baseline, at the goal's weights."""
    verdict: str
    """The gap's verdict, once the number of challengers is allowed for."""
    worse_in: list[str]


@dataclass(frozen=True)
class BaselineResult:
    baseline: str
    meetings: int
    """The test meetings in the domains that have weight."""
    challengers: list[Challenger]


def against_baseline(board: Scoreboard, comparisons: Sequence[Comparison], goal: Goal) -> BaselineResult | None:
    """Return the result on the goal's metric, or None if nothing can be compared."""
    metric, context = goal.metric.name, ComparisonContext(board, goal)
    contrasts = list(filter(None, (headline_of(board, c, metric) for c in comparisons if c.question == "baseline")))
    if not contrasts:
        return None
    pairings = [contrast.pairing(board, metric) for contrast in contrasts]
    gaps, worse = list(map(context.weighted_gap, pairings)), better_and_worse(board, metric)[1]
    challengers = [
        Challenger(contrast.names[0], gap, verdict, [g.domain for g in pairing.by_domain() if g.verdict == worse])
        for contrast, pairing, gap, verdict in zip(contrasts, pairings, gaps, _adjusted_verdicts(gaps), strict=True)
    ]
    meetings = int(board.panel.sizes()[0][[weight > 0 for weight in goal.weights.values()]].sum())
    return BaselineResult(contrasts[0].names[1], meetings, challengers)


def _adjusted_verdicts(gaps: Sequence[Gap]) -> list[str]:
    """Of many systems that are no better than the baseline, one would often seem to beat it by chance.

    Partial systems are adjusted among themselves, so that they change no other system's verdict.
    """
    is_partial, verdicts = are_partial([[gap.n] for gap in gaps]), [gap.verdict for gap in gaps]
    for family in ([n for n, partial in enumerate(is_partial) if partial == wanted] for wanted in (False, True)):
        for n, p_value in zip(family, holm([gaps[n].p_value for n in family]), strict=True):
            if verdicts[n] in (HIGHER, LOWER) and not is_significant(p_value):
                verdicts[n] = CANNOT_TELL
    return verdicts
