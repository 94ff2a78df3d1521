"""`meetmix init`: write a study file for a folder of meetings."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from meetmix_assets.core.paths import local_path
from meetmix_assets.core.progress import log


def init_command(
    folder: Annotated[
        Path,
        typer.Argument(metavar="FOLDER", parser=local_path, help="Transcripts with their minutes, or tables of them."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "--study", metavar="FILE", parser=local_path, help="By default, the folder's name with .toml."
        ),
    ] = None,
) -> None:
    """Write a commented study file for a folder of meetings, with a domain for each subfolder or table."""
    from meetmix_assets.api.init import write_study_file

    file = write_study_file(folder, out)
    log.info(f"Next: meetmix audit --study {shlex.quote(str(file))}")
    print(file)
