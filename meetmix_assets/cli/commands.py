"""The commands and their options. Each imports what it needs, so that --help is instant."""

from contextlib import ExitStack, nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meetmix_assets.cli.console import print_csv, print_json, print_table
from meetmix_assets.errors import MeetMixError
from meetmix_assets.progress import log, progress_on_one_line

if TYPE_CHECKING:
    from meetmix_assets.pipeline.workspace import Workspace

app = typer.Typer(
    help="How to mix meeting domains under a token budget when you fine-tune a summariser, with evidence.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

StudyOption = Annotated[
    str | None,
    typer.Option(
        "--study",
        envvar="MEETMIX_STUDY",
        metavar="NAME|FILE",
        help="demo (the default), short-meetings, laptop, paper, or a file.",
    ),
]
Until = Annotated[str | None, typer.Option(metavar="ASSET", help="Stop at this asset.")]
Seeds = Annotated[
    list[int] | None, typer.Option("--seed", metavar="N", help="Only this seed, and the systems that have none.")
]
Only = Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Only partitions whose key matches.")]
SystemArgument = Annotated[str, typer.Argument(help="A system's key, or a recipe as advise names it.")]


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


class SheetFormat(StrEnum):
    XLSX = "xlsx"
    CSV = "csv"


class Checked(StrEnum):
    PRUNING = "pruning"
    JUDGE = "judge"


def _open(study: str | None) -> "Workspace":
    from meetmix_assets.pipeline.workspace import DEFAULT_STUDY, Workspace

    return Workspace.open(study or DEFAULT_STUDY)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Transcripts with their minutes, or tables of them.")],
    out: Annotated[
        Path | None, typer.Option("--out", "--study", metavar="FILE", help="By default, the folder's name with .toml.")
    ] = None,
) -> None:
    """Write a commented study file for a folder of meetings, with a domain for each subfolder or table."""
    from meetmix_assets.cli.starting import start_study

    start_study(folder, out)


@app.command()
def audit(
    study: StudyOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of objects.")] = False,
    show_all: Annotated[bool, typer.Option("--all", help="List every finding, not 20 of each check.")] = False,
) -> None:
    """Find what is wrong with the study's meetings, and name the files. Stores nothing."""
    from meetmix_assets.cli.auditing import print_audit

    raise typer.Exit(print_audit(_open(study), as_json, show_all))


@app.command()
def run(
    study: StudyOption = None,
    until: Until = None,
    seeds: Seeds = None,
    only: Only = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Partitions at once. By default, one for each GPU.")] = None,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Train outdated adapters again.")] = False,
    skip_checks: Annotated[bool, typer.Option("--skip-checks", help="Start even if some of it would fail.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Keep progress to one line. Warnings still show.")] = False,
) -> None:
    """Build what is missing or outdated, with its upstreams, then print the scores by domain and the answer."""
    from meetmix_assets.cli.checking import check_before_running
    from meetmix_assets.cli.running import build_partitions
    from meetmix_assets.cli.summary import print_summary
    from meetmix_assets.pipeline.plan import Planner
    from meetmix_assets.pipeline.selection import select_partitions
    from meetmix_assets.pipeline.sources import reading_folders_once
    from meetmix_assets.pipeline.study_files import warn_of_other_study_files

    workspace = _open(study)
    warn_of_other_study_files(workspace)
    partitions = select_partitions(workspace, until, seeds or (), only or ())
    with ExitStack() as while_nothing_is_built:
        while_nothing_is_built.enter_context(reading_folders_once())
        planner = Planner(workspace)
        if not all(planner.state(partition).is_settled for partition in partitions):
            while_nothing_is_built.close()
        with progress_on_one_line() if quiet else nullcontext():
            if not skip_checks:
                check_before_running(workspace, partitions)
            tally = build_partitions(workspace, partitions, jobs, rebuild)
        # The last lines are the failures if there are any, and otherwise the answer.
        if not tally.failures:
            tally.report()
        try:
            print_summary(workspace)
        finally:
            if tally.failures:
                tally.report()
    raise typer.Exit(tally.exit_code)


@app.command()
def plan(
    study: StudyOption = None,
    until: Until = None,
    seeds: Seeds = None,
    only: Only = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of objects.")] = False,
    brief: Annotated[bool, typer.Option("--brief", help="Leave out the mixtures and the hours.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Also make the checks that run starts with.")] = False,
) -> None:
    """Say what run would do and why, what each mixture holds, and how long it would take."""
    from meetmix_assets.cli.checking import check_before_running
    from meetmix_assets.cli.forecast import print_forecast
    from meetmix_assets.pipeline.plan import Planner
    from meetmix_assets.pipeline.selection import select_partitions
    from meetmix_assets.pipeline.steps import STEPS

    workspace = _open(study)
    planner = Planner(workspace)
    states = {p: planner.state(p) for p in select_partitions(workspace, until, seeds or (), only or ())}
    rows = [(*partition, state.status, state.reason) for partition, state in states.items()]
    (print_json if as_json else print_table)(("asset", "partition", "status", "reason"), rows)
    statuses = [state.status for state in states.values()]
    log.info(", ".join(f"{statuses.count(status)} {status}" for status in ("current", "missing", "outdated")))
    if any(state.status == "outdated" and STEPS[p.asset].needs_rebuild_flag for p, state in states.items()):
        log.info("Outdated adapters are trained again only with `meetmix run --rebuild`.")
    if not (as_json or brief):
        try:
            print_forecast(workspace, list(states))
        except MeetMixError as error:
            log.warning(f"No mixtures or hours are shown until `meetmix run --until mixtures` can work. {error}")
    if check:
        check_before_running(workspace, list(states))
        log.info("The checks passed.")


@app.command()
def sql(
    query: Annotated[
        str | None, typer.Argument(metavar="[QUERY|FILE|NAME]", help="SQL, a file that holds it, or a listed name.")
    ] = None,
    study: StudyOption = None,
    output_format: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TABLE,
    list_them: Annotated[bool, typer.Option("--list", help="List the queries that come with MeetMix.")] = False,
) -> None:
    """Query the study's results, read-only. With no query, list those that come with MeetMix."""
    from meetmix_assets.cli.querying import list_queries, run_query

    printers = {Format.TABLE: print_table, Format.CSV: print_csv, Format.JSON: print_json}
    printers[output_format](*(list_queries() if list_them or query is None else run_query(_open(study), query)))


@app.command()
def report(
    study: StudyOption = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also copy it to this empty folder.")] = None,
) -> None:
    """Build the contrasts and the report from whatever is scored, and print the page's path. Trains nothing."""
    from meetmix_assets.cli.reporting import build_report

    raise typer.Exit(build_report(_open(study), out))


@app.command()
def advise(
    study: StudyOption = None,
    weights: Annotated[
        list[str] | None,
        typer.Option(metavar="ami=3,epm=1", help="Domains left out weigh nothing. Or macro (the default), or micro."),
    ] = None,
    floors: Annotated[
        list[str] | None, typer.Option("--floor", metavar="icsi=0.4", help="The least that a domain may score.")
    ] = None,
    metric: Annotated[str, typer.Option(metavar="M")] = "rougeLsum",
    published: Annotated[bool, typer.Option("--published", help="From the paper's figures, with no run.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one object.")] = False,
) -> None:
    """Name the best system for your deployment, how sure that is, and what it costs each domain."""
    from meetmix_assets.cli import advising

    wanted = metric, weights or (), floors or ()
    advice = advising.advice_from_paper(*wanted) if published else advising.advice_from_study(_open(study), *wanted)
    (advising.print_advice_as_json if as_json else advising.print_advice)(advice)


@app.command()
def export(
    system: SystemArgument,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    study: StudyOption = None,
    merge: Annotated[bool, typer.Option("--merge", help="Write a whole model with the adapter merged in.")] = False,
) -> None:
    """Write an adapter as a standard PEFT folder, with its prompt and a model card."""
    from meetmix_assets.pipeline.export import export_system

    export_system(_open(study), system, folder, merge)
    print(folder)


@app.command()
def summarize(
    system: SystemArgument,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Transcripts, tables or folders.")],
    study: StudyOption = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a file for each transcript here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of objects.")] = False,
) -> None:
    """Write minutes for new transcripts."""
    from meetmix_assets.cli import summarizing

    summarizing.summarize(_open(study), system, files, out, as_json)


annotate = typer.Typer(help="Check the pruner or the judge against people's labels.", no_args_is_help=True)
app.add_typer(annotate, name="annotate")


@annotate.command("export")
def annotate_export(
    kind: Annotated[Checked, typer.Argument(metavar="pruning|judge", case_sensitive=False)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to hand to the annotators.")],
    study: StudyOption = None,
    system: Annotated[str | None, typer.Option(metavar="S", help="By default, balanced at the largest budget.")] = None,
    annotators: Annotated[str, typer.Option(metavar="a,b")] = "a,b",
    seed: Annotated[int, typer.Option(min=0, help="Another seed draws another sample.")] = 42,
    sheet_format: Annotated[SheetFormat, typer.Option("--format", case_sensitive=False)] = SheetFormat.XLSX,
) -> None:
    """Write a blind, shuffled sheet for each annotator. The key stays in the study."""
    from meetmix_assets.cli.annotating import export_sheets

    as_csv = sheet_format == SheetFormat.CSV
    raise typer.Exit(export_sheets(_open(study), kind.value, out, system, annotators, seed, as_csv))


@annotate.command("import")
def annotate_import(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Filled sheets, as xlsx or CSV.")],
    study: StudyOption = None,
    annotator: Annotated[str | None, typer.Option(metavar="NAME", help="Whose they are, if not the sheet's.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Let them change labels imported before.")] = False,
) -> None:
    """Store the annotators' labels, and print their agreement with each other and with the model."""
    from meetmix_assets.cli.annotating import import_sheets

    raise typer.Exit(import_sheets(_open(study), files, annotator, replace))


@app.command()
def ui(study: StudyOption = None, port: Annotated[int, typer.Option(min=1, max=65535)] = 3000) -> None:
    """Serve the Dagster UI and its daemon on 127.0.0.1, with the study's history."""
    from meetmix_assets.cli.serving import serve_ui

    serve_ui(_open(study), port)


@app.command()
def clean(
    study: StudyOption = None,
    unplanned: Annotated[
        bool, typer.Option("--unplanned", help="Also remove partitions that the study file no longer has.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would go.")] = False,
) -> None:
    """Remove outputs and checkpoints that a current output has superseded."""
    from meetmix_assets.pipeline import cleaning

    sizes = []
    for folder, size in cleaning.clean(_open(study), unplanned, dry_run):
        print(folder)
        sizes.append(size)
    log.info(f"{'Would remove' if dry_run else 'Removed'} {len(sizes)} folders, {sum(sizes) / 1e6:,.1f} MB.")
