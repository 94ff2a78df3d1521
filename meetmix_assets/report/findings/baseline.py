"""The answer to "does anything beat what we use now?"."""

from collections import Counter

from meetmix_assets.core.errors import some_of
from meetmix_assets.decision.gaps import EQUIVALENT, NEEDS_SEEDS, UNDECIDED
from meetmix_assets.decision.result import Challenger
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.wording import BETTER, WORSE, outcome_of

_OTHERS = {WORSE: "clearly worse", EQUIVALENT: "equivalent", NEEDS_SEEDS: "in need of seeds"}


def baseline_answer(evidence: Evidence, name: str, brief: bool = False) -> tuple[str, bool]:
    """Return the answer on the named metric, and whether it is still open. It is empty if nothing was compared."""
    if (result := evidence.analysis.baseline.get(name)) is None:
        return "", True
    metric = evidence.board.metrics[name]
    outcomes = [outcome_of(challenger.verdict, metric) for challenger in result.challengers]
    winners = [c for c, outcome in zip(result.challengers, outcomes, strict=True) if outcome == BETTER]
    winners.sort(key=lambda winner: -abs(winner.gap.difference or 0))
    named = some_of([_winner(winner, result.meetings) for winner in winners], most=3, separator="; ")
    baseline = f"the baseline {result.baseline}"
    said = f"On {evidence.decision.goal.weighting} {metric.label}, "
    said += f"{baseline} is beaten by {named}." if winners else f"no system clearly beats {baseline}."
    counts = Counter(_OTHERS.get(outcome, "undecided") for outcome in outcomes if outcome != BETTER)
    if counts and not brief:
        said += f" Of {len(outcomes)} compared: {', '.join(f'{n} {words}' for words, n in counts.items())}."
    return said, not winners and any(outcome in UNDECIDED for outcome in outcomes)


def _winner(winner: Challenger, tested: int) -> str:
    said = f"by {abs(winner.gap.difference or 0):.3f}"
    if winner.gap.n < tested:
        said += f" on {winner.gap.n:,} of the {tested:,} test meetings"
    if winner.worse_in:
        said += f", but it is worse in {', '.join(winner.worse_in)}"
    return f"{winner.name} ({said})"
