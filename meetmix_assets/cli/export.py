"""`meetmix export`: write an adapter that can be served."""

from pathlib import Path
from typing import Annotated

import typer

from meetmix_assets.cli.options import StudyOption, SystemArgument, open_workspace


def export_command(
    system: SystemArgument,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    study: StudyOption = None,
    merge: Annotated[bool, typer.Option("--merge", help="Write a whole model with the adapter merged in.")] = False,
) -> None:
    """Write an adapter as a standard PEFT folder, with its prompt and a model card."""
    from meetmix_assets.api.export import export_system

    export_system(open_workspace(study), system, folder, merge)
    print(folder)
