"""The rules that say whether the first of a ranking can be recommended."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from meetmix_assets.core.text import Text, joined, named, some_joined, some_named
from meetmix_assets.decision.gaps import CANNOT_TELL, EQUIVALENT, NEEDS_SEEDS, TOO_FEW, TOO_FEW_SCORES, better_and_worse
from meetmix_assets.decision.ranking import WHAT_THE_JUDGE_FINDS, ComparisonContext, Entry, FloorStatus
from meetmix_assets.decision.result import CLEAR, METRICS_DISAGREE, NONE_MEETS_FLOORS
from meetmix_assets.decision.rivals import contenders_in, max_loss_of, rivals_in


@dataclass(frozen=True)
class Ruling:
    verdict: str
    claim: str
    """The verdict in words, to follow an opening such as "If all domains matter equally,"."""
    reason: str | None = None
    limited_by: str | None = None
    rival: Entry | None = None
    is_noise: bool = False
    """Whether noise in the gap to that rival is all that keeps the verdict open."""
    max_loss: float | None = None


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
        reason = named(leader.name) + f" is first on {title}, and misses {leader.worst_limit.label}."
        if unchecked := [e.name for e in entries if e.candidate.is_partial and e.status == FloorStatus.UNKNOWN]:
            reason += " Too many test meetings have no score to check it for " + some_named(unchecked, 3) + "."
        return Ruling(NONE_MEETS_FLOORS, "no system meets the floors and requirements", reason)

    return (
        _judge_disagrees(context, entries)
        or _limit_in_doubt(context, leader)
        or _another_may_be_better(context, entries)
        or replace(_by_the_gaps(context, entries), max_loss=max_loss_of(context, entries))
    )


def _no_choice(context: ComparisonContext, leader: Entry) -> str:
    return named(leader.name) + f" is ranked first on {context.goal.metric.label}, but cannot be recommended yet"


def _judge_disagrees(context: ComparisonContext, entries: Sequence[Entry]) -> Ruling | None:
    """Minutes can share the reference's words and reverse its decisions, so a reliable judge can overrule a metric."""
    leader = entries[0]
    if not leader.judge_losses:
        return None
    claim = Text(
        "the metrics disagree: ", named(leader.name), f" is first on {context.goal.metric.label}, but ", _judged(leader)
    )
    worst = leader.judge_losses[0]
    reason = (
        f'Read their minutes before you choose. To rank by the judge, set metric = "{worst.metric}" under [decision].'
    )
    rival = next((e for e in entries if worst.rival in (e.recipe.name(), *e.recipe.systems.values())), None)
    return Ruling(METRICS_DISAGREE, claim, reason, rival=rival)


def _judged(entry: Entry) -> str:
    findings = [
        Text(
            f"{WHAT_THE_JUDGE_FINDS[loss.metric]} than ", named(loss.rival), f" (by {-(loss.gap.difference or 0):.3f})"
        )
        for loss in entry.judge_losses
    ]
    return "the judge finds it clearly " + some_joined(findings, 3)


def _limit_in_doubt(context: ComparisonContext, leader: Entry) -> Ruling | None:
    limit = leader.worst_limit
    if limit is None or limit.status == FloorStatus.CLEARLY_MET or leader.candidate.is_partial:
        return None
    if limit.status == FloorStatus.MET:
        reason = f"It meets {limit.label} by so little that this may be noise."
        return Ruling(CANNOT_TELL, _no_choice(context, leader), reason, "meetings")
    limited_by = "judge" if limit.metric in context.board.unreliable else "scores"
    reason = f"It has no usable score to check against {limit.label}."
    return Ruling(CANNOT_TELL, _no_choice(context, leader), reason, limited_by)


def _another_may_be_better(context: ComparisonContext, entries: Sequence[Entry]) -> Ruling | None:
    """Find a rival that is ranked below the leader for what it lacks, and not for its score."""
    leader = entries[0]
    claim, worse = _no_choice(context, leader), better_and_worse(context.board, context.goal.metric.name)[1]
    if leader.candidate.is_partial:
        return Ruling(CANNOT_TELL, claim, "It has scores on too few of the test meetings.", "scores")
    contending = {rival.name for rival in contenders_in(entries)}
    for entry in rivals_in(entries):
        gap = entry.gap
        is_ahead = context.lead(gap) < 0 and gap.verdict != EQUIVALENT
        if not (gap.verdict == worse or (is_ahead and entry.name in contending)):
            continue
        limit = entry.worst_limit
        if limit and limit.status == FloorStatus.MISSED:
            reason = f"scores better, and misses {limit.label} by so little that this may be noise."
            return Ruling(CANNOT_TELL, claim, joined([named(entry.name), reason]), "meetings", entry)
        if limit and limit.status == FloorStatus.UNKNOWN and not entry.candidate.is_partial:
            reason = f"scores better, but has no usable score to check against {limit.label}."
        else:
            reason = f"scores better on the {gap.n:,} meetings that both have. Score it on the others."
        return Ruling(CANNOT_TELL, claim, joined([named(entry.name), reason]), "scores", entry)
    return None


def _by_the_gaps(context: ComparisonContext, entries: Sequence[Entry]) -> Ruling:
    """The leader is clear only if it beats every rival, so the p-values need no adjustment for their number."""
    title, leader, rivals = context.goal.metric.label, entries[0], contenders_in(entries)
    first = named(leader.name)
    if any(rival.candidate.is_partial for rival in rivals):
        title += ", on the meetings that the others cover"
    elif any(rival.gap.n < rival.candidate.meetings for rival in rivals):
        title += f", on only the {leader.candidate.meetings:,} test meetings that it has a score on"
    if len(entries) == 1:
        claim = first + f" scores {leader.candidate.score:.3f} on {title}"
        return Ruling(CANNOT_TELL, claim, "It is the only system that is scored, so there is nothing to compare.")
    if not rivals:
        claim = "use " + first + ": it is the only system that meets the floors and requirements"
        return Ruling(CLEAR, claim, "Every other system clearly misses one.")

    better = better_and_worse(context.board, context.goal.metric.name)[0]
    if undecided := [rival for rival in rivals if rival.gap.verdict not in (better, EQUIVALENT)]:
        return _still_open(context, entries, undecided, title)
    close = [rival for rival in rivals if rival.gap.verdict == EQUIVALENT]
    if not close:
        claim = "use " + first + f": it is clearly best on {title}"
        return Ruling(CLEAR, claim, _gap_in_words(rivals[0]), rivals[0].gap.limited_by, rivals[0])
    barred = [rival for rival in close if not rival.candidate.is_equivalent]
    margin = f"the margin of {context.goal.margin:g}"
    said = [Text(named(r.name), f" is within {margin}, but ", _why_unusable(r), ".") for r in barred[:3]]
    said += [first + " is clearly better than the rest."] if len(close) < len(rivals) else []
    if same := [rival for rival in close if rival.candidate.is_equivalent]:
        claim = Text(first, " is equivalent to ", some_named([rival.name for rival in same], 3), f" on {title}")
        reason = joined([f"The gap is shown to be within {margin}. Choose by cost or speed.", *said])
        return Ruling(EQUIVALENT, claim, reason, rival=same[0])
    claim = "use " + first + f": no system that comes close to it on {title} can take its place"
    return Ruling(CLEAR, claim, joined(said), rival=close[0])


def _why_unusable(entry: Entry) -> str:
    if entry.judge_losses:
        return _judged(entry)
    if entry.worst_limit and entry.status != FloorStatus.CLEARLY_MET:
        return f"is not shown to meet {entry.worst_limit.label}"
    return "has scores on too few of the test meetings"


def bound_in_words(loss: float) -> str:
    """A bound is rounded up, so that it still holds."""
    return f"{math.ceil(loss * 1000) / 1000:.3f}"


def _gap_in_words(rival: Entry) -> str:
    gap = rival.gap
    interval = (
        "the same on every meeting" if gap.ci_low is None else f"95% interval {gap.ci_low:z.3f} to {gap.ci_high:z.3f}"
    )
    size = f"{gap.difference:+z.3f} ({interval})"
    return Text("Its gap to ", named(rival.name), f" is {size}.")


def _still_open(context: ComparisonContext, entries: Sequence[Entry], undecided: Sequence[Entry], title: str) -> Ruling:
    # A gap that has no interval leaves the loss without a bound, so it is the one to explain.
    leader, rival = entries[0], min(undecided, key=lambda e: e.deficit is not None)
    first, name, gap = named(leader.name), named(rival.name), rival.gap
    tied = [other.name for other in undecided if other.gap.difference == 0]
    tie = Text(first, " ties exactly with ", some_named(tied, 3), f" on {title}") if tied else None
    leads = first + f" leads on {title}"
    if gap.verdict == NEEDS_SEEDS:
        claim = (tie or leads) + ", but a verdict on the recipes needs more seeds"
        reason = (
            "With one seed, the gap and its interval describe these adapters only. Name the adapters to compare those."
        )
        return Ruling(NEEDS_SEEDS, claim, reason, gap.limited_by, rival)
    if gap.verdict == TOO_FEW_SCORES:
        reason = f"Only {gap.n:,} of the test meetings have a usable score for both it and " + name
        reason += ". The column meeting_scores.caveat says why."
        claim = tie or leads + ", but too few meetings have a score to tell"
        return Ruling(CANNOT_TELL, claim, reason, "scores", rival)
    if gap.verdict == TOO_FEW or (loss := max_loss_of(context, entries)) is None:
        claim = tie or leads + ", but there are too few test meetings to tell"
        reason = "A gap to " + name + " needs six test meetings, with three series in one domain or two in each of two."
        meetings, series = context.board.panel.sizes()
        if (series < meetings).any():
            reason += (
                " Add new series. Or, if only the series that you have matter, set split_within_series and train again."
            )
        return Ruling(CANNOT_TELL, claim, reason, "meetings", rival, is_noise=True)
    others = "any other" if len(contenders_in(entries)) == len(entries) - 1 else "any other that could be chosen"
    claim = "take " + first + f": it is at most {bound_in_words(loss)} worse than {others} on {title}"
    rivals, margin = len(contenders_in(entries)), context.goal.margin
    reason = joined(
        [
            f"That holds with 95% confidence{'' if tie else ', although its lead may be noise'}.",
            f"It allows for all {rivals} rivals, so it can exceed any one interval." if rivals > 2 else None,
            f"It is within the margin of {margin:g}, so the choice is safe." if margin and loss <= margin else None,
            _gap_in_words(rival),
        ]
    )
    return Ruling(CANNOT_TELL, joined([tie, claim], ", so "), reason, gap.limited_by, rival, is_noise=True)
