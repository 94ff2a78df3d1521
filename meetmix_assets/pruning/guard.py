"""The paper's guard: a line with a digit, a decision or action keyword, or twelve content words stays."""

import re
from collections.abc import Set
from dataclasses import dataclass

from meetmix_assets.pruning.lines import Lines, words_of

MIN_CONTENT_WORDS = 12

# The paper does not list its keywords.
_KEYWORD = re.compile(
    r"\b(?:decid\w+|decisions?|agree\w*|approv\w+|adopt\w*|reject\w*|resolv\w+|resolutions?|vot(?:e[ds]?|ing)"
    r"|motions?|seconded|propos\w+|recommend\w*|conclu\w+|actions?|assign\w*|tasks?|deadlines?|due|schedul\w+"
    r"|postpon\w+|responsib\w+|follow[- ]up|to-?do|next steps?|will|shall|should|must|needs? to)\b",
    re.IGNORECASE,
)

_FUNCTION_WORDS = frozenset(
    """a about after all also am an and any are as at be because been before being but by can can't could did
    didn't do does doesn't don't for from had has have he her here him his hmm how i i'd i'll i'm i've if in into
    is isn't it it's its just like may me might mm mm-hmm my no not of off oh ok okay on or our out over really
    right she so some than that that's the their them then there there's these they they're this those to too uh
    uh-huh um up us very was we we'll we're we've well were what when where which who why with would yeah yes you
    you're your""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Decision:
    kept: bool
    guarded: bool
    overridden: bool
    """The pruner wanted the line deleted, and it stays all the same."""


def is_guarded(speech: str) -> bool:
    if re.search(r"\d", speech) or _KEYWORD.search(speech):
        return True
    return sum(word not in _FUNCTION_WORDS for word in words_of(speech)) >= MIN_CONTENT_WORDS


def decide(lines: Lines, proposed: Set[int]) -> list[Decision]:
    """`proposed` holds the positions, from 0, of the lines that a pruner would delete."""
    guarded = [is_guarded(speech) for speech in lines.speech()]
    kept = [guard or position not in proposed for position, guard in enumerate(guarded)]
    if not lines.joined(kept):  # Minutes of an empty transcript would teach a model to invent them.
        kept = [True] * len(kept)
    return [Decision(keep, guarded[n], overridden=keep and n in proposed) for n, keep in enumerate(kept)]
