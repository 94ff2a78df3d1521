"""`meetmix export`: write an adapter that can be served, or a mixture that other tools can train on."""

from pathlib import Path
from typing import Annotated

import typer

from meetmix_assets.cli.options import StudyOption, open_workspace


def export_command(
    system: Annotated[str, typer.Argument(help="A system's key, a recipe as advise names it, or a mixture's key.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    study: StudyOption = None,
    merge: Annotated[bool, typer.Option("--merge", help="Write a whole model with the adapter merged in.")] = False,
) -> None:
    """Write an adapter as a standard PEFT folder, with a model card; or a mixture as chats in JSON lines."""
    from meetmix_assets.api.export import export_system_or_mixture

    export_system_or_mixture(open_workspace(study), system, folder, merge)
    print(folder)
