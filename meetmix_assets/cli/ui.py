"""`meetmix ui`: serve the Dagster UI."""

from typing import Annotated

import typer

from meetmix_assets.cli.common.options import StudyOption, open_workspace


def ui_command(
    study: StudyOption = None, port: Annotated[int, typer.Option(min=1, max=65535, help="The port to serve on.")] = 3000
) -> None:
    """Serve the Dagster UI for this study on 127.0.0.1.

    It shows the study's assets and every run so far, including those from the command line.
    """
    from meetmix_assets.api.ui import serve_ui

    serve_ui(open_workspace(study), port)
