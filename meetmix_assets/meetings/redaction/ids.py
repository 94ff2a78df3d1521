"""Keeps names out of what a corpus's meetings, series and files are called, as in "2026-03-03 Priya 1-1.vtt"."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import regex

from meetmix_assets.core.hashing import digest, short
from meetmix_assets.meetings.corpora.meeting import Meeting
from meetmix_assets.meetings.redaction.contacts import contacts_in
from meetmix_assets.meetings.redaction.lexicon import is_given_name, is_ordinary, key_of
from meetmix_assets.meetings.redaction.redactor import Redacted
from meetmix_assets.meetings.redaction.substitution import Edit, edited

_MARK_CHARACTERS = 6


def with_harmless_ids(corpus: Sequence[Redacted]) -> list[Meeting]:
    """Return the redacted meetings, in which an id, series or subset is replaced if it seems to name someone.

    Stand-ins differ between meetings, so a series cannot have one. It is called after its first meeting.
    """
    revealing, uses, ids = {name for each in corpus for name in each.revealing}, Counter[str](), {}
    for each in sorted(corpus, key=lambda each: each.meeting.id):
        new = _harmless_id(each) if each.meeting.id in revealing else each.meeting.id
        uses[new] += 1
        ids[each.meeting.id] = new if uses[new] == 1 else f"{new}-{uses[new]}"
    first: dict[str | None, str] = {}
    for meeting in sorted((each.meeting for each in corpus), key=lambda meeting: meeting.id):
        first.setdefault(meeting.group_id, ids[meeting.id])
        first.setdefault(meeting.subset, ids[meeting.id])

    def harmless(name: str | None) -> str | None:
        return f"that of {first[name]}" if name in revealing else name

    meetings = (each.meeting for each in corpus)
    return [replace(m, id=ids[m.id], group_id=harmless(m.group_id), subset=harmless(m.subset)) for m in meetings]


def could_be_a_replaced_id(name: str) -> bool:
    return bool(regex.search(rf"-[0-9a-f]{{{_MARK_CHARACTERS}}}(?:-\d+)?$", name))


def _harmless_id(redacted: Redacted) -> str:
    """Keep the numbers and the ordinary words. A digest of the id would give it away, so the text's is added."""
    name = redacted.meeting.id
    name = edited(name, [Edit(c.start, c.end, " ") for c in contacts_in(name.replace("_", " "))])

    def is_harmless(key: str) -> bool:
        is_a_name = key in redacted.stand_ins.people.kinds or is_given_name(key)
        return key.isdigit() or (is_ordinary(key) and not is_a_name)

    kept = [word for word in regex.findall(r"[\p{L}\p{M}]+|\d+", name) if is_harmless(key_of(word))]
    return "-".join([*(kept or ["meeting"]), short(digest(redacted.meeting.transcript))[:_MARK_CHARACTERS]])
