"""`meetmix promote`: gate, export and switch, or go back."""

import json
from typing import Annotated

import typer

from meetmix_assets.cli.common.options import AsJsonObject, StudyOption, open_workspace
from meetmix_assets.cli.gate import OneSystem, print_and_exit
from meetmix_assets.core.errors import MeetMixError


def promote_command(
    study: StudyOption = None,
    system: OneSystem = None,
    undo: Annotated[bool, typer.Option("--undo", help="Put the previous version back into service.")] = False,
    allow_removed_meetings: Annotated[
        bool,
        typer.Option(
            "--allow-removed-meetings",
            help="With --undo: go back even to a version that was trained on meetings that you have since removed "
            "or edited.",
        ),
    ] = False,
    fetch: Annotated[
        bool, typer.Option("--fetch", help="Only download the version in service from the study's bucket.")
    ] = False,
    as_json: AsJsonObject = False,
) -> None:
    """Put an adapter into service if it passes the gate.

    It exports the adapter as the next version in the folder service.path, and points the link `current` there at it.

    The exit status is 0 for promote, 3 for keep and 4 for undecided, as for `meetmix gate`.
    """
    from meetmix_assets.api.promote import fetch_current_version, promote_adapter, undo_promotion

    if allow_removed_meetings and not undo:
        raise MeetMixError("--allow-removed-meetings is only for --undo.")
    if not (undo or fetch):
        print_and_exit(promote_adapter(open_workspace(study, needs_service=True), system), study, as_json)
    if system or (undo and fetch):
        raise MeetMixError("Give only one of --undo, --fetch and --system.")
    workspace = open_workspace(study, needs_service=undo)
    folder = undo_promotion(workspace, allow_removed_meetings) if undo else fetch_current_version(workspace)
    if as_json:
        print(json.dumps({"in_service": folder and str(folder)}))
    else:
        print(f"{folder} is in service." if folder else "No version is in service, and there is no link `current`.")
