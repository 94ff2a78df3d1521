"""`meetmix gate`: a yes or no for CI."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from meetmix_assets.cli.advise import print_lines
from meetmix_assets.cli.common.options import AsJsonObject, StudyOption, open_workspace

if TYPE_CHECKING:
    from meetmix_assets.engine.gating import GateResult

EXIT_CODES = {"promote": 0, "keep": 3, "undecided": 4}

OneSystem = Annotated[
    str | None,
    typer.Option(
        metavar="KEY",
        help="Consider only this adapter or recipe, even if an earlier promotion passed it over or was undone.",
    ),
]


def gate_command(study: StudyOption = None, system: OneSystem = None, as_json: AsJsonObject = False) -> None:
    """Say whether an adapter should replace the baseline.

    The baseline is the version in service, or else the study's `baseline`, or else the untrained model. The exit status
    is 0 for promote, 3 for keep and 4 for undecided.
    """
    from meetmix_assets.engine.gating import gate_study

    print_and_exit(gate_study(open_workspace(study, needs_service=True), system), study, as_json)


def print_and_exit(result: "GateResult", study: str | None, as_json: bool) -> NoReturn:
    if as_json:
        fields = {name: value for name, value in vars(result).items() if name != "lines"}
        candidates = [{"verdict": found.verdict, **asdict(found)} for found in result.candidates]
        print(json.dumps(fields | {"summary": result.summary, "candidates": candidates}, indent=2, default=str))
    else:
        print_lines(result.lines, study)
    raise typer.Exit(EXIT_CODES[result.verdict])
