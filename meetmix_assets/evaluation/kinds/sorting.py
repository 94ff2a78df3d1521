"""Tells a reference's decisions and actions from its other facts. It asks no model, so every judge shares the kinds."""

import re
from collections.abc import Iterator, Sequence

from meetmix_assets.core.language import ENDS_A_SENTENCE, ENGLISH, split_sentences, with_spaces, words_of
from meetmix_assets.evaluation.kinds.cues import ACTIONS_HEADING, CUES, DECISIONS_HEADING

DECISION, ACTION, FIGURE, OTHER = "decision", "action", "figure", "other"

_BULLET = re.compile(r"\s*(?:[-*+\u2022\u2013]\s|\u30fb|\d{1,3}[.)]\s)")
_LABEL = re.compile(r"[\s#*_\-+\u2022\u30fb\u3010\d.)]*([^:\uff1a*\u3011]{1,40})[*_]*[:\uff1a\u3011][*_]*\s*")
_MOST_WORDS_IN_A_HEADING = 4

_UNDECIDED = re.compile(
    r"\b(?:not|n't|unable to|yet to|trouble|difficult\w*) (?:\w+ ){0,2}(?:decide|agree)|\b(?:unsure|whether)\b",
    re.IGNORECASE,
)
_EVERYONE = "team|group|everyone|everybody|all|participants|members|we|they|he|she|i|you"
_ROLES = (
    r"manager|designer|expert|engineer|developer|director|officer|lead|chair\w*|clerk|secretary|treasurer|president"
    r"|mayor|attorney|analyst|specialist|marketer|coordinator|owner|staff|committee|council|board|department|office"
    r"|commission|professor|student|person\d+|speaker \w+"
)
_PEOPLE = re.compile(rf"\b(?:{_EVERYONE}|(?:{_ROLES})s?)\W*$", re.IGNORECASE)
_NAME = re.compile(r"(?:(?:[A-Z][\w.'-]*|and|,) ?)+")
_NOT_A_NAME = re.compile(
    r"(?:The|An?|It|This|That|There|These|Each|No|Wh(?:at|ere|en)|How)\b|[A-Z][a-z]{3,}(?:[^eiua]s|ing|tion|ment)$"
)
_LEAD_IN = re.compile(
    r"^.*\b(?:(?:agreed|decided) that|and then)\s+|^(?:by|before|on|for|at|after|next)\b[^,]*,\s*", re.IGNORECASE
)
_TO_DO = re.compile(r"(?:^((?:[A-Z][\w.]+ ?){1,3})|\b(?:instructed|asked|assigned|directed) (.{1,80}?)) to (?=[a-z])")
_SETTLED = ("will", "shall", "should", "must")
_REPORTED = re.compile(
    r"\b(?:discuss(?:ed|es)|present(?:ed|s)|suggest(?:ed|s)|talk(?:ed|s)|described|explained|expressed|recapped|showed"
    r"|stressed|felt|gave|said|says|which|what|how|if)\b"
)
_STATE = re.compile(r"\s*(?:not |also )?(?:be|have)\b(?! (?:responsible|in charge|\w+ing|to)\b)")


def kinds_of(facts: Sequence[str], reference: str, language: str = ENGLISH) -> list[str]:
    """Return each fact's kind: that of the heading under which the reference has it, or else that of its wording."""
    placed = [(set(words_of(sentence)), kind) for sentence, kind in _sentences_with_headings(reference, language)]

    def under_a_heading(fact: str) -> str | None:
        words = set(words_of(fact))
        closest = max(placed, key=lambda its: (len(words & its[0]), -len(its[0])), default=(words, None))
        return closest[1]

    return [under_a_heading(fact) or kind_by_wording(fact, language) for fact in facts]


def kind_by_wording(fact: str, language: str = ENGLISH) -> str:
    if language not in CUES or _UNDECIDED.search(fact):
        return OTHER
    is_decided, promise = CUES[language].decision.search(fact), CUES[language].action.search(fact)
    if language != ENGLISH:
        return DECISION if is_decided else ACTION if promise else OTHER
    owner = owner_of(fact)
    if owner and not (is_decided and promise and is_decided.start() <= promise.start() and is_everyone(owner)):
        return ACTION
    # What a thing will be, as in "The case will be rubber", has been decided, unless someone only said so.
    is_settled = promise and promise[0].lower() in _SETTLED and not _REPORTED.search(fact, 0, promise.start())
    return DECISION if is_decided or is_settled else OTHER


def owner_of(fact: str) -> str | None:
    """Return who is to do something, in an English sentence such as `The designer will draw it`."""
    fact = without_label(fact)
    if promise := CUES[ENGLISH].action.search(fact):
        subject = _LEAD_IN.sub("", fact[: promise.start()]).strip().removesuffix(" also")
        if _STATE.match(fact, promise.end()) or _REPORTED.search(subject):
            return None
    else:
        to_do = _TO_DO.search(fact)
        subject = (to_do[1] or to_do[2]) if to_do else ""
    return subject if _PEOPLE.search(subject) or (_NAME.fullmatch(subject) and not _NOT_A_NAME.match(subject)) else None


def is_everyone(owner: str) -> bool:
    """Whether the owner is a pronoun or the whole group, and so may be anyone."""
    return bool(re.search(rf"\b(?:{_EVERYONE}|committee|council|board)$", owner, re.IGNORECASE))


def without_label(fact: str) -> str:
    label = _LABEL.match(fact)
    return fact[label.end() :] if label and len(label[1].split()) <= _MOST_WORDS_IN_A_HEADING else fact


def _sentences_with_headings(reference: str, language: str) -> Iterator[tuple[str, str | None]]:
    section = None
    for line in filter(str.strip, reference.splitlines()):
        label, title = _LABEL.match(line), line.strip(" \t#*_:\uff1a\u3010\u3011").lstrip("0123456789.) ")
        is_short = len(with_spaces(title).split()) <= _MOST_WORDS_IN_A_HEADING
        is_alone = label.end() == len(line) if label else not (_BULLET.match(line) or title.endswith(ENDS_A_SENTENCE))
        if _kind_of_heading(title) or (is_short and is_alone):
            section = _kind_of_heading(title.lstrip("-+ "))
        else:
            kind = (label and _kind_of_heading(label[1].strip())) or section
            yield from ((sentence, kind) for sentence in split_sentences(line, language))


def _kind_of_heading(title: str) -> str | None:
    return DECISION if DECISIONS_HEADING.fullmatch(title) else ACTION if ACTIONS_HEADING.fullmatch(title) else None
