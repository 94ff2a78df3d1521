"""`meetmix clean`: remove the outputs that a study no longer needs."""

from pathlib import Path
from typing import Annotated

import typer

from meetmix_assets.cli.common.options import StudyOption, open_workspace
from meetmix_assets.core.paths import local_path
from meetmix_assets.core.progress import log


def clean_command(
    study: StudyOption = None,
    unplanned: Annotated[
        bool,
        typer.Option(
            "--unplanned",
            help="Also remove the results of seeds, models or corpora that you have taken out of the study file.",
        ),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would be removed.")] = False,
    delete: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH",
            parser=local_path,
            help="Also delete this output from both the study's folder and its bucket. It needs [storage].",
        ),
    ] = None,
) -> None:
    """Free disk space, and erase removed meetings.

    It deletes the outputs that newer ones have replaced, and erases the old text of meetings that you have removed or
    edited. Run `meetmix run` first, so that the study has read those changes.
    """
    from meetmix_assets.api.cleaning.in_storage import clean_with_storage

    done = clean_with_storage(open_workspace(study), unplanned, dry_run, delete or ())
    for folder in done.removed:
        print(folder)
    if done.erased_meetings:
        log.info(
            f"Meetings or minutes were removed or edited. Their old text {'would be' if dry_run else 'is'} erased from "
            "the outputs, caches and database, along with Dagster's history of runs."
        )
    for sentence in done.kept:
        log.warning(f"Kept: {sentence}")
    megabytes = sum(done.removed.values()) / 1e6
    log.info(f"{'Would remove' if dry_run else 'Removed'} {len(done.removed)} folders, {megabytes:,.1f} MB.")
