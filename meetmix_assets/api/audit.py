"""Running the checks of the `audit` asset on the files as they are now. Nothing is stored."""

from dataclasses import dataclass

import polars as pl

from meetmix_assets.assets.data.audit import audit_domains, stored_rows
from meetmix_assets.assets.data.corpora import require_splits, rows_of_reading
from meetmix_assets.assets.data.sources import source_of
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of, suggest
from meetmix_assets.core.progress import log
from meetmix_assets.engine.plan import Planner
from meetmix_assets.meetings.audit.checks import Flaw
from meetmix_assets.meetings.audit.misreading import signs_of_misreading
from meetmix_assets.meetings.corpora.excluding import entries_named
from meetmix_assets.store.outputs import Partition
from meetmix_assets.store.tables import TABLES

UNREADABLE = "files_readable"


def audit_study(workspace: Workspace) -> tuple[pl.DataFrame, list[Flaw]]:
    """Return the meetings that could be read, and the flaws found. Flaws that would stop a run come first."""
    workspace.require_study_file("audit its meetings")
    planner, domains, fatal = Planner(workspace, "ask"), {}, []
    for domain in workspace.study.domains:
        partition = Partition("corpora", domain)
        job, source = planner.job(partition), source_of(workspace, domain)
        if workspace.outputs.last_used(partition) and (stored := planner.current(partition)):
            domains[domain] = stored_rows(stored)
            continue
        log.info(f"reading {domain}")
        reading = source.reading()
        meetings, files = rows_of_reading(job, reading)
        problems = reading.unreadable
        try:
            if not problems:
                require_splits(job, {row["split"] for row in meetings if row["used"]})
        except MeetMixError as error:
            problems = [str(error)]
        fatal += [Flaw(UNREADABLE, domain, "", problem, "error") for problem in problems]
        turns = {meeting.id: meeting.turns for meeting in reading.meetings}
        domains[domain] = TABLES["meetings"].frame(meetings), TABLES["corpus_files"].frame(files), turns
    audited, flaws = audit_domains(job, domains)
    return audited, fatal + flaws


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
        for entry in entries_named(domain, written, reading.entries):
            meeting, minutes = entry.meeting, entry.meeting.summary
            layout = entry.layout or ("its publisher's format" if source.built_in else "a table's cell")
            signs = [] if source.built_in else signs_of_misreading(meeting.turns, minutes, entry.share_read)
            about = (f"{domain}/{meeting.id}", entry.origin, layout, meeting.split, meeting.transcript, minutes)
            shown.append(ShownMeeting(*about, [reason for _, reason in signs]))
    if len(shown) > 1:
        raise MeetMixError(f"--show: '{written}' could be {some_of([meeting.name for meeting in shown])}. Name one.")
    if not shown:
        problems = "".join(f"\nNot read: {problem}" for problem in unreadable[:3])
        raise MeetMixError(f"--show: the study has no meeting '{written}'. {suggest(written, known)}{problems}")
    return shown[0]
