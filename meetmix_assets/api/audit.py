"""Running the checks of the `audit` asset on the files as they are now. Nothing is stored."""

import polars as pl

from meetmix_assets.assets.data.audit import audit_domains, stored_rows
from meetmix_assets.assets.data.corpora import require_splits, rows_of_reading
from meetmix_assets.assets.data.sources import source_of
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.auditing.checks import Flaw
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.runner.plan import Planner
from meetmix_assets.store.outputs import Partition
from meetmix_assets.store.tables import TABLES

UNREADABLE = "files_readable"


def audit_study(workspace: Workspace) -> tuple[pl.DataFrame, list[Flaw]]:
    """Return the meetings that could be read, and the flaws found. Flaws that would stop a run come first."""
    workspace.require_study_file("audit its meetings")
    planner, domains, fatal = Planner(workspace, "ask"), {}, []
    for domain in workspace.study.domains:
        job, source = planner.job(partition := Partition("corpora", domain)), source_of(workspace, domain)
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
        domains[domain] = TABLES["meetings"].frame(meetings), TABLES["corpus_files"].frame(files)
    audited, flaws = audit_domains(job, domains)
    return audited, fatal + flaws
