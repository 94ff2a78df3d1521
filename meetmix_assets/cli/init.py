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
    hours: Annotated[
        str | None,
        typer.Option(
            metavar="H",
            help="Size the study to run in about this many hours on this machine, such as 8 or 0.5. By default it is "
            "the largest study that suits the machine, which can take days.",
        ),
    ] = None,
) -> None:
    """Write a commented study file for a folder of meetings, and say how long it will take to run.

    Each subfolder or table becomes a domain.
    """
    from meetmix_assets.api.init import write_study_file
    from meetmix_assets.api.starting.fitting import parse_hours

    file = write_study_file(folder, out, None if hours is None else parse_hours(hours))
    log.info(f"Next: meetmix audit --study {shlex.quote(str(file))}")
    print(file)
