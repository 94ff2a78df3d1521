"""What a study reads of its corpora and of minutes made elsewhere: the files' text, or its redacted form."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from meetmix_assets.assets.data.sources import source_of
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.core.language import language_of
from meetmix_assets.core.progress import log
from meetmix_assets.core.user_function import UserFunction, changed_files
from meetmix_assets.meetings.corpora.excluding import excluded_ids
from meetmix_assets.meetings.corpora.external import ExternalMinutes, MeetingKey, match_external_minutes
from meetmix_assets.meetings.corpora.meeting import Meeting
from meetmix_assets.meetings.corpora.user_corpus import LeftOut, Reading
from meetmix_assets.meetings.redaction.bert import BertRecogniser
from meetmix_assets.meetings.redaction.ids import with_harmless_ids
from meetmix_assets.meetings.redaction.own_function import OwnRecogniser, stamps_of_files_read
from meetmix_assets.meetings.redaction.recogniser import CachedRecogniser, Recogniser, Text
from meetmix_assets.meetings.redaction.redactor import (
    VERSION,
    Redacted,
    other_languages,
    redact,
    redact_minutes,
    texts_of,
)
from meetmix_assets.store.files import read_checked_json, write_checked_json
from meetmix_assets.store.outputs import Fingerprint, Output
from meetmix_assets.study import Study

T = TypeVar("T")

_FIELD = "privacy.redact"
_SEE_THE_AUDIT = "`meetmix audit` gives the details, which are not logged because they may name people"


def redaction_fields(workspace: Workspace) -> Fingerprint:
    if not workspace.study.privacy.redact:
        return {}
    return {_FIELD: digest([VERSION, recogniser_of(workspace).recogniser.identity])}


def is_redacted(corpus: Output) -> bool:
    return _FIELD in corpus.manifest.fingerprint


def warn_if_names_are_sent(study: Study, models: Sequence[str]) -> None:
    """Warn if any of the models, which are about to be given meetings, is behind an API."""
    served = [name for name in dict.fromkeys(models) if study.models[name].engine == "openai"]
    if served and not study.privacy.redact:
        log.warning(
            f"Your meetings go to the API of {some_of(served)} with people's real names. To replace them first, set "
            "redact = true under [privacy]."
        )


def recogniser_of(workspace: Workspace) -> CachedRecogniser:
    setting, cache = workspace.study.privacy.redact, workspace.folder.recognised_names
    recogniser: Recogniser = BertRecogniser()
    if isinstance(setting, str):
        workspace.require_study_file("redact its meetings")
        function = UserFunction.of(setting)
        record = cache / f"{short(digest(setting))}.json"
        if (stamps := read_checked_json(record)) is None or changed_files(function.file.parent, stamps):
            stamps = stamps_of_files_read(function)
            with suppress(OSError):  # The disk may be read-only.
                write_checked_json(record, stamps)
        recogniser = OwnRecogniser(function, stamps)
    return CachedRecogniser(recogniser, cache / f"{short(digest(recogniser.identity))}.sqlite")


def discreetly(workspace: Workspace, what: str, read: Callable[[], T]) -> T:
    """Call `read`. Under redaction, withhold its errors and warnings, which quote files' names and their text.

    They would be stored in Dagster's history and in `last_check.json`.
    """
    if not workspace.study.privacy.redact:
        return read()
    thread, withheld = threading.get_ident(), []

    def is_of_another_thread(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            withheld.append(record)
        return record.thread != thread

    log.addFilter(is_of_another_thread)
    try:
        with suppress(MeetMixError):  # Dagster would store the error as the context of one that replaced it.
            return read()
    finally:
        log.removeFilter(is_of_another_thread)
        if withheld:
            log.warning(f"Reading {what} gave a warning. {_SEE_THE_AUDIT}.")
    raise MeetMixError(f"{what} cannot be read. {_SEE_THE_AUDIT}.")


def unredacted_reading(workspace: Workspace, domain: str) -> Reading:
    """Return the corpus with its real names, which may be counted but neither stored nor sent."""

    def read() -> Reading:
        return without_excluded(workspace, domain, source_of(workspace, domain).reading().require_whole())

    return discreetly(workspace, f"corpora.{domain}", read)


def without_excluded(workspace: Workspace, domain: str, reading: Reading) -> Reading:
    """Under redaction an excluded meeting is not stored, so that one which cannot be redacted can be left out."""
    if not workspace.study.privacy.redact:
        return reading
    excluded = excluded_ids(domain, workspace.study.corpora[domain].exclude, reading.entries)
    return replace(reading, entries=[entry for entry in reading.entries if entry.meeting.id not in excluded])


def study_reading(workspace: Workspace, domain: str, only_if_quick: bool = False) -> Reading:
    """Return the corpus as the study stores it. With `only_if_quick`, fail rather than start the recogniser."""
    reading = unredacted_reading(workspace, domain)
    if not workspace.study.privacy.redact:
        return reading
    if only_if_quick and not recogniser_of(workspace).has_read(list(map(texts_of, reading.meetings))):
        raise MeetMixError(f"The names in corpora.{domain} have not been found yet.")
    meetings = stored_meetings(workspace, domain, redacted_meetings(workspace, domain, reading.meetings))
    entries = [
        replace(entry, meeting=meeting, file=entry.file and f"{domain}/{meeting.id}", place="", minutes_files=())
        for entry, meeting in zip(reading.entries, meetings, strict=True)
    ]
    left_out = [LeftOut(f"file {n}", f.kind, _SEE_THE_AUDIT) for n, f in enumerate(reading.left_out, start=1)]
    return Reading(entries, left_out)


def redacted_meetings(workspace: Workspace, domain: str, meetings: Sequence[Meeting]) -> list[Redacted]:
    if refused := unreadable_languages(workspace, domain, meetings):
        raise MeetMixError(
            f"corpora.{domain}: {refusal(set().union(*refused.values()))} Or exclude the {len(refused):,} of "
            f"{len(meetings):,} meetings that have it, which `meetmix audit` lists."
        )
    return list(redact(meetings, recogniser_of(workspace)))


def stored_meetings(workspace: Workspace, domain: str, corpus: Sequence[Redacted]) -> list[Meeting]:
    """A public corpus keeps its ids, which name nobody."""
    return [each.meeting for each in corpus] if source_of(workspace, domain).built_in else with_harmless_ids(corpus)


def unreadable_languages(workspace: Workspace, domain: str, meetings: Sequence[Meeting]) -> dict[str, set[str]]:
    """Return the languages that the recogniser cannot read, for each meeting that has any."""
    recogniser = recogniser_of(workspace)
    are_stated = bool(workspace.study.corpora[domain].language or source_of(workspace, domain).built_in)
    return {m.id: found for m in meetings if (found := other_languages(texts_of(m), recogniser, are_stated))}


def refusal(languages: set[str]) -> str:
    return (
        f"privacy.redact = true finds names only in English, and this has text in {some_of(sorted(languages))}. Name a "
        'recogniser of your own, as in redact = "mine.py:find_names".'
    )


def external_minutes(workspace: Workspace, name: str, tested: Sequence[MeetingKey]) -> ExternalMinutes:
    """Return the minutes under [external.NAME] of these meetings, with the stand-ins that the meetings have."""
    if not workspace.study.privacy.redact:
        return match_external_minutes(workspace.study.external[name], tested)
    corpus = {
        (domain, stored.id): each
        for domain in sorted({domain for domain, _ in tested})
        for redacted in [redacted_meetings(workspace, domain, unredacted_reading(workspace, domain).meetings)]
        for each, stored in zip(redacted, stored_meetings(workspace, domain, redacted), strict=True)
    }
    meetings = {key: corpus[key] for key in tested if key in corpus}
    found = discreetly(workspace, f"external.{name}", lambda: match_by_either_id(workspace, name, meetings))
    recogniser, matched = recogniser_of(workspace), [meetings[key] for key in found.texts]
    minutes = [
        Text(text, language_of(text, each.meeting.minutes_language))
        for text, each in zip(found.texts.values(), matched, strict=True)
    ]
    for (domain, meeting), text in zip(found.texts, minutes, strict=True):
        if languages := other_languages([text], recogniser, bool(workspace.study.corpora[domain].language)):
            raise MeetMixError(f"external.{name}, for {domain}/{meeting}: {refusal(languages)}")
    texts = dict(zip(found.texts, redact_minutes(minutes, matched, recogniser), strict=True))
    return ExternalMinutes(texts, [f"{len(found.unmatched):,} that `meetmix audit` lists"] if found.unmatched else [])


def match_by_either_id(workspace: Workspace, name: str, meetings: Mapping[MeetingKey, Redacted]) -> ExternalMinutes:
    """Minutes have a meeting's own id or, if they were written from `export test-transcripts`, the stored one."""
    own_ids = {key: each.original.id for key, each in meetings.items()}
    return match_external_minutes(workspace.study.external[name], list(meetings), own_ids)
