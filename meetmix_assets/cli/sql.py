"""`meetmix sql`: query the study's results."""

from enum import StrEnum
from typing import Annotated

import typer

from meetmix_assets.cli.common.console import print_csv, print_json, print_table
from meetmix_assets.cli.common.options import StudyOption, open_workspace
from meetmix_assets.core.errors import MeetMixError


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    LATEX = "latex"


def sql_command(
    query: Annotated[
        str | None, typer.Argument(metavar="[QUERY|FILE|NAME]", help="SQL, a SQL file, or a name from --list.")
    ] = None,
    study: StudyOption = None,
    output_format: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="latex writes a booktabs table for a paper.")
    ] = Format.TABLE,
    list_them: Annotated[bool, typer.Option("--list", help="List the queries that come with MeetMix.")] = False,
    bold: Annotated[
        bool, typer.Option("--bold", help="For latex: set the best score of each metric and domain in bold.")
    ] = False,
    bold_columns: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN[:max|:min],...", help="For latex: set the best of these columns in bold."),
    ] = None,
    bold_within: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN,...", help="For latex: compare only rows that agree in these columns too."),
    ] = None,
    bold_across: Annotated[
        bool, typer.Option("--bold-across", help="For latex: compare the columns within each row.")
    ] = False,
    caption: Annotated[
        str | None, typer.Option(help="For latex: the caption. By default, the comment on the query's first line.")
    ] = None,
    digits: Annotated[
        int | None, typer.Option(metavar="N", help="For latex: the decimals to show. By default, up to 3.")
    ] = None,
) -> None:
    """Query the study's results in SQL, read-only.

    With no query, it lists the named queries that come with MeetMix.
    """
    from meetmix_assets.api.latex import query_as_latex
    from meetmix_assets.api.sql import list_queries, run_query
    from meetmix_assets.report.best_scores import Bold

    asked = Bold.asked_for(bold, bold_columns or (), bold_within or (), bold_across)
    if output_format is Format.LATEX:
        if list_them or query is None:
            raise MeetMixError("--format latex needs a query. `meetmix sql` lists those that come with MeetMix.")
        print(query_as_latex(open_workspace(study), query, asked, caption, digits), end="")
        return
    if (asked, caption, digits) != (None, None, None):
        raise MeetMixError("The options for bold, the caption and the digits need --format latex.")
    printers = {Format.TABLE: print_table, Format.CSV: print_csv, Format.JSON: print_json}
    printers[output_format](
        *(list_queries() if list_them or query is None else run_query(open_workspace(study), query))
    )
