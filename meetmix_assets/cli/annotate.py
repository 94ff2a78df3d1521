"""`meetmix annotate`: hand sheets out to annotators, and import their labels."""

from dataclasses import astuple, fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meetmix_assets.cli.common.console import print_table
from meetmix_assets.cli.common.options import StudyOption, open_workspace
from meetmix_assets.core.paths import local_path
from meetmix_assets.core.progress import log

if TYPE_CHECKING:
    from meetmix_assets.engine.scheduling import Tally


class SheetFormat(StrEnum):
    XLSX = "xlsx"
    CSV = "csv"


class Checked(StrEnum):
    PRUNING = "pruning"
    JUDGE = "judge"


def annotate_export_command(
    kind: Annotated[
        Checked, typer.Argument(metavar="pruning|judge", case_sensitive=False, help="Whose decisions to sample.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", parser=local_path, help="The folder to hand to the annotators.")],
    study: StudyOption = None,
    system: Annotated[
        str | None,
        typer.Option(
            metavar="S", help="The system whose judge verdicts are sampled. By default, balanced at the largest budget."
        ),
    ] = None,
    annotators: Annotated[str, typer.Option(metavar="a,b", help="The annotators' names. Each gets a sheet.")] = "a,b",
    seed: Annotated[int, typer.Option(min=0, help="The random seed for drawing the sample.")] = 42,
    sheet_format: Annotated[
        SheetFormat, typer.Option("--format", case_sensitive=False, help="The sheets' file type.")
    ] = SheetFormat.XLSX,
) -> None:
    """Write a spreadsheet for each annotator to label.

    Each sheet has a shuffled sample of the pruner's or the judge's decisions, and hides what the model decided. The
    model's decisions stay in the study's folder.
    """
    from meetmix_assets.api.annotate import update_agreement, write_sheets
    from meetmix_assets.engine.storage import writing

    workspace, as_csv = open_workspace(study), sheet_format == SheetFormat.CSV
    with writing(workspace):
        sample, sheets = write_sheets(workspace, kind.value, out, system, annotators, seed, as_csv)
        print("\n".join(map(str, sheets)))
        what = f"{len(sample.items):,} items of {sample.system or 'pruning'}"
        log.info(f"{sample.name}: {what}. The model's own decisions stay in the study's folder.")
        _exit_if_failed(update_agreement(workspace, sample))


def annotate_import_command(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", parser=local_path, help="Filled sheets, as xlsx or CSV.")
    ],
    study: StudyOption = None,
    annotator: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Who filled in the sheets. By default, the annotator named in each sheet."),
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite labels imported earlier.")] = False,
) -> None:
    """Store the labels in the filled sheets.

    It then prints how well the annotators agree with each other and with the model.
    """
    from meetmix_assets.api.annotate import update_agreement
    from meetmix_assets.api.sql import run_query
    from meetmix_assets.assets.validation.labels import Imported, import_labels
    from meetmix_assets.engine.storage import writing

    workspace = open_workspace(study)
    with writing(workspace):
        imported = import_labels(workspace, files, annotator, replace)
    columns = [field.name for field in fields(Imported)]
    print_table([*columns, "blank"], [(*astuple(sheet), sheet.items - sheet.labelled) for sheet in imported], "Labels")
    _exit_if_failed(update_agreement(workspace))
    print()
    print_table(*run_query(workspace, "table_18"), "Agreement")


def _exit_if_failed(tally: "Tally") -> None:
    if tally.failures:
        tally.report()
        log.info("The sheets and labels are safe. `meetmix run --until agreement` builds the rest.")
    if tally.exit_code:
        raise typer.Exit(tally.exit_code)
