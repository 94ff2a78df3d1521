"""Running the checks of the `audit` asset on the files as they are now. Nothing is stored."""

from dataclasses import dataclass

import polars as pl

from meetmix_assets.api.redaction_audit import UNREADABLE, RedactedCorpus, flaws_of_external_minutes, replacements
from meetmix_assets.assets.data.audit import audit_domains, stored_rows
from meetmix_assets.assets.data.corpora import require_splits, rows_of_reading
from meetmix_assets.assets.data.redaction import without_excluded
from meetmix_assets.assets.data.sources import source_of
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of, suggest
from meetmix_assets.core.progress import log
from meetmix_assets.engine.plan import Planner
from meetmix_assets.meetings.audit.checks import Flaw
from meetmix_assets.meetings.audit.misreading import signs_of_misreading
from meetmix_assets.meetings.corpora.excluding import entries_named
from meetmix_assets.meetings.corpora.external import MeetingKey
from meetmix_assets.meetings.corpora.tables import Entry
from meetmix_assets.meetings.corpora.user_corpus import Reading
from meetmix_assets.meetings.redaction.ids import could_be_a_replaced_id
from meetmix_assets.meetings.redaction.redactor import Redacted
from meetmix_assets.store.outputs import Partition
from meetmix_assets.store.tables import TABLES


def audit_study(workspace: Workspace) -> tuple[pl.DataFrame, list[Flaw]]:
    """Return the meetings that could be read, and the flaws found. Flaws that would stop a run come first."""
    workspace.require_study_file("audit its meetings")
    planner, domains, fatal = Planner(workspace, "ask"), {}, []
    of_redaction, tested = list[Flaw](), dict[MeetingKey, Redacted]()
    for domain in workspace.study.domains:
        partition = Partition("corpora", domain)
        job, source = planner.job(partition), source_of(workspace, domain)
        # What was replaced is not stored, so it is worked out again.
        redacts = bool(workspace.study.privacy.redact) and source.is_at_hand
        if not redacts and workspace.outputs.last_used(partition) and (stored := planner.current(partition)):
            domains[domain] = stored_rows(stored)
            continue
        log.info(f"reading {domain}")
        reading = source.reading()
        if reading.entries:
            reading = without_excluded(workspace, domain, reading)
        corpus = RedactedCorpus.of(workspace, domain, reading) if redacts else None
        meetings, files = rows_of_reading(job, corpus.reading if corpus else reading)
        if corpus:
            of_redaction += corpus.flaws()
            scored = {row["meeting_id"] for row in meetings if row["used"] and row["split"] == "test"}
            tested |= {(domain, name): m for name, m in corpus.by_stored_id.items() if m.original.id in scored}
        problems = reading.unreadable
        try:
            if not problems and not (corpus and corpus.refused):
                require_splits(job, {row["split"] for row in meetings if row["used"]})
        except MeetMixError as error:
            problems = [str(error)]
        fatal += [Flaw(UNREADABLE, domain, "", problem, "error") for problem in problems]
        turns = {meeting.id: meeting.turns for meeting in reading.meetings}
        domains[domain] = TABLES["meetings"].frame(meetings), TABLES["corpus_files"].frame(files), turns
    audited, flaws = audit_domains(job, domains)
    flaws = [*fatal, *flaws, *of_redaction, *flaws_of_external_minutes(workspace, tested)]
    return audited, sorted(flaws, key=lambda flaw: flaw.name != UNREADABLE)


@dataclass(frozen=True)
class ShownMeeting:
    name: str
    """The meeting, as `domain/id`."""
    origin: str
    layout: str
    split: str
    transcript: str
    minutes: str
    doubts: list[str]
    """The signs that its file was misread."""
    replaced: list[str]
    """What redaction replaced, and by what."""


def show_meeting(workspace: Workspace, written: str) -> ShownMeeting:
    """Read one meeting as a run would. `written` is its id, `domain/id`, or the name of its file."""
    workspace.require_study_file("show a meeting")
    written, domains = written.strip(), workspace.study.domains
    known, shown, unreadable = [], [], []
    for domain in domains:
        source = source_of(workspace, domain)
        reading = source.reading()
        unreadable += reading.unreadable
        known += [f"{domain}/{entry.meeting.id}" for entry in reading.entries]
        for entry, replaced in _named(workspace, domain, written, reading):
            meeting, minutes = entry.meeting, entry.meeting.summary
            layout = entry.layout or ("its publisher's format" if source.built_in else "a table's cell")
            signs = [] if source.built_in else signs_of_misreading(meeting.turns, minutes, entry.share_read)
            about = (f"{domain}/{meeting.id}", entry.origin, layout, meeting.split, meeting.transcript, minutes)
            shown.append(ShownMeeting(*about, [reason for _, reason in signs], replaced))
    if len(shown) > 1:
        raise MeetMixError(f"--show: '{written}' could be {some_of([meeting.name for meeting in shown])}. Name one.")
    if not shown:
        problems = "".join(f"\nNot read: {problem}" for problem in unreadable[:3])
        raise MeetMixError(f"--show: the study has no meeting '{written}'. {suggest(written, known)}{problems}")
    return shown[0]


def _named(workspace: Workspace, domain: str, written: str, reading: Reading) -> list[tuple[Entry, list[str]]]:
    """Return the meetings that `written` can mean, each with what redaction replaced in it."""
    entries = entries_named(domain, written, reading.entries)
    if not workspace.study.privacy.redact:
        return [(entry, []) for entry in entries]
    # Only redacting all the meetings tells which of them is stored under a replaced id.
    searched = reading.entries if not entries and could_be_a_replaced_id(written) else entries
    corpus = RedactedCorpus.of(workspace, domain, Reading(searched))
    if entries and corpus.refused:
        raise MeetMixError(f"{corpus.refused[0].files}: {corpus.refused[0].message}")
    return [
        (entry, replacements(each, stored_id))
        for entry, (stored_id, each) in zip(corpus.reading.entries, corpus.by_stored_id.items(), strict=True)
        if entries or written in (stored_id, f"{domain}/{stored_id}")
    ]
