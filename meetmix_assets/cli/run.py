"""`meetmix run`: build the study, then print its answer and its scores."""

import shlex
from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from meetmix_assets.cli.common.console import print_grouped, print_wrapped
from meetmix_assets.cli.common.options import Only, Seeds, Strict, StudyOption, Until, open_workspace
from meetmix_assets.cli.common.suggestions import pasteable
from meetmix_assets.core.progress import progress_on_one_line

if TYPE_CHECKING:
    from meetmix_assets.assets.workspace import Workspace


def run_command(
    study: StudyOption = None,
    until: Until = None,
    seeds: Seeds = None,
    only: Only = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="How many partitions to build at once. By default, one for each GPU.")
    ] = None,
    rebuild: Annotated[
        bool,
        typer.Option(
            "--rebuild",
            help="Also retrain the adapters whose settings or meetings have changed. Without this, the run fails and "
            "names them.",
        ),
    ] = False,
    skip_checks: Annotated[
        bool,
        typer.Option(
            "--skip-checks", help="Start without first checking the models, the GPUs and the free disk space."
        ),
    ] = False,
    quiet: Annotated[
        bool, typer.Option("--quiet", help="Show only how far the run is, how long is left, and any warnings.")
    ] = False,
    strict: Strict = False,
) -> None:
    """Train and score the study, and print its answer.

    It builds only what is missing or outdated, so you can stop it at any time and resume with the same command.
    """
    from meetmix_assets.api.run import run_study
    from meetmix_assets.assets.data.sources import reading_folders_once
    from meetmix_assets.engine.running import RunOptions

    workspace = open_workspace(study, needs_service=True)
    with reading_folders_once():
        with progress_on_one_line() if quiet else nullcontext():
            tally = run_study(workspace, RunOptions(until, seeds or (), only or (), jobs, rebuild, skip_checks, strict))
        # The last lines are the failures, if there are any.
        if not tally.exit_code:
            tally.report()
        try:
            print_summary(workspace.with_recorded_seeds(), tally.stopping, study)
        finally:
            if tally.exit_code:
                tally.report()
    raise typer.Exit(tally.exit_code)


def print_summary(workspace: "Workspace", stopping: Sequence[str] = (), study: str | None = None) -> None:
    """`study` is the study as the user named it."""
    from meetmix_assets.api.run import answer_and_report, report_is_outdated
    from meetmix_assets.api.scores import score_summary

    if not workspace.folder.exists:
        return

    def say(text: str) -> None:
        print_wrapped(pasteable(text, study, bool(workspace.last_check)))

    summary = score_summary(workspace, shlex.quote(study or workspace.origin))
    answer, report = answer_and_report(workspace)
    for text in filter(None, [answer, "\n".join(stopping)]):
        say(f"{text}\n")
    if summary.rows:
        print_grouped(summary.columns, summary.rows, summary.short_names)
    for note in summary.notes:
        if note not in (answer or ""):
            say(note)
    if report:
        print(f"The report: {report}")
    elif report_is_outdated(workspace):
        say("The report is outdated. `meetmix report` builds it again, and trains nothing.")
