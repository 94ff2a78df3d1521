"""`meetmix clean`: remove the outputs that a study no longer needs."""

from typing import Annotated

import typer

from meetmix_assets.cli.common.options import StudyOption, open_workspace
from meetmix_assets.core.progress import log


def clean_command(
    study: StudyOption = None,
    unplanned: Annotated[
        bool, typer.Option("--unplanned", help="Also remove partitions that the study file no longer has.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would be removed.")] = False,
) -> None:
    """Remove outputs and checkpoints that a current output has superseded."""
    from meetmix_assets.runner.cleaning import clean

    sizes = []
    for folder, size in clean(open_workspace(study), unplanned, dry_run):
        print(folder)
        sizes.append(size)
    log.info(f"{'Would remove' if dry_run else 'Removed'} {len(sizes)} folders, {sum(sizes) / 1e6:,.1f} MB.")
