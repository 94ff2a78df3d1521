"""The options that several commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from meetmix_assets.assets.workspace import Workspace

StudyOption = Annotated[
    str | None,
    typer.Option(
        "--study",
        envvar="MEETMIX_STUDY",
        metavar="NAME|FILE|FOLDER",
        help="A preset, such as demo (the default), paper-pilot or paper; a study file, or a study's folder.",
    ),
]
Until = Annotated[str | None, typer.Option(metavar="ASSET", help="Stop at this asset.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print a JSON list of objects.")]
Strict = Annotated[bool, typer.Option("--strict", help="Exit with 2 if a check of the severity error fails.")]
Seeds = Annotated[
    list[int] | None, typer.Option("--seed", metavar="N", help="Only this seed, plus the systems that have no seed.")
]
Only = Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Only partitions whose key matches GLOB.")]
SystemArgument = Annotated[str, typer.Argument(help="A system's key, or a recipe's name from `meetmix advise`.")]


def open_workspace(study: str | None, needs_service: bool = False) -> "Workspace":
    from meetmix_assets.assets.workspace import DEFAULT_STUDY, Workspace
    from meetmix_assets.engine.storage import fetched

    workspace = fetched(Workspace.open(study or DEFAULT_STUDY), needs_service)
    workspace.warn_if_unchecked()
    return workspace
