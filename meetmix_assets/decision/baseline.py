"""The answer to "does anything beat what we use now?", for a study that names a baseline."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from meetmix_assets.core.errors import some_of
from meetmix_assets.decision.contrasts import headline_of
from meetmix_assets.decision.gaps import CANNOT_TELL, EQUIVALENT, NEEDS_SEEDS, UNDECIDED, Gap, better_and_worse
from meetmix_assets.decision.goal import Goal
from meetmix_assets.decision.questions import Comparison
from meetmix_assets.decision.ranking import LEAST_COVERAGE, ComparisonContext
from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.decision.statistics.significance import holm, is_significant


@dataclass(frozen=True)
class _Challenge:
    """One system minus the baseline."""

    name: str
    gap: Gap
    worse_in: list[str]


def against_baseline(board: Scoreboard, comparisons: Sequence[Comparison], goal: Goal) -> tuple[str, bool]:
    """Return the answer on the goal's metric, and whether it is still open. It is empty if nothing can be compared."""
    metric, context = goal.metric.name, ComparisonContext(board, goal)
    asked = (headline_of(board, c, metric) for c in comparisons if c.question == "baseline")
    contrasts = list(filter(None, asked))
    if not contrasts or metric not in board.usable_metrics:
        return "", True
    better, worse = better_and_worse(board, metric)
    challenges = []
    for contrast in contrasts:
        pairing = contrast.pairing(board, metric)
        worse_in = [gap.domain for gap in pairing.by_domain() if gap.verdict == worse]
        challenges.append(_Challenge(contrast.names[0], context.weighted_gap(pairing), worse_in))
    verdicts = _adjusted_verdicts(challenges)

    tested = int(board.panel.sizes()[0][[weight > 0 for weight in goal.weights.values()]].sum())
    winners = [challenge for challenge in challenges if verdicts[challenge.name] == better]
    winners.sort(key=lambda winner: -context.lead(winner.gap))
    start, baseline = f"On {goal.weighting} {goal.metric.label}", f"the baseline {contrasts[0].names[1]}"
    if winners:
        named = some_of([_winner(winner, tested) for winner in winners], most=3, separator="; ")
        sentence = f"{start}, {baseline} is beaten by {named}."
    else:
        sentence = f"{start}, no system clearly beats {baseline}."
    words = {better: None, worse: "clearly worse", EQUIVALENT: "equivalent", NEEDS_SEEDS: "in need of seeds"}
    counts = Counter(words.get(verdict, "undecided") for verdict in verdicts.values())
    if others := [f"{count} {word}" for word, count in counts.items() if word]:
        sentence += f" Of {len(challenges)} compared: {', '.join(others)}."
    return sentence, not winners and any(verdict in UNDECIDED for verdict in verdicts.values())


def _adjusted_verdicts(challenges: Sequence[_Challenge]) -> dict[str, str]:
    """Of many systems that are no better than the baseline, one would often seem to beat it by chance.

    Partial systems are adjusted among themselves, so that they change no other system's verdict.
    """
    least = LEAST_COVERAGE * max(challenge.gap.n for challenge in challenges)
    verdicts = {}
    for family in ([c for c in challenges if c.gap.n >= least], [c for c in challenges if c.gap.n < least]):
        for challenge, p_value in zip(family, holm([c.gap.p_value for c in family]), strict=True):
            stands = is_significant(p_value) or challenge.gap.verdict in (*UNDECIDED, EQUIVALENT)
            verdicts[challenge.name] = challenge.gap.verdict if stands else CANNOT_TELL
    return verdicts


def _winner(winner: _Challenge, tested: int) -> str:
    said = f"by {abs(winner.gap.difference or 0):.3f}"
    if winner.gap.n < tested:
        said += f" on {winner.gap.n:,} of the {tested:,} test meetings"
    if winner.worse_in:
        said += f", but it is worse in {', '.join(winner.worse_in)}"
    return f"{winner.name} ({said})"
