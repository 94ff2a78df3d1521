"""The paper's guard: it keeps any line with a digit, a decision or action keyword, or at least twelve content words."""

import re
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass

from meetmix_assets.core.language import ENGLISH, is_mostly_not_english_letters
from meetmix_assets.core.lines import Lines
from meetmix_assets.core.turns import may_be_a_clause

MIN_CONTENT_WORDS = 12

# The paper does not list its keywords.
_KEYWORD = re.compile(
    r"\b(?:decid\w+|decisions?|agree\w*|approv\w+|adopt\w*|reject\w*|resolv\w+|resolutions?|vot(?:e[ds]?|ing)"
    r"|motions?|seconded|propos\w+|recommend\w*|conclu\w+|actions?|assign\w*|tasks?|deadlines?|due|schedul\w+"
    r"|postpon\w+|responsib\w+|follow[- ]up|to-?do|next steps?|will|shall|should|must|needs? to)\b",
    re.IGNORECASE,
)

_ENGLISH_WORD = re.compile(r"\w+(?:['-]\w+)*")
_NUMBER = re.compile(r"\b\d")
_NUMBERED_SPEAKER = re.compile(
    r"\W*(?:unknown )?(?:speaker|person|participant|guest|user|caller)\W*\d+\W*", re.IGNORECASE
)
_THE_NAME_WILL = re.compile(r"\b(?:Will|WILL)\b")

_FUNCTION_WORDS = frozenset(
    """a about after all also am an and any are as at be because been before being but by can can't could did
    didn't do does doesn't don't for from had has have he her here him his hmm how i i'd i'll i'm i've if in into
    is isn't it it's its just like may me might mm mm-hmm my no not of off oh ok okay on or our out over really
    right she so some than that that's the their them then there there's these they they're this those to too uh
    uh-huh um up us very was we we'll we're we've well were what when where which who why with would yeah yes you
    you're your""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class LineDecision:
    kept: bool
    guarded: bool
    overridden: bool
    """True if the pruner proposed deleting the line but it is kept anyway."""


def can_guard(language: str) -> bool:
    """The guard's words are English. In another language it would let a decision be deleted."""
    return language == ENGLISH


def english_words(speech: str) -> list[str]:
    """The lists of English words have entries such as `don't` and `mm-hmm`, which must stay whole."""
    return _ENGLISH_WORD.findall(speech.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))


def is_guarded(speech: str) -> bool:
    if re.search(r"\d", speech) or _KEYWORD.search(speech) or is_mostly_not_english_letters(speech):
        return True
    return sum(word not in _FUNCTION_WORDS for word in english_words(speech)) >= MIN_CONTENT_WORDS


def labels_with_content(lines: Lines) -> set[int]:
    """Return the positions of lines whose apparent speaker label has content, such as `Motion 4 approved: yes`."""
    labels = [turn.speaker or "" for turn in lines.turns]
    telling = {
        label
        for label, count in Counter(labels).items()
        if _KEYWORD.search(_THE_NAME_WILL.sub("", label))
        or may_be_a_clause(label, count)
        # A label with a number that occurs more than once, such as `Room 2`, is a speaker's label.
        or (count == 1 and _NUMBER.search(label) and not _NUMBERED_SPEAKER.fullmatch(label))
    }
    return {position for position, label in enumerate(labels) if label in telling}


def decide(lines: Lines, proposed: Set[int]) -> list[LineDecision]:
    """Decide whether to keep each line. `proposed` holds the zero-based positions that a pruner would delete."""
    telling = labels_with_content(lines)
    guarded = [position in telling or is_guarded(speech) for position, speech in enumerate(lines.speech())]
    kept = [guard or position not in proposed for position, guard in enumerate(guarded)]
    if not lines.joined(kept):  # Training on an empty transcript would teach a model to invent minutes.
        kept = [True] * len(kept)
    return [LineDecision(keep, guarded[n], overridden=keep and n in proposed) for n, keep in enumerate(kept)]
