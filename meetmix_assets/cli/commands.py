"""The list of commands. Each imports the API only when it runs, so that `--help` is instant."""

from typing import Annotated

import typer

from meetmix_assets.cli.advise import advise_command
from meetmix_assets.cli.annotate import annotate_export_command, annotate_import_command
from meetmix_assets.cli.audit import audit_command
from meetmix_assets.cli.clean import clean_command
from meetmix_assets.cli.compare import compare_command
from meetmix_assets.cli.export import export_command
from meetmix_assets.cli.gate import gate_command
from meetmix_assets.cli.init import init_command
from meetmix_assets.cli.plan import plan_command
from meetmix_assets.cli.promote import promote_command
from meetmix_assets.cli.rehearse import rehearse_command
from meetmix_assets.cli.report import report_command
from meetmix_assets.cli.run import run_command
from meetmix_assets.cli.sql import sql_command
from meetmix_assets.cli.summarize import summarize_command
from meetmix_assets.cli.ui import ui_command
from meetmix_assets.core.version import __version__

app = typer.Typer(
    help="Find out how to mix kinds of meetings in the training data of a meeting summariser. To start with "
    "your own meetings, run init, audit, plan and run, in that order.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"meetmix {__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Declares the options that come before a command."""


app.command("init")(init_command)
app.command("audit")(audit_command)
app.command("run")(run_command)
app.command("plan")(plan_command)
app.command("rehearse")(rehearse_command)
app.command("sql")(sql_command)
app.command("report")(report_command)
app.command("advise")(advise_command)
app.command("compare")(compare_command)
app.command("gate")(gate_command)
app.command("promote")(promote_command)
app.command("export")(export_command)
app.command("summarize")(summarize_command)
app.command("ui")(ui_command)
app.command("clean")(clean_command)

annotate = typer.Typer(help="Check the pruner or the judge against people's labels.", no_args_is_help=True)
annotate.command("export")(annotate_export_command)
annotate.command("import")(annotate_import_command)
app.add_typer(annotate, name="annotate")
