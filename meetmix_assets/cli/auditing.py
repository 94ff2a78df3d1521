"""`meetmix audit`: the checks of the asset `audit`, on the files as they are now. It stores nothing."""

import json
from dataclasses import asdict

import polars as pl

from meetmix_assets.auditing.checks import CHECKS, Flaw
from meetmix_assets.cli import USER_MISTAKE
from meetmix_assets.cli.console import print_table
from meetmix_assets.corpora.meeting import SPLITS
from meetmix_assets.errors import MeetMixError
from meetmix_assets.pipeline.plan import Planner
from meetmix_assets.pipeline.sources import source_of
from meetmix_assets.pipeline.steps.audit import audit_domains, stored_rows
from meetmix_assets.pipeline.steps.corpora import require_splits, rows_of_reading
from meetmix_assets.pipeline.workspace import Workspace
from meetmix_assets.progress import log, printable
from meetmix_assets.store.outputs import Partition
from meetmix_assets.store.tables import TABLES

_UNREADABLE = "files_readable"
_SHOWN_OF_A_CHECK = 20


def audit_study(workspace: Workspace) -> tuple[pl.DataFrame, list[Flaw]]:
    """The meetings that could be read, and the flaws: first those that would stop a run."""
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
        fatal += [Flaw(_UNREADABLE, domain, "", problem) for problem in problems]
        domains[domain] = TABLES["meetings"].frame(meetings), TABLES["corpus_files"].frame(files)
    audited, flaws = audit_domains(job, domains)
    return audited, fatal + flaws


def print_audit(workspace: Workspace, as_json: bool, show_all: bool) -> int:
    """Returns the exit code, which is 0 unless a run would stop."""
    meetings, flaws = audit_study(workspace)
    if as_json:
        print(json.dumps(list(map(asdict, flaws)), indent=2))
    else:
        _print_sizes(workspace, meetings)
        for name, description in {_UNREADABLE: "Every file can be read.", **CHECKS}.items():
            _print_check(name, description, [flaw for flaw in flaws if flaw.name == name], show_all)
    if unreadable := sum(flaw.name == _UNREADABLE for flaw in flaws):
        log.error(
            f"`meetmix run` would stop at the {unreadable} problems under {_UNREADABLE}. Mend or remove those files."
        )
    return USER_MISTAKE if unreadable else 0


def _print_sizes(workspace: Workspace, meetings: pl.DataFrame) -> None:
    rows = []
    for domain in workspace.study.domains:
        own = meetings.filter("used", domain=domain)
        cut = int((own["tokens"] > own["room"]).sum())
        rows.append([domain, *(len(own.filter(split=split)) for split in SPLITS), int(own["tokens"].sum()), cut])
    print_table(["domain", *SPLITS, "transcript tokens", "cut by the window"], rows)


def _print_check(name: str, description: str, flaws: list[Flaw], show_all: bool) -> None:
    print(f"\n{name}: {len(flaws):,} found" if flaws else f"\n{name}: passed. {description}")
    shown = flaws if show_all or name == _UNREADABLE else flaws[:_SHOWN_OF_A_CHECK]
    for flaw in shown:
        line = (
            f"{flaw.domain}: {flaw.message}: {flaw.files}"
            if name == "test_sets_can_tell"
            else f"{flaw.files}: {flaw.message}"
        )
        print(printable(f"  {line.removeprefix(': ')}"))
    if len(shown) < len(flaws):
        print(f"  and {len(flaws) - len(shown):,} more, which --all lists")
