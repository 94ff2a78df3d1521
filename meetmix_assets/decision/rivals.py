"""How the first of a ranking stands to its rivals: what choosing it can cost, and which rivals are as good."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from meetmix_assets.decision.gaps import CANNOT_TELL, EQUIVALENT, HIGHER, LOWER
from meetmix_assets.decision.ranking import ComparisonContext, Entry, FloorStatus
from meetmix_assets.decision.statistics.significance import is_significant, max_loss, simultaneous_margins


def rivals_in(entries: Sequence[Entry]) -> list[Entry]:
    """A system that misses a floor by no more than noise may really meet it, so it still counts as a rival."""
    return [entry for entry in entries[1:] if entry.status < FloorStatus.CLEARLY_MISSED]


def contenders_in(entries: Sequence[Entry]) -> list[Entry]:
    """A partial system must not change the verdict between the others. It contends only where there is no other."""
    rivals = rivals_in(entries)
    return [rival for rival in rivals if not rival.candidate.is_partial] or rivals


def compared_with_first(context: ComparisonContext, entries: list[Entry]) -> list[Entry]:
    """Give each later entry its gap to the first.

    The verdict `equivalent` rests on the same margins of error as `max_loss`, which allow for the number of contenders.
    """
    if not entries:
        return []
    leader, goal, contenders = entries[0], context.goal, contenders_in(entries)
    means = {entry.name: mean for entry in contenders if (mean := context.tested_lead(leader, entry))}
    margins = dict(zip(means, simultaneous_margins(list(means.values()), goal.margin or 0), strict=True))
    found = [leader]
    for entry in entries[1:]:
        gap, mean = context.gap(leader, entry), means.get(entry.name)
        if mean and gap.verdict == EQUIVALENT and abs(mean.value) + margins[entry.name] > (goal.margin or 0):
            direction = HIGHER if (gap.difference or 0) > 0 else LOWER
            gap = replace(gap, verdict=direction if is_significant(gap.p_value) else CANNOT_TELL)
        found.append(replace(entry, deficit=mean, candidate=replace(entry.candidate, gap=gap, p_value=gap.p_value)))
    return found


def max_loss_of(context: ComparisonContext, entries: Sequence[Entry]) -> float | None:
    """Return None if there is no other entry, or if the gap to some contender has no interval."""
    contenders, goal = contenders_in(entries), context.goal
    leads = [entry.deficit for entry in contenders if entry.deficit]
    if len(entries) < 2 or len(leads) < len(contenders):
        return None
    return min(max_loss(leads, goal.margin or 0), float(np.ptp(goal.metric.bounds)))


def with_equivalents(context: ComparisonContext, entries: list[Entry]) -> list[Entry]:
    """Mark what the judge finds against each entry, and the entries that could be used in place of the first."""
    if not entries:
        return []
    contenders = contenders_in(entries)
    close = [entry for entry in contenders if entry.gap.verdict == EQUIVALENT]
    of_leader, found = context.judge_losses(entries[0].recipe, [entry.recipe for entry in contenders]), []
    for entry in entries:
        is_close = any(entry is other for other in close)
        others = [other.recipe for other in (entries[0], *(contenders if is_close else ())) if other is not entry]
        losses = of_leader if entry is entries[0] else context.judge_losses(entry.recipe, others)
        is_usable = entry.status == FloorStatus.CLEARLY_MET and not entry.candidate.is_partial
        candidate = replace(
            entry.candidate,
            judged_worse=list(dict.fromkeys(loss.metric for loss in losses)),
            is_equivalent=is_close and is_usable and not losses and not of_leader,
        )
        found.append(replace(entry, candidate=candidate, judge_losses=losses))
    return found
