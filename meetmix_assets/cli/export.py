"""`meetmix export`: write an adapter that can be served, a mixture to train on, the test transcripts or the scores."""

from pathlib import Path
from typing import Annotated

import typer

from meetmix_assets.cli.common.options import StudyOption, open_workspace
from meetmix_assets.core.paths import local_path


def export_command(
    system: Annotated[
        str,
        typer.Argument(
            help="A system's key, a recipe as advise names it, a mixture's key, test-transcripts or scores."
        ),
    ],
    folder: Annotated[Path, typer.Argument(metavar="DIR", parser=local_path, help="A new or empty folder.")],
    study: StudyOption = None,
    merge: Annotated[bool, typer.Option("--merge", help="Write a whole model with the adapter merged in.")] = False,
    allow_removed_meetings: Annotated[
        bool, typer.Option("--allow-removed-meetings", help="Export an adapter that was trained on removed meetings.")
    ] = False,
) -> None:
    """Write an adapter as a standard PEFT folder, a mixture as chats, the test transcripts, or scores without text."""
    from meetmix_assets.api.export import export_system_or_mixture

    export_system_or_mixture(open_workspace(study), system, folder, merge, allow_removed_meetings)
    print(folder)
