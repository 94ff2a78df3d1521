"""What every surface shows of a decision beside its sentences: which candidates, under what names, and the risk."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from meetmix_assets.core.text import Text, named
from meetmix_assets.decision.result import Candidate, Decision

Item = TypeVar("Item")


def labelled(name: str, is_partial: bool) -> Text:
    return Text(name, " (partial)" if is_partial else None)


def label_of(candidate: Candidate) -> Text:
    return labelled(named(candidate.name), candidate.is_partial)


def at_most(most: int, items: Sequence[Item], must_stay: Callable[[Item], bool]) -> list[Item]:
    """Keep every item that must stay, and the first of the others while there is room, in their order."""
    room = max(0, most - sum(map(must_stay, items)))
    dropped = [position for position, item in enumerate(items) if not must_stay(item)][room:]
    return [item for position, item in enumerate(items) if position not in dropped]


def is_in_the_answer(decision: Decision, candidate: Candidate) -> bool:
    baseline = decision.baseline.baseline if decision.baseline else None
    is_baseline = baseline in (candidate.name, *candidate.systems)
    return is_baseline or candidate in (decision.ranking[0], decision.rival, decision.cheapest)


def most_to_lose(decision: Decision) -> str | None:
    """Where only noise keeps the verdict open, the headline says this."""
    if decision.max_loss is None or decision.open_rival or decision.leader is None:
        return None
    loss = f"at most {math.ceil(1000 * decision.max_loss) / 1000:.3f}" if decision.max_loss else "nothing"
    title = decision.goal.metric.title
    said = f" loses {loss} in overall {title} to any other that could be chosen."
    return Text("With 95% confidence, ", named(decision.leader.name), said)
