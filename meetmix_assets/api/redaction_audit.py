"""What the audit adds under redaction. It has real names, so unlike the `audit` asset's findings it is never stored."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

from meetmix_assets.assets.data.redaction import (
    match_by_either_id,
    redacted_meetings,
    refusal,
    stored_meetings,
    unreadable_languages,
)
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.meetings.audit.checks import Flaw
from meetmix_assets.meetings.corpora.external import MeetingKey
from meetmix_assets.meetings.corpora.user_corpus import Reading
from meetmix_assets.meetings.redaction.redactor import Redacted

UNREADABLE = "files_readable"
_REPLACED, _LEFT_OVER, _UNMATCHED = "names_replaced", "no_names_left_over", "external_minutes_matched"
REDACTION_CHECKS = {
    _REPLACED: "No name, e-mail address or phone number was found.",
    _LEFT_OVER: "No word that stays looks like a person's name.",
    _UNMATCHED: "Any minutes made elsewhere belong to a test meeting.",
}
_MOST_WORDS = 30


@dataclass(frozen=True)
class RedactedCorpus:
    domain: str
    reading: Reading
    """It has the redacted text under the real ids and files, so that the user can find them."""
    by_stored_id: dict[str, Redacted]
    refused: list[Flaw]

    @classmethod
    def of(cls, workspace: Workspace, domain: str, reading: Reading) -> Self:
        entries = list({entry.meeting.id: entry for entry in reading.entries}.values())
        languages = unreadable_languages(workspace, domain, [entry.meeting for entry in entries])
        refused = [
            Flaw(UNREADABLE, domain, entry.origin, refusal(found), "error", f"{domain}/{entry.meeting.id}")
            for entry in entries
            if (found := languages.get(entry.meeting.id))
        ]
        entries = [entry for entry in entries if entry.meeting.id not in languages]
        corpus = redacted_meetings(workspace, domain, [entry.meeting for entry in entries])
        entries = [replace(entry, meeting=each.meeting) for entry, each in zip(entries, corpus, strict=True)]
        ids = (meeting.id for meeting in stored_meetings(workspace, domain, corpus))
        return cls(domain, replace(reading, entries=entries), dict(zip(ids, corpus, strict=True)), refused)

    def flaws(self) -> Iterator[Flaw]:
        yield from self.refused
        for entry, (stored_id, each) in zip(self.reading.entries, self.by_stored_id.items(), strict=True):
            where = entry.origin or f"{self.domain}/{stored_id}"
            if replaced := replacements(each, stored_id):
                yield Flaw(_REPLACED, self.domain, where, some_of(replaced, _MOST_WORDS), "note")
            if left_over := [f"{word} ({count:,})" for word, count in each.left_over.most_common()]:
                yield Flaw(_LEFT_OVER, self.domain, where, some_of(left_over, _MOST_WORDS))


def replacements(redacted: Redacted, stored_id: str) -> list[str]:
    renamed = [f"its id -> {stored_id}"] if stored_id != redacted.original.id else []
    return renamed + [f"{old} -> {new} ({count:,})" for (old, new), count in redacted.replaced.most_common()]


def flaws_of_external_minutes(workspace: Workspace, tested: Mapping[MeetingKey, Redacted]) -> Iterator[Flaw]:
    """A run does not name these files, as it otherwise would."""
    for name in workspace.study.external if tested else ():
        try:
            unmatched = match_by_either_id(workspace, name, tested).unmatched
            yield from (Flaw(_UNMATCHED, "", origin, "it matches no test meeting") for origin in unmatched)
        except MeetMixError as error:
            yield Flaw(UNREADABLE, "", f"external.{name}", str(error), "error")
