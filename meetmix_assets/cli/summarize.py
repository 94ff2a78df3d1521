"""`meetmix summarize`: write minutes for new transcripts."""

import json
from pathlib import Path
from typing import Annotated

import typer

from meetmix_assets.cli.common.options import AsJson, StudyOption, SystemArgument, open_workspace
from meetmix_assets.core.paths import local_path
from meetmix_assets.core.progress import printable


def summarize_command(
    system: SystemArgument,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", parser=local_path, help="Transcripts, tables or folders.")
    ],
    study: StudyOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", parser=local_path, help="Write one minutes file per transcript here.")
    ] = None,
    as_json: AsJson = False,
    truncate: Annotated[
        bool, typer.Option("--truncate", help="Cut off the end of a long transcript, and do not summarise it in parts.")
    ] = False,
) -> None:
    """Write minutes for new transcripts.

    A transcript that does not fit the model's window is summarised in parts, which are then merged.
    """
    from meetmix_assets.api.summarize import summarize_files

    written = summarize_files(open_workspace(study), system, files, out, truncate)
    if as_json:
        print(json.dumps([minutes.row for minutes in written], indent=2))
    elif out:
        print(printable("\n".join(str(minutes.written_to) for minutes in written)))
    else:
        titles = [f"==> {minutes.file} <==\n" if len(written) > 1 else "" for minutes in written]
        texts = [title + minutes.prediction["text"] for title, minutes in zip(titles, written, strict=True)]
        print(printable("\n\n".join(texts)))
