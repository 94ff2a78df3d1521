"""The options that several commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

from meetmix_assets.cli.common.suggestions import pasteable
from meetmix_assets.core.progress import reword_on_standard_error

if TYPE_CHECKING:
    from meetmix_assets.assets.workspace import Workspace

AsJsonObject = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
StudyOption = Annotated[
    str | None,
    typer.Option(
        "--study",
        envvar="MEETMIX_STUDY",
        metavar="NAME|FILE|FOLDER",
        help="The study: a study file, a folder of stored results, or the name of a preset such as demo (the "
        "default), paper-pilot or paper.",
    ),
]
Until = Annotated[
    str | None,
    typer.Option(metavar="ASSET", help="Stop after this asset (a stage of the study), such as mixtures or adapters."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print a JSON list of objects.")]
Strict = Annotated[
    bool, typer.Option("--strict", help="Exit with status 2 if any check whose severity is `error` fails.")
]
Seeds = Annotated[
    list[int] | None,
    typer.Option(
        "--seed",
        metavar="N",
        help="Limit the work to this training seed and the systems without one, such as zero-shot models. Can be "
        "repeated.",
    ),
]
Only = Annotated[
    list[str] | None,
    typer.Option(
        metavar="GLOB",
        help="Limit the work to the partitions whose key matches, as in '*_balanced_*'. Can be repeated.",
    ),
]
SystemArgument = Annotated[
    str,
    typer.Argument(
        help="A system's key, such as mistral-7b_balanced_2M_pruned_s42, or a recipe, which is that key without the "
        "seed."
    ),
]


def open_workspace(study: str | None, needs_service: bool = False) -> "Workspace":
    from meetmix_assets.assets.workspace import DEFAULT_STUDY, Workspace
    from meetmix_assets.engine.storage import fetched

    opened = Workspace.open(study or DEFAULT_STUDY)
    reword_on_standard_error(lambda line: pasteable(line, study, bool(opened.last_check)))
    workspace = fetched(opened, needs_service)
    workspace.warn_if_unchecked()
    return workspace
