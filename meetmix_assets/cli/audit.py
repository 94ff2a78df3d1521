"""`meetmix audit`: list what is wrong with the study's meetings."""

import json
import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from meetmix_assets.cli.common.console import USER_MISTAKE, print_table
from meetmix_assets.cli.common.options import AsJson, Strict, StudyOption, open_workspace
from meetmix_assets.core.progress import log, printable

if TYPE_CHECKING:
    import polars as pl

    from meetmix_assets.assets.workspace import Workspace
    from meetmix_assets.meetings.audit.checks import Flaw


_SHOWN_OF_A_CHECK = 20
_SHOWN_TURNS, _SHOWN_CHARACTERS = 10, 300


def audit_command(
    study: StudyOption = None,
    as_json: AsJson = False,
    show_all: Annotated[bool, typer.Option("--all", help="List all findings, not only 20 per check.")] = False,
    strict: Strict = False,
    show: Annotated[
        str | None,
        typer.Option(metavar="MEETING", help="Print one meeting as the models will see it. Give its id or its file."),
    ] = None,
) -> None:
    """Check the meetings for misread files and duplicates.

    It reads your files as they are now, names those that have a problem, and stores nothing.
    """
    from meetmix_assets.api.audit import audit_study
    from meetmix_assets.api.redaction_audit import REDACTION_CHECKS, UNREADABLE
    from meetmix_assets.meetings.audit.checks import CHECKS
    from meetmix_assets.meetings.audit.misreading import MISREADING_CHECKS

    workspace = open_workspace(study)
    if show is not None:
        _print_meeting(workspace, show, as_json, show_all)
        return
    meetings, flaws = audit_study(workspace)
    if as_json:
        print(json.dumps(list(map(asdict, flaws)), indent=2))
    else:
        _print_sizes(workspace, meetings)
        checks = CHECKS | (REDACTION_CHECKS if workspace.study.privacy.redact else {})
        for name, description in {UNREADABLE: "Every file can be read.", **checks}.items():
            found = [flaw for flaw in flaws if flaw.name == name]
            _print_check(name, description, found, show_all or name == UNREADABLE)
        if doubted := next((flaw.to_exclude for flaw in flaws if flaw.name in MISREADING_CHECKS), None):
            again = shlex.join(["meetmix", "audit", "--show", doubted, *(["--study", study] if study else [])])
            print(printable(f"\nTo see how a meeting is read: {again}"))
        _print_exclusions(workspace, flaws)
    if unreadable := sum(flaw.name == UNREADABLE for flaw in flaws):
        log.error(f"`meetmix run` would stop at the {unreadable} problems under {UNREADABLE}.")
    errors = list(dict.fromkeys(flaw.name for flaw in flaws if strict and flaw.severity == "error"))
    if errors:
        log.error(f"--strict: these checks of the severity error failed: {', '.join(errors)}.")
    if unreadable or errors:
        raise typer.Exit(USER_MISTAKE)


def _print_meeting(workspace: "Workspace", written: str, as_json: bool, show_all: bool) -> None:
    from meetmix_assets.api.audit import show_meeting

    meeting = show_meeting(workspace, written)
    if as_json:
        print(json.dumps(asdict(meeting), indent=2))
        return
    lines = [f"meeting: {meeting.name} ({meeting.split})"]
    if meeting.origin:
        lines.append(f"from:    {meeting.origin}")
    lines += [f"layout:  {meeting.layout}", *(f"warning: {doubt}" for doubt in meeting.doubts)]
    lines += [f"replaced: {replacement}" for replacement in meeting.replaced]
    for title, text in (("The transcript, as the model sees it", meeting.transcript), ("The minutes", meeting.minutes)):
        shown = text.split("\n") if show_all else _start_of(text.split("\n"))
        lines += ["", f"{title}:", *(f"  {line}" for line in shown)]
    print(printable("\n".join(lines)))


def _start_of(lines: list[str]) -> list[str]:
    start = [
        f"{line[:_SHOWN_CHARACTERS]} ..." if len(line) > _SHOWN_CHARACTERS else line for line in lines[:_SHOWN_TURNS]
    ]
    if len(lines) > len(start):
        start.append(f"and {len(lines) - len(start):,} more lines, which --all prints")
    return start


def _print_exclusions(workspace: "Workspace", flaws: list["Flaw"]) -> None:
    """Print the lines of the study file that would leave out the meetings behind the errors."""
    meetings = [flaw.to_exclude.split("/", 1) for flaw in flaws if flaw.to_exclude and flaw.severity == "error"]
    if meetings:
        print("\nTo leave out the meetings behind the errors without editing your files, put this in the study file:")
    for domain, corpus in workspace.study.corpora.items():
        if names := [name for where, name in meetings if where == domain]:
            listed = json.dumps(list(dict.fromkeys([*corpus.exclude, *names])), ensure_ascii=False)
            print(printable(f"  under [corpora.{domain}]: exclude = {listed}"))


def _print_sizes(workspace: "Workspace", meetings: "pl.DataFrame") -> None:
    from meetmix_assets.meetings.corpora.meeting import SPLITS

    rows = []
    for domain in workspace.study.domains:
        used = meetings.filter("used", domain=domain)
        cut = int((used["tokens"] > used["room"]).sum())
        rows.append([domain, *(len(used.filter(split=split)) for split in SPLITS), int(used["tokens"].sum()), cut])
    print_table(["domain", *SPLITS, "transcript tokens", "cut by the window"], rows)


def _print_check(name: str, description: str, flaws: list["Flaw"], show_all: bool) -> None:
    print(f"\n{name}: {len(flaws):,} found ({flaws[0].severity})" if flaws else f"\n{name}: passed. {description}")
    shown = flaws if show_all else flaws[:_SHOWN_OF_A_CHECK]
    for flaw in shown:
        parts = (flaw.domain, flaw.message, flaw.files) if flaw.is_of_a_domain else (flaw.files, flaw.message)
        print(printable(f"  {': '.join(filter(None, parts))}"))
    if len(shown) < len(flaws):
        print(f"  and {len(flaws) - len(shown):,} more, which --all lists")
