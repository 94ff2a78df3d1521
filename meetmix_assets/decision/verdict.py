"""The rules that say whether the first of a ranking can be recommended."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from meetmix_assets.core.errors import some_of
from meetmix_assets.decision.gaps import CANNOT_TELL, EQUIVALENT, NEEDS_SEEDS, TOO_FEW, TOO_FEW_SCORES, better_and_worse
from meetmix_assets.decision.ranking import ComparisonContext, Entry, FloorStatus
from meetmix_assets.decision.result import CLEAR, METRICS_DISAGREE, NONE_MEETS_FLOORS
from meetmix_assets.decision.statistics.significance import holm, is_significant

_WHAT_THE_JUDGE_FINDS = {
    "faithfulness": "less faithful",
    "completeness": "less complete",
    "decisions": "worse on decisions",
    "actions": "worse on actions",
    "figures": "worse on figures",
}


@dataclass(frozen=True)
class Ruling:
    verdict: str
    claim: str
    """The verdict in words, to follow an opening such as "If all domains matter equally,"."""
    reason: str | None = None
    limited_by: str | None = None
    open_rival: str | None = None


def ruling_on(context: ComparisonContext, entries: Sequence[Entry]) -> Ruling:
    """Apply the rules in turn. `entries` is the ranking, with each candidate's gap to the first."""
    title = context.goal.metric.label
    if not entries:
        return Ruling(CANNOT_TELL, f"none has a usable {title} score", None, "scores")
    leader = entries[0]
    if context.goal.metric.name in context.board.unreliable:
        why = context.board.unreliable[context.goal.metric.name]
        reason = f"These {context.goal.metric.name} scores are UNRELIABLE: {why}. Choose another judge or metric."
        return Ruling(CANNOT_TELL, _no_choice(context, leader), reason, "judge")
    if leader.worst_limit and leader.status >= FloorStatus.MISSED:
        reason = f"{leader.name} is first on {title}, and misses {leader.worst_limit.label}."
        return Ruling(NONE_MEETS_FLOORS, "no system meets the floors and requirements", reason)

    # A system that misses a floor by no more than noise may really meet it, so it still counts as a rival.
    rivals = [entry for entry in entries[1:] if entry.status < FloorStatus.CLEARLY_MISSED]
    # A partial system must not change the verdict between the others. It contends only where there is no other.
    contenders = [rival for rival in rivals if not rival.candidate.is_partial] or rivals
    return (
        _judge_disagrees(context, leader, contenders)
        or _limit_in_doubt(context, leader)
        or _another_may_be_better(context, leader, rivals, contenders)
        or _by_the_gaps(context, leader, contenders, is_alone=len(entries) == 1)
    )


def _no_choice(context: ComparisonContext, leader: Entry) -> str:
    return f"{leader.name} is ranked first on {context.goal.metric.label}, but cannot be recommended yet"


def _judge_disagrees(context: ComparisonContext, leader: Entry, rivals: Sequence[Entry]) -> Ruling | None:
    """Minutes can share the reference's words and reverse its decisions, so a reliable judge can overrule a metric."""
    # The judge often scores one seed only, and its finding on that adapter is reason enough not to deploy.
    on_adapters = replace(context, is_about_recipes=False)
    found = []
    for metric in _WHAT_THE_JUDGE_FINDS:
        if metric == context.goal.metric.name or metric not in context.board.usable_metrics:
            continue
        for rival in rivals:
            if pairing := on_adapters.pairing(leader.recipe, rival.recipe, metric):
                found.append((metric, rival.name, context.weighted_gap(pairing)))
    adjusted = holm([gap.p_value for _, _, gap in found])
    losses = [
        (gap.difference, metric, name)
        for (metric, name, gap), p_value in zip(found, adjusted, strict=True)
        if gap.difference and gap.difference < 0 and is_significant(p_value)
    ]
    if not losses:
        return None
    findings = [
        f"{_WHAT_THE_JUDGE_FINDS[metric]} than {name} (by {-difference:.3f})"
        for difference, metric, name in sorted(losses)
    ]
    _, metric, _ = min(losses)
    claim = (
        f"the metrics disagree: {leader.name} is first on {context.goal.metric.label}, but the judge finds it clearly "
        f"{some_of(findings, 3)}"
    )
    reason = f'Read their minutes before you choose. To rank by the judge, set metric = "{metric}" under [decision].'
    return Ruling(METRICS_DISAGREE, claim, reason)


def _limit_in_doubt(context: ComparisonContext, leader: Entry) -> Ruling | None:
    limit = leader.worst_limit
    if limit is None or limit.status == FloorStatus.CLEARLY_MET:
        return None
    if limit.status == FloorStatus.MET:
        reason = f"It meets {limit.label} by so little that this may be noise."
        return Ruling(CANNOT_TELL, _no_choice(context, leader), reason, "meetings")
    limited_by = "judge" if limit.metric in context.board.unreliable else "scores"
    reason = f"It has no usable score to check against {limit.label}."
    return Ruling(CANNOT_TELL, _no_choice(context, leader), reason, limited_by)


def _another_may_be_better(
    context: ComparisonContext, leader: Entry, rivals: Sequence[Entry], contenders: Sequence[Entry]
) -> Ruling | None:
    """Find a rival that is ranked below the leader for what it lacks, and not for its score."""
    claim, worse = _no_choice(context, leader), better_and_worse(context.board, context.goal.metric.name)[1]
    if leader.candidate.is_partial:
        return Ruling(CANNOT_TELL, claim, "It has scores on too few of the test meetings.", "scores")
    contending = {rival.name for rival in contenders}
    for entry in rivals:
        gap = entry.gap
        is_ahead = context.lead(gap) < 0 and gap.verdict != EQUIVALENT
        if not (gap.verdict == worse or (is_ahead and entry.name in contending)):
            continue
        limit = entry.worst_limit
        if limit and limit.status == FloorStatus.MISSED:
            reason = f"{entry.name} scores better, and misses {limit.label} by so little that this may be noise."
            return Ruling(CANNOT_TELL, claim, reason, "meetings")
        if limit and limit.status == FloorStatus.UNKNOWN:
            reason = f"{entry.name} scores better, but has no usable score to check against {limit.label}."
        else:
            reason = f"{entry.name} scores better on the {gap.n:,} meetings that both have. Score it on the others."
        return Ruling(CANNOT_TELL, claim, reason, "scores")
    return None


def _by_the_gaps(context: ComparisonContext, leader: Entry, rivals: Sequence[Entry], is_alone: bool) -> Ruling:
    """The leader is clear only if it beats every rival, so the p-values need no adjustment for their number."""
    title = context.goal.metric.label
    if any(rival.candidate.is_partial for rival in rivals):
        title += ", on the meetings that the others cover"
    if is_alone:
        claim = f"{leader.name} scores {leader.candidate.score:.3f} on {title}"
        return Ruling(CANNOT_TELL, claim, "It is the only system that is scored, so there is nothing to compare.")
    if not rivals:
        claim = f"use {leader.name}: it is the only system that meets the floors and requirements"
        return Ruling(CLEAR, claim, "Every other system clearly misses one.")

    better = better_and_worse(context.board, context.goal.metric.name)[0]
    if undecided := [rival for rival in rivals if rival.gap.verdict not in (better, EQUIVALENT)]:
        return _still_open(context, leader, undecided)
    if same := [rival.name for rival in rivals if rival.gap.verdict == EQUIVALENT]:
        claim = f"{leader.name} is equivalent to {some_of(same, 3)} on {title}"
        reason = f"The gap is shown to be within the margin of {context.goal.margin:g}. Choose by cost or speed."
        if len(same) < len(rivals):
            reason += f" {leader.name} is clearly better than the rest."
        return Ruling(EQUIVALENT, claim, reason)
    return Ruling(CLEAR, f"use {leader.name}: it is clearly best on {title}", limited_by=rivals[0].gap.limited_by)


def _still_open(context: ComparisonContext, leader: Entry, undecided: Sequence[Entry]) -> Ruling:
    title, rival = context.goal.metric.label, undecided[0]
    name, gap = rival.name, rival.gap
    tied = [other.name for other in undecided if other.gap.difference == 0]
    tie = f"{leader.name} ties exactly with {some_of(tied, 3)} on {title}" if tied else None
    if gap.verdict == NEEDS_SEEDS:
        claim = f"{tie or f'{leader.name} leads on {title}'}, but a verdict on the recipes needs more seeds"
        reason = (
            "With one seed, the gap and its interval describe these adapters only. Name the adapters to compare those."
        )
        return Ruling(NEEDS_SEEDS, claim, reason, gap.limited_by)
    if gap.verdict == TOO_FEW_SCORES:
        reason = (
            f"Only {gap.n:,} of the test meetings have a usable score for both it and {name}. The column "
            "meeting_scores.caveat says why."
        )
        claim = tie or f"{leader.name} leads on {title}, but too few meetings have a score to tell"
        return Ruling(CANNOT_TELL, claim, reason, "scores")
    if gap.verdict == TOO_FEW:
        claim = tie or f"{leader.name} leads on {title}, but there are too few test meetings to tell"
        reason = f"A gap to {name} needs at least six test meetings, from three series or more."
        return Ruling(CANNOT_TELL, claim, reason, "meetings", name)
    claim = tie or f"{leader.name} leads on {title}, but that may be noise"
    reason = f"Its gap to {name} is {gap.difference:+z.3f} (95% interval {gap.ci_low:z.3f} to {gap.ci_high:z.3f})."
    return Ruling(CANNOT_TELL, claim, reason, gap.limited_by, name)
