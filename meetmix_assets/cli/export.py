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
            help="What to export: an adapter's key, a recipe (that key without the seed), a mixture's key, "
            "test-transcripts or scores."
        ),
    ],
    folder: Annotated[Path, typer.Argument(metavar="DIR", parser=local_path, help="A new or empty folder.")],
    study: StudyOption = None,
    merge: Annotated[bool, typer.Option("--merge", help="Write a whole model with the adapter merged in.")] = False,
    allow_removed_meetings: Annotated[
        bool,
        typer.Option(
            "--allow-removed-meetings",
            help="Export the adapter even if it was trained on meetings that you have since removed or edited.",
        ),
    ] = False,
) -> None:
    """Export an adapter, training data or scores.

    An adapter, such as mistral-7b_balanced_2M_pruned_s42, is written as a PEFT folder with a model card.

    A mixture, such as balanced_2M_pruned_s42, is written as chats in JSON Lines, for another trainer.

    `test-transcripts` writes the test meetings without their minutes, for a vendor to summarise.

    `scores` writes the results without any meeting's text, for sharing.
    """
    from meetmix_assets.api.export import export_system_or_mixture

    export_system_or_mixture(open_workspace(study), system, folder, merge, allow_removed_meetings)
    print(folder)
