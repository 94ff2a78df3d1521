"""`meetmix report`: build the statistics and the report from whatever is scored."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meetmix_assets.cli.common.options import StudyOption, open_workspace
from meetmix_assets.core.paths import local_path
from meetmix_assets.core.progress import log

if TYPE_CHECKING:
    from meetmix_assets.assets.workspace import Workspace


def report_command(
    study: StudyOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", parser=local_path, help="Also copy the report to this empty folder.")
    ] = None,
    no_meeting_text: Annotated[
        bool,
        typer.Option(
            "--no-meeting-text", help="Use the version of the page that has no text from any meeting, for sharing."
        ),
    ] = False,
) -> None:
    """Write the HTML report, and print its path.

    It compares whatever has been scored so far, and trains nothing.
    """
    raise typer.Exit(build_report(open_workspace(study), out, not no_meeting_text))


def build_report(workspace: "Workspace", copy_to: Path | None, meeting_text: bool = True) -> int:
    """Build the report, print the path of its HTML page, and return the exit code."""
    from meetmix_assets.api.report import update_report

    tally, report = update_report(workspace, copy_to, meeting_text)
    if report is None:
        tally.report()
        return tally.exit_code
    for question, answer in report.answers.items():
        log.info(f"{question} {answer}")
    print(report.page)
    return 0
