"""Plants errors in AMI's and MeetingBank's references. It uses none of MeetMix's reading of minutes.

AMI's annotators put the decisions and the actions under headings, and name four roles. In MeetingBank, a sentence that
approves or adopts something is taken for a decision. The tables of replacements are model-written.
"""

import random
import re
from collections.abc import Iterator, Mapping
from functools import partial

REVERSED, OWNER, FIGURE = MAIN_ERRORS = "a reversed decision", "a changed owner", "a changed figure"

_SECTION = re.compile(r"^(Decisions|Actions):\n(.*)", re.MULTILINE)
_BETWEEN_SENTENCES = re.compile(r"(?<=[a-z0-9)]{2}\.) (?=[A-Z])|\n")
_OF_A_COUNCIL = {"approved": "rejected", "approves": "rejects", "Approves": "Rejects", "adopted": "rejected"}
_OPPOSITES = {"decided to": "decided not to", "agreed to": "refused to", "will": "will not", "should": "should not"}
_ALREADY_DENIED = re.compile(r"\b(?:not|no|never)\b|n't")
_ROLES = {
    "manager": "project manager",
    "industrial": "industrial designer",
    "interface": "user interface designer",
    "marketing": "marketing expert",
}
_ROLE = re.compile(
    r"project manager|industrial designer|(?:user )?interface (?:designer|specialist|expert)|marketing expert", re.I
)
_A_NUMBER = re.compile(r"(?<![\w.,-])(?:\d+|two|three|four|five|six|ten|twelve|twenty|fifty)(?![a-z])")
_OTHER_CHOICES = """
rubber=plastic plastic=titanium titanium=wood wood=latex latex=rubber yellow=blue blue=red red=black black=grey
grey=yellow kinetic=solar solar=kinetic curved=flat flat=curved larger=smaller smaller=larger large=small small=large
top=bottom bottom=top front=back back=front younger=older older=younger young=elderly simple=advanced advanced=simple
soft=hard hard=soft TV=radio television=radio LCD=LED fruit=animal volume=brightness battery=dynamo buttons=sliders
button=slider logo=slogan
"""
_OTHER_CHOICE = dict(pair.split("=") for pair in _OTHER_CHOICES.split())
_AS_A_PROPOSAL = {"decided to": "discussed whether to", "decided that": "discussed whether", "will": "might"}


def corrupted_copies(reference: str) -> Iterator[tuple[str, str, str]]:
    """Yield the error's name, the metric that should show it, and a copy with that error at a seeded place."""
    sections = {name: _BETWEEN_SENTENCES.split(text) for name, text in _SECTION.findall(reference)}
    sentences = _BETWEEN_SENTENCES.split(reference)
    of_a_council = [text for text in sentences if not sections and _with_one_replaced(_OF_A_COUNCIL, text)]
    decisions = sections.get("Decisions", of_a_council)
    for error, metric, places, plant in (
        (REVERSED, "decisions", decisions, _reversed),
        ("a decision made a proposal", "decisions", decisions, partial(_with_one_replaced, _AS_A_PROPOSAL)),
        ("a decision with another choice", "decisions", decisions, partial(_with_one_replaced, _OTHER_CHOICE)),
        (OWNER, "actions", sections.get("Actions", []), _with_another_owner),
        (FIGURE, "figures", sentences, _with_another_figure),
    ):
        if planted := [(right, wrong) for right in places if (wrong := plant(right))]:
            yield error, metric, reference.replace(*random.Random(metric + reference).choice(planted))


def _with_one_replaced(replacements: Mapping[str, str], sentence: str) -> str | None:
    pattern = re.compile(rf"\b(?:{'|'.join(replacements)})\b")
    changed, count = pattern.subn(lambda found: replacements[found[0]], sentence, count=1)
    return changed if count else None


def _reversed(sentence: str) -> str | None:
    return None if _ALREADY_DENIED.search(sentence) else _with_one_replaced(_OPPOSITES | _OF_A_COUNCIL, sentence)


def _with_another_owner(sentence: str) -> str | None:
    others = [role for word, role in _ROLES.items() if word not in sentence.lower()]
    changed, count = _ROLE.subn(others[0] if others else "treasurer", sentence, count=1)
    return changed if count else None


def _with_another_figure(sentence: str) -> str | None:
    changed, count = _A_NUMBER.subn(lambda n: str(int(n[0]) + 3) if n[0].isdigit() else "nine", sentence, count=1)
    return changed if count else None
